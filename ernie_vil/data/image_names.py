"""Matching the names that annotations give images to the ids that feature files give them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ernie_vil.data.shard import encode

_EXTENSIONS = frozenset(
    b"jpg jpeg jpe jfif png gif bmp webp tif tiff ppm pgm avif heic heif jp2 npy npz".split()
)
_COCO_STEM = re.compile(rb"(?:.*/)?(?:COCO_[a-z0-9-]+_)?(\d{12})", re.IGNORECASE)

Keys = Callable[[bytes], Iterable[bytes]]


def extension(name: bytes) -> bytes:
    """In lower case. Empty for an id such as `clip.0007`, whose ending tells images apart."""
    _, dot, ending = name.rpartition(b".")
    return ending.lower() if dot and ending.lower() in _EXTENSIONS else b""


def _whole(name: bytes) -> tuple[bytes]:
    return (name,)


def _stem(name: bytes) -> tuple[bytes]:
    name = name.replace(b"\\", b"/")
    stem, dot, ending = name.rpartition(b".")
    return (stem if dot and ending.lower() in _EXTENSIONS else name,)


def _tails(name: bytes) -> Iterator[bytes]:
    """The stem with one leading folder dropped, then two, and so on."""
    (tail,) = _stem(name)
    while tail := tail.partition(b"/")[2]:
        yield tail


def _coco_number(name: bytes) -> tuple[bytes, ...]:
    if name.isdigit() and not name.startswith(b"0"):
        return (name.zfill(12),)
    match = _COCO_STEM.fullmatch(*_stem(name))
    return match.groups() if match else (b"0" * 12,) * (name == b"0")


# (keys of a name, keys of an id), from the closest match to the loosest. Folders are dropped from
# one side only, so that train/1.jpg never gets the features of val/1.jpg.
_STEPS: tuple[tuple[Keys, Keys], ...] = (
    (_whole, _whole),
    (_stem, _stem),
    (_stem, _tails),
    (_tails, _stem),
    (_coco_number, _coco_number),
)


class NameIndex:
    """Sorted hashes of the ids' keys, each kind made when a name first needs it."""

    def __init__(self, ids: Callable[[], Iterable[bytes]]) -> None:
        self._ids = ids
        self._tables: dict[Keys, tuple[np.ndarray, np.ndarray]] = {}

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return NameIndex, (self._ids,)  # another process has other hashes

    def find(self, names: Sequence[str], choose: Callable[[str, list[int]], int]) -> np.ndarray:
        """Each name's position, or -1. `choose` settles a name that several ids match."""
        found = np.full(len(names), -1, np.int64)
        for name_keys, id_keys in _STEPS:
            pending = np.flatnonzero(found < 0)
            wanted = names if len(pending) == len(names) else map(names.__getitem__, pending)
            keys, owners = _hashed_keys(map(encode, map(str, wanted)), name_keys)
            if not len(keys):
                continue
            hashes, positions = self._table(id_keys)
            order = np.argsort(keys)  # a search in order stays in the processor's cache
            first, last = np.empty_like(order), np.empty_like(order)
            first[order] = np.searchsorted(hashes, keys[order], "left")
            last[order] = np.searchsorted(hashes, keys[order], "right")
            hits = np.flatnonzero(last > first)
            hits = hits[np.diff(owners[hits], prepend=-1) > 0]  # a name's first key that matches
            found[pending[owners[hits]]] = positions[first[hits]]
            for hit in hits[last[hits] - first[hits] > 1]:
                number = pending[owners[hit]]
                candidates = sorted(positions[first[hit] : last[hit]].tolist())
                found[number] = choose(str(names[number]), candidates)
        return found

    def _table(self, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
        if keys not in self._tables:
            hashes, positions = _hashed_keys(self._ids(), keys)
            order = np.argsort(hashes)
            self._tables[keys] = hashes[order], positions[order]
        return self._tables[keys]


def _hashed_keys(names: Iterable[bytes], keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    """The hash of every key of every name, and the number of the name that it belongs to."""
    pairs = (
        value
        for number, name in enumerate(names)
        for key in keys(name)
        for value in (hash(key), number)
    )
    hashes, owners = np.fromiter(pairs, np.int64).reshape(-1, 2).T
    return hashes, owners
