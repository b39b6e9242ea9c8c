"""Region features from any mix of stores, TSV files and LMDBs, read by image as one source."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.array_cache import Arrays, cached_arrays, key_of
from ernie_vil.data.identity import FeatureIdentity, common_identity, differences
from ernie_vil.data.image_names import NameIndex, ambiguous
from ernie_vil.data.shard import checksum, decode
from ernie_vil.data.store_reader import Store, features_digest, is_store
from ernie_vil.data.training_record import as_digests, digest_of
from ernie_vil.formats.filelist import expand_parts
from ernie_vil.formats.region_lmdb import RegionLmdb, is_lmdb
from ernie_vil.formats.region_tsv import RegionTsv
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.row_file import locate

__all__ = ["FeatureIdentity", "FeatureSource", "open_features"]


def open_features(paths: Sequence[Path]) -> "FeatureSource":
    """Open feature files, which may be joined by commas or named in a `.filelist`."""
    parts: list[Store | _Published] = []
    for path in feature_files(paths):
        if is_store(path):
            parts.append(Store(path))
        elif len(file := RegionLmdb(path) if is_lmdb(path) else RegionTsv(path)):
            parts.append(_Published(file))
    if not parts:
        raise InputError("holds no images", list_some(paths), remedy="Check the path.")
    return FeatureSource(parts)


def feature_files(paths: Sequence[Path]) -> list[Path]:
    """The files that `paths` stand for, each once."""
    files: dict[Path, Path] = {}
    for path in expand_parts(paths):
        if not path.exists():
            remedy = "Check the path. `ernie-vil extract` makes features from photos."
            raise InputError("no such feature file", path, remedy=remedy)
        if path.is_dir() and not is_lmdb(path):
            remedy = "Give a store (STORE.h5), the TSV files themselves, or an LMDB's folder."
            raise InputError("a folder with no data.mdb in it", path, remedy=remedy)
        files.setdefault(path.resolve(), path)
    if not files:
        raise InputError("no feature file is given", remedy="Name a store, TSV file or LMDB.")
    return list(files.values())


class FeatureSource:
    """Images by position. Safe to share among threads, to fork and to pickle."""

    def __init__(self, parts: Sequence["Store | _Published"]) -> None:
        self._parts = parts
        self._starts = [0, *accumulate(map(len, parts))]
        self._names = NameIndex(partial(_all_ids, parts))
        self.identity = common_identity([(part.path, part.identity) for part in parts])

    @classmethod
    def join(cls, sources: Iterable["FeatureSource"]) -> "FeatureSource":
        """One source after another."""
        return cls([part for source in sources for part in source._parts])

    def __len__(self) -> int:
        return self._starts[-1]

    def image_id(self, position: int) -> str:
        part, position = locate(self._starts, position)
        return self._parts[part].image_id(position)

    def image_ids(self) -> Iterator[str]:
        """Every id in order, much faster than one at a time."""
        return map(decode, _all_ids(self._parts))

    def read(self, position: int) -> Regions:
        part, position = locate(self._starts, position)
        regions = self._parts[part].read(position)
        # Files that know more of the classes than the others do are read like the others.
        if self.identity.class_target == "none" and regions.class_ids is not None:
            return replace(regions, class_ids=None, class_probs=None)
        if self.identity.class_target == "top" and regions.class_ids is not None:
            return replace(regions, class_ids=regions.class_ids[:, :1], class_probs=None)
        return regions

    def find(self, names: Sequence[str]) -> np.ndarray:
        """Each name's position as int64, or -1. A name that fits several images is an error.

        The closest match counts: the exact id, then without extension, then without leading
        folders, then a number against a COCO file name.
        """
        return self._names.find(names, self.image_id, self._require_copies)

    @property
    def fingerprint(self) -> str:
        """Changes when the content or the order of the images does, but not when files move."""
        digests = "".join(part.fingerprint for part in self._parts)
        return hashlib.sha256(digests.encode()).hexdigest()

    def photo_digests(self, positions: np.ndarray) -> np.ndarray:
        """A uint64 for each position, which follows the photo's content and not its name."""
        wanted, back = np.unique(positions, return_inverse=True)

        def build() -> Iterator[Arrays]:
            for part, (start, stop) in zip(self._parts, pairwise(self._starts), strict=True):
                own = wanted[(start <= wanted) & (wanted < stop)] - start
                yield {"digests": part.photo_digests(own)}

        key = key_of(self.fingerprint, digest_of(wanted.tobytes()))
        return cached_arrays("photo_digests", key, build)["digests"][back]

    def _require_copies(self, name: str, positions: list[int]) -> None:
        """Published files repeat some rows, and lists of files overlap. That does no harm."""
        images = map(self.read, positions)
        if (
            len({checksum((one.width, one.height), (one.boxes, one.features)) for one in images})
            > 1
        ):
            raise ambiguous(name, map(self._describe, positions))

    def _describe(self, position: int) -> str:
        number, row = locate(self._starts, position)
        part = self._parts[number]
        line = part.file.line(row) if isinstance(part, _Published) else None
        return f"{part.image_id(row)} in {part.path}" + (f":{line}" if line else "")


def _all_ids(parts: Sequence["Store | _Published"]) -> Iterable[bytes]:
    return chain.from_iterable(part.ids() for part in parts)


def identity_of(regions: Regions, class_size: int) -> FeatureIdentity:
    """What a row of a TSV or LMDB, which do not name their detector, shows of itself."""
    known = "top" if regions.class_probs is None else "distribution"
    return FeatureIdentity.model_construct(
        feature_size=regions.features.shape[1],
        class_size=class_size,
        class_target=known if class_size else "none",
    )


def require_like(
    first: FeatureIdentity, found: FeatureIdentity, image_id: str, path: Path, line: int | None
) -> None:
    if found != first:
        changes = differences(first.model_dump(), found.model_dump())
        remedy = "Download the file again, or keep each kind of features in a file of its own."
        raise InputError(f"image {image_id} is unlike the first: {changes}", path, line, remedy)


class _Published:
    """A TSV or LMDB, whose first row sets what the others must hold."""

    def __init__(self, file: RegionTsv | RegionLmdb) -> None:
        self.file, self.path, self.ids = file, file.path, file.ids
        self.identity = identity_of(*file.decode(0))

    def __len__(self) -> int:
        return len(self.file)

    @property
    def fingerprint(self) -> str:
        return self.file.fingerprint

    def image_id(self, position: int) -> str:
        return decode(self.ids()[position])

    def photo_digests(self, positions: np.ndarray) -> np.ndarray:
        shown = progress_bar(positions.tolist(), "Identifying photos")
        return as_digests(features_digest(self.read(position).features) for position in shown)

    def read(self, position: int) -> Regions:
        regions, class_size = self.file.decode(position)
        found = identity_of(regions, class_size)
        require_like(self.identity, found, regions.image_id, self.path, self.file.line(position))
        return regions
