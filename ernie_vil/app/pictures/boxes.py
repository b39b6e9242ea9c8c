"""Boxes on a photo."""

import logging
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ernie_vil.app.pictures.canvas import Canvas, Pixels, Rectangle, Text
from ernie_vil.app.results import Grounding
from ernie_vil.formats.photos import Photo, read_photo
from ernie_vil.formats.regions import Regions
from ernie_vil.scene_graph.drawing import label_width
from ernie_vil.tasks.refcoco.expressions import frame_of

logger = logging.getLogger(__name__)

SIDE = 640
# Dark enough for white labels. The first two also differ for the colour-blind.
PALETTE = ("#c2410c", "#1d4ed8", "#047857", "#a21caf", "#a16207", "#0e7490", "#be123c", "#4b5563")
_LABEL_HEIGHT, _LINE = 18, 18

Frame = tuple[float, float]
"""The width and height that boxes are measured in. A photo may be stored at another size."""


@dataclass(frozen=True)
class Mark:
    box: Sequence[float]
    """x1, y1, x2, y2."""
    label: str = ""
    colour: str = PALETTE[0]
    opacity: float = 0
    """Of the inside."""


def boxes_picture(
    photo: Photo | None, frame: Frame, marks: Sequence[Mark] = (), side: int = SIDE
) -> Canvas:
    """The photo with its longer side at `side`, or a grey sheet. Earlier marks lie on top."""
    scale = side / max(frame)
    width, height = (max(1, round(length * scale)) for length in frame)
    canvas = Canvas(width, height, ", ".join(mark.label for mark in marks if mark.label) or "Photo")
    if photo is None:
        canvas.add(0, 0, Rectangle(width, height, "#eceef2"))
    else:
        canvas.add(0, 0, Pixels(shrunk(photo, side * 3 // 2), width, height))
    canvas.add(0, 0, Rectangle(width, height, outline="#c9ced6"))
    labels, taken = Canvas(width, height), list[tuple[float, float, float]]()
    corners = [np.multiply(mark.box, scale).clip(0, [width, height] * 2) for mark in marks]
    for mark, (x1, y1, x2, y2) in reversed(list(zip(marks, corners, strict=True))):
        fill = mark.colour if mark.opacity else None
        size = max(0, x2 - x1), max(0, y2 - y1)
        canvas.add(x1, y1, Rectangle(*size, fill, mark.colour, 2, mark.opacity))
    for mark, (x1, y1, _, _) in zip(marks, corners, strict=True):
        if mark.label:
            length = label_width(mark.label) - 6
            x, y = max(0, min(x1, width - length)), max(0, y1 - _LABEL_HEIGHT)
            while y + 2 * _LABEL_HEIGHT <= height and any(
                x < right and left < x + length and abs(y - top) < _LABEL_HEIGHT
                for left, right, top in taken
            ):
                y += _LABEL_HEIGHT
            taken.append((x, x + length, y))
            labels.add(x, y, Rectangle(length, _LABEL_HEIGHT, mark.colour))
            labels.add(x + length / 2, y + 13, Text(mark.label, "white", centred=True))
    canvas.add(0, 0, labels)
    return canvas


def regions_picture(
    photo: Photo | None,
    regions: Regions,
    class_names: Sequence[str] | None = None,
    top: int | None = None,
    side: int = SIDE,
) -> Canvas:
    """The first `top` regions, each with its row and, if it is known, its likeliest class."""
    marks = []
    for row, box in enumerate(regions.boxes[:top].tolist()):
        label = str(row)
        if class_names and regions.class_ids is not None:
            label += f" {class_names[regions.class_ids[row, 0]]}"
        marks.append(Mark(box, label, PALETTE[row % len(PALETTE)]))
    return boxes_picture(photo, frame_of(regions), marks, side)


def grounding_picture(
    photo: Photo | None, regions: Regions, phrase: str, found: Sequence[Grounding]
) -> Canvas:
    marks = [
        Mark(one.box, f"#{place + 1} {one.score:.2f}", PALETTE[place % len(PALETTE)])
        for place, one in enumerate(found)
    ]
    return captioned(boxes_picture(photo, frame_of(regions), marks), phrase)


def captioned(picture: Canvas, caption: str, margin: int = 12) -> Canvas:
    """The picture under a caption, with a margin all round."""
    width = max(picture.width, min(label_width(caption), 320))
    cell = label_width(caption) / max(1, len(caption))
    lines = textwrap.wrap(caption, max(20, int(width / cell)))
    top = margin + _LINE * len(lines) + 6 * bool(lines)
    canvas = Canvas(width + 2 * margin, top + picture.height + margin, caption)
    for number, line in enumerate(lines):
        canvas.add(margin, margin + 12 + _LINE * number, Text(line))
    canvas.add(margin, top, picture)
    return canvas


def shrunk(photo: Photo, side: int) -> Image.Image:
    image = Image.fromarray(photo.pixels)
    scale = min(1, side / max(image.size))
    width, height = (max(1, round(length * scale)) for length in image.size)
    # Pillow reduces in two steps for speed, which leaves nothing of a side of a few pixels.
    return image.resize((width, height), reducing_gap=2 if min(width, height) > 1 else None)


def backdrop(photo: str) -> Photo | None:
    """What to draw on, for a command's --photo: a file, or only an id among stored features."""
    if Path(photo).is_file():
        return read_photo(Path(photo), shrink_to=2 * SIDE)
    logger.info(f"There is no file {photo}, so its boxes are drawn on a grey sheet.")
    return None
