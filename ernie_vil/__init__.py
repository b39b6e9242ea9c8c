"""Scene-graph vision-language pretraining on PaddlePaddle."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ernie_vil.app.api import Model, load
    from ernie_vil.app.index import Hit, Index
    from ernie_vil.app.results import Answer, Encoding, Filling, Grounding, Label
    from ernie_vil.core.errors import InputError
    from ernie_vil.core.settings import Settings
    from ernie_vil.formats.regions import Regions
    from ernie_vil.pix2struct.reader import Generated, Pix2Struct
    from ernie_vil.scene_graph.graph import SceneGraph
    from ernie_vil.scene_graph.parser import parse
    from ernie_vil.tasks.table.task import TableTask

__version__ = "0.1.0"
__all__ = [
    "Answer", "Encoding", "Filling", "Generated", "Grounding", "Hit", "Index", "InputError",
    "Label", "Model", "Pix2Struct", "Regions", "SceneGraph", "Settings", "TableTask",
    "load", "parse",
]  # fmt: skip

# Each name is imported when first used, so that parsing and `--help` never wait for Paddle.
_HOMES = {
    "app.api": ("Model", "load"),
    "app.index": ("Hit", "Index"),
    "app.results": ("Answer", "Encoding", "Filling", "Grounding", "Label"),
    "core.errors": ("InputError",),
    "core.settings": ("Settings",),
    "formats.regions": ("Regions",),
    "pix2struct.reader": ("Generated", "Pix2Struct"),
    "scene_graph.graph": ("SceneGraph",),
    "scene_graph.parser": ("parse",),
    "tasks.table.task": ("TableTask",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
