"""The original's VQA and RefCOCO+ rows, which each carry their image's regions."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.formats.filelist import expand_parts
from ernie_vil.formats.region_tsv import RowFile, decode_array, decode_record
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.safe_pickle import is_pickle
from ernie_vil.formats.tables import Row, first_lines

Layout = tuple[str, ...]

VQA_ROW: Layout = (
    *("question_id", "question", "labels", "scores"),
    *("width", "height", "n", "boxes", "features"),
)
REFER_ROW: Layout = (
    *("expression", "width", "height", "n", "n_ground_truth"),
    *("boxes", "features", "target", "overlaps"),
)
_ARRAYS = re.compile(r"\t\d+\t(b')?[A-Za-z0-9+/=]{24,}'?\t(b')?[A-Za-z0-9+/=]{16}")


class InlineRegions:
    """The regions of each row, read on demand. An example's `image` is its row's number."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self._rows, self._layout = RowFile([path]), layout

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def fingerprint(self) -> str:
        return self._rows.fingerprint

    def place(self, position: int) -> tuple[Path, int]:
        return self._rows.place(position)

    def read(self, position: int) -> Regions:
        row = self.row(position)
        record = {
            **row.values,
            "image_w": row.number("width"),
            "image_h": row.number("height"),
            "num_boxes": _box_count(row),
        }
        return decode_record(str(position), record, row.path, row.line)[0]

    def row(self, position: int) -> Row:
        fields, (path, line) = self._rows.fields(position), self._rows.place(position)
        if len(fields) != len(self._layout):
            problem = f"expected {len(self._layout)} tab-separated fields, found {len(fields)}"
            raise InputError(problem, path, line, f"Write rows of {', '.join(self._layout)}.")
        return Row(dict(zip(self._layout, fields, strict=True)), path, line)


def is_inline(path: Path) -> bool:
    """Whether `path` is a file of such rows, or a list of parts."""
    if expand_parts([path]) != [path]:
        return True
    return not is_pickle(path) and any(map(_ARRAYS.search, first_lines(path)))


def read_inline_rows(path: Path, layout: Layout) -> Iterator[tuple[str, Row]]:
    """(the row's number, the row), with its arrays not yet decoded."""
    rows = InlineRegions(path, layout)
    return ((str(position), rows.row(position)) for position in range(len(rows)))


def inline_boxes(row: Row) -> np.ndarray:
    return decode_array(row.text("boxes"), (_box_count(row), 4), "boxes", row.path, row.line)


def _box_count(row: Row) -> int:
    counts = [row.integer(name) for name in ("n", "n_ground_truth") if name in row.values]
    if min(counts) < 0 or not sum(counts):
        raise row.error(f"cannot have {' + '.join(map(str, counts))} boxes", "Correct the row.")
    return sum(counts)
