"""Region features as TSV rows of base64 arrays, in the four published layouts."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pybase64
from numpy.typing import DTypeLike

from ernie_vil.core.errors import InputError
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.row_file import IndexedRows, RowFile, first_field, scan_rows, split_row

__all__ = ["RegionTsv", "RowFile", "decode_array", "decode_record", "largest_classes"]

KEPT_CLASSES = 32
LXMERT_CLASSES = 1600

_ANDERSON = ("image_id", "image_w", "image_h", "num_boxes", "boxes", "features")
_LXMERT = (
    *("img_id", "img_h", "img_w", "objects_id", "objects_conf", "attrs_id", "attrs_conf"),
    *("num_boxes", "boxes", "features"),
)
LAYOUTS: dict[int, tuple[str, ...]] = {
    6: _ANDERSON,
    7: (*_ANDERSON, "cls_prob"),
    10: _LXMERT,
    13: (*_LXMERT, "cls_prob", "attrs", "classes"),
}
_DAMAGED = "Download the file again, or leave out such rows with import-features --skip-bad."


def decode_array(
    field: str | bytes | np.ndarray,
    shape: Sequence[int],
    name: str,
    path: Path,
    line: int | None = None,
    *,
    dtype: DTypeLike = np.float32,
) -> np.ndarray:
    """A base64 field (or an array) as finite values of `shape`, where one side may be -1."""
    try:
        values = _values(field, np.dtype(dtype))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be decoded ({error})", path, line, _DAMAGED) from None
    try:
        shaped = values.reshape(shape)
        # Never read an array of another shape as if it were this one.
        fits = values.ndim < 2 or values.squeeze().shape == shaped.squeeze().shape
    except ValueError:
        fits = False
    if not fits or (-1 in shape and not values.size):
        expected = " x ".join("n" if side == -1 else str(side) for side in shape)
        found = " x ".join(map(str, values.shape))
        raise InputError(f"{name} holds {found} values, expected {expected}", path, line, _DAMAGED)
    if not np.isfinite(shaped).all():
        raise InputError(f"{name} holds NaN or infinity", path, line, _DAMAGED)
    return shaped


def _values(field: Any, dtype: np.dtype) -> np.ndarray:
    if not isinstance(field, str | bytes):
        return np.asarray(field, dtype)
    if field[:2] == "b'":  # what Python 3 makes of the published Python 2 writers
        field = field[2:-1]
    content = pybase64.b64decode_as_bytearray(field, validate=True)
    if len(content) % dtype.itemsize:
        raise ValueError(f"{len(content)} bytes are not a whole number of {dtype} values")
    return np.frombuffer(content, dtype)


def largest_classes(distributions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[N, classes] as the ids and probabilities of each row's largest entries, best first."""
    kept = min(KEPT_CLASSES, distributions.shape[1])
    ids = np.argpartition(-distributions, kept - 1)[:, :kept]
    probs = np.take_along_axis(distributions, ids, 1)
    order = np.lexsort((ids, -probs))
    return np.take_along_axis(ids, order, 1).astype(np.int32), np.take_along_axis(probs, order, 1)


