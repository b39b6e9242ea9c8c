"""Progress of a long stage: a bar on a terminal, and otherwise a line in the log now and then."""

import io
import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

logger = logging.getLogger(__name__)

LINE_SECONDS = 30
_COUNTED = "{desc}: {n}{unit} in {elapsed}"
_OF_TOTAL = "{desc}: {n} of {total_fmt}{unit} ({percentage:.0f}%) in {elapsed}, {remaining} left"


class _LoggedLines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        logger.info("%s", self)


def progress_bar(
    items: Iterable[Any] | None,
    activity: str,
    total: int | None = None,
    *,
    unit: str = "",
    initial: int = 0,
    leave: bool = False,
    hidden: bool = False,
) -> "tqdm[Any]":
    """Iterate over it, or with no `items` call its `update`. A quick stage shows nothing.

    `leave` keeps the finished bar on the terminal.
    """
    common: dict[str, Any] = {"unit": unit and f" {unit}", "initial": initial}
    stream: Any = items
    if hidden or (sys.stderr and sys.stderr.isatty()):
        return tqdm(stream, activity, total, leave, disable=hidden, delay=2, **common)
    lines = _LoggedLines(
        stream,
        activity,
        total,
        file=io.StringIO(),  # takes the line break with which tqdm closes a bar
        delay=LINE_SECONDS,
        mininterval=LINE_SECONDS,
        miniters=1,
        **common,
    )
    lines.bar_format = _OF_TOTAL if lines.total else _COUNTED
    return lines
