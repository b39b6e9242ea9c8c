"""Rows with named columns, from CSV, TSV, JSON or Parquet, and CSV that is safe to open."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import (
    MAX_DOCUMENT_BYTES,
    atomic_path,
    parse_json,
    read_lines,
    read_text,
)
from ernie_vil.formats import parquet
from ernie_vil.formats.cells import NumberReader, parse_list, plain_text, whole_characters, whole_id
from ernie_vil.formats.columns import Columns, Places, header_remedy, match_columns
from ernie_vil.formats.delimited import HEADER_WITHIN, Lines, read_header, read_records
from ernie_vil.formats.json_records import records_in

IMAGE_NAMES = (
    *("image_path", "img_path", "file_path", "filepath", "file_name", "filename", "image_name"),
    *("image_file", "photo", "picture", "img", "file", "path", "image_id", "img_id", "photo_id"),
)
"""Other names of the column `image`."""

MAX_CHARACTERS = 20_000
"""Of a caption or question. No network reads a fifth as far, and tokenising is costly."""

_LONGEST_JSON_ROW = 32 << 20
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_BLANK: tuple[object, ...] = (None, "", [])
_TEXT_KEYS = ("raw", "caption", "text", "sentence", "answer")
# In a file's name, U+DC80 to U+DCFF stand for bytes, and are not half an emoji.
_HALF_CHARACTER_IN_NAME = re.compile("[\ud800-\udc7f\udd00-\udfff]")


class _Cells(tuple[Any, ...]):
    """The value of a repeated column."""


@dataclass(slots=True)
class Row:
    """One record. Each accessor raises an `InputError` that names the file and the line."""

    values: dict[str, Any]
    path: Path
    line: int
    """Where the row starts; in a JSON document, its position in the list, from 1."""
    in_document: bool = False
    number_reader: NumberReader = field(default_factory=NumberReader, repr=False, compare=False)
    whole: tuple[Sequence[str], Sequence[Any]] = field(default=((), ()), repr=False, compare=False)
    """The names and the cells as the file has them, also those that were not asked for."""

    def has(self, name: str) -> bool:
        if isinstance(value := self.values.get(name), _Cells):
            return any(cell not in _BLANK for cell in value)
        return value not in _BLANK

    def text(self, name: str, default: str | None = None) -> str:
        """The cell without surrounding spaces. A blank one is an error, unless with a default."""
        text = self._as_text(name, self.values.get(name))
        return whole_characters(text).strip() or self._default(name, default)

    def phrase(self, name: str, default: str | None = None) -> str:
        """`text`, for a question or an expression."""
        text = plain_text(self.text(name, "")) or self._default(name, default)
        if len(text) > MAX_CHARACTERS:
            problem = f"{name} has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}"
            raise self.error(problem, "Shorten it, and check that no line breaks were lost.")
        return text

    def id(self, name: str, default: str | None = None) -> str:
        """`text`, for a cell that names a photo or a row."""
        if (value := self.values.get(name)) is None:
            return self._default(name, default)
        text = self._as_text(name, value)
        text = text if text.isascii() else _HALF_CHARACTER_IN_NAME.sub("", text)
        return whole_id(text or self._default(name, default), self.error)

    def texts(self, name: str, separator: str | None = None) -> list[str]:
        """A list, also one printed into a cell; or the cell, cut at `separator` if one is given."""
        value, texts = self.values.get(name), []
        for cell in value if isinstance(value, _Cells) else [value]:
            if isinstance(cell, str):
                listed = parse_list(cell := cell.strip(), self.error)
                cell = cell.split(separator) if separator else cell
                cell = cell if listed is None else listed
            for item in cell if isinstance(cell, list) else [cell]:
                if text := whole_characters(self._as_text(name, _text_in(item))).strip():
                    texts.append(text)
        return texts

    def number(self, name: str) -> float:
        return self._as_number(name, self.text(name))

    def integer(self, name: str) -> int:
        number = self.number(name)
        if not number.is_integer():
            raise self.error(f"{name} is {number}, not a whole number", f"Correct {name}.")
        return int(number)

    def numbers(self, name: str, count: int | None = None) -> list[float]:
        """A JSON list, or numbers in one cell: `[1, 2]`, `1 2` or `1|2`."""
        value = self.values.get(name)
        if not isinstance(value, list):
            value = re.findall(r"[^\s,;|\[\]()]+", self.text(name))
        if count is not None and len(value) != count:
            problem = f"{name} holds {len(value)} numbers, expected {count}"
            raise self.error(problem, "Separate them with spaces, and write decimals with a point.")
        return [self._as_number(name, self._as_text(name, item)) for item in value]

    def error(self, problem: str, remedy: str) -> InputError:
        if self.in_document:
            return InputError(f"entry {self.line}: {problem}", self.path, remedy=remedy)
        return InputError(problem, self.path, self.line, remedy)

    def _default(self, name: str, default: str | None) -> str:
        if default is None:
            raise self.error(f"{name} is empty or missing", f"Fill in {name}, or remove the row.")
        return default

    def _as_text(self, name: str, value: object) -> str:
        if isinstance(value, str):
            return value.strip()
        if value is None or value != value:  # pandas writes NaN for an empty cell
            return ""
        if isinstance(value, int | float) and not isinstance(value, bool):
            return str(value).removesuffix(".0")
        problem = f"{name} should be text or a number, found {json.dumps(value, default=str)[:60]}"
        raise self.error(problem, f"Correct {name}.")

    def _as_number(self, name: str, text: str) -> float:
        return self.number_reader.read(text, name, self.error)


def read_table(
    path: Path,
    required: Columns,
    optional: Columns | None = None,
    *,
    literal_tabs: bool = False,
    whole: bool = False,
) -> Iterator[Row]:
    """Stream the rows of a table, with values under the keys of `required` and `optional`.

    Names match in any letter case, with or without spaces, dashes and underscores.
    Other columns are ignored, as are blank rows and a title above the header.
    With `literal_tabs`, a quote in a tab-separated file is text and never opens a cell.
    With `whole`, the other columns of a Parquet file are read too, for `Row.whole`.
    """
    columns = {**required, **(optional or {})}
    if parquet.is_parquet(path):
        yield from _parquet_rows(path, required, columns, whole)
        return
    lines = _lines(path)
    first = next(((number, text) for number, text in lines if text.strip()), None)
    if first is None:
        raise InputError("the file is empty", path, remedy=header_remedy(required))
    lines = chain([first], lines)
    if re.match(r"\s*(\{|\[\s*([{\]]|$))", first[1]):
        yield from _json_rows(lines, path, required, columns)
    else:
        yield from _delimited_rows(lines, path, required, columns, literal_tabs)


def first_lines(path: Path) -> list[str]:
    """The start of a file without blank lines, to tell its format by. For Parquet, its header."""
    if parquet.is_parquet(path):
        return ["\t".join(parquet.column_names(path))]
    return list(islice((text for _, text in _lines(path) if text.strip()), HEADER_WITHIN))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in which no text can act as a spreadsheet formula."""
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
            for row in chain([header], rows)
        )


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _lines(path: Path) -> Lines:
    """A JSON document is often one line, which is not read just to learn that it is too big."""
    if path.is_file() and path.stat().st_size > MAX_DOCUMENT_BYTES:
        with path.open("rb") as file:
            start = file.readline(_LONGEST_JSON_ROW)
        if len(start) == _LONGEST_JSON_ROW and re.match(rb"(\xef\xbb\xbf)?\s*[{[]", start):
            read_text(path, max_bytes=MAX_DOCUMENT_BYTES)  # refuses it
    return read_lines(path)


