"""Converting published feature files into a store: streamed, with rows decoded in parallel."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import read_lines, write_text
from ernie_vil.core.progress import progress_bar
from ernie_vil.core.runtime import thread_count
from ernie_vil.data.features import feature_files, identity_of, require_like
from ernie_vil.data.identity import FeatureIdentity, common_identity
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import Layout, Row, decode, encode
from ernie_vil.data.store import Float16OverflowError, StoreWriter, to_row
from ernie_vil.data.store_reader import Store, is_store
from ernie_vil.formats.region_lmdb import RegionLmdb, is_lmdb
from ernie_vil.formats.region_tsv import decode_row, stream_rows
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.row_file import first_field, split_row

logger = logging.getLogger(__name__)

MAX_THREADS = 8  # one thread reads and writes, and more than this cannot be kept busy
_SAMPLED_ROWS = 5
_BATCH_ROWS = 8


@dataclass
class ImportReport:
    imported: int = 0
    repeated: int = 0
    """Rows equal to one that came before, or that the store already had."""
    skipped: list[str] = field(default_factory=list)
    """What was wrong with each row, or listed id, that was left out."""


class _Entry(NamedTuple):
    """A row that is not yet decoded."""

    image_id: bytes
    path: Path
    line: int | None
    read: Callable[[], tuple[Regions, FeatureIdentity]]
    source_digest: bytes = b""


def import_features(
    sources: Sequence[Path],
    out: Path,
    *,
    only: Path | None = None,
    extractor: str | None = None,
    dtype: str = "float16",
    skip_bad: bool = False,
    replace: bool = False,
) -> ImportReport:
    """Add the images of `sources` to the store `out`, which is unchanged after any error."""
    report = ImportReport()

    def reject(error: InputError) -> None:
        if not skip_bad or isinstance(error, Float16OverflowError):
            raise error
        report.skipped.append(str(error).partition("\n")[0])

    files = feature_files(sources)
    identities = {path: kind for path in files if (kind := _usual_identity(path))}
    if not identities:
        raise InputError("holds no images", list_some(sources), remedy="Check the path.")
    layout = Layout(identity=_store_identity(identities, extractor), dtype=dtype)  # type: ignore[arg-type]
    with StoreWriter(out, layout.identity, dtype=dtype, all_or_nothing=True) as writer:
        wanted = _listed_ids(only, files, reject) if only else None
        entries: Iterable[tuple[_Entry, FeatureIdentity]] = (
            (entry, identity)
            for path, identity in identities.items()
            for entry in _entries(path)
            if wanted is None or entry.image_id in wanted
        )
        checksums = {} if replace else _stored_checksums(out)
        converted = _in_parallel(entries, layout)
        total = len(wanted) if wanted else None
        for entry, row in progress_bar(converted, "Importing", total, unit="images"):
            if isinstance(row, InputError):
                reject(row)
            elif (earlier := checksums.get(key := encode(row.image_id))) is None:
                checksums[key] = row.checksum
                writer.add_row(row)
                report.imported += 1
            elif earlier == row.checksum:
                report.repeated += 1
            else:
                reject(_conflict(entry, out))
        if not report.imported + report.repeated:
            problem = f"no image could be imported: {list_some(report.skipped, 1)}"
            raise InputError(problem, remedy="Check the sources, and the list of ids if any.")
    _report_skipped(report.skipped, out.with_name(out.name + ".skipped.txt"))
    return report


def _entries(path: Path) -> Iterator[_Entry]:
    if is_store(path):
        store = Store(path)
        rows = zip(store.ids(), store.texts("source_digests"), strict=True)
        for position, (image_id, digest) in enumerate(rows):
            yield _Entry(image_id, path, None, partial(_from_store, store, position), digest)
    elif is_lmdb(path):
        file = RegionLmdb(path)
        for position, image_id in enumerate(file.ids()):
            yield _Entry(image_id, path, None, partial(_from_lmdb, file, position))
    else:
        for line, row in stream_rows(path):
            yield _Entry(first_field(row), path, line, partial(_from_tsv, row, path, line))


def _from_store(store: Store, position: int) -> tuple[Regions, FeatureIdentity]:
    return store.read(position), store.identity


def _from_lmdb(file: RegionLmdb, position: int) -> tuple[Regions, FeatureIdentity]:
    regions, class_size = file.decode(position)
    return regions, identity_of(regions, class_size)


def _from_tsv(row: bytes, path: Path, line: int) -> tuple[Regions, FeatureIdentity]:
    regions, class_size = decode_row(split_row(row, path, line), path, line)
    return regions, identity_of(regions, class_size)


def _usual_identity(path: Path) -> FeatureIdentity | None:
    """That of most of a file's first rows, so that one odd row is not taken for the rule."""
    found: dict[str, FeatureIdentity] = {}
    votes: Counter[str] = Counter()
    errors = []
    for entry in islice(_entries(path), 20 * _SAMPLED_ROWS):
        try:
            identity = entry.read()[1]
        except InputError as error:
            errors.append(error)
            continue
        found[repr(identity)] = identity
        votes[repr(identity)] += 1
        if votes.total() == _SAMPLED_ROWS:
            break
    if errors and not votes:
        raise errors[0]
    return found[votes.most_common(1)[0][0]] if votes else None


