"""What the folders of all models have in common."""

from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json

CARD, WEIGHTS = "model.json", "model.safetensors"


def find_model(path: Path) -> Path:
    """A run's folder stands for its best checkpoint, or else its last."""
    if not path.is_dir():
        remedy = "Give a model folder, a run's folder or an unpacked release."
        raise InputError("no such model folder", path, remedy=remedy)
    return next((path / name for name in ("best", "last") if (path / name / CARD).exists()), path)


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
