"""Boxes that users give: table rows, COCO instances, MAttNet detections and VCR's metadata."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json
from ernie_vil.formats.documents import document_rows, is_document, read_document
from ernie_vil.formats.photos import Photo, find_photos
from ernie_vil.formats.tables import IMAGE_NAMES, Row, first_lines, read_table

MAX_BOXES = 10_000
"""For one photo."""

_IMAGE = {"image": ("img_fn", *IMAGE_NAMES)}
_COLUMNS = {
    "boxes": (),
    "bbox": ("bbox_xywh",),
    "bbox_xyxy": (),
    "box": (),
    "x1": ("xmin", "left"),
    "y1": ("ymin", "top"),
    "x2": ("xmax", "right"),
    "y2": ("ymax", "bottom"),
    "x": (),
    "y": (),
    "w": (),
    "h": (),
    "width": ("image_width", "image_w"),
    "height": ("image_height", "image_h"),
    "det_id": (),
}
_CORNERS, _CORNER_AND_SIZE = ("x1", "y1", "x2", "y2"), ("x", "y", "w", "h")
_FORMS = "Give a box as x1, y1, x2, y2, as x, y, w, h, or as bbox: [x, y, w, h]."

Box = tuple[float, ...]
Frame = tuple[float, float] | None


@dataclass(frozen=True)
class GivenBoxes:
    corners: np.ndarray
    """float32 [N, 4]: x1, y1, x2, y2."""
    frame: Frame
    """The width and height that the boxes were measured in, if that is not the photo's own."""

    def in_pixels(self, photo: Photo, name: str) -> np.ndarray:
        size = np.array([photo.width, photo.height])
        corners = (self.corners * np.tile(size / (self.frame or size), 2)).astype(np.float32)
        centres = (corners[:, :2] + corners[:, 2:]) / 2
        if (outside := ((centres < 0) | (centres > size)).any(axis=1)).any():
            width, height = self.frame or size
            box = ", ".join(f"{value:g}" for value in self.corners[outside][0])
            problem = f"the box with corners {box} lies outside its {width:g} x {height:g} pixels"
            remedy = (
                "If the photos were resized, give the width and height that the boxes refer to."
            )
            raise InputError(problem, name, remedy=remedy)
        return corners


def read_boxes(path: Path) -> dict[str, GivenBoxes]:
    """Each photo's boxes in the file's order, by the name that the file gives the photo."""
    if path.is_dir():
        boxes = _gather(_vcr_folder(path))
    elif is_document(first_lines(path), "images", "annotations"):
        boxes = _gather(_coco(read_document(path, _without_outline), path))
    else:
        boxes = _gather(_table(path))
    if not boxes:
        raise InputError("holds no boxes", path, remedy=_FORMS)
    if all(one.corners.max() <= 1.5 and one.frame != (1, 1) for one in boxes.values()):
        remedy = "Give pixels, or for shares of the photo set every width and height to 1."
        raise InputError("every box lies within the first pixel or so", path, remedy=remedy)
    return boxes


_Entry = tuple[Row, str, list[Box], Frame]


def _gather(entries: Iterable[_Entry]) -> dict[str, GivenBoxes]:
    photos: dict[str, tuple[list[Box], Frame]] = {}
    for row, name, boxes, frame in entries:
        known, known_frame = photos.setdefault(name, ([], frame))
        if frame != known_frame:
            problem = f"{name} has another width and height than in an earlier row"
            raise row.error(problem, "width and height are the photo's. " + _FORMS)
        for x1, y1, x2, y2 in boxes:
            if x2 < x1 or y2 < y1:
                raise row.error(f"a box of {name} ends before it starts", _FORMS)
        known += boxes
        if len(known) > MAX_BOXES:
            problem = f"{name} has more than the limit of {MAX_BOXES:,} boxes"
            raise row.error(problem, "Keep the best ones.")
    return {
        name: GivenBoxes(np.array(boxes, np.float32), frame)
        for name, (boxes, frame) in photos.items()
        if boxes
    }


def _table(path: Path) -> Iterator[_Entry]:
    seen: set[tuple[str, Box]] = set()
    for row in read_table(path, _IMAGE, _COLUMNS):
        name = row.id("image")
        if row.values.get("boxes") is not None:
            yield row, name, _box_list(row), _frame(row)
            continue
        if {"x", "y", "width", "height"} <= row.values.keys() and "w" not in row.values:
            row.values["w"], row.values["h"] = row.values.pop("width"), row.values.pop("height")
        box = _one_box(row)
        # Several expressions share a box, but detections are counted, so each one stays.
        if (name, box) not in seen or row.has("det_id"):
            seen.add((name, box))
            yield row, name, [box], _frame(row)


def _one_box(row: Row) -> Box:
    if all(name in row.values for name in _CORNERS):
        return tuple(map(row.number, _CORNERS))
    if row.has("bbox"):
        return _from_size(*row.numbers("bbox", 4))
    if row.has("bbox_xyxy"):
        return tuple(row.numbers("bbox_xyxy", 4))
    if row.has("box"):
        if not row.has("det_id"):  # as MAttNet's detections have
            problem = "box could mean corners or sides"
            raise row.error(problem, "Name it bbox (x, y, w, h) or bbox_xyxy.")
        return _from_size(*row.numbers("box", 4))
    if all(name in row.values for name in _CORNER_AND_SIZE):
        return _from_size(*map(row.number, _CORNER_AND_SIZE))
    raise row.error("the row has no box", _FORMS)


def _box_list(row: Row) -> list[Box]:
    """Lists of corners. VCR adds a confidence to each."""
    boxes = row.values["boxes"]
    if not isinstance(boxes, list):
        numbers = row.numbers("boxes")
        boxes = [numbers[start : start + 4] for start in range(0, len(numbers), 4)]
    if not all(isinstance(box, list) and len(box) in (4, 5) for box in boxes):
        raise row.error("boxes is not a list of boxes", "Write it as [[x1, y1, x2, y2], ...].")
    rows = (replace(row, values={"boxes": box[:4]}) for box in boxes)
    return [tuple(one.numbers("boxes")) for one in rows]


def _coco(document: object, path: Path) -> Iterator[_Entry]:
    images = {
        row.text("id"): (row.text("file_name"), _frame(row))
        for row in document_rows(document, "images", path)
    }
    for row in document_rows(document, "annotations", path):
        if (image := images.get(row.text("image_id"))) is None:
            problem = f'image {row.text("image_id")} is not among "images"'
            raise row.error(problem, "Add the image, or remove the annotation.")
        yield row, image[0], [_one_box(row)], image[1]


def _without_outline(record: dict[str, object]) -> dict[str, object]:
    record.pop("segmentation", None)  # most of the file
    return record


def _vcr_folder(folder: Path) -> Iterator[_Entry]:
    """Beside each photo lies a JSON file of the same name."""
    for photo in find_photos(folder):
        path = Path(os.path.splitext(photo.path)[0] + ".json")
        metadata = read_json(path)
        if not isinstance(metadata, dict) or not isinstance(metadata.get("boxes"), list):
            raise InputError('has no list "boxes"', path, remedy="Give VCR's vcr1images folder.")
        row = Row(metadata, path, 1, False)
        yield row, photo.id, _box_list(row), _frame(row)


def _frame(row: Row) -> Frame:
    if not row.has("width") and not row.has("height"):
        return None
    frame = row.number("width"), row.number("height")
    if min(frame) <= 0:
        raise row.error("width and height must be above 0", "Give the photo's size in pixels.")
    return frame


def _from_size(x: float, y: float, width: float, height: float) -> Box:
    return x, y, x + width, y + height