def _store_identity(identities: dict[Path, FeatureIdentity], name: str | None) -> FeatureIdentity:
    identity = common_identity(list(identities.items()))
    if any(one.class_target != identity.class_target for one in identities.values()):
        logger.warning("The files differ in their class columns. What all have is kept.")
    if name is None:
        return identity
    named = identity.model_copy(update={"extractor": {"name": name}})
    named.require_compatible(identity, list_some(identities))
    return named


def _listed_ids(
    only: Path, files: Sequence[Path], reject: Callable[[InputError], None]
) -> set[bytes]:
    lines = {text.strip(): number for number, text in read_lines(only) if text.strip()}
    if not lines:
        raise InputError("lists no images", only, remedy="Write one image id or file name a line.")
    entries = (entry for path in files for entry in _entries(path))
    ids = [entry.image_id for entry in progress_bar(entries, "Reading ids")]
    positions = NameIndex(lambda: ids).find(list(lines), lambda position: decode(ids[position]))
    absent = [name for name, position in zip(lines, positions, strict=True) if position < 0]
    remedy = f"Add the files that hold the {len(absent):,} absent of these ids, or use --skip-bad."
    for name in absent:
        reject(InputError(f"no source has the image {name}", only, lines[name], remedy))
    return {ids[position] for position in positions if position >= 0}


def _stored_checksums(path: Path) -> dict[bytes, int]:
    if not path.exists():
        return {}
    store = Store(path)
    checksums = (checksum for part in store.checksums() for checksum in part.tolist())
    return dict(zip(store.ids(), checksums, strict=True))


def _in_parallel(
    entries: Iterable[tuple[_Entry, FeatureIdentity]], layout: Layout
) -> Iterator[tuple[_Entry, Row | InputError]]:
    """Convert in order, a few rows ahead. Base64, NumPy and SHA-256 all let other threads run."""

    def convert(entry: _Entry, usual: FeatureIdentity) -> Row | InputError:
        try:
            regions, identity = entry.read()
            require_like(usual, identity, regions.image_id, entry.path, entry.line)
            return to_row(regions, layout, decode(entry.source_digest))
        except InputError as error:
            return type(error)(error.problem, error.path or entry.path, entry.line, error.remedy)

    threads = min(thread_count(), MAX_THREADS)
    running: deque[Future[list[tuple[_Entry, Row | InputError]]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in chunked(entries, _BATCH_ROWS):
            running.append(pool.submit(list, ((one[0], convert(*one)) for one in batch)))
            if len(running) > 2 * threads:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _conflict(entry: _Entry, out: Path) -> InputError:
    problem = f"image {decode(entry.image_id)} differs from an earlier one with that id"
    remedy = "Import data sets whose ids clash into separate stores. --skip-bad keeps the first."
    if out.exists():
        remedy += f" --replace overwrites those in {out}."
    return InputError(problem, entry.path, entry.line, remedy)


def _report_skipped(skipped: Sequence[str], path: Path) -> None:
    if skipped:
        write_text(path, "".join(f"{problem}\n" for problem in skipped))
        logger.warning("Skipped %d, listed in %s. The first: %s", len(skipped), path, skipped[0])
    else:
        path.unlink(missing_ok=True)  # an earlier import's
