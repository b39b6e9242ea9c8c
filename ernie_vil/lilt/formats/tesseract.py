"""Tesseract's table of words and boxes, as its `tsv` option and pytesseract write it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ernie_vil.formats.columns import Columns
from ernie_vil.formats.delimited import find_header
from ernie_vil.formats.tables import Row, first_lines, read_table

_REQUIRED: Columns = dict.fromkeys(("left", "top", "width", "height", "text"), ())
_LINE = ("block_num", "par_num", "line_num")
_OPTIONAL: Columns = dict.fromkeys(("level", "page_num", *_LINE), ())
_PAGE_LEVEL = 1


def is_word_table(path: Path) -> bool:
    return any(line[0] not in "[{" and find_header(line, _REQUIRED) for line in first_lines(path))


def read_word_table(path: Path) -> Iterator[dict[str, Any]]:
    """Each page in the plain JSON layout. A line of text is a segment."""
    pages: dict[int, dict[str, Any]] = defaultdict(lambda: {"words": []})
    for row in read_table(path, _REQUIRED, _OPTIONAL, literal_tabs=True):
        page = pages[row.integer("page_num") if "page_num" in row.values else 1]
        if "level" in row.values and row.integer("level") == _PAGE_LEVEL:
            page["size"] = _box(row)[2:]
        elif text := row.text("text", ""):
            segment = [row.text(name, "") for name in _LINE] if row.has("line_num") else None
            page["words"].append({"text": text, "box": _box(row), "segment": segment})
    return iter(pages.values())


def _box(row: Row) -> list[float]:
    left, top, width, height = map(row.number, ("left", "top", "width", "height"))
    return [left, top, left + width, top + height]
