"""Referring expressions: RefCOCO's files, a user's table, or the original's rows.

A `Box` is x1, y1, x2, y2. Files write `bbox` as COCO does: x, y, w, h.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import require_file, write_text
from ernie_vil.formats.documents import document_rows, read_document
from ernie_vil.formats.id_lists import as_stored_id, coco_image, require_same_ids
from ernie_vil.formats.inline_rows import REFER_ROW, inline_boxes, is_inline, read_inline_rows
from ernie_vil.formats.safe_pickle import is_pickle, load_pickle
from ernie_vil.formats.splits import SplitFilter
from ernie_vil.formats.tables import (
    IMAGE_NAMES,
    Row,
    read_table,
    unescape_formula,
    write_csv,
)

Box = tuple[float, float, float, float]

_CORNERS, _SIDES = ("x1", "y1", "x2", "y2"), ("x", "y", "w", "h")
_BOX_COLUMNS = {
    "bbox": ("bbox_xywh",),
    "bbox_xyxy": (),
    **dict(zip(_CORNERS, [("xmin",), ("ymin",), ("xmax",), ("ymax",)], strict=True)),
    **{name: (f"bbox_{name}", f"box_{name}") for name in _SIDES},
}
_ID_COLUMN = {"expression_id": ("sent_id", "sentence_id", "id")}
_REQUIRED = {"image": IMAGE_NAMES, "expression": ("sent", "sentence", "phrase", "text", "query")}
_OPTIONAL = {
    **_ID_COLUMN,
    **_BOX_COLUMNS,
    "box": (),
    "width": ("image_width", "image_w", "img_w"),
    "height": ("image_height", "image_h", "img_h"),
    "split": (),
}
_BOX_REMEDY = "Give pixels, as bbox (x, y, w, h) or as the columns x1, y1, x2, y2."
OVERHANG = 1.05  # labellers' boxes do reach a little past the edge


@dataclass(frozen=True, slots=True, kw_only=True)
class Expression:
    expression_id: str
    image: str
    text: str
    box: Box | None
    """The target, or None if the file gives none."""
    size: tuple[float, float] | None
    """Width and height of the frame that boxes are in. None means the photo as it is stored."""
    line: int = 0
    candidates: np.ndarray | None = None
    """In the original's rows, [N, 4]: the detected boxes, then the ground-truth ones."""
    detected: int | None = None
    """How many of `candidates` are detected boxes."""
    overlaps: np.ndarray | None = None
    """[N]: the IoU stored for each candidate."""

    @property
    def is_labelled(self) -> bool:
        return self.box is not None


def read_expressions(
    path: Path, instances: Path | None = None, *, split: str | None = None
) -> Iterator[Expression]:
    """Stream expressions. Those without an id in the file are numbered from 0.

    `refs(unc).p` takes its boxes from `instances`, by default the `instances.json` beside it.
    In the original's rows, `image` is a position in `InlineRegions`.
    """
    wanted = SplitFilter(split, path)
    if instances := instances_of(path, instances):
        expressions = _read_refs(path, instances, wanted)
    elif is_inline(path):
        expressions = _read_inline(path)
    else:
        expressions = _read_named_columns(path, wanted)
    seen = set()
    for expression in expressions:
        if expression.expression_id in seen:
            problem = f"the expression id {expression.expression_id} is used twice"
            raise InputError(problem, path, remedy="Remove one, or give it a new id.")
        seen.add(expression.expression_id)
        yield expression
    wanted.finish()
    if not seen:
        raise InputError("holds no expressions", path, remedy="Check that this is the right file.")


def instances_of(path: Path, given: Path | None) -> Path | None:
    """The file that holds the boxes of `refs(unc).p`. None for any other file."""
    if not is_pickle(path):
        return None
    remedy = "It comes in the same archive as refs(unc).p; put it beside that."
    return require_file(given or require_file(path).with_name("instances.json"), remedy)


def write_boxes(path: Path, expressions: Sequence[Expression], boxes: Sequence[Box]) -> None:
    """One box for each expression, in its frame. The suffix picks CSV, JSONL or a JSON array."""
    if not np.isfinite(boxes).all():
        raise ValueError("boxes must be finite")
    rows = [
        (e.expression_id, e.image, e.text, [round(float(v), 4) for v in (x, y, x2 - x, y2 - y)])
        for e, (x, y, x2, y2) in zip(expressions, boxes, strict=True)
    ]
    names = ("expression_id", "image", "expression")
    if path.suffix.lower() == ".csv":
        write_csv(path, (*names, *_SIDES), ((*row[:3], *row[3]) for row in rows))
        return
    lines = [
        json.dumps(dict(zip((*names, "bbox"), (as_stored_id(row[0]), *row[1:]), strict=True)))
        for row in rows
    ]
    is_jsonl = path.suffix.lower() == ".jsonl"
    write_text(path, "\n".join(lines) + "\n" if is_jsonl else "[\n" + ",\n".join(lines) + "\n]\n")


