"""Tab-separated files with long rows, streamed or read by row number."""

import hashlib
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_blocks, require_file
from ernie_vil.core.progress import progress_bar
from ernie_vil.core.text import split_lines
from ernie_vil.formats.big_file import BigFile, derived_folder
from ernie_vil.formats.filelist import expand_parts

MAX_ROW_BYTES = 256 << 20  # 100 regions with every VOLTA column take 2.2 MB
MAX_KEY_BYTES = 4096
_BOM = b"\xef\xbb\xbf"


def scan_rows(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """Stream rows that are not blank as (line number, offset in the unpacked file, content)."""
    offset = 0
    blocks = read_blocks(require_file(path), 1 << 20)
    for number, line in enumerate(split_lines(blocks, path, MAX_ROW_BYTES), 1):
        if number == 1:
            _require_text(line, path)
        row = line.removeprefix(_BOM)
        if not row.isspace() and row:
            yield number, offset + len(line) - len(row), row
        offset += len(line)


def split_row(row: bytes | memoryview, path: Path, line: int) -> list[str]:
    try:
        text = str(row, "utf-8")
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text", path, line, "Save the file as UTF-8.") from None
    fields, start = [], 0
    while (tab := text.find("\t", start)) >= 0:  # many times faster than split on long fields
        fields.append(text[start:tab])
        start = tab + 1
    return [*fields, text[start:].rstrip("\r\n")]


def first_field(row: bytes) -> bytes:
    return row[:MAX_KEY_BYTES].partition(b"\t")[0].strip(b' "\r\n')


class RowFile:
    """The rows of part files by number. A file is indexed once, and unpacked, into the cache.

    `paths` may be gzipped, joined by commas or named in a `.filelist`. Blank lines are not rows.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._parts = [IndexedRows(path) for path in expand_parts(paths)]
        self._starts = [0, *accumulate(len(part) for part in self._parts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def fields(self, row: int) -> list[str]:
        part, row = locate(self._starts, row)
        return self._parts[part].fields(row)

    def place(self, row: int) -> tuple[Path, int]:
        """The file and line of a row, for messages."""
        part, row = locate(self._starts, row)
        return self._parts[part].path, self._parts[part].line(row)

    @property
    def fingerprint(self) -> str:
        """Changes when any row does."""
        return hashlib.sha256("".join(part.digest for part in self._parts).encode()).hexdigest()


def locate(starts: Sequence[int], position: int) -> tuple[int, int]:
    """(part, position in it), where part p holds positions starts[p] to starts[p + 1]."""
    if not 0 <= position < starts[-1]:
        raise IndexError(f"position {position} is outside 0 to {starts[-1] - 1}")
    part = bisect_right(starts, position) - 1
    return part, int(position) - starts[part]


class IndexedRows:
    """One file of a RowFile."""

    def __init__(self, path: Path) -> None:
        self.path = path
        original = BigFile(path)
        self._folder = derived_folder(path, "rows-1", partial(_write_index, path))
        self._file = BigFile(self._folder / "unpacked") if _is_gzipped(path) else original
        self._places = np.load(self._folder / "places.npy")  # [rows, 3]: line, offset, size
        self.digest = (self._folder / "digest").read_text()

    def __len__(self) -> int:
        return len(self._places)

    def line(self, row: int) -> int:
        return int(self._places[row, 0])

    def fields(self, row: int) -> list[str]:
        line, offset, size = self._places[row].tolist()
        content = np.empty(size, np.uint8)
        self._file.read_into(content, offset)
        return split_row(content.data, self.path, line)

    def keys(self) -> list[bytes]:
        """Each row's first field."""
        return (self._folder / "keys").read_bytes().split(b"\n")[:-1]


def _write_index(path: Path, folder: Path) -> None:
    places, digest = array("q"), hashlib.sha256()
    with ExitStack() as files:
        keys = files.enter_context((folder / "keys").open("wb"))
        copy = files.enter_context((folder / "unpacked").open("wb")) if _is_gzipped(path) else None
        rows = progress_bar(scan_rows(path), f"Indexing {path.name}", unit="rows")
        for line, offset, row in rows:
            places.extend((line, copy.tell() if copy else offset, len(row)))
            keys.write(first_field(row) + b"\n")
            digest.update(row)
            if copy:
                copy.write(row)
    np.save(folder / "places.npy", np.array(places, np.int64).reshape(-1, 3))
    (folder / "digest").write_text(digest.hexdigest())


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _require_text(first_line: bytes, path: Path) -> None:
    if b"\0" in first_line[:4096]:
        remedy = "Save it as UTF-8. Unpack an archive first, and end a gzipped file's name in .gz."
        raise InputError("not UTF-8 text", path, 1, remedy)
    if b"\r" in first_line.rstrip():
        remedy = "Save the file with LF or CRLF line endings."
        raise InputError("lines end with a bare carriage return", path, 1, remedy)
