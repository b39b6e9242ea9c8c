"""Writing the unit vectors of many photos or texts to a NumPy archive, a piece at a time."""

import zipfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from ernie_vil.app import bulk
from ernie_vil.app.scorer import Scorer
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.array_cache import Arrays
from ernie_vil.formats.cells import plain_text
from ernie_vil.formats.photos import SUFFIXES, is_shard, list_photos
from ernie_vil.formats.tables import MAX_CHARACTERS
from ernie_vil.scene_graph.sources import read_texts
from ernie_vil.towers.inputs import unit

LONGEST_NAME = 1000
"""Of a text, in characters. NumPy gives every name the room of the longest."""


def holds_photos(source: Path) -> bool:
    return source.is_dir() or is_shard(source.name) or source.suffix.lower() in SUFFIXES


def embed_photos(folder: Path, out: Path, model: Path | None = None) -> bulk.Outcome:
    """`names` are the photos' paths below `folder`, sorted."""
    files, unlisted = list_photos(folder)
    bulk.require_writable(out)
    stamps, skipped = np.fromiter(map(bulk.photo_stamp, files), np.uint64), dict(unlisted)
    scorer = bulk.open_model(model, "contrast")

    def work(items: np.ndarray, advance: bulk.Advance) -> Arrays:
        regions, reasons = bulk.describe(scorer, [files[at] for at in items], advance)
        vectors = scorer.embed_images([photo for photo in regions if photo is not None])
        return {"vectors": vectors, **reasons}

    def without_bad_photos(pieces: Iterable[bulk.Piece]) -> Iterator[bulk.Piece]:
        for piece in pieces:
            skipped.update(bad := bulk.bad_photos(piece))
            yield piece._replace(items=piece.items[[files[at].id not in bad for at in piece.items]])

    def names() -> Iterator[str]:
        return (file.id for file in files if file.id not in skipped)

    with bulk.in_pieces(scorer, [folder.resolve()], stamps, work, "Embedding", "photos") as pieces:
        written = _write_archive(out, scorer, without_bad_photos(pieces), names)
    if not written:
        raise bulk.nothing_read(skipped, folder)
    return bulk.Outcome(written, len(skipped), skipped)


def embed_texts(
    path: Path, out: Path, model: Path | None = None, column: str | None = None
) -> bulk.Outcome:
    """`names` are the texts themselves, in the file's order. Blank ones are left out."""
    bulk.require_writable(out)
    with bulk.scratch_file() as scratch:
        texts, blank = bulk.Spool(scratch), 0
        for line in progress_bar(read_texts(path, column), "Reading texts"):
            if text := plain_text(line).strip():
                texts.append(text[:MAX_CHARACTERS])
            else:
                blank += 1
        if not texts:
            raise InputError("holds no texts", path, remedy="Write one text on each line.")
        scorer = bulk.open_model(model, "contrast")
        bulk.report_cuts(scorer, texts)

        def work(items: np.ndarray, advance: bulk.Advance) -> Arrays:
            vectors = scorer.embed_texts([texts[at] for at in items])
            advance(len(items))
            return {"vectors": vectors}

        def names() -> Iterator[str]:
            return (text[:LONGEST_NAME] for text in texts)

        stamps = np.arange(len(texts))
        with bulk.in_pieces(scorer, [texts.digest], stamps, work, "Embedding", "texts") as done:
            return bulk.Outcome(_write_archive(out, scorer, done, names), blank)


def _write_archive(
    out: Path, scorer: Scorer, pieces: Iterable[bulk.Piece], names: Callable[[], Iterable[str]]
) -> int:
    """As `np.savez` would, with neither array in memory. With no vectors, nothing is written."""
    width, written = scorer.facts.vector_width, array("q")
    row_bytes = width * np.dtype(np.float32).itemsize
    with bulk.scratch_file() as vectors:
        for piece in pieces:
            rows = unit(piece.results["vectors"][:, :width])  # less the hub column
            for item, row in zip(piece.items.tolist(), rows, strict=True):
                vectors.seek(item * row_bytes)
                vectors.write(row.tobytes())
                written.append(item)
        if not (count := len(written)):
            return 0
        name_type = np.dtype((np.str_, max(map(len, names()))))
        with atomic_path(out) as partial, zipfile.ZipFile(partial, "w") as archive:
            with _new_array(archive, "vectors", np.dtype(np.float32), (count, width)) as member:
                for item in np.sort(written):
                    vectors.seek(item * row_bytes)
                    member.write(vectors.read(row_bytes))
            archive.compression = zipfile.ZIP_DEFLATED  # names are mostly padding
            with _new_array(archive, "names", name_type, (count,)) as member:
                for name in progress_bar(names(), "Writing", count):
                    member.write(np.array(name, name_type).tobytes())
    return count


def _new_array(
    archive: zipfile.ZipFile, name: str, dtype: np.dtype, shape: Sequence[int]
) -> IO[bytes]:
    member = archive.open(f"{name}.npy", "w", force_zip64=True)
    header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(shape)}
    np.lib.format.write_array_header_1_0(member, header)
    return member
