"""Guards a run folder against a second run, other people's files and changed settings."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import PARTIAL_SUFFIX, write_text
from ernie_vil.engine import history

SETTINGS_FILE = "settings.yaml"
_HEADER = "# The resolved settings of this run, written by ernie-vil.\n"

Values = BaseModel | Mapping[str, Any]


@contextmanager
def claim(run: Path) -> Iterator[None]:
    """Hold the folder. The lock goes with the process, so a killed run leaves none behind."""
    if run.exists() and not run.is_dir():
        raise InputError("is a file", run, remedy="Set train.output to a folder.")
    run.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(run / ".lock")
    try:
        lock.acquire(timeout=2)  # a killed run's data workers take a moment to notice
    except filelock.Timeout:
        remedy = "Wait for it, stop it, or choose another train.output."
        raise InputError("another run is using this folder", run, remedy=remedy) from None
    try:
        _refuse_foreign_files(run)
        for leftover in run.glob(f".*{PARTIAL_SUFFIX}"):  # of a killed run
            if leftover.is_file():
                leftover.unlink()
        yield
    finally:
        lock.release()


def write_settings(run: Path, recipe: Values) -> None:
    text = yaml.safe_dump(plain(recipe), sort_keys=False, allow_unicode=True)
    write_text(run / SETTINGS_FILE, _HEADER + text)


def refuse_changes(
    run: Path, saved: Mapping[str, Any], given: Values, free: Collection[str] = ()
) -> None:
    """Name each difference, except at or below the dotted keys in `free`.

    In the groups of `given` that are typed settings, a key that the checkpoint lacks counts as
    its default, so that a run begun by an earlier release goes on.
    """
    old, new = _dotted(_brought_up_to_date(saved, given)), _dotted(plain(given))
    changes = [
        f"{key} was {_shown(old.get(key))} and is now {_shown(new.get(key))}"
        for key in old | new
        if old.get(key) != new.get(key) and not any(f"{key}.".startswith(f"{k}.") for k in free)
    ]
    if changes:
        remedy = "Undo the change to resume this run, or set another train.output to start anew."
        raise InputError(f"cannot resume: {list_some(changes, 10)}", run, remedy=remedy)


def _refuse_foreign_files(run: Path) -> None:
    settings = run / SETTINGS_FILE
    if settings.is_file() and settings.read_bytes().startswith(_HEADER.strip().encode()):
        return
    for name in (SETTINGS_FILE, history.METRICS_FILE, history.VALIDATION_FILE):
        if (run / name).exists():
            problem = "was not written by a run of ernie-vil, and training would overwrite it"
            raise InputError(problem, run / name, remedy="Move it, or set another train.output.")


def plain(values: object) -> Any:
    """As they come back from a checkpoint: settings are mappings, and tuples are lists."""
    return to_jsonable_python(values, serialize_as_any=True)


def _brought_up_to_date(saved: Any, given: Any) -> Any:
    """`saved` with the defaults of settings that are new, and without those that are gone."""
    if isinstance(given, BaseModel) and isinstance(saved, Mapping):
        today = {}
        for name, field in type(given).model_fields.items():
            value = getattr(given, name)
            if name == "format_version" or (name not in saved and field.is_required()):
                today[name] = plain(value)
            elif name in saved:
                today[name] = _brought_up_to_date(saved[name], value)
            else:
                today[name] = plain(field.get_default(call_default_factory=True))
        return today
    if isinstance(given, Mapping) and isinstance(saved, Mapping):
        return {key: _brought_up_to_date(value, given.get(key)) for key, value in saved.items()}
    if isinstance(given, list | tuple) and isinstance(saved, list) and len(given) == len(saved):
        return list(map(_brought_up_to_date, saved, given))
    return saved


def _dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        is_group = isinstance(value, Mapping)
        flat |= _dotted(value, f"{prefix}{key}.") if is_group else {prefix + key: value}
    return flat


def _shown(value: object) -> str:
    text = "unset" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
