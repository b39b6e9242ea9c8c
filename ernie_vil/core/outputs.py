"""Stops a command from writing its result over a file that it reads."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISREG
from typing import Any

from ernie_vil.core.errors import InputError

_doomed: list[tuple[int, ...]] = []
"""The files that the running command is going to replace."""


@contextmanager
def replacing(path: Path) -> Iterator[None]:
    """Within the block, reading the file that is now at `path`, by any name, is refused."""
    if (stamp := _stamp(path)) is None:
        yield
        return
    _watch_opened_files()
    _doomed.append(stamp)
    try:
        if _stamp(0) == stamp:
            refuse_if_output(path)
        yield
    finally:
        _doomed.remove(stamp)


def refuse_if_output(path: str | os.PathLike[str]) -> None:
    """For inputs that Python does not open: those of native libraries, or that go unread."""
    if _doomed and _stamp(path) in _doomed:
        problem = "is an input of this command, and its output would replace it"
        raise InputError(problem, os.fsdecode(path), remedy="Give the output another name.")


@functools.cache
def _watch_opened_files() -> None:
    """Inputs are reached through recipes, lists and folders, so only opening shows them all."""

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _doomed:
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & os.O_WRONLY:
                refuse_if_output(path)

    sys.addaudithook(on_event)


def _stamp(path: int | str | os.PathLike[str]) -> tuple[int, ...] | None:
    """With the time, since a new file may get the inode of the one that was replaced."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino, status.st_mtime_ns) if S_ISREG(status.st_mode) else None
