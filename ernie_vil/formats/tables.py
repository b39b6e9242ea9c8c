"""Rows with named columns, from CSV, TSV, JSONL or a JSON array, and CSV that is safe to open."""

import ast
import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import atomic_path, parse_json, read_json, read_lines, read_text

Columns = Mapping[str, Sequence[str]]
"""A column's name -> other names that it may have. If a file has several, the first one wins."""

IMAGE_NAMES = (
    *("image_path", "img_path", "file_path", "filepath", "file_name", "filename", "image_name"),
    *("image_file", "photo", "picture", "img", "file", "path", "image_id", "img_id", "photo_id"),
)
"""Other names of the column `image`."""

HEADER_WITHIN = 20
"""Lines in which the header is looked for. What stands above it is a title."""

MAX_DOCUMENT_BYTES = 2 << 30
_LONGEST_JSON_ROW = 32 << 20
_SEPARATORS = "\t,;|"
_ONE_COLUMN = "\x1f"
_QUOTED = re.compile(r' *"([^"]*(?:""[^"]*)*)" *')
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_DECIMAL_COMMA = re.compile(r"(?!-?[1-9]\d{0,2},\d{3}$)-?\d+,\d+")  # 1,234 could be either
_NUMBER_AS_ID = re.compile(
    r"(?P<whole>\d+)\.0|\d[.,]\d+[Ee]\+\d+|[1-9]\d{0,2}(?:[,\xa0\u202f]\d{3})+"
)


def whole_id(text: str, error: Callable[[str, str], InputError]) -> str:
    """An id as it was before pandas or a spreadsheet took it for a number."""
    if not (text[:1].isdigit() and (found := _NUMBER_AS_ID.fullmatch(text))):
        return text
    if not found["whole"]:
        remedy = "Format the ids' column as text, and save the file again from the true ids."
        raise error(f"the id {text} has been reformatted as a number", remedy)
    return found["whole"]


@dataclass(slots=True)
class Row:
    """One record. Each accessor raises an `InputError` that names the file and the line."""

    values: dict[str, Any]
    path: Path
    line: int
    """Where the row starts; in a JSON document, its position in the list, from 1."""
    in_document: bool = False

    def has(self, name: str) -> bool:
        return self.values.get(name) not in (None, "", [])

    def text(self, name: str, default: str | None = None) -> str:
        """The cell without surrounding spaces. A blank one is an error, unless with a default."""
        value = self.values.get(name)
        text = "" if value is None else self._as_text(name, value)
        if text:
            return text
        if default is None:
            raise self.error(f"{name} is empty or missing", f"Fill in {name}, or remove the row.")
        return default

    def id(self, name: str, default: str | None = None) -> str:
        """`text`, for a cell that names a photo or a row."""
        return whole_id(self.text(name, default), self.error)

    def texts(self, name: str, separator: str | None = None) -> list[str]:
        """A JSON list, also inside a cell; or the cell, cut at `separator` if one is given."""
        value = self.values.get(name)
        if isinstance(value, str) and value.startswith('["') and value.endswith('"]'):
            value = parse_json(value, self.path, self.line)
        elif isinstance(value, str) and re.fullmatch(r"""\[['"].*['"]\]""", value):
            with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
                value = ast.literal_eval(value)  # a list as pandas saves it
        if not isinstance(value, list):
            text = self.text(name, "")
            value = text.split(separator) if separator else [text]
        return [text for item in value if (text := self._as_text(name, item))]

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

    def _as_text(self, name: str, value: object) -> str:
        if isinstance(value, str):
            return value.strip()
        if isinstance(value, int | float) and not isinstance(value, bool):
            return str(value).removesuffix(".0")
        problem = f"{name} should be text or a number, found {json.dumps(value)[:60]}"
        raise self.error(problem, f"Correct {name}.")

    def _as_number(self, name: str, text: str) -> float:
        try:
            number = float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            remedy = "Write numbers as 1234.5, with no unit or thousands separator."
            raise self.error(f"cannot read {text[:60]!r} in {name} as a number", remedy)
        return number


def read_table(
    path: Path, required: Columns, optional: Columns | None = None, *, literal_tabs: bool = False
) -> Iterator[Row]:
    """Stream the rows of a table, with values under the keys of `required` and `optional`.

    Names match in any letter case, with or without spaces, dashes and underscores.
    Other columns are ignored, as are blank rows and a title above the header.
    With `literal_tabs`, a quote in a tab-separated file is text and never opens a cell.
    """
    columns = {**required, **(optional or {})}
    lines = _lines(path)
    first = next(((number, text) for number, text in lines if text.strip()), None)
    if first is None:
        raise InputError("the file is empty", path, remedy=_remedy(required))
    lines = chain([first], lines)
    if re.match(r"\s*\[\s*([{\]]|$)", first[1]):
        yield from _json_rows(enumerate(read_json(path), 1), path, required, columns, True)
    elif first[1].lstrip().startswith("{"):
        records = ((n, parse_json(text, path, n)) for n, text in lines if text.strip())
        yield from _json_rows(records, path, required, columns, False)
    else:
        yield from _delimited_rows(lines, path, required, columns, literal_tabs)


