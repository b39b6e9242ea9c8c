"""A form with its entities in colour, and a line from each question to its answer."""

import functools
from typing import Any

from PIL import Image

from ernie_vil.app.pictures.boxes import PALETTE, shrunk
from ernie_vil.app.pictures.canvas import FAINT, INK, Canvas, Pixels, Rectangle, Text
from ernie_vil.formats.photos import Photo
from ernie_vil.lilt.results import Form
from ernie_vil.scene_graph.drawing import label_width

_SIDE, _LEGEND, _DOT = 1000, 28, 5
_USUAL_KINDS = ("question", "answer", "header")


def form_picture(form: Form, scan: Photo | None = None) -> Canvas:
    """Without a scan, the words are written where they lie."""
    scale = _SIDE / max(form.page.size)
    width, height = (max(1, round(side * scale)) for side in form.page.size)
    sheet = Canvas(width, height)
    if scan:
        sheet.add(0, 0, Pixels(shrunk(scan, 2 * _SIDE), width, height))
    else:
        for word, (left, top, right, bottom) in zip(
            form.page.words, form.page.boxes * scale, strict=True
        ):
            _write(sheet, word, (left + right) / 2, (top + bottom) / 2)

    present = {entity.kind for entity in form.entities}
    kinds = list(dict.fromkeys([*_USUAL_KINDS, *sorted(present)]))
    colours = {kind: PALETTE[number % len(PALETTE)] for number, kind in enumerate(kinds)}
    for entity in form.entities:
        left, top, right, bottom = (value * scale for value in entity.box)
        colour = colours[entity.kind]
        sheet.add(left, top, Rectangle(right - left, bottom - top, colour, colour, opacity=0.15))
    for pair in form.pairs:
        boxes = ([value * scale for value in one.box] for one in (pair.question, pair.answer))
        _connect(sheet, *boxes)

    canvas, x = Canvas(width, height + _LEGEND, form.page.name), 8
    for kind in filter(present.__contains__, kinds):
        label = Canvas(label_width(kind) + 24, _LEGEND)
        label.add(0, 8, Rectangle(12, 12, colours[kind]))
        label.add(16, 19, Text(kind))
        canvas.add(x, 0, label)
        x += label.width
    canvas.add(0, _LEGEND, sheet)
    return canvas


def _write(sheet: Canvas, word: str, x: float, y: float) -> None:
    """Centred there. The canvas's own font has little more than ASCII."""
    if word.isascii():
        sheet.add(x, y + 4, Text(word, FAINT, centred=True))
        return
    width = round(_renderer().width(word)) + 2
    ink = Image.fromarray(_renderer().render(word).image[:, 1 : width + 1, 0]).convert("RGB")
    sheet.add(x - width / 2, y - ink.height / 2, Pixels(ink, *ink.size))


@functools.cache
def _renderer() -> Any:
    from ernie_vil.pixel.render import Renderer  # needs the `pixel` extra

    return Renderer()


def _connect(sheet: Canvas, question: list[float], answer: list[float]) -> None:
    """Between the nearest edges, across and then down. A dot marks the answer's end."""
    (x0, x1), (y0, y1) = (_nearest(question[axis::2], answer[axis::2]) for axis in (0, 1))
    sheet.add(min(x0, x1), y0, Rectangle(abs(x1 - x0), 0.5, INK))
    sheet.add(x1, min(y0, y1), Rectangle(0.5, abs(y1 - y0), INK))
    sheet.add(x1 - _DOT / 2, y1 - _DOT / 2, Rectangle(_DOT, _DOT, INK))


def _nearest(first: list[float], second: list[float]) -> tuple[float, float]:
    """A point of each of two intervals: their facing ends, or the middle of what they share."""
    start, end = max(first[0], second[0]), min(first[1], second[1])
    if start <= end:
        return (start + end) / 2, (start + end) / 2
    return (end, start) if first[0] < second[0] else (start, end)
