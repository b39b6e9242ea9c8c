"""A cell's text, list, number or id, as programs and spreadsheets save it."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ernie_vil.core.errors import InputError

MakeError = Callable[[str, str], InputError]
"""(problem, remedy) -> an error that names the file and the line."""

_STRING = r"""(?:'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")"""
_LIST = re.compile(
    r"""\[\s*(?:(?:u?['"]|\{\s*['"]|np\.str_\().*(?:['"})]|None|null|nan)\s*,?\s*)?\]""", re.DOTALL
)
_TUPLE = re.compile(rf"\((?:\s*{_STRING}\s*,)+\s*(?:{_STRING}\s*)?\)")
_ARRAY = re.compile(r"array\((\[.*\])(?:,\s*dtype=[^()]*)?\)", re.DOTALL)
# NumPy leaves out the commas between items, and from version 2 wraps a string in its type.
_ITEM = re.compile(rf"(?:np\.str_\(({_STRING})\)|({_STRING}|\}}|None|nan))(\s+(?=['\"{{Nn]))?")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER_AS_ID = re.compile(
    r"(?P<whole>\d+)\.0|\d[.,]\d+[Ee]\+\d+|[1-9]\d{0,2}(?:[,\xa0\u202f]\d{3})+"
)
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_NOT_TEXT = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1b\x7f\ufeff]")
_NUMBER_REMEDY = "Write numbers as 1234.5, with no unit or thousands separator."


def whole_characters(text: str) -> str:
    """Without the halves of emoji that JSON can hold, and that no tokeniser or file can take."""
    return text if text.isascii() else _HALF_CHARACTER.sub("", text)


def plain_text(text: str) -> str:
    """Also without a terminal's colour codes and NULs, and with ordinary spaces."""
    if text.isprintable():
        return text
    return _NOT_TEXT.sub("", whole_characters(text)).replace("\xa0", " ").strip()


def parse_list(text: str, error: MakeError) -> list[Any] | None:
    """The items of a list as JSON, Python or NumPy prints it. None for any other text."""
    if not text.endswith(("]", ")")):
        return None
    text = found[1] if (found := _ARRAY.fullmatch(text)) else text
    if not (_LIST.fullmatch(text) or _TUPLE.fullmatch(text)):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with (
        suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # of a backslash that escapes nothing
        items = ast.literal_eval(_ITEM.sub(_as_python, text))
        if ... not in items:  # NumPy shortens a long array
            return list(items)
    problem = f"cannot read the list {text[:60]!r}"
    raise error(problem, 'Write it as ["one", "two"], or give each item a row of its own.')


def whole_id(text: str, error: MakeError) -> str:
    """An id as it was before pandas or a spreadsheet took it for a number."""
    if not (text[:1].isdigit() and (found := _NUMBER_AS_ID.fullmatch(text))):
        return text
    if not found["whole"]:
        remedy = "Format the ids' column as text, and save the file again from the true ids."
        raise error(f"the id {text} has been reformatted as a number", remedy)
    return found["whole"]


class NumberReader:
    """Reads one file's numbers. Its other numbers decide whether `1.200` can be taken for 1.2."""

    def __init__(self) -> None:
        self._has_decimal_commas = self._has_decimal_points = False
        self._doubt: InputError | None = None

    def read(self, text: str, column: str, error: MakeError) -> float:
        could_be_thousands = _THOUSANDS.fullmatch(text)
        has_comma = not could_be_thousands and _DECIMAL_COMMA.fullmatch(text)
        try:
            number = float(text.replace(",", ".") if has_comma else text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise error(f"cannot read {text[:60]!r} in {column} as a number", _NUMBER_REMEDY)
        if has_comma:
            self._has_decimal_commas = True
        elif not could_be_thousands:
            self._has_decimal_points |= "." in text
        elif not self._doubt:
            problem = f"{text} in {column} could be {number:g} or {text.replace('.', '')}"
            self._doubt = error(problem, _NUMBER_REMEDY)
        if self._doubt and self._has_decimal_commas:
            raise self._doubt
        return number

    def require_decimal_points(self) -> None:
        """For the end of a file that comes from where a point may group thousands."""
        if self._doubt and not self._has_decimal_points:
            raise self._doubt


def _as_python(item: re.Match[str]) -> str:
    value = item[1] or item[2]
    return ("None" if value == "nan" else value) + ("," if item[3] else "")
