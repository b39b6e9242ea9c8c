"""Generated scenes of coloured shapes with captions: a corpus that needs no download."""

import random
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ernie_vil.core.files import atomic_path
from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.store import StoreWriter
from ernie_vil.data.tokenizer import SPECIAL_TOKENS
from ernie_vil.formats.regions import Regions

COLOURS = ("red", "green", "blue", "yellow", "purple", "orange", "black", "pink")
SHAPES = ("ball", "box", "kite", "tent", "ring")
SIZES = {"small": 24, "large": 40}
_CELL, _GRID, _THUMBNAIL = 44, 3, 6
_SIDE = _CELL * _GRID
_FEATURES = FeatureIdentity(
    extractor={"method": "demo-thumbnails"},
    feature_size=3 * _THUMBNAIL**2,
    class_size=len(SHAPES),
    class_target="top",
    class_names=SHAPES,
)


@dataclass(frozen=True)
class Thing:
    size: str
    colour: str
    shape: str
    column: int
    row: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        x, y = (at * _CELL + (_CELL - SIZES[self.size]) // 2 for at in (self.column, self.row))
        return x, y, x + SIZES[self.size], y + SIZES[self.size]


def write_scenes(folder: Path, train: int, dev: int) -> None:
    """Photos, `features.h5`, `train.tsv`, `dev.tsv` and `vocab.txt`. Three captions a photo."""
    draw, words = random.Random(0), set()
    with atomic_path(folder) as partial:
        (partial / "photos").mkdir(parents=True)
        with StoreWriter(partial / "features.h5", _FEATURES) as store:
            for split, count in (("train", train), ("dev", dev)):
                rows = ["image\tcaption"]
                for number in range(count):
                    name, things = f"{split}_{number:04}.png", _arrange(draw)
                    photo = _paint(things)
                    photo.save(partial / "photos" / name)
                    store.add(_describe(name, photo, things))
                    captions = [_caption(things, draw) for _ in range(3)]
                    rows += [f"{name}\t{caption}" for caption in captions]
                    words.update(re.findall(r"\w+", " ".join(captions)))
                (partial / f"{split}.tsv").write_text("\n".join(rows) + "\n")
        (partial / "vocab.txt").write_text("\n".join([*SPECIAL_TOKENS, *sorted(words)]) + "\n")


def _arrange(draw: random.Random) -> list[Thing]:
    return [
        Thing(
            draw.choice(list(SIZES)),
            draw.choice(COLOURS),
            draw.choice(SHAPES),
            *divmod(cell, _GRID),
        )
        for cell in draw.sample(range(_GRID**2), 3)
    ]


def _paint(things: list[Thing]) -> Image.Image:
    photo = Image.new("RGB", (_SIDE, _SIDE), "white")
    pen = ImageDraw.Draw(photo)
    for thing in things:
        left, top, right, bottom = thing.box
        x, y = (left + right) / 2, (top + bottom) / 2
        if thing.shape == "ball":
            pen.ellipse(thing.box, thing.colour)
        elif thing.shape == "ring":
            pen.ellipse(thing.box, outline=thing.colour, width=SIZES[thing.size] // 5)
        elif thing.shape == "box":
            pen.rectangle(thing.box, thing.colour)
        elif thing.shape == "kite":
            pen.polygon([(x, top), (right, y), (x, bottom), (left, y)], thing.colour)
        else:
            pen.polygon([(x, top), (right, bottom), (left, bottom)], thing.colour)
    return photo


def _describe(name: str, photo: Image.Image, things: list[Thing]) -> Regions:
    """In place of a detector: the true boxes and shapes, with a thumbnail as each one's feature."""
    thumbnails = [photo.resize((_THUMBNAIL, _THUMBNAIL), box=thing.box) for thing in things]
    return Regions(
        image_id=name,
        width=_SIDE,
        height=_SIDE,
        boxes=np.array([thing.box for thing in things], np.float32),
        features=1 - np.array(thumbnails, np.float32).reshape(len(things), -1) / 255,
        class_ids=np.array([[SHAPES.index(thing.shape)] for thing in things]),
    )


def _caption(things: list[Thing], draw: random.Random) -> str:
    def name(thing: Thing) -> str:
        words = [thing.size] * (draw.random() < 0.5) + [thing.colour, thing.shape]
        return " ".join(["an" if words[0] == "orange" else "a", *words])

    order = draw.sample(things, len(things))
    places = [
        "next to" if a.row == b.row else "above" if a.row < b.row else "under"
        for a, b in pairwise(order)
    ]
    return f"{name(order[0])} {places[0]} {name(order[1])} {places[1]} {name(order[2])}"
