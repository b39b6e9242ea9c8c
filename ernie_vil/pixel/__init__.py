"""PIXEL: a language model that reads rendered text, and so has no vocabulary."""

import importlib.util
from typing import TYPE_CHECKING, Any

from ernie_vil.core.errors import InputError

if not all(map(importlib.util.find_spec, ("icu", "uharfbuzz"))):
    _remedy = "In the project's folder, run pip install '.[pixel]'."
    raise InputError("PIXEL's text renderer needs HarfBuzz and ICU", remedy=_remedy)

from ernie_vil.pixel.pictures import comparison, picture
from ernie_vil.pixel.render import Look, Renderer, Strip
from ernie_vil.pixel.results import (
    Answer,
    Classification,
    Encoding,
    Entity,
    Parse,
    Reconstruction,
    Tagging,
)

if TYPE_CHECKING:
    from ernie_vil.pixel.model.api import Model, load, train

__all__ = [
    "Answer", "Classification", "Encoding", "Entity", "Look", "Model", "Parse", "Reconstruction",
    "Renderer", "Strip", "Tagging", "comparison", "load", "picture", "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Paddle is started only for a model, never to render."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.model.api"), name)