def read_boxes(path: Path, split_ids: Sequence[str]) -> list[Box]:
    """A result file's boxes, in the order of `split_ids`."""
    results = []
    for row in read_table(path, _ID_COLUMN, _BOX_COLUMNS):
        if (box := _box(row)) is None:
            raise row.error("no box", _BOX_REMEDY)
        results.append((unescape_formula(row.id("expression_id")), box))
    require_same_ids((key for key, _ in results), split_ids, "expression ids", path)
    box_of = dict(results)
    return [box_of[expression_id] for expression_id in split_ids]


def _corners(bbox: Sequence[float]) -> Box:
    x, y, w, h = bbox
    return x, y, x + w, y + h


def _box(row: Row) -> Box | None:
    if row.has("bbox"):
        return _corners(row.numbers("bbox", 4))
    if row.has("bbox_xyxy"):
        x1, y1, x2, y2 = row.numbers("bbox_xyxy", 4)
    elif any(map(row.has, _CORNERS)):
        x1, y1, x2, y2 = map(row.number, _CORNERS)
    elif any(map(row.has, _SIDES)):
        if not row.has("w"):
            raise row.error("no w", "Name the box's sides w and h, the photo's width and height.")
        return _corners([row.number(name) for name in _SIDES])
    elif row.has("box"):
        raise row.error(
            "box could mean corners or sides", "Name it bbox (x, y, w, h) or bbox_xyxy."
        )
    else:
        return None
    return x1, y1, x2, y2


def _read_named_columns(path: Path, wanted: SplitFilter) -> Iterator[Expression]:
    for position, row in enumerate(filter(wanted.keeps, read_table(path, _REQUIRED, _OPTIONAL))):
        box, size = _box(row), _size(row) if row.has("width") or row.has("height") else None
        if box:
            _check_target(row, box, size)
        has_id = "expression_id" in row.values
        yield Expression(
            expression_id=row.id("expression_id") if has_id else str(position),
            image=row.id("image"),
            text=row.phrase("expression"),
            box=box,
            size=size,
            line=row.line,
        )


def _size(row: Row) -> tuple[float, float]:
    size = row.number("width"), row.number("height")
    if min(size) <= 0:
        raise row.error("width and height must be above 0", "Give the photo's size in pixels.")
    return size


def leaves_frame(box: Sequence[float], size: Sequence[float]) -> bool:
    """Whether a box reaches further past any edge than labellers' boxes do."""
    edges = zip(box, (*size, *size), strict=True)
    return not all((1 - OVERHANG) * side <= at <= OVERHANG * side for at, side in edges)


def _check_target(row: Row, box: Box, size: tuple[float, float] | None) -> None:
    """Corners taken for sides, or fractions for pixels, would train on the wrong region."""
    x1, y1, x2, y2 = box
    shown = f"the box from ({x1:g}, {y1:g}) to ({x2:g}, {y2:g})"
    if x2 <= x1 or y2 <= y1:
        raise row.error(f"{shown} has no area", _BOX_REMEDY)
    if size and leaves_frame(box, size):
        raise row.error(f"{shown} leaves the {size[0]:g} x {size[1]:g} photo", _BOX_REMEDY)
    if max(x2, y2) < 2 and size != (1, 1):
        raise row.error(f"{shown} looks like fractions", "Give pixels, or width and height as 1.")


def _read_refs(path: Path, instances: Path, wanted: SplitFilter) -> Iterator[Expression]:
    refs = load_pickle(path)
    coco = read_document(instances, _without_outline)
    photos = {row.text("id"): row for row in document_rows(coco, "images", instances)}
    objects = {row.text("id"): row for row in document_rows(coco, "annotations", instances)}
    for ref in filter(wanted.keeps, document_rows({"refs": refs}, "refs", path)):
        photo, target = photos.get(ref.text("image_id")), objects.get(ref.text("ann_id"))
        if photo is None or target is None:
            problem = f"image {ref.text('image_id')} or its object {ref.text('ann_id')}"
            remedy = "Give the instances.json of the same data set."
            raise ref.error(f"{problem} is not in {instances}", remedy)
        for sentence in document_rows(ref.values, "sentences", path):
            row = Row(sentence.values, path, ref.line, in_document=True)
            yield Expression(
                expression_id=row.text("sent_id"),
                image=coco_image(photo),
                text=row.text("sent", "") or row.text("raw", ""),
                box=_corners(target.numbers("bbox", 4)),
                size=_size(photo),
                line=ref.line,
            )


def _without_outline(record: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of `instances.json`, and are not needed."""
    record.pop("segmentation", None)
    return record


def _read_inline(path: Path) -> Iterator[Expression]:
    for position, (key, row) in enumerate(read_inline_rows(path, REFER_ROW)):
        candidates = inline_boxes(row)
        x1, y1, x2, y2 = row.numbers("target", 4)
        yield Expression(
            expression_id=str(position),
            image=key,
            text=row.text("expression", ""),
            box=(x1, y1, x2, y2),
            size=_size(row),
            line=row.line,
            candidates=candidates,
            detected=row.integer("n"),
            overlaps=np.array(row.numbers("overlaps", len(candidates)), dtype=np.float32),
        )
