"""Finding the columns that a reader wants among the names that a file has."""

import re
from collections.abc import Mapping, Sequence

Columns = Mapping[str, Sequence[str]]
"""A column's name -> other names that it may have. If a file has several, the first one wins."""

Places = dict[str, list[int]]
"""A column's name -> its position among a file's names. Only a `Repeated` one has several."""

_NUMBER = re.compile(r"[.#]?(\d{1,3})$")


class Repeated(tuple[str, ...]):
    """The other names of a column that may come again with a number: `caption`, `caption2`."""


def match_columns(names: Sequence[str], columns: Columns) -> Places:
    """Names match in any letter case, with or without spaces, dashes and underscores."""
    plain = list(map(plain_name, names))
    numberless = [_NUMBER.sub("", name) for name in plain]
    numbers = [int(ending[1]) if (ending := _NUMBER.search(name)) else -1 for name in plain]
    places = {}
    for column, aliases in columns.items():
        repeated = isinstance(aliases, Repeated)
        candidates = numberless if repeated else plain
        for alias in map(plain_name, (column, *aliases)):
            if found := [place for place, name in enumerate(candidates) if name == alias]:
                places[column] = sorted(found, key=numbers.__getitem__) if repeated else found[-1:]
                break
    return places


def has_columns(names: Sequence[str], required: Columns) -> bool:
    return len(match_columns(names, required)) == len(required)


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def header_remedy(required: Columns) -> str:
    names = ",".join(required)
    return f"Begin the file with the header {names}, or write JSON objects with those keys."
