"""Writing a feature store.

While a store grows, STORE.h5 lists the finished shards in STORE.h5.shards/. The last writer to
finish joins small shards, and if one remains it becomes STORE.h5. Every step is a rename, so
the store is whole at every moment.
"""

import logging
import os
import shutil
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import TracebackType

import numpy as np
from filelock import FileLock, Timeout

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, require_file
from ernie_vil.core.settings import validate
from ernie_vil.data import shard
from ernie_vil.data.identity import FeatureIdentity, differences
from ernie_vil.data.shard import Layout, Row
from ernie_vil.data.store_reader import Store, shard_folder
from ernie_vil.formats.region_tsv import largest_classes
from ernie_vil.formats.regions import Regions

logger = logging.getLogger(__name__)

MAX_BUFFERED_BYTES = 128 << 20
MAX_JOINED_BYTES = 4_000_000_000
_FLOAT16_MAX = float(np.finfo(np.float16).max)


class StoreWriter:
    """Adds images to a new or existing store, beside any other writers. Use it in a `with`.

    A shard is finished after `shard_images` images or `shard_seconds`, and by `flush`. With
    `all_or_nothing`, the store does not change unless the `with` block ends without an error.
    """

    def __init__(
        self,
        path: Path,
        identity: FeatureIdentity,
        *,
        dtype: str = "float16",
        shard_images: int = 100_000,
        shard_seconds: float = 60,
        all_or_nothing: bool = False,
    ) -> None:
        self.path = path.resolve()
        self._layout = validate(Layout, {"identity": identity, "dtype": dtype}, path)
        self._shard_images, self._shard_seconds = shard_images, shard_seconds
        self._all_or_nothing = all_or_nothing
        self._folder = shard_folder(path)
        self._name, self._files_named = uuid.uuid4().hex[:12], 0
        self._store_lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        # Held while this writer lives, which tells its unlisted files from a killed writer's.
        self._alive = FileLock(self._folder / f"{self._name}.lock", thread_local=False)
        self._rows: list[Row] = []
        self._unlisted: list[Path] = []
        self._buffered_bytes, self._shard_began = 0, 0.0

    def __enter__(self) -> "StoreWriter":
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._store_lock:
            if self.path.exists():
                self._require_same_layout(Store(require_file(self.path)).layout)
            elif any(self._folder.glob("*.h5")):
                remedy = f"Put {self.path.name} back, or delete the folder to start again."
                raise InputError("holds shards of a store that is gone", self._folder, None, remedy)
            self._folder.mkdir(exist_ok=True)
            self._alive.acquire()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        finished = False
        try:
            if kind is None or not self._all_or_nothing:
                self.flush()
            if kind is None:
                self._list_new_shards()
                finished = True
        finally:
            with self._store_lock:
                self._alive.release()
                if not self._others_are_writing():
                    try:
                        if finished:
                            self._join_shards()
                    except OSError as error:  # the new images are in, and the store is whole
                        logger.warning(
                            f"warning: {self.path} is complete, but its shards could not be joined "
                            f"({error.strerror or error}). Keep {self._folder.name} beside it."
                        )
                    finally:
                        self._delete_unlisted()

    @cached_property
    def digests(self) -> dict[str, str]:
        """Each stored image's `source_digest` by id, kept up to date with this writer's work."""
        self.flush()
        if not self.path.exists():
            return {}
        with self._store_lock:
            store = Store(self.path)
            ids, digests = store.ids(), store.texts("source_digests")
            return dict(zip(map(shard.decode, ids), map(shard.decode, digests), strict=True))

    def add(self, regions: Regions, source_digest: str = "") -> None:
        """Store an image, in place of any earlier one with its id."""
        self.add_row(to_row(regions, self._layout, source_digest))

    def remove(self, image_id: str) -> None:
        self.add_row(Row(image_id))

    def add_row(self, row: Row) -> None:
        """`add`, for callers that run `to_row` in parallel."""
        if not self._rows:
            self._shard_began = time.monotonic()
        self._rows.append(row)
        self._buffered_bytes += sum(array.nbytes for array in (row.arrays or {}).values())
        if "digests" in self.__dict__:
            self.digests[row.image_id] = row.source_digest
            if row.arrays is None:
                del self.digests[row.image_id]
        if (
            len(self._rows) >= self._shard_images
            or self._buffered_bytes >= MAX_BUFFERED_BYTES
            or time.monotonic() - self._shard_began >= self._shard_seconds
        ):
            self.flush()

    def flush(self) -> None:
        """Finish the current shard."""
        if not self._rows:
            return
        rows, self._rows, self._buffered_bytes = self._rows, [], 0
        path = self._new_path().with_suffix(".unlisted")
        with atomic_path(path) as partial:
            shard.write_shard(partial, self._layout, rows)
        self._unlisted.append(path)
        if not self._all_or_nothing:
            self._list_new_shards()

    def _require_same_layout(self, stored: Layout) -> None:
        stored.identity.require_compatible(self._layout.identity, self.path)
        theirs, ours = (
            {**one.identity.unnamed().model_dump(), "dtype": one.dtype}
            for one in (stored, self._layout)
        )
        if changes := differences(theirs, ours):
            remedy = "Use the settings that made the store, or write to a new one."
            raise InputError(f"holds other features: {changes}", self.path, remedy=remedy)
        self._layout = stored

    def _new_path(self) -> Path:
        self._files_named += 1
        return self._folder / f"{self._name}-{self._files_named:06}.h5"

    def _write_list(self, names: Sequence[str]) -> None:
        with atomic_path(self.path) as partial:
            shard.write_list(partial, self._layout, names)

    def _list_new_shards(self) -> None:
        with self._store_lock:
            if not self.path.exists():
                self._write_list([])
            stored, names = shard.read_list(self.path)
            self._require_same_layout(stored)
            if not self._unlisted:
                return
            if names is None:  # the single file becomes the first shard
                first = self._new_path()
                try:
                    os.link(self.path, first)
                except OSError:  # not every file system has hard links
                    with atomic_path(first) as partial:
                        shutil.copyfile(self.path, partial)
                names = [first.name]
            unlisted, self._unlisted = self._unlisted, []
            self._write_list(names + [new.rename(new.with_suffix(".h5")).name for new in unlisted])

    def _others_are_writing(self) -> bool:
        for path in self._folder.glob("*.lock"):
            try:
                with FileLock(path, timeout=0):
                    pass
            except Timeout:
                return True
        return False

    def _join_shards(self) -> None:
        if not shard.read_list(self.path)[1]:
            return
        store = Store(self.path)
        names = [part.path.name for part in store.shards]
        groups = _groups(list(zip(store.shards, store.latest_rows(), strict=True)))
        del store  # a deleted shard takes up space for as long as it is open
        for number in range(len(groups)):
            group, groups[number] = groups[number], []
            if number == 0:  # nothing comes before it that a removal must hide
                group = [(part, rows[part.column("removed")[rows] == 0]) for part, rows in group]
            if len(group) > 1 or len(group[0][1]) < len(group[0][0]):
                joined = self._new_path()
                with atomic_path(joined) as partial:
                    shard.write_merged(partial, group)
                names[number : number + len(group)] = [joined.name]
                self._write_list(names)
                for part, _ in group:
                    part.path.unlink()
        if len(names) == 1:
            (self._folder / names[0]).replace(self.path)

    def _delete_unlisted(self) -> None:
        listed = set(shard.read_list(self.path)[1] or ()) if self.path.exists() else set()
        for path in self._folder.iterdir():
            if path.name not in listed and path.suffix in (".h5", ".unlisted", ".partial", ".lock"):
                path.unlink()
        with suppress(OSError):  # it still holds shards
            self._folder.rmdir()


