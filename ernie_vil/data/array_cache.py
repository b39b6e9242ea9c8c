"""Arrays that are derived once, then mapped from the cache folder."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile

import numpy as np

from ernie_vil.core.cache import cached_folder, write_stamp
from ernie_vil.core.files import (
    atomic_path,
    cache_folder,
    file_digest,
    require_file,
    write_json,
    write_text,
)

FORMAT_VERSION = 1
"""Part of every key. Checkpoints and indexes store keys, so it stays."""
_BUILDERS_VERSION = 2
"""Raise it when a reader gives another result for the same file."""
_INDEX = "arrays.json"
_REMEMBER_ABOVE_BYTES = 64 << 20
_SETTLED_SECONDS = 2  # a file may change again within one tick of its clock

Arrays = Mapping[str, np.ndarray]


def key_of(*facts: object) -> str:
    """A digest of everything that decides a result."""
    return hashlib.sha256(json.dumps([FORMAT_VERSION, facts], default=str).encode()).hexdigest()[
        :32
    ]


def content_digest(path: Path) -> str:
    """`file_digest`, remembered for a large file until the system says that it was written to."""
    if not path.is_file() or path.stat().st_size < _REMEMBER_ABOVE_BYTES:
        return file_digest(path)
    return _remembered([require_file(path).resolve()], lambda: file_digest(path))


def folder_digest(folder: Path, list_files: Callable[[], Sequence[Path]]) -> str:
    """Of the files' content and their names below `folder`, remembered likewise.

    A download of img2dataset may hold millions of files, and is written once. It is listed again
    only when one of its shards is written to, or gains, loses or renames a file.
    """

    def digest() -> str:
        files = list_files()
        return _remembered(
            [folder, *files],
            lambda: key_of([(file.relative_to(folder), content_digest(file)) for file in files]),
        )

    if (folder / "00000_stats.json").is_file():
        return _remembered([folder, *sorted(filter(Path.exists, folder.iterdir()))], digest)
    return digest()


def _remembered(paths: Sequence[Path], digest: Callable[[], str]) -> str:
    stamps, changed = hashlib.sha256(), 0.0
    for path in paths:
        status = os.stat(path)
        stamps.update(ascii((str(path), write_stamp(status))).encode())
        changed = max(changed, status.st_ctime)
    if time.time() - changed < _SETTLED_SECONDS:
        return digest()
    memo = cache_folder("digests") / stamps.hexdigest()[:32]
    with suppress(OSError, ValueError):
        if re.fullmatch(r"([0-9a-f]{32}){1,2}", remembered := memo.read_text()):
            return remembered
    write_text(memo, found := digest())
    return found


def cached_arrays(kind: str, key: str, build: Callable[[], Iterable[Arrays]]) -> Arrays:
    """`build` yields chunks, which are joined name by name. Only one process runs it."""
    folder = cache_folder(kind) / f"{key}-{_BUILDERS_VERSION}"
    return _mapped(cached_folder(folder, lambda partial: _write(partial, build())))


def resumable(key: str, chunks_from: Callable[[int], Iterable[Arrays]]) -> Iterator[Arrays]:
    """For a long `build`: the chunks that an interrupted one saved, and then those after them."""
    folder, done = cache_folder("unfinished") / f"{key}-{_BUILDERS_VERSION}", 0
    with suppress(OSError, ValueError, EOFError, BadZipFile):  # the first absent or damaged one
        while True:
            with np.load(folder / f"{done}.npz") as saved:
                yield dict(saved)
            done += 1
    for number, chunk in enumerate(chunks_from(done), done):
        with atomic_path(folder / f"{number}.npz") as partial, partial.open("wb") as file:
            np.savez(file, **chunk)  # type: ignore[arg-type]
        yield chunk
    shutil.rmtree(folder, ignore_errors=True)


def _mapped(folder: Path) -> Arrays:
    return {
        name: np.memmap(folder / name, dtype, "r", shape=tuple(shape)).view(np.ndarray)
        if shape[0]
        else np.empty(shape, dtype)
        for name, (dtype, shape) in json.loads((folder / _INDEX).read_bytes()).items()
    }


def _write(folder: Path, chunks: Iterable[Arrays]) -> None:
    files: dict[str, BinaryIO] = {}
    index: dict[str, tuple[str, list[int]]] = {}
    with ExitStack() as stack:
        for chunk in chunks:
            for name, array in chunk.items():
                if name not in files:
                    files[name] = stack.enter_context((folder / name).open("wb"))
                    index[name] = array.dtype.str, [0, *array.shape[1:]]
                files[name].write(array.astype(index[name][0], copy=False).tobytes())
                index[name][1][0] += len(array)
    write_json(folder / _INDEX, index)


def ragged(name: str, values: np.ndarray, lengths: Iterable[int]) -> dict[str, np.ndarray]:
    """A chunk of items of different lengths, for `Ragged` to read."""
    return {name: values, f"{name}.lengths": np.fromiter(lengths, np.int32)}


def strings(name: str, texts: Iterable[str]) -> dict[str, np.ndarray]:
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    return ragged(name, np.frombuffer(b"".join(encoded), np.uint8), map(len, encoded))


class Ragged:
    def __init__(self, arrays: Arrays, name: str) -> None:
        self.values, self.lengths = arrays[name], arrays[f"{name}.lengths"]
        self._ends: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, item: int) -> np.ndarray:
        if self._ends is None:
            self._ends = np.cumsum(self.lengths, dtype=np.int64)
        return self.values[self._ends[item] - self.lengths[item] : self._ends[item]]

    def text(self, item: int) -> str:
        return self[item].tobytes().decode(errors="surrogatepass")

    def texts(self) -> list[str]:
        return [self.text(item) for item in range(len(self))]
