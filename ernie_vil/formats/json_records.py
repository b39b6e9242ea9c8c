"""The records of a JSON document, in the shapes that data sets and pandas give it."""

import re
from collections.abc import Iterator
from typing import Any

from ernie_vil.formats.columns import Columns, has_columns

_NAME_OR_ID = re.compile(r"\d|\.[A-Za-z]{3,4}$")


def records_in(document: Any, required: Columns) -> list[Any] | None:
    """None if the document is one record itself, or if nothing in it has the required columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    if has_columns(list(document), required):
        return _from_columns(document)
    names, rows = document.get("columns", ()), document.get("data", ())
    if _is_list_of(names, str) and _is_list_of(rows, list):  # pandas' orient="split"
        return [dict(zip(names, row, strict=False)) for row in rows]
    if document and all(map(_NAME_OR_ID.search, document)):
        return list(_from_mapping(document, required))
    listed = [
        value
        for value in document.values()
        if _is_list_of(value, dict) and has_columns(list(value[0]), required)
    ]
    return listed[0] if len(listed) == 1 else None  # of several, any could be a test split


def _from_columns(document: dict[str, Any]) -> list[Any] | None:
    """A list for each column, or as pandas writes by default, a mapping from the row's index."""
    columns = list(document.values())
    if _is_list_of(columns, dict) and all(one.keys() == columns[0].keys() for one in columns):
        columns = [[column[index] for index in columns[0]] for column in columns]
    if len(columns) < 2 or not _is_list_of(columns, list) or len({*map(len, columns)}) > 1:
        return None
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _from_mapping(document: dict[str, Any], required: Columns) -> Iterator[Any]:
    """The keys are the first required column, and the values the second, or whole records."""
    first, second = [*required, ""][:2]
    for key, value in document.items():
        for item in value if _is_list_of(value, dict) else [value]:
            if not isinstance(item, dict):
                yield {first: key, second: item}
            else:
                yield item if has_columns(list(item), required) else {**item, first: key}


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, kind) for x in value)