_Part = tuple[shard.Shard, np.ndarray]


def _groups(parts: Sequence[_Part]) -> list[list[_Part]]:
    """Runs of shards whose kept rows fit one file."""
    groups: list[list[_Part]] = []
    room = 0
    for part, rows in parts:
        size = part.path.stat().st_size * len(rows) // max(1, len(part))
        if not groups or size > room:
            groups.append([])
            room = MAX_JOINED_BYTES
        groups[-1].append((part, rows))
        room -= size
    return groups


def to_row(regions: Regions, layout: Layout, source_digest: str = "") -> Row:
    """Check an image against a store's layout, and copy it into the stored types."""

    def refuse(problem: str, remedy: str = "Store each kind of features on its own.") -> InputError:
        return InputError(f"image {regions.image_id}: {problem}", remedy=remedy)

    if not regions.image_id or "\0" in regions.image_id + source_digest:
        raise refuse("the id is empty or holds a zero byte", "Give the image another name.")
    size = float(regions.width), float(regions.height)
    if not all(0 < side < np.inf for side in size):
        raise refuse(f"its size is {size[0]} x {size[1]}", "Give its width and height in pixels.")
    datasets = layout.region_datasets()
    given = {name: getattr(regions, name) for name in datasets}
    shapes = {
        name: (dtype, (len(regions.boxes), width)) for name, (dtype, width) in datasets.items()
    }
    if layout.identity.from_tower:
        given["vectors"] = regions.vector
        shapes["vectors"] = np.dtype(layout.dtype), (layout.identity.feature_size,)  # type: ignore[assignment]
    if missing := [name for name, values in given.items() if values is None]:
        raise refuse(f"has no {missing[0]}, unlike the store's other images")
    if "class_ids" in given:
        ids, classes = given["class_ids"], layout.identity.class_size
        if ids.size and not 0 <= ids.min() <= ids.max() < classes:
            raise refuse(f"a class is outside 0 to {classes - 1}")
        if "class_probs" not in given:
            given["class_ids"] = ids[:, :1]
        elif ids.shape[1] != datasets["class_ids"][1]:
            distributions = np.zeros((len(ids), classes), np.float32)
            np.put_along_axis(distributions, ids, given["class_probs"], 1)
            given["class_ids"], given["class_probs"] = largest_classes(distributions)
    arrays = {}
    for name, (dtype, expected) in shapes.items():
        values = given[name]
        if values.shape != expected:
            raise refuse(f"{name} has the shape {values.shape}, expected {expected}")
        largest = float(np.abs(values).max(initial=0))
        if not np.isfinite(largest):
            raise refuse(f"{name} holds NaN or infinity", "Check the extractor and the image.")
        if dtype == np.float16 and largest > _FLOAT16_MAX:
            problem = f"{name} reaches {largest:g}, and float16 ends at {_FLOAT16_MAX:g}"
            raise Float16OverflowError(*refuse(problem, "Write a store with --float32.").args)
        arrays[name] = values.astype(dtype)
    checksum = shard.checksum(size, arrays.values(), regions.image_id)
    return Row(regions.image_id, source_digest, size, checksum, arrays)


class Float16OverflowError(InputError):
    """The image is sound, so it is never one to skip."""
