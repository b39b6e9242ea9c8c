"""Matching the names that annotations give images to the ids that feature files give them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.data.shard import decode, encode, id_hashes
from ernie_vil.formats.photos import SUFFIXES

_EXTENSIONS = frozenset(suffix[1:].encode() for suffix in (*SUFFIXES, ".npy", ".npz"))
_COCO_NAME = re.compile(rb"(?:.*[/\\])?(?:COCO_[a-z0-9-]+_)?(\d{12})(?:\.[a-z]{3,4})?", re.I)
_CHUNK = 1 << 16

# Many names in; their keys out, with the number of the name that each belongs to.
Keys = Callable[[list[bytes]], tuple[list[bytes], np.ndarray]]


def ambiguous(name: str, matches: Iterable[str]) -> InputError:
    remedy = "Name the image by its whole id, or leave out the files that it is not in."
    return InputError(f"{name} is ambiguous: it matches {list_some(matches)}", remedy=remedy)


def _split(name: bytes) -> tuple[bytes, bytes]:
    """(stem, extension in lower case). `clip.0007` has none: its ending tells images apart."""
    name = name.replace(b"\\", b"/")
    if not name.isascii():  # macOS stores é as two characters, where a keyboard types one
        name = encode(unicodedata.normalize("NFC", decode(name)))
    stem, _, ending = name.rpartition(b".")
    ending = ending.lower()
    return (stem, ending) if stem and ending in _EXTENSIONS else (name, b"")


def _whole(names: list[bytes]) -> tuple[list[bytes], np.ndarray]:
    return names, np.arange(len(names))


def _stems(names: list[bytes]) -> tuple[list[bytes], np.ndarray]:
    return _whole([_split(name)[0] for name in names])


def _tails(names: list[bytes]) -> tuple[list[bytes], np.ndarray]:
    """Each stem with one leading folder dropped, then two, and so on."""
    keys, owners = [], []
    for number, name in enumerate(names):
        tail = _split(name)[0]
        while tail := tail.partition(b"/")[2]:
            keys.append(tail)
            owners.append(number)
    return keys, np.array(owners, np.int64)


def _coco_numbers(names: list[bytes]) -> tuple[list[bytes], np.ndarray]:
    keys, owners = [], []
    for number, name in enumerate(names):
        if name.isdigit() and name == (name.lstrip(b"0") or b"0"):
            keys.append(name.zfill(12))
        elif match := _COCO_NAME.fullmatch(name):
            keys.append(match[1])
        else:
            continue
        owners.append(number)
    return keys, np.array(owners, np.int64)


# (keys of a name, keys of an id), from the closest match to the loosest. Folders are dropped from
# one side only, so that train/1.jpg never gets the features of val/1.jpg.
_STEPS: tuple[tuple[Keys, Keys], ...] = (
    (_whole, _whole),
    (_stems, _stems),
    (_stems, _tails),
    (_tails, _stems),
    (_coco_numbers, _coco_numbers),
)


class NameIndex:
    """Sorted hashes of the ids' keys, each kind made when a name first needs it."""

    def __init__(self, ids: Callable[[], Iterable[bytes]]) -> None:
        self._ids = ids
        self._tables: dict[Keys, tuple[np.ndarray, np.ndarray]] = {}

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return NameIndex, (self._ids,)  # another process has other hashes

    def find(
        self,
        names: Sequence[str],
        image_id: Callable[[int], str],
        on_repeated_id: Callable[[str, list[int]], None] | None = None,
    ) -> np.ndarray:
        """Each name's position, or -1. Of positions that have one id, the first is given."""
        found = np.full(len(names), -1, np.int64)
        loose = np.empty(0, np.int64)
        for name_keys, id_keys in _STEPS:
            pending = np.flatnonzero(found < 0)
            if name_keys is not _whole and not len(loose):
                loose = pending
            keys, owners = _hashed_keys(_encoded(names, pending), name_keys)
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
                name, matches = str(names[number]), sorted(positions[first[hit] : last[hit]])
                matches = _closest(name, {int(one): image_id(one) for one in matches})
                if len(matches) > 1 and on_repeated_id:
                    on_repeated_id(name, matches)
                found[number] = matches[0]
        _settle_rivals(names, found, loose, image_id)
        return found

    def _table(self, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
        if keys not in self._tables:
            hashes, positions = _hashed_keys(self._ids(), keys)
            order = np.argsort(hashes)
            self._tables[keys] = hashes[order], positions[order]
        return self._tables[keys]


def _encoded(names: Sequence[str], numbers: np.ndarray) -> Iterator[bytes]:
    for start in range(0, len(numbers), _CHUNK):
        yield from [encode(str(names[one])) for one in numbers[start : start + _CHUNK].tolist()]


def _hashed_keys(names: Iterable[bytes], keys_of: Keys) -> tuple[np.ndarray, np.ndarray]:
    hashes, owners = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    start = 0
    for chunk in chunked(names, _CHUNK):
        keys, numbers = keys_of(chunk)
        hashes.append(id_hashes(keys))
        owners.append(numbers + start)
        start += len(chunk)
    return np.concatenate(hashes), np.concatenate(owners)


def _closest(name: str, ids: dict[int, str]) -> list[int]:
    """The positions of the one id that the name's extension leaves."""
    if extension := _split(encode(name))[1]:
        ids = {one: ids[one] for one in ids if _split(encode(ids[one]))[1] == extension} or ids
    if len(set(ids.values())) > 1:
        raise ambiguous(name, ids.values())
    return list(ids)


def _settle_rivals(
    names: Sequence[str], found: np.ndarray, loose: np.ndarray, image_id: Callable[[int], str]
) -> None:
    """Never give one image to names of different photos, such as a.jpg and a.png."""
    loose = found[loose]
    if not (loose >= 0).any():
        return
    claims = np.bincount(found + 1)[1:]
    numbers = np.flatnonzero(np.isin(found, loose[(loose >= 0) & (claims[loose] > 1)]))
    hashes = id_hashes(_encoded(names, numbers))
    one_hash = np.zeros(len(claims), np.int64)
    one_hash[found[numbers]] = hashes
    contested = found[numbers[hashes != one_hash[found[numbers]]]]
    rivals: dict[int, dict[str, list[int]]] = {}
    for number in numbers[np.isin(found[numbers], contested)].tolist():
        claimants = rivals.setdefault(int(found[number]), {})
        claimants.setdefault(str(names[number]), []).append(number)
    for position, claimants in rivals.items():
        exact = image_id(position)
        if exact in claimants:
            for name in [name for name in claimants if _differ(name, exact)]:
                found[claimants.pop(name)] = -1
        for one, other in combinations(claimants, 2):
            if _differ(one, other):
                problem = f"{one} and {other} are ambiguous: both match the image {exact}"
                remedy = "Extract features from a folder that holds both, or give each one name."
                raise InputError(problem, remedy=remedy)


def _differ(one: str, other: str) -> bool:
    """Whether two names disagree in a folder or an extension that both give."""
    stems, extensions = zip(_split(encode(one)), _split(encode(other)), strict=True)
    if _COCO_NAME.fullmatch(encode(one)) and _COCO_NAME.fullmatch(encode(other)):
        return False  # COCO's releases keep one photo in differently named folders
    folders = zip(*(stem.split(b"/")[-2::-1] for stem in stems), strict=False)
    return any(a != b for a, b in folders) or (all(extensions) and len(set(extensions)) > 1)