def decode_record(
    image_id: str, record: Mapping[str, Any], path: Path, line: int | None = None
) -> tuple[Regions, int]:
    """An image's regions and its detector's number of classes, from a TSV or LMDB row by name."""

    def field(*names: str) -> Any:
        for name in names:
            if record.get(name) is not None:
                return record[name]
        raise InputError(f"image {image_id}: the row has no {names[0]}", path, line, _DAMAGED)

    def positive(kind: type, *names: str) -> Any:
        try:
            value = float(field(*names))
            if 0 < value < np.inf and kind(value) == value:
                return kind(value)
        except (TypeError, ValueError):
            pass
        problem = f"image {image_id}: {names[0]} is {field(*names)!r:.40}, not a positive number"
        raise InputError(problem, path, line, _DAMAGED)

    def array(name: str, width: int, dtype: DTypeLike = np.float32) -> np.ndarray:
        label = f"image {image_id}: {name}"
        return decode_array(field(name), (count, width), label, path, line, dtype=dtype)

    width, height = positive(float, "image_w", "img_w"), positive(float, "image_h", "img_h")
    has_count = "num_boxes" in record or not isinstance(field("boxes"), np.ndarray)
    count = positive(int, "num_boxes") if has_count else record["boxes"].size // 4
    class_ids, class_probs, class_size = None, None, 0
    if record.get("cls_prob") is not None:
        distributions = array("cls_prob", -1)
        class_size = distributions.shape[1]
        class_ids, class_probs = largest_classes(distributions)
    elif record.get("objects_id") is not None:
        class_ids, class_size = array("objects_id", 1, np.int64), LXMERT_CLASSES
        if class_ids.min() < 0 or class_ids.max() >= class_size:
            problem = f"image {image_id}: objects_id is outside 0 to {class_size - 1}"
            raise InputError(problem, path, line, _DAMAGED)
    regions = Regions(
        image_id=image_id,
        width=width,
        height=height,
        boxes=array("boxes", 4),
        features=array("features", -1),
        class_ids=class_ids,
        class_probs=class_probs,
    )
    return regions, class_size


def decode_row(fields: Sequence[str], path: Path, line: int) -> tuple[Regions, int]:
    fields = _tidied(fields)
    if len(fields) not in LAYOUTS or not any(fields[1:]):
        found = len(fields) if any(fields[1:]) else 1
        problem = f"expected 6, 7, 10 or 13 tab-separated fields, found {found}"
        remedy = (
            "Rows are image_id, width, height, count, boxes and features, or another layout in "
            "docs/features.md, with tabs between fields and no title above."
        )
        raise InputError(problem, path, line, remedy)
    image_id = fields[0]
    if not image_id or "\0" in image_id:
        raise InputError("the row has no readable image id", path, line, _DAMAGED)
    record = dict(zip(LAYOUTS[len(fields)], fields, strict=True))
    return decode_record(image_id, record, path, line)


def _tidied(fields: Sequence[str]) -> list[str]:
    """Without quotes, padding or tabs after the last field."""
    tidy = [field.strip(' "') for field in fields]
    while len(tidy) > len(_ANDERSON) and len(tidy) != max(LAYOUTS) and not tidy[-1]:
        tidy.pop()
    return tidy


def stream_rows(path: Path) -> Iterator[tuple[int, bytes]]:
    """(line number, content) of each image's row, with no index and no unpacked copy."""
    for number, (line, _, row) in enumerate(scan_rows(path)):
        if number or not _is_header(row, path, line):
            yield line, row


def _is_header(row: bytes, path: Path, line: int) -> bool:
    if first_field(row).lower() not in (b"image_id", b"img_id"):
        return False
    names = tuple(name.lower() for name in _tidied(split_row(row, path, line)))
    if names not in LAYOUTS.values():  # width and height must not be swapped unseen
        remedy = f"Put the columns in the order {', '.join(LAYOUTS.get(len(names), _ANDERSON))}."
        raise InputError("the header is not that of a known layout", path, line, remedy)
    return True


class RegionTsv:
    """One TSV file's images by position."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows = IndexedRows(path)
        first = "\t".join(self._rows.fields(0)).encode() if len(self._rows) else b""
        self._header = int(bool(first) and _is_header(first, path, self._rows.line(0)))
        self._ids = self._rows.keys()[self._header :]
        self.fingerprint = self._rows.digest

    def __len__(self) -> int:
        return len(self._ids)

    def ids(self) -> list[bytes]:
        return self._ids

    def line(self, position: int) -> int | None:
        return self._rows.line(position + self._header)

    def decode(self, position: int) -> tuple[Regions, int]:
        row = position + self._header
        return decode_row(self._rows.fields(row), self.path, self._rows.line(row))
