"""The HDF5 files of a feature store: shards of images, and the list that names them.

A shard holds M images with R regions in all. Its datasets are contiguous, so that an image is
read by offset, with no HDF5 call and no lock.
    ids             [bytes]   UTF-8, each id followed by a zero byte
    id_offsets      [M + 1]   image m owns ids[id_offsets[m]:id_offsets[m + 1]]
    source_digests  [bytes]   what each image was made from, each followed by a zero byte
    checksums       [M]       of each image's id and content
    removed         [M]       1 where the row only withdraws an earlier one
    sizes           [M, 2]    width, height
    vectors         [M, D]    each photo's own vector, if a vision tower made the features
    offsets         [M + 1]   image m owns rows offsets[m]:offsets[m + 1] of those below
    boxes           [R, 4]
    features        [R, D]
    class_ids       [R, K]    unless the store has no classes
    class_probs     [R, K]    if the store has distributions
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path
from typing import Literal, NamedTuple

import h5py
import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import parse_json
from ernie_vil.core.settings import Settings, validate
from ernie_vil.data.identity import FeatureIdentity
from ernie_vil.formats.big_file import BigFile
from ernie_vil.formats.region_tsv import KEPT_CLASSES
from ernie_vil.formats.regions import Regions

FORMAT = "ernie-vil features"
VERSION = 2  # 2 adds `vectors`, and a store without them is still written as 1
TEXT_BLOCK_BYTES = 1 << 20
_IMAGE_DATASETS = (
    "ids",
    "id_offsets",
    "source_digests",
    "checksums",
    "removed",
    "sizes",
    "offsets",
)


class Layout(Settings):
    """What all files of one store share."""

    identity: FeatureIdentity
    dtype: Literal["float16", "float32"]

    def image_datasets(self) -> tuple[str, ...]:
        return (*_IMAGE_DATASETS, *["vectors"] * self.identity.from_tower)

    def region_datasets(self) -> dict[str, tuple[np.dtype, int]]:
        """The type and width of each dataset that has a row per region."""
        classes, target = self.identity.class_size, self.identity.class_target
        kept = min(KEPT_CLASSES, classes) if target == "distribution" else 1
        datasets: dict[str, tuple[np.dtype, int]] = {
            "boxes": (np.dtype("float32"), 4),
            "features": (np.dtype(self.dtype), self.identity.feature_size),
        }
        if target != "none":
            datasets["class_ids"] = np.min_scalar_type(classes), kept
        if target == "distribution":
            datasets["class_probs"] = np.dtype(self.dtype), kept
        return datasets


@dataclass(frozen=True)
class Row:
    """An image as it is stored. Without `arrays` it withdraws the image."""

    image_id: str
    source_digest: str = ""
    size: tuple[float, float] = (0, 0)
    checksum: int = 0
    arrays: dict[str, np.ndarray] | None = None


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # file names need not be UTF-8


def decode(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def id_hashes(ids: Iterable[bytes]) -> np.ndarray:
    """64-bit stand-ins for ids, valid in this process, which sort fast and take little memory."""
    return np.fromiter(map(hash, ids), np.int64)


def checksum(size: tuple[float, float], arrays: Iterable[np.ndarray], image_id: str = "") -> int:
    digest = hashlib.sha256(encode(image_id) + np.array(size, np.float64).tobytes())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return int.from_bytes(digest.digest()[:8], "little")


def write_list(path: Path, layout: Layout, shards: Sequence[str]) -> None:
    with _create(path, layout) as file:
        file["shards"] = np.array([name.encode() for name in shards], "S")


def write_shard(path: Path, layout: Layout, rows: Sequence[Row]) -> None:
    counts = [len(row.arrays["boxes"]) if row.arrays else 0 for row in rows]
    with _create(path, layout) as file:
        _write_images(
            file,
            ids=[encode(row.image_id) for row in rows],
            source_digests=[encode(row.source_digest) for row in rows],
            checksums=np.array([row.checksum for row in rows], np.uint64),
            removed=np.array([row.arrays is None for row in rows], np.uint8),
            sizes=np.array([row.size for row in rows], np.float64).reshape(-1, 2),
            counts=np.array(counts, np.int64),
        )
        for name, (dtype, width) in layout.region_datasets().items():
            arrays = [row.arrays[name] for row in rows if row.arrays]
            file[name] = np.concatenate([np.empty((0, width), dtype), *arrays])
        if layout.identity.from_tower:
            nothing = np.zeros(layout.identity.feature_size, layout.dtype)
            file["vectors"] = [row.arrays["vectors"] if row.arrays else nothing for row in rows]


def write_merged(path: Path, parts: Sequence[tuple["Shard", np.ndarray]]) -> None:
    """Write the given rows (in rising order) of each shard as one shard."""
    layout = parts[0][0].layout

    def texts(name: str) -> list[bytes]:
        return [text for shard, rows in parts for text in shard.texts(name, rows)]

    def gathered(name: str) -> np.ndarray:
        return np.concatenate([shard.column(name)[rows] for shard, rows in parts])

    counts = np.concatenate([np.diff(shard.column("offsets"))[rows] for shard, rows in parts])
    with _create(path, layout) as file:
        _write_images(
            file,
            ids=texts("ids"),
            source_digests=texts("source_digests"),
            checksums=gathered("checksums"),
            removed=gathered("removed"),
            sizes=gathered("sizes"),
            counts=counts,
            **({"vectors": gathered("vectors")} if layout.identity.from_tower else {}),
        )
        for name, (dtype, width) in layout.region_datasets().items():
            dataset, filled = file.create_dataset(name, (counts.sum(), width), dtype), 0
            for shard, rows in parts:
                for block in shard.region_blocks(name, rows):
                    dataset[filled : filled + len(block)] = block
                    filled += len(block)


def _write_images(
    file: h5py.File,
    *,
    ids: list[bytes],
    source_digests: list[bytes],
    counts: np.ndarray,
    **columns: np.ndarray,
) -> None:
    for name, texts in ("ids", ids), ("source_digests", source_digests):
        file[name] = np.frombuffer(b"\0".join([*texts, b""]), np.uint8)
    file["id_offsets"] = np.cumsum([0, *(len(name) + 1 for name in ids)], dtype=np.int64)
    file["offsets"] = np.concatenate([np.zeros(1, np.int64), np.cumsum(counts)])
    for name, values in columns.items():
        file[name] = values


@contextmanager
def _create(path: Path, layout: Layout) -> Iterator[h5py.File]:
    # Through a Python file, a full disk is an OSError with its cause.
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        version = VERSION if layout.identity.from_tower else 1
        file.attrs.update(format=FORMAT, version=version, layout=layout.model_dump_json())
        yield file


@contextmanager
def _open(path: Path) -> Iterator[tuple[h5py.File, Layout]]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if str(file.attrs.get("format")) != FORMAT:
                remedy = "Make a store with `ernie-vil extract` or `ernie-vil import-features`."
                raise InputError("an HDF5 file, but not a feature store", path, remedy=remedy)
            if (version := file.attrs["version"]) > VERSION:
                problem = f"the store has format {version}, and this release reads up to {VERSION}"
                raise InputError(problem, path, remedy="Upgrade ernie-vil.")
            yield file, validate(Layout, parse_json(file.attrs["layout"], path), path)
    except (OSError, KeyError, RuntimeError) as error:
        if isinstance(error, PermissionError):
            raise
        problem = f"not a whole feature store: cut short, damaged or another kind of file ({error})"
        raise InputError(problem, path, remedy="Check the path, or copy the file again.") from None


def read_list(path: Path) -> tuple[Layout, list[str] | None]:
    """A store's layout and the names of its shards: None if the file is its own only shard."""
    with _open(path) as (file, layout):
        return layout, [name.decode() for name in file["shards"][:]] if "shards" in file else None


