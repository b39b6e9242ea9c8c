"""Reading text, and writing files that are either whole or absent."""

import gzip
import hashlib
import io
import json
import os
import shutil
import sys
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, cast

from ernie_vil.core.errors import InputError
from ernie_vil.core.outputs import refuse_if_output
from ernie_vil.core.text import as_utf8, split_lines

STANDARD_INPUT = Path("-")
PARTIAL_SUFFIX = ".partial"
MAX_DOCUMENT_BYTES = 2 << 30


def require_file(path: Path, remedy: str = "Check the path.") -> Path:
    if path.is_dir():
        raise InputError("expected a file, found a folder", path, remedy=remedy)
    if not path.exists():
        raise InputError("no such file", path, remedy=remedy)
    refuse_if_output(path)
    return path


def open_bytes(path: Path) -> AbstractContextManager[BinaryIO]:
    """Open a file for reading. `*.gz` is unpacked, and `-` is standard input."""
    if path == STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    require_file(path)
    return cast(BinaryIO, gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))


def read_blocks(path: Path, size: int = 1 << 16) -> Iterator[bytes]:
    """Stream a file's unpacked bytes."""
    try:
        with open_bytes(path) as file:
            while block := cast(io.BufferedIOBase, file).read1(size):
                if block[-1] > 127:  # the encoding cannot be told from half a character
                    block += file.read(3)
                yield block
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        remedy = "Download or copy it again."
        raise InputError(f"damaged gzip file ({error})", path, remedy=remedy) from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Stream a text file as (line number from 1, text without its line ending)."""
    lines = split_lines(as_utf8(read_blocks(path), path), path, MAX_DOCUMENT_BYTES)
    for number, line in enumerate(lines, 1):
        yield number, line.decode().rstrip("\r\n")


def read_text(path: Path, *, max_bytes: int) -> str:
    """A whole text file with LF line endings, refused at once if it is over `max_bytes`."""
    remedy = "Check that this is the right file, or split it."
    too_large = InputError(f"larger than the limit of {max_bytes:,} bytes", path, remedy=remedy)
    if path.is_file() and path.stat().st_size > max_bytes:
        raise too_large
    content = bytearray()
    for block in as_utf8(read_blocks(path), path):
        content += block
        if len(content) > max_bytes:
            raise too_large
    return content.decode().replace("\r\n", "\n")


def parse_json(text: str, path: Path, line: int | None = None) -> Any:
    """Parse a JSON document, or with `line` one row of a JSONL file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON: {error.msg} at column {error.colno}"
        raise InputError(problem, path, line or error.lineno, "Correct the JSON there.") from None
    except (RecursionError, ValueError):
        problem = "JSON is nested too deeply, or holds an endless number"
        raise InputError(problem, path, line, "Check that this is the right file.") from None


def read_json(path: Path, *, max_bytes: int = MAX_DOCUMENT_BYTES) -> Any:
    return parse_json(read_text(path, max_bytes=max_bytes), path)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, which becomes `path` if all goes well.

    A link stays, and its target is replaced. A pipe or device is sent the finished file.
    """
    if _is_stream(path):
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, path.name)
            with Path(folder, path.name).open("rb") as whole, path.open("ab") as stream:
                shutil.copyfileobj(whole, stream)
        return
    path = Path(os.path.realpath(path)) if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    stem = f".{path.name[:100]}.{uuid.uuid4().hex[:8]}"
    partial = path.with_name(stem + PARTIAL_SUFFIX)
    replaced = path.with_name(stem + ".replaced")
    try:
        yield partial
        for file in partial.rglob("*") if partial.is_dir() else [partial]:
            _flush_to_disk(file)
        if partial.is_dir() and path.is_dir():
            path.rename(replaced)  # a folder cannot be renamed over a full one
        partial.replace(path)
        _flush_to_disk(path.parent)
    finally:
        if replaced.exists() and not path.exists():  # stopped between the two renames
            replaced.rename(path)
        shutil.rmtree(replaced, ignore_errors=True)
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """`atomic_path` for a folder that must replace nothing. The temporary one exists."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError("already exists", path, remedy="Choose a new or empty folder.")
    with atomic_path(path.absolute()) as partial:
        partial.mkdir()
        yield partial


def _is_stream(path: Path) -> bool:
    if os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return True  # even when the shell has pointed it at a file
    return path.exists() and not path.is_file() and not path.is_dir()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def file_digest(path: Path) -> str:
    """SHA-256 of the content. Caches are keyed by this, never by name or time."""
    digest = hashlib.sha256()
    with require_file(path).open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def cache_folder(kind: str) -> Path:
    """Where derived files go, so that data folders can be read-only."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("ERNIE_VIL_CACHE") or user_cache / "ernie-vil") / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
