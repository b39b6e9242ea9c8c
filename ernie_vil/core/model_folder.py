"""What the folders of all models have in common."""

from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json

CARD, WEIGHTS = "model.json", "model.safetensors"


def find_model(path: Path) -> Path:
    """A run's folder stands for its best checkpoint, or else its last."""
    if not path.is_dir():
        remedy = "Give a model folder, a run's folder or an unpacked release."
        raise InputError("no such model folder", path, remedy=remedy)
    return next((path / name for name in ("best", "last") if (path / name / CARD).exists()), path)


def read_format(path: Path, kind: str, known: int) -> object:
    """The values in a JSON file whose `format_version` must be `known`."""
    values = read_json(path)
    version = values.get("format_version") if isinstance(values, dict) else None
    if version != known:
        problem = f"{kind} format {version}, where this release reads {known}"
        raise InputError(problem, path, remedy="Upgrade ernie-vil.")
    return values
