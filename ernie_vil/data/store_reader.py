"""Reading a feature store: one file, or a list of shards in which later rows replace earlier."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain, compress, pairwise
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.data.shard import Shard, id_hashes, read_list
from ernie_vil.data.training_record import as_digests, digest_of
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.row_file import locate

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_DIGESTED_REGIONS = 4  # enough to tell photos apart, at a ninth of the reading


def is_store(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(8) == _HDF5_SIGNATURE or path.suffix.lower() in (".h5", ".hdf5")


def features_digest(features: np.ndarray) -> int:
    """The same in a TSV, an LMDB and a store of either precision."""
    with np.errstate(over="ignore"):
        return digest_of(features[:_DIGESTED_REGIONS].astype(np.float16).tobytes())


def shard_folder(path: Path) -> Path:
    path = path.resolve()
    return path.with_name(path.name + ".shards")


class Store:
    """A store's images by position, in the order in which they were last written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.layout, names = read_list(path)
        self.identity = self.layout.identity
        paths = [path] if names is None else [shard_folder(path) / name for name in names]
        if missing := [shard.name for shard in paths if not shard.exists()]:
            remedy = f"Keep the folder {shard_folder(path)} beside the store, with all its files."
            raise InputError(f"shards are missing: {list_some(missing)}", path, remedy=remedy)
        self.shards = [Shard(shard) for shard in paths]
        self._rows: list[np.ndarray | None] = []  # None: all of them, which takes no memory
        counts = []
        for shard, rows in zip(self.shards, self.latest_rows(), strict=True):
            rows = rows[shard.column("removed")[rows] == 0]
            self._rows.append(None if len(rows) == len(shard) else rows)
            counts.append(len(rows))
        self._starts = [0, *accumulate(counts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def latest_rows(self) -> list[np.ndarray]:
        """For each shard, the rows that no later row replaces. Removals are among them."""
        hashes = id_hashes(chain.from_iterable(shard.texts("ids") for shard in self.shards))
        in_order = np.sort(hashes)
        repeated = in_order[1:][in_order[1:] == in_order[:-1]]
        latest = ~np.isin(hashes, repeated)
        rivals = np.flatnonzero(~latest)[::-1]
        latest[rivals[np.unique(hashes[rivals], return_index=True)[1]]] = True
        del hashes, in_order
        bounds = pairwise([0, *accumulate(map(len, self.shards))])
        return [np.flatnonzero(latest[start:stop]) for start, stop in bounds]

    def texts(self, name: str) -> Iterator[bytes]:
        """Each image's entry in `ids` or `source_digests`."""
        parts = zip(self.shards, self._rows, strict=True)
        return chain.from_iterable(shard.texts(name, rows) for shard, rows in parts)

    def ids(self) -> Iterator[bytes]:
        return self.texts("ids")

    def checksums(self) -> Iterator[np.ndarray]:
        """Each image's checksum, a shard at a time."""
        for shard, rows in zip(self.shards, self._rows, strict=True):
            checksums = shard.column("checksums")
            yield checksums if rows is None else checksums[rows]

    def image_id(self, position: int) -> str:
        shard, row = self._locate(position)
        return shard.image_id(row)

    def read(self, position: int) -> Regions:
        shard, row = self._locate(position)
        return shard.read(row)

    def photo_digests(self, positions: np.ndarray) -> np.ndarray:
        """For rising positions: of the photo's file, or for imported features of the features."""
        chosen = np.zeros(len(self), bool)
        chosen[positions] = True
        sources = zip(
            positions.tolist(), compress(self.texts("source_digests"), chosen), strict=True
        )
        return as_digests(
            digest_of(source) if source else features_digest(self._first_features(position))
            for position, source in sources
        )

    def _first_features(self, position: int) -> np.ndarray:
        shard, row = self._locate(position)
        start, stop = shard.column("offsets", row, row + 2).tolist()
        return shard.column("features", start, min(stop, start + _DIGESTED_REGIONS))

    @cached_property
    def fingerprint(self) -> str:
        """The same however the images are divided among shards."""
        digest = hashlib.sha256(self.layout.model_dump_json().encode())
        for checksums in self.checksums():
            digest.update(checksums.tobytes())
        return digest.hexdigest()

    def _locate(self, position: int) -> tuple[Shard, int]:
        number, position = locate(self._starts, position)
        rows = self._rows[number]
        return self.shards[number], position if rows is None else int(rows[position])