class _Dataset(NamedTuple):
    offset: int
    dtype: np.dtype
    length: int
    row_shape: tuple[int, ...]
    row_bytes: int


class Shard:
    """Reads one shard. Holds only where its datasets start."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, BigFile(path)
        self._datasets: dict[str, _Dataset] = {}
        with _open(path) as (file, self.layout):
            for name in (*self.layout.image_datasets(), *self.layout.region_datasets()):
                dataset = h5py.h5d.open(file.id, name.encode())
                offset, dtype, shape = dataset.get_offset(), dataset.dtype, dataset.shape
                if (offset is None and shape[0]) or dtype.kind not in "iuf":
                    remedy = "Use the store as it was written, without repacking it."
                    raise InputError(f"{name} is compressed or altered", path, remedy=remedy)
                row_bytes = dtype.itemsize * int(np.prod(shape[1:]))
                self._datasets[name] = _Dataset(offset or 0, dtype, shape[0], shape[1:], row_bytes)
        self._file.keep_open()

    def __len__(self) -> int:
        return self._datasets["sizes"].length

    def column(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        offset, dtype, length, row_shape, row_bytes = self._datasets[name]
        stop = length if stop is None else stop
        if not 0 <= start <= stop <= length:
            raise InputError("the store's index is damaged", self.path, remedy="Copy it again.")
        values = np.empty((stop - start, *row_shape), dtype)
        self._file.read_into(values, offset + start * row_bytes)
        return values

    def texts(self, name: str, rows: np.ndarray | None = None) -> Iterator[bytes]:
        """The entries of `ids` or `source_digests`: all, or those of `rows` in rising order."""
        texts = chain.from_iterable(self._text_blocks(name))
        return texts if rows is None else compress(texts, self._mask(rows))

    def _text_blocks(self, name: str) -> Iterator[list[bytes]]:
        length, unfinished, count = self._datasets[name].length, b"", 0
        for start in range(0, length, TEXT_BLOCK_BYTES):
            block = self.column(name, start, min(length, start + TEXT_BLOCK_BYTES))
            *texts, unfinished = (unfinished + block.tobytes()).split(b"\0")
            count += len(texts)
            yield texts
        if count != len(self):
            raise InputError(f"the store's {name} are damaged", self.path, remedy="Copy it again.")

    def _mask(self, rows: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(self), bool)
        chosen[rows] = True
        return chosen

    def image_id(self, row: int) -> str:
        start, stop = self.column("id_offsets", row, row + 2).tolist()
        return decode(self.column("ids", start, stop - 1).tobytes())

    def read(self, row: int) -> Regions:
        start, stop = self.column("offsets", row, row + 2).tolist()
        ((width, height),) = self.column("sizes", row, row + 1).tolist()
        classes = {
            name: self.column(name, start, stop).astype(dtype)
            for name, dtype in (("class_ids", "int32"), ("class_probs", "float32"))
            if name in self._datasets
        }
        return Regions(
            image_id=self.image_id(row),
            width=width,
            height=height,
            boxes=self.column("boxes", start, stop),
            features=self.column("features", start, stop),
            vector=self.column("vectors", row, row + 1)[0] if "vectors" in self._datasets else None,
            **classes,
        )

    def region_blocks(self, name: str, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The regions of the images `rows` in one dataset, some megabytes at a time."""
        kept = np.repeat(self._mask(rows), np.diff(self.column("offsets")))
        step = (16 << 20) // self._datasets[name].row_bytes + 1
        for start in range(0, len(kept), step):
            mask = kept[start : start + step]
            if mask.any():
                block = self.column(name, start, start + len(mask))
                yield block if mask.all() else block[mask]
