"""The model folder of every family: `model.json`, `model.safetensors`, and its input files."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import model_validator

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json, write_json
from ernie_vil.core.settings import Settings, validate

CARD, WEIGHTS = "model.json", "model.safetensors"
TWO_STREAM = "ernie-vil"
BUNDLED = "bundled"
"""In a shared model, the folder of the other checkpoints that it needs and the hub lacks."""

_FAMILIES = {
    TWO_STREAM: ("an ERNIE-ViL", "ernie_vil.load, or a command such as `ernie-vil search`"),
    "lilt": ("a LiLT", "`ernie-vil lilt`"),
    "pixel": ("a PIXEL", "`ernie-vil pixel`"),
    "pix2struct": ("a Pix2Struct", "`ernie-vil pix2struct` or `ernie-vil chart`"),
}
_OWN_FILES = (
    "*.json", "*.safetensors", "*.onnx", "*.txt", "*.model", "*.ttf", "fonts/*", f"{BUNDLED}/*"
)  # fmt: skip
_BUNDLED_PATH = re.compile(rf"\.\.?/{BUNDLED}/\d+")

C = TypeVar("C", bound="BaseCard")


class BaseCard(Settings):
    """The content of `model.json`. A family adds its fields, and sets the defaults of these two."""

    format_version: int = 1
    family: str

    @model_validator(mode="before")
    @classmethod
    def _rename_old_key(cls, given: Any) -> Any:
        if isinstance(given, dict) and "model" in given:
            return {"family": _family(given)} | {k: x for k, x in given.items() if k != "model"}
        return given

    @classmethod
    def read(cls: type[C], folder: Path) -> C:
        values, fields = read_card_values(folder), cls.model_fields
        found, wanted = _family(values), fields["family"].default
        if found != wanted:
            remedy = "Upgrade ernie-vil, or give another model."
            if found in _FAMILIES:
                remedy = "It is {} model. Use it with {}.".format(*_FAMILIES[found])
            raise InputError(f"not {_FAMILIES[wanted][0]} model", folder, remedy=remedy)
        require_format(values, folder / CARD, "model", fields["format_version"].default)
        return validate(cls, values, folder / CARD)

    def write(self, folder: Path) -> None:
        write_json(folder / CARD, self.model_dump(mode="json"))


def find_model(name: str | os.PathLike) -> Path:
    """The folder that a model folder, a run's folder or a name on the hub stands for.

    A run stands for its best checkpoint, or else its last. Of a repository that is not in our
    format, only `config.json` is downloaded: `Checkpoint.fetch` chooses among its weights.
    """
    name = os.fspath(name)
    if hub.is_name(name):
        folder = hub.fetch(name, [CARD, "config.json"])
        return hub.fetch(name, _OWN_FILES) if is_ours(folder) else folder
    if not (path := Path(name)).is_dir():
        remedy = "Give a model folder, a run's folder, or a name on the hub such as owner/model."
        raise InputError("no such model folder", path, remedy=remedy)
    return next(filter(is_ours, (path / "best", path / "last")), path)


def read_card_values(folder: Path) -> Any:
    """`model.json`, in which a name such as `./bundled/0` becomes that folder's full path."""

    def resolved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: resolved(inner) for key, inner in value.items()}
        is_path = isinstance(value, str) and _BUNDLED_PATH.fullmatch(value)
        return str((folder / value).resolve()) if is_path else value

    return resolved(read_json(folder / CARD))


def is_ours(folder: Path) -> bool:
    """Whether this package wrote it, rather than Transformers or the original."""
    return (folder / CARD).exists()


def family_of(folder: Path) -> str:
    return _family(read_json(folder / CARD))


def read_format(path: Path, kind: str, newest: int) -> Any:
    """The values in a JSON file whose `format_version` is any from 1 to `newest`."""
    return require_format(read_json(path), path, kind, newest)


def require_format(values: Any, path: Path, kind: str, newest: int) -> Any:
    version = values.get("format_version") if isinstance(values, dict) else None
    if type(version) is not int or version < 1:
        problem = f"has no {kind} format_version"
        raise InputError(problem, path, remedy="Check that ernie-vil wrote it, or copy it again.")
    if version > newest:
        problem = f"{kind} format {version}, where this release reads up to {newest}"
        raise InputError(problem, path, remedy="Upgrade ernie-vil.")
    return values


def _family(values: object) -> str:
    """Release 0.1.0 named LiLT and PIXEL under `model`, and the two-stream model not at all."""
    values = values if isinstance(values, dict) else {}
    return str(values.get("family") or values.get("model") or TWO_STREAM)