def first_lines(path: Path) -> list[str]:
    """The start of a file without blank lines, to tell its format by."""
    return list(islice((text for _, text in _lines(path) if text.strip()), HEADER_WITHIN))


def find_header(line: str, required: Columns) -> tuple[str, list[str]] | None:
    """The separator and the names, if `line` is a header with every required column."""
    found = []
    for separator in _SEPARATORS:
        try:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            continue
        if len(_match(names, required)) == len(required):
            found.append((separator if len(names) > 1 else _ONE_COLUMN, names))
    return max(found, key=lambda header: len(header[1]), default=None)


def split_literally(line: str, separator: str = "\t") -> list[str]:
    """The cells of a layout that has no quoting, less the quotes that a spreadsheet adds to it.

    It quotes every cell, or those with a comma or a quote. Other quotes are the text's own.
    """
    cells = line.split(separator)
    if '"' not in line:
        return cells
    quoted = [_QUOTED.fullmatch(cell) for cell in cells]
    return [
        found[1].replace('""', '"') if found and (all(quoted) or {*found[1]} & {*',"'}) else cell
        for cell, found in zip(cells, quoted, strict=True)
    ]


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


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """A JSON document is often one line, which is not read just to learn that it is too big."""
    if path.is_file() and path.stat().st_size > MAX_DOCUMENT_BYTES:
        with path.open("rb") as file:
            start = file.readline(_LONGEST_JSON_ROW)
        if len(start) == _LONGEST_JSON_ROW and re.match(rb"(\xef\xbb\xbf)?\s*[{[]", start):
            read_text(path, max_bytes=MAX_DOCUMENT_BYTES)  # refuses it
    return read_lines(path)


def _json_rows(
    records: Iterable[tuple[int, Any]],
    path: Path,
    required: Columns,
    columns: Columns,
    in_document: bool,
) -> Iterator[Row]:
    keys: list[str] | None = None
    for number, record in records:
        row = Row({}, path, number, in_document)
        if not isinstance(record, dict):
            raise row.error("expected a JSON object", _remedy(required))
        if list(record) != keys:
            keys = list(record)
            places = _match(keys, columns)
            if missing := [name for name in required if name not in places]:
                problem = f"no {' or '.join(missing)} among the keys {list_some(keys, 8)}"
                raise row.error(problem, _remedy(required))
        row.values = {name: record[keys[place]] for name, place in places.items()}
        yield row


def _delimited_rows(
    lines: Iterator[tuple[int, str]],
    path: Path,
    required: Columns,
    columns: Columns,
    literal_tabs: bool,
) -> Iterator[Row]:
    above = []
    for number, line in islice(lines, HEADER_WITHIN):  # noqa: B007
        if header := find_header(line, required):
            break
        above.append(line)
    else:
        problem = f"no header with the columns {', '.join(required)}; it begins {above[0][:80]!r}"
        raise InputError(problem, path, remedy=_remedy(required))
    separator, names = header
    places = _match(names, columns)
    plain_names = [_plain(name) for name in names]
    for place in places.values():
        if plain_names.count(plain_names[place]) > 1:
            raise InputError(f"two columns are named {names[place]}", path, number, "Rename one.")
    width = max(place for place, name in enumerate(names, 1) if name.strip())
    needed = max(places[name] for name in required) + 1
    for number, line in lines:
        if literal_tabs and separator == "\t":
            cells = split_literally(line)
        else:
            cells = _cells(line, lines, separator, path, number)
        if not "".join(cells).strip() or cells == names:  # joined files repeat the header
            continue
        if len(cells) < needed or "".join(cells[width:]).strip():
            problem = f"expected {width} fields separated by {separator!r}, found {len(cells)}"
            remedy = "Fill every column, and put double quotes around text with that character."
            raise InputError(problem, path, number, remedy)
        values = {
            name: cells[place].strip() for name, place in places.items() if place < len(cells)
        }
        yield Row(values, path, number)


def _cells(
    line: str, following: Iterator[tuple[int, str]], separator: str, path: Path, number: int
) -> list[str]:
    """One record, which takes lines from `following` while a quoted cell is open."""
    if '"' not in line:
        return line.split(separator)
    texts = (f"{text}\n" for _, text in chain([(number, line)], following))
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        if reader.line_num == 1 and separator not in ",;":
            return line.split(separator)  # such files are often written with no quoting at all
    else:
        # A stray quote would swallow the rows up to the next one, tabs and all.
        if separator != "\t" or not any("\n" in cell and "\t" in cell for cell in cells):
            return cells
    remedy = 'Put quotes around the whole cell, and double those inside it: "a ""stop"" sign".'
    raise InputError("a quoted cell is not closed, or is too long", path, number, remedy)


def _match(names: Sequence[str], columns: Columns) -> dict[str, int]:
    """The position among `names` of each column that is there."""
    positions = {_plain(name): position for position, name in enumerate(names)}
    places = {}
    for column, aliases in columns.items():
        for name in map(_plain, (column, *aliases)):
            if name in positions:
                places[column] = positions[name]
                break
    return places


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _remedy(required: Columns) -> str:
    names = ",".join(required)
    return f"Begin the file with the header {names}, or write JSON objects with those keys."