def _json_rows(lines: Lines, path: Path, required: Columns, columns: Columns) -> Iterator[Row]:
    """One record a line, or one document that holds them all."""
    lines = ((number, text) for number, text in lines if text.strip())
    head = list(islice(lines, 2))
    number, first = head[0]
    if len(head) == 2 and first.lstrip().startswith("{") and first.rstrip().endswith("}"):
        records = ((n, parse_json(text, path, n)) for n, text in chain(head, lines))
        return _named_rows(records, path, required, columns, in_document=False)
    if len(head) == 1:
        document = parse_json(first, path, number)
    else:
        document = parse_json(read_text(path, max_bytes=MAX_DOCUMENT_BYTES), path)
    if (listed := records_in(document, required)) is None:
        return _named_rows([(number, document)], path, required, columns, in_document=False)
    return _named_rows(enumerate(listed, 1), path, required, columns, in_document=True)


def _parquet_rows(path: Path, required: Columns, columns: Columns, whole: bool) -> Iterator[Row]:
    names = parquet.column_names(path)
    places = match_columns(names, columns)
    if missing := [name for name in required if name not in places]:
        problem = f"no {' or '.join(missing)} among the Parquet columns {list_some(names, 8)}"
        raise InputError(problem, path, remedy=f"Name its columns {', '.join(required)}.")
    wanted = [names[place] for place in sorted({*chain.from_iterable(places.values())})]
    records = enumerate(parquet.read_columns(path, names if whole else wanted), 1)
    return _named_rows(records, path, required, columns, in_document=True)


def _named_rows(
    records: Iterable[tuple[int, Any]],
    path: Path,
    required: Columns,
    columns: Columns,
    *,
    in_document: bool,
) -> Iterator[Row]:
    keys: list[str] | None = None
    numbers = NumberReader()
    for number, record in records:
        row = Row({}, path, number, in_document, numbers)
        if not isinstance(record, dict):
            raise row.error("expected a JSON object", header_remedy(required))
        if list(record) != keys:
            keys = list(record)
            places = match_columns(keys, columns)
            if missing := [name for name in required if name not in places]:
                problem = f"no {' or '.join(missing)} among the keys {list_some(keys, 8)}"
                raise row.error(problem, header_remedy(required))
        cells = list(record.values())
        row.values, row.whole = _pick(cells, places), (keys or (), cells)
        yield row


def _delimited_rows(
    lines: Lines, path: Path, required: Columns, columns: Columns, literal_tabs: bool
) -> Iterator[Row]:
    header, numbers = read_header(lines, path, required, columns), NumberReader()
    for number, cells in read_records(lines, header, path, literal_tabs=literal_tabs):
        values = _pick(list(map(str.strip, cells)), header.places)
        yield Row(values, path, number, False, numbers, (header.names, cells))
    if header.separator == ";":  # Excel's choice wherever the comma marks decimals
        numbers.require_decimal_points()


def _pick(cells: list[Any], places: Places) -> dict[str, Any]:
    return {
        name: cells[own[0]] if len(own) == 1 else _Cells(cells[n] for n in own if n < len(cells))
        for name, own in places.items()
        if len(own) > 1 or own[0] < len(cells)
    }


def _text_in(item: Any) -> Any:
    """Karpathy's sentences and VQA's answers are objects."""
    if not isinstance(item, dict):
        return item
    return next((item[key] for key in _TEXT_KEYS if key in item), item)
