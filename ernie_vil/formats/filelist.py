"""The original's `.filelist`: one part file a line."""

import os
from collections.abc import Iterable
from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_lines


def read_filelist(path: Path) -> list[Path]:
    """The listed files: relative to the working directory, as in the original, or to the list."""
    parts = []
    for number, line in read_lines(path):
        name = line.partition("\t")[0].strip()  # a sampling weight may follow a tab
        if not name:
            continue
        found = [part for part in (Path(name), path.parent / name) if os.path.exists(part)]
        if not found:
            remedy = "Name one file a line, relative to the working directory or to this list."
            raise InputError(f"no such file: {name[:300]}", path, number, remedy)
        parts.append(found[0])
    if not parts:
        raise InputError("lists no files", path, remedy="Name one part file a line.")
    return parts


def expand_parts(paths: Iterable[Path]) -> list[Path]:
    """`paths`, with names joined by commas taken apart and each `.filelist` opened."""
    parts = []
    for given in paths:
        names = [str(given)] if os.path.exists(given) else str(given).split(",")
        for path in (Path(name.strip()) for name in names if name.strip()):
            parts += read_filelist(path) if path.suffix.lower() == ".filelist" else [path]
    return parts
