"""Guards a run folder against a second run, other people's files and changed settings."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import yaml

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import PARTIAL_SUFFIX, write_text
from ernie_vil.engine import history

SETTINGS_FILE = "settings.yaml"
_HEADER = "# The resolved settings of this run, written by ernie-vil.\n"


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


def write_settings(run: Path, recipe: Mapping[str, Any]) -> None:
    text = yaml.safe_dump(_plain(recipe), sort_keys=False, allow_unicode=True)
    write_text(run / SETTINGS_FILE, _HEADER + text)


def refuse_changes(
    run: Path, saved: Mapping[str, Any], given: Mapping[str, Any], free: Collection[str] = ()
) -> None:
    """Name each difference, except at or below the dotted keys in `free`."""
    old, new = _dotted(saved), _dotted(_plain(given))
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


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """As they come back from a checkpoint: tuples are lists, and keys are text."""
    return json.loads(json.dumps(values))


def _dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        is_group = isinstance(value, Mapping)
        flat |= _dotted(value, f"{prefix}{key}.") if is_group else {prefix + key: value}
    return flat


def _shown(value: object) -> str:
    text = "unset" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
