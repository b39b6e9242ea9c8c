"""Bringing a feature store up to date with a folder of photos."""

import hashlib
import logging
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.progress import progress_bar
from ernie_vil.core.runtime import thread_count
from ernie_vil.data.identity import FeatureIdentity
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import encode
from ernie_vil.data.store import StoreWriter
from ernie_vil.formats.boxes import GivenBoxes, read_boxes
from ernie_vil.formats.photos import Photo, PhotoFile, decode_photo, list_photos
from ernie_vil.formats.regions import Regions
from ernie_vil.vision.extractor import Extractor, ExtractorSettings

logger = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")

SHARD_SECONDS = 30
"""The most work that a killed run loses."""
_FEW_PHOTOS = 100
_SUSPICIOUS_COUNT = 10


@dataclass
class Summary:
    extracted: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each photo that has no features was left out, by id."""


class _AwayError(InputError):
    """The file cannot be read now, which says nothing about the photo."""


class _Work(NamedTuple):
    id: str
    digest: str
    photo: Photo
    boxes: GivenBoxes | None


def extract_photos(
    folder: Path,
    store_path: Path,
    settings: ExtractorSettings | Extractor | None = None,
    *,
    boxes: Path | None = None,
    shard: tuple[int, int] = (0, 1),
    dtype: str = "float16",
    strict: bool = False,
    prune: bool = False,
) -> Summary:
    """Describe new and changed photos, and drop from the store those that are gone.

    With `boxes`, only the photos that it names are described. `shard` (i, n) takes the i-th of n
    parts, which may run side by side on one store. `strict` stops at a photo that would be
    skipped. `prune` drops photos that are unreadable or missing even where that looks like a wrong
    folder or an unmounted disk.
    """
    listing = list_photos(folder)
    files, unlisted = listing.photos, listing.unreadable.items()
    if strict and unlisted:
        name, why = min(unlisted)
        raise InputError(why, folder / name, remedy="Mend it, or move it out of the folder.")
    summary = Summary(skipped={name: why for name, why in unlisted if _in_shard(name, shard)})
    given: dict[str, GivenBoxes] = {}
    if boxes:
        given, absent = _boxes_by_photo(boxes, files, folder, strict)
        files = [file for file in files if file.id in given]
        summary.skipped |= {name: "no such photo" for name in absent if _in_shard(name, shard)}
    extractor = settings if isinstance(settings, Extractor) else Extractor(settings)
    identity = extractor.identity
    if boxes:
        identity = FeatureIdentity(extractor=identity.extractor, feature_size=identity.feature_size)
    extractor.load(detector=not boxes)
    with StoreWriter(store_path, identity, dtype=dtype, shard_seconds=SHARD_SECONDS) as writer:
        gone = sorted(writer.digests.keys() - {file.id for file in files})
        if not prune:
            gone = [name for name in gone if not listing.may_hide(name)]
            if unmounted := _below_emptied_folders(gone, folder):
                summary.skipped |= {
                    n: "its folder is empty" for n in unmounted if _in_shard(n, shard)
                }
                gone = [name for name in gone if name not in unmounted]
            _refuse_wholesale_removal(gone, len(writer.digests), store_path, boxes or folder)
        for name in gone:
            if _in_shard(name, shard):
                writer.remove(name)
                summary.removed += 1
        files = [file for file in files if _in_shard(file.id, shard)]
        failed: dict[str, InputError] = {}
        try:
            _update(writer, extractor, files, given, summary, failed, strict)
        finally:
            _drop_outdated(writer, failed, prune)
        if files and not summary.extracted + summary.unchanged:
            reasons = list_some(f"{name} ({why})" for name, why in summary.skipped.items())
            remedy = "Download or copy the photos again, as JPEG, PNG or WebP."
            raise InputError(f"no photo could be read: {reasons}", folder, remedy=remedy)
    return summary


def _update(
    writer: StoreWriter,
    extractor: Extractor,
    files: Sequence[PhotoFile],
    given: Mapping[str, GivenBoxes],
    summary: Summary,
    failed: dict[str, InputError],
    strict: bool,
) -> None:
    def pass_over(file: PhotoFile, error: InputError | None) -> None:
        progress.update()
        if error is None:
            summary.unchanged += 1
            return
        failed[file.id] = error
        if strict:
            raise error
        summary.skipped[file.id] = error.problem

    with (
        progress_bar(None, "Extracting", len(files), unit="photos", leave=True) as progress,
        describing(extractor, files, pass_over, given, writer.digests) as described,
    ):
        for regions, digest in described:
            writer.add(regions, digest)
            summary.extracted += 1
            progress.update()


@contextmanager
def describing(
    extractor: Extractor,
    files: Sequence[PhotoFile],
    pass_over: Callable[[PhotoFile, InputError | None], None],
    given: Mapping[str, GivenBoxes] = MappingProxyType({}),
    digests: Mapping[str, str] = MappingProxyType({}),
) -> Iterator[Iterator[tuple[Regions, str]]]:
    """A stream of each photo's regions and digest, in order, decoded and described on every core.

    `pass_over` is told of the rest: with the error, or with None if `digests` shows no change.
    """

    def load(file: PhotoFile) -> _Work | InputError | None:
        try:
            return _load(file, given.get(file.id), digests.get(file.id), extractor)
        except InputError as error:
            return error

    def needed(loaded: Iterable[_Work | InputError | None]) -> Iterator[_Work]:
        for file, outcome in zip(files, loaded, strict=True):
            if isinstance(outcome, _Work):
                yield outcome
            else:
                pass_over(file, outcome)

    threads, size = thread_count(), extractor.batch_size
    with _workers(threads, extractor.uses_paddle) as pool:
        batches = chunked(needed(_map_ahead(pool, load, files, 2 * size * threads)), size)
        describe = partial(_describe, extractor)
        # A GPU is fed by this thread alone, while the workers decode.
        on_gpu = extractor.encoder.on_gpu
        yield chain.from_iterable(
            map(describe, batches) if on_gpu else _map_ahead(pool, describe, batches, 2 * threads)
        )


def _load(
    file: PhotoFile, boxes: GivenBoxes | None, stored_digest: str | None, extractor: Extractor
) -> _Work | None:
    try:
        content = file.read()
    except InputError as error:
        raise _AwayError(*error.args) from None
    if not content and stored_digest:  # as cloud drives leave a photo that they have moved off
        raise _AwayError("the file is empty", file.id, remedy="Copy it again.")
    digest = hashlib.sha256(content)
    if boxes:
        digest.update(boxes.corners.tobytes() + repr(boxes.frame).encode())
    if (short_digest := digest.hexdigest()[:32]) == stored_digest:
        return None
    photo = extractor.prepare(decode_photo(content, file.id, shrink_to=extractor.shrink_to))
    return _Work(file.id, short_digest, photo, boxes)


def _describe(extractor: Extractor, batch: Sequence[_Work]) -> list[tuple[Regions, str]]:
    boxes = [work.boxes.in_pixels(work.photo, work.id) for work in batch if work.boxes]
    described = extractor.describe([work.photo for work in batch], boxes or None)
    return [
        (replace(regions, image_id=work.id), work.digest)
        for regions, work in zip(described, batch, strict=True)
    ]


@contextmanager
def _workers(threads: int, uses_paddle: bool) -> Iterator[Executor]:
    """One batch a core, since only Paddle's products would use several. Its ops free the GIL."""

    def set_threads(count: int) -> None:
        if uses_paddle:
            from ernie_vil.nn import paddle

            paddle.base.core.set_num_threads(count)

    pool = ThreadPoolExecutor(threads, initializer=set_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        set_threads(threads)


def _map_ahead(
    pool: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int
) -> Iterator[R]:
    """Like `pool.map`, which before Python 3.14 would take in all the items at once."""
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _in_shard(name: str, shard: tuple[int, int]) -> bool:
    """By name, so that a photo stays in its part when others come and go."""
    return zlib.crc32(encode(name)) % shard[1] == shard[0]


def _drop_outdated(writer: StoreWriter, failed: Mapping[str, InputError], prune: bool) -> None:
    """A file that now holds something else loses its features. Many at once mean a bad disk."""
    stored = [name for name in failed if name in writer.digests]
    spoiled = [name for name in stored if not isinstance(failed[name], _AwayError)]
    if prune or len(spoiled) < _SUSPICIOUS_COUNT:
        for name in stored if prune else spoiled:
            writer.remove(name)
    if kept := sum(name in writer.digests for name in stored):
        logger.warning(
            f"warning: kept the features of {kept:,} photos that cannot be read now. "
            "--prune drops them."
        )


def _below_emptied_folders(gone: Sequence[str], root: Path) -> set[str]:
    """An empty folder where many photos were is what an unmounted disk leaves behind."""

    @cache
    def nearest(folder: Path) -> Path:
        return folder if folder.exists() else nearest(folder.parent)

    by_folder: dict[Path, list[str]] = {}
    for name in gone:
        by_folder.setdefault(nearest((root / name).parent), []).append(name)
    return {
        name
        for folder, names in by_folder.items()
        if len(names) >= _SUSPICIOUS_COUNT and folder.is_dir() and not any(folder.iterdir())
        for name in names
    }


def _refuse_wholesale_removal(gone: Sequence[str], stored: int, store: Path, source: Path) -> None:
    if gone and (len(gone) == stored or len(gone) > max(_FEW_PHOTOS, stored // 2)):
        raise InputError(
            f"{len(gone):,} of its {stored:,} photos are not in {source}: {list_some(gone, 3)}",
            store,
            remedy="Write to another store, or add --prune to drop them from this one.",
        )


def _boxes_by_photo(
    path: Path, files: Sequence[PhotoFile], folder: Path, strict: bool
) -> tuple[dict[str, GivenBoxes], list[str]]:
    """The boxes of each photo by its id, and the names that match no photo."""
    by_name = read_boxes(path)
    index = NameIndex(lambda: (encode(file.id) for file in files))
    positions = index.find(list(by_name), lambda position: files[position].id)
    found: dict[str, GivenBoxes] = {}
    absent = []
    for name, position in zip(by_name, positions, strict=True):
        if position < 0:
            absent.append(name)
        elif found.setdefault(files[position].id, by_name[name]) is not by_name[name]:
            problem = f"{files[position].id} is named in two ways, one of them {name}"
            raise InputError(problem, path, remedy="Use one name for each photo.")
    if not found or (absent and strict):
        problem = f"names photos that are not in {folder}: {list_some(absent)}"
        raise InputError(problem, path, remedy="Check the folder, and the names in the file.")
    return found, absent
