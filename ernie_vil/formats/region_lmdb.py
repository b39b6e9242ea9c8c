"""Region features in LMDB, as ViLBERT and VOLTA publish them."""

import hashlib
import struct
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import lmdb
import msgpack
import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.progress import progress_bar
from ernie_vil.formats import safe_pickle
from ernie_vil.formats.big_file import BigFile, derived_folder
from ernie_vil.formats.region_tsv import decode_record
from ernie_vil.formats.regions import Regions

# A meta page (MDB_meta in mdb.c): magic number, page size, last page in use, transaction.
_META = struct.Struct("<16xI20xI92xQQ")
_MAGIC = 0xBEEFC0DE
# ViLBERT's Conceptual Captions file holds Tensorpack lists, with the image id inside each.
_TENSORPACK_KEYS = b"__keys__"
_TENSORPACK_FIELDS = ("features", "cls_prob", "boxes", "num_boxes", "image_h", "image_w", "id")
_REMEDY = "Download or copy it again."


def is_lmdb(path: Path) -> bool:
    if path.is_dir():
        return (path / "data.mdb").exists()
    with path.open("rb") as file:
        header = file.read(20)
    return header[16:] == struct.pack("<I", _MAGIC) or path.suffix.lower() in (".mdb", ".lmdb")


class RegionLmdb:
    """One LMDB's images by position. `path` is its folder or its data file."""

    def __init__(self, path: Path) -> None:
        self.path = path / "data.mdb" if path.is_dir() else path
        self._file = BigFile(self.path)
        self._mapped: _Mapped | None = None
        with self._transaction() as transaction:
            self._tensorpack = transaction.get(_TENSORPACK_KEYS) is not None
            listed = transaction.get(_TENSORPACK_KEYS if self._tensorpack else b"keys")
            if listed is None:
                keys = list(transaction.cursor().iternext(values=False))
            else:
                keys = self._unpack(listed, "the list of keys")
        if not isinstance(keys, list | tuple):
            raise InputError("`keys` is not a list of image ids", self.path, remedy=_REMEDY)
        self._keys = [key if isinstance(key, bytes) else str(key).encode() for key in keys]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_mapped": None}

    def __len__(self) -> int:
        return len(self._keys)

    def ids(self) -> list[bytes]:
        return self._inner_ids if self._tensorpack else self._keys

    def line(self, position: int) -> int | None:
        return None

    def decode(self, position: int) -> tuple[Regions, int]:
        return decode_record(*self._record(position), self.path)

    @cached_property
    def fingerprint(self) -> str:
        def fill(folder: Path) -> None:
            digest = hashlib.sha256()
            for position in self._with_progress():
                digest.update(self._keys[position] + b"\0")
                digest.update(self._content(position))
            (folder / "digest").write_text(digest.hexdigest())

        return (derived_folder(self._file.path, "lmdb-digest-1", fill) / "digest").read_text()

    @cached_property
    def _inner_ids(self) -> list[bytes]:
        def fill(folder: Path) -> None:
            ids = (self._record(position)[0] for position in self._with_progress())
            (folder / "ids").write_bytes(b"".join(name.encode() + b"\0" for name in ids))

        folder = derived_folder(self._file.path, "lmdb-ids-1", fill)
        return (folder / "ids").read_bytes().split(b"\0")[:-1]

    def _with_progress(self) -> Iterator[int]:
        label = f"Indexing {self.path}"
        return iter(progress_bar(range(len(self)), label, unit="images"))

    def _record(self, position: int) -> tuple[str, dict[str, Any]]:
        key = _text(self._keys[position])
        record = self._unpack(self._content(position), f"key {key}")
        if self._tensorpack and isinstance(record, list) and len(record) >= 7:
            record = dict(zip(_TENSORPACK_FIELDS, record, strict=False))  # a caption follows
            return _text(record["id"]), record
        if not isinstance(record, dict):
            problem = f"key {key} holds a {type(record).__name__}, not an image's regions"
            raise InputError(problem, self.path, remedy="Give an LMDB of region features.")
        return key, record  # VCR's rows carry a path as their image_id, so the key is the id

    def _content(self, position: int) -> bytes:
        with self._transaction() as transaction:
            content = transaction.get(self._keys[position])
        if content is None:
            problem = f"key {_text(self._keys[position])} is listed, but has no record"
            raise InputError(problem, self.path, remedy=_REMEDY)
        return content

    def _unpack(self, content: bytes, place: str) -> Any:
        if not self._tensorpack or content.startswith(b"\x80"):  # Tensorpack later took to pickle
            return safe_pickle.loads(content, self.path, place)
        try:
            return msgpack.unpackb(content, raw=True, object_hook=_msgpack_array)
        except (KeyError, TypeError, ValueError) as error:
            problem = f"{place}: not a whole Tensorpack record ({error})"
            raise InputError(problem, self.path, remedy=_REMEDY) from None

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        self._file.require_unchanged()  # touching a mapped page that was cut off is a bus error
        try:
            self._mapped = self._mapped or _map(self._file.path)
            with self._mapped.environment.begin() as transaction:
                yield transaction
        except lmdb.Error as error:
            raise InputError(f"cannot read the LMDB ({error})", self.path, remedy=_REMEDY) from None


class _Mapped:
    def __init__(self, path: Path) -> None:
        self.environment = lmdb.open(
            str(path),
            subdir=False,
            readonly=True,
            lock=False,  # so the folder can be read-only, and a fork shares only the map
            readahead=False,
            map_size=_checked_size(path),
        )


# The library refuses to open one file twice in a process.
_mapped: "weakref.WeakValueDictionary[tuple[int, ...], _Mapped]" = weakref.WeakValueDictionary()
_mapping = threading.Lock()


def _map(path: Path) -> _Mapped:
    status = path.stat()
    version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
    with _mapping:
        return _mapped.get(version) or _mapped.setdefault(version, _Mapped(path))


def _checked_size(path: Path) -> int:
    """The bytes that the header says are in use, which the file must have before it is mapped."""
    with path.open("rb") as file:
        first = _META.unpack(file.read(_META.size).ljust(_META.size, b"\0"))
        magic, page_size = first[:2]
        if magic != _MAGIC or not 512 <= page_size <= 1 << 16:
            raise InputError("not an LMDB file, or its header is damaged", path, remedy=_REMEDY)
        file.seek(page_size)
        second = _META.unpack(file.read(_META.size).ljust(_META.size, b"\0"))
    last_page = max(first, second, key=lambda meta: meta[3])[2]
    needed, size = max(2, last_page + 1) * page_size, path.stat().st_size
    if size < needed:
        problem = f"the LMDB is cut short: it has {size:,} of {needed:,} bytes"
        raise InputError(problem, path, remedy=_REMEDY)
    return needed


def _msgpack_array(fields: dict[bytes, Any]) -> Any:
    """An array or number as msgpack-numpy writes it. `frombuffer` refuses arrays of objects."""
    if b"nd" not in fields:
        return fields
    values = np.frombuffer(fields[b"data"], _text(fields[b"type"]))
    return values.reshape(fields[b"shape"]).copy() if fields[b"nd"] else values[0]


def _text(value: object) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
