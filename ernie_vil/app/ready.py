"""The model that comes with the package, and is used when none is named."""

from pathlib import Path

FOLDER = Path(__file__).parents[1] / "ready"


def or_ready(model: Path | None) -> Path:
    return model or FOLDER
