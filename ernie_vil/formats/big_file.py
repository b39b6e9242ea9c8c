"""Files too big to load: reading at an offset, and caching what one pass over them found."""

import hashlib
import os
import shutil
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core.cache import cached_folder, write_stamp
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import cache_folder, file_digest, require_file

MAX_KEPT_OPEN = 128  # systems allow a process as few as 256 files
MAX_DIGESTED_BYTES = 32 << 20

_kept_open: "weakref.WeakSet[BigFile]" = weakref.WeakSet()


class BigFile:
    """One version of a file, readable from any thread, after a fork and after pickling."""

    def __init__(self, path: Path) -> None:
        self.path = require_file(path).absolute()
        self._version = _version(self.path.stat())
        self._descriptor: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_descriptor": None}

    def require_unchanged(self) -> None:
        if _version(self.path.stat()) != self._version:
            raise self._changed()

    def keep_open(self) -> None:
        """Hold on to this version, so that it stays readable when the path is replaced."""
        if self._descriptor is None and len(_kept_open) < MAX_KEPT_OPEN:
            descriptor = self._open()
            weakref.finalize(self, os.close, descriptor)
            self._descriptor = descriptor
            _kept_open.add(self)

    def read_into(self, buffer: np.ndarray, offset: int) -> None:
        self.keep_open()
        kept = self._descriptor
        descriptor = self._open() if kept is None else kept
        try:
            count = os.preadv(descriptor, [buffer.data], offset)
            if count != buffer.nbytes or _version(os.fstat(descriptor)) != self._version:
                raise self._changed()
        finally:
            if kept is None:
                os.close(descriptor)

    def _open(self) -> int:
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            raise self._changed() from None
        if _version(os.fstat(descriptor)) != self._version:
            os.close(descriptor)
            raise self._changed()
        return descriptor

    def _changed(self) -> InputError:
        remedy = "Run the command again once nothing is writing to the file."
        return InputError("changed while it was being read", self.path, remedy=remedy)


def derived_folder(path: Path, kind: str, fill: Callable[[Path], None]) -> Path:
    """A cache folder that `fill` fills once for each version of the file. Older ones are dropped.

    A small file's version is its content, and a big one's its `write_stamp`.
    """
    status = require_file(path).stat()
    is_small = status.st_size <= MAX_DIGESTED_BYTES
    version = file_digest(path)[:32] if is_small else write_stamp(status)
    versions = cache_folder(kind) / hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]

    def fill_in_place_of_older(partial: Path) -> None:
        for older in set(versions.iterdir()) - {partial}:
            shutil.rmtree(older, ignore_errors=True)
        source = BigFile(path)
        fill(partial)
        source.require_unchanged()

    return cached_folder(versions / version, fill_in_place_of_older)


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
