"""Saved figures: each names its model, and none is lost to the next evaluation."""

import itertools
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ernie_vil.core.files import write_json
from ernie_vil.core.model_folder import WEIGHTS, find_model
from ernie_vil.data.array_cache import content_digest


def describe_model(model: Path) -> dict[str, str]:
    """The checkpoint itself, since a run's `best` moves, and the SHA-256 of its weights."""
    if not model.is_dir():
        return {"model": str(model)}
    folder = find_model(model)
    if folder.is_symlink() and folder.name in ("best", "last"):
        folder = folder.parent / folder.readlink()
    if not (folder / WEIGHTS).is_file():
        return {"model": str(folder)}
    return {"model": str(folder), "model_sha256": content_digest(folder / WEIGHTS)}


def save_metrics(path: Path, metrics: dict[str, Any]) -> None:
    """Other figures at `path` first move to the next free name, such as `metrics.1.json`."""
    if path.is_file():
        with suppress(ValueError):
            if json.loads(path.read_bytes()) == json.loads(json.dumps(metrics)):
                return
        names = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
        path.rename(next(name for name in names if not name.exists()))
    write_json(path, metrics)
