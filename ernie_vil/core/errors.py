"""The error for anything that a user can fix."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(Exception):
    """Says where the problem is, what was found and what to do. Commands exit with status 2."""

    def __init__(
        self,
        problem: str,
        path: str | Path | None = None,
        line: int | None = None,
        remedy: str | None = None,
    ) -> None:
        super().__init__(problem, path, line, remedy)  # in args, so that it survives pickling
        self.problem, self.path, self.line, self.remedy = problem, path, line, remedy

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        message = f"{place}: {self.problem}" if place else self.problem
        return f"{message}\n{self.remedy}" if self.remedy else message


@contextmanager
def error_context(path: str | Path | None = None, prefix: str = "") -> Iterator[None]:
    """Gives the errors of code that cannot know it their file, and words such as `example 3: `."""
    try:
        yield
    except InputError as error:
        raise InputError(prefix + error.problem, path, remedy=error.remedy) from None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A remedy for a mistyped name: the nearest choice, or all of them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."


def printable(text: str) -> str:
    """With control characters spelled out, so that a name or a cell cannot drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def list_some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items for a message, as in `a, b, c and 40 more`."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
