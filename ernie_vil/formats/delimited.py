"""The header and cells of CSV and TSV files. Text that has slipped into other cells is refused."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ernie_vil.core.errors import InputError
from ernie_vil.formats.columns import (
    Columns,
    Places,
    has_columns,
    header_remedy,
    match_columns,
    plain_name,
)

Lines = Iterator[tuple[int, str]]

HEADER_WITHIN = 20
"""Lines in which the header is looked for. What stands above it is a title."""

_SEPARATORS = "\t,;|"
_ONE_COLUMN = "\x1f"
_QUOTED = re.compile(r' *"([^"]*(?:""[^"]*)*)" *')
_KEY = re.compile(r"(?P<file>.*\.[A-Za-z]\w{2,3})|(?P<id>\S*\d\S*)")
_QUOTE_REMEDY = 'Put quotes around the whole cell, and double those inside it: "a ""stop"" sign".'
_SEPARATOR_REMEDY = "Fill every column, and put double quotes around text with that character."


class Header(NamedTuple):
    separator: str
    names: list[str]
    places: Places
    needed: int
    """The fewest cells in which a row has every required column."""
    is_spaced: bool
    """Whether a space follows its separators."""


def find_header(line: str, required: Columns) -> tuple[str, list[str]] | None:
    """The separator and the names, if `line` is a header with every required column."""
    found = []
    for separator in _SEPARATORS:
        try:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            continue
        if has_columns(names, required):
            found.append((separator if len(names) > 1 else _ONE_COLUMN, names))
    return max(found, key=lambda header: len(header[1]), default=None)


def read_header(lines: Lines, path: Path, required: Columns, columns: Columns) -> Header:
    """Take lines up to the header."""
    above = []
    for number, line in islice(lines, HEADER_WITHIN):  # noqa: B007
        if found := find_header(line, required):
            break
        above.append(line)
    else:
        problem = f"no header with the columns {', '.join(required)}; it begins {above[0][:80]!r}"
        raise InputError(problem, path, remedy=header_remedy(required))
    separator, names = found
    places, plain = match_columns(names, columns), list(map(plain_name, names))
    for place, *repeats in places.values():
        if not repeats and plain.count(plain[place]) > 1:
            raise InputError(f"two columns are named {names[place]}", path, number, "Rename one.")
    needed = max(min(places[name]) for name in required) + 1
    return Header(separator, names, places, needed, f"{separator} " in line)


def read_records(
    lines: Lines, header: Header, path: Path, *, literal_tabs: bool
) -> Iterator[tuple[int, list[str]]]:
    """(line number, cells) below the header. A row may leave out columns that are not required."""
    separator, names = header.separator, header.names
    width = max(place for place, name in enumerate(names, 1) if name.strip())
    may_spill = separator in ",;" and width > header.needed
    spills = _Spills(header, width, path)
    for number, line in lines:
        if literal_tabs and separator == "\t":
            cells = split_literally(line)
        else:
            cells = _cells(line, lines, separator, path, number)
        if not "".join(cells).strip() or cells == names:  # joined files repeat the header
            continue
        if len(cells) < header.needed or "".join(cells[width:]).strip():
            raise _wrong_count(cells, width, separator, path, number)
        if may_spill:
            spills.check(line, cells, number)
        yield number, cells
    spills.finish()


class _Spills:
    """An unquoted comma makes a cell too many, which an empty last column can hide."""

    def __init__(self, header: Header, width: int, path: Path) -> None:
        self._header, self._width, self._path = header, width, path
        self._cut_text: InputError | None = None
        self._long_row: InputError | None = None
        self._has_short_rows = self._has_even_rows = self._fills_last_column = False

    def check(self, line: str, cells: list[str], number: int) -> None:
        separator, excess = self._header.separator, len(cells) - len(self._header.names)
        fills_last_column = len(cells) >= self._width and bool(cells[self._width - 1].strip())
        if text := _cut_in_two(line, self._header):
            problem = f"the {separator!r} in {text[:80]!r} may be text, or may end a cell"
            error = InputError(problem, self._path, number, _SEPARATOR_REMEDY)
            if excess > 0:
                raise error
            self._cut_text = self._cut_text or error
        else:
            self._has_short_rows |= len(cells) < self._width
            self._fills_last_column |= fills_last_column
        if excess > 0 and fills_last_column and not self._long_row:
            self._long_row = _wrong_count(cells, self._width, separator, self._path, number)
        self._has_even_rows |= excess == 0
        if self._cut_text and self._has_short_rows:
            raise self._cut_text
        if self._long_row and self._has_even_rows:  # some programs end every row with a separator
            raise self._long_row

    def finish(self) -> None:
        if self._cut_text and not self._fills_last_column:
            raise self._cut_text


def _wrong_count(
    cells: list[str], width: int, separator: str, path: Path, number: int
) -> InputError:
    problem = f"expected {width} fields separated by {separator!r}, found {len(cells)}"
    return InputError(problem, path, number, _SEPARATOR_REMEDY)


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


def _cells(line: str, following: Lines, separator: str, path: Path, number: int) -> list[str]:
    """One record, which takes lines from `following` while a quoted cell is open."""
    if '"' not in line:
        return line.split(separator)
    taken: list[str] = []

    def texts() -> Iterator[str]:
        for _, text in chain([(number, line)], following):
            taken.append(text)
            yield f"{text}\n"

    try:
        cells = next(csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        if len(taken) == 1 and separator not in ",;":
            return line.split(separator)  # such files are often written with no quoting at all
        problem = "a quoted cell is not closed, or is too long"
        raise InputError(problem, path, number, _QUOTE_REMEDY) from None
    if len(taken) > 1 and _swallows_rows(taken, cells, separator):
        problem = f"a quoted cell is not closed, and takes in the rows to {number + len(taken) - 1}"
        raise InputError(problem, path, number, _QUOTE_REMEDY)
    return cells


def _swallows_rows(lines: list[str], cells: list[str], separator: str) -> bool:
    """Whether the further lines of a record are rows, and not the lines of one cell's text."""
    if separator == "\t":
        return any("\n" in cell and "\t" in cell for cell in cells)
    first, *others = (line.split(separator) for line in lines)
    keys = _keys(first)
    return any(len(other) >= len(cells) > 1 and keys & _keys(other) for other in others)


def _keys(cells: list[str]) -> set[tuple[int, str | None]]:
    """Where a line has a file's name or an id, counted from either end."""
    kinds = [(place, _KEY.fullmatch(cell.strip())) for place, cell in enumerate(cells)]
    return {
        (place - end, kind.lastgroup)
        for place, kind in kinds
        for end in (0, len(cells))
        if kind and '"' not in kind[0]
    }


def _cut_in_two(line: str, header: Header) -> str | None:
    """Text in a wanted column that runs on into the next: prose puts a space after its commas."""
    separator = header.separator
    if header.is_spaced or f"{separator} " not in line:
        return None
    cells = re.sub(r'"[^"]*"', '"', line).split(separator)
    if all(cell.startswith(" ") for cell in cells[1:]):
        return None
    for place in chain.from_iterable(header.places.values()):
        text, following = (cells[place : place + 2] + ["", ""])[:2]
        is_open = text[-1:].isalpha() and not _KEY.fullmatch(text)
        if is_open and re.match(r" [^\W\d]", following):
            return f"{text}{separator}{following}"
    return None
