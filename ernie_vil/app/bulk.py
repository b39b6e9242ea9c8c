"""What `score` and `embed` share: input kept on disk, and work in pieces that survive a stop."""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from ernie_vil import __version__
from ernie_vil.app.scorer import Scorer
from ernie_vil.app.tower_scorer import open_scorer
from ernie_vil.core.cache import write_stamp
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import atomic_path, cache_folder
from ernie_vil.core.outputs import refuse_if_output
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.array_cache import Arrays, Ragged, key_of, strings
from ernie_vil.formats.photos import PhotoFile
from ernie_vil.formats.regions import Regions
from ernie_vil.vision.collection import describing

logger = logging.getLogger(__name__)

PIECE = 256
"""Photos or texts in memory at once, and the most work that a stopped run loses."""

Advance = Callable[[int], object]
"""Tells the progress bar of so many more items."""


class Piece(NamedTuple):
    items: np.ndarray
    """The positions of its photos or texts in the input."""
    results: Arrays


@dataclass
class Outcome:
    written: int = 0
    """Rows that got a score, or vectors."""
    left_out: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each photo was not used, by name."""


class Spool:
    """JSON records in a temporary file. Append them all, then read them in any order."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts, self._digest = file, array("q"), hashlib.sha256()

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, number: int) -> Any:
        self._file.seek(self._starts[number])
        return json.loads(self._file.readline())

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def append(self, record: Any) -> None:
        line = json.dumps(record).encode() + b"\n"
        self._starts.append(self._file.tell())
        self._file.write(line)
        self._digest.update(line)

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()


def scratch_file() -> IO[bytes]:
    """In the cache folder, since the system's temporary folder may be held in memory."""
    return tempfile.TemporaryFile(dir=cache_folder("unfinished"))


def require_writable(out: Path) -> None:
    """Found out now, and not after hours of work."""
    if out.is_dir():
        raise InputError("is a folder", out, remedy="Give --out the name of a file.")
    if not out.exists() or out.is_file():
        folder = out.resolve().parent
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise InputError("cannot be written to", folder, remedy="Choose another --out.")


def open_model(model: Path | None, head: str) -> Scorer:
    scorer = open_scorer(model)
    scorer.require(head)
    scorer.warns_of_cuts = False
    return scorer


def report_cuts(scorer: Scorer, texts: Iterable[str]) -> None:
    if cut := sum(bool(scorer.unread(text)) for text in progress_bar(texts, "Checking lengths")):
        limit = scorer.facts.whole_pieces
        logger.warning(f"Texts cut to the {limit} word pieces that the model reads: {cut:,}.")


def photo_stamp(file: PhotoFile, *more: object) -> int:
    """Changes with `more`, and when the file is written to. The file is not read."""
    refuse_if_output(file.path)
    stamp = None
    with suppress(OSError):  # reading it will say why
        stamp = write_stamp(os.stat(file.path))
    return int(key_of(file.id, stamp, more)[:16], 16)


@contextmanager
def in_pieces(
    scorer: Scorer,
    inputs: Sequence[object],
    stamps: np.ndarray,
    work: Callable[[np.ndarray, Advance], Arrays],
    activity: str,
    unit: str,
) -> Iterator[Iterator[Piece]]:
    """The results of `work` on every item, a piece at a time and in no fixed order.

    `stamps` has a distinct number for each item, which changes when the item does. Pieces stay in
    the cache folder until the block ends well, for a later run with the same `inputs`.
    """
    key = key_of(activity, unit, inputs, scorer.digest, scorer.facts, __version__)
    folder, done = cache_folder("unfinished") / key, np.zeros(len(stamps), bool)

    def pieces() -> Iterator[Piece]:
        for piece in _unchanged_pieces(folder, stamps):
            if not done[piece.items].any():  # runs at the same time may have saved it twice
                done[piece.items] = True
                yield piece
        if count := int(done.sum()):
            logger.info(f"Going on after {count:,} of {len(done):,} {unit}.")
        left = np.flatnonzero(~done)
        with progress_bar(None, activity, len(done), unit=unit, initial=count) as bar:
            for start in range(0, len(left), PIECE):
                items = left[start : start + PIECE]
                results, name = work(items, bar.update), f"{stamps[items[0]]}.npz"
                with atomic_path(folder / name) as partial, partial.open("wb") as file:
                    np.savez(file, stamps=stamps[items], **results)  # type: ignore[arg-type]
                yield Piece(items, results)

    yield pieces()
    shutil.rmtree(folder, ignore_errors=True)


def _unchanged_pieces(folder: Path, stamps: np.ndarray) -> Iterator[Piece]:
    """Items may have moved since they were saved, as when a photo is added before them."""
    order = np.argsort(stamps)
    for path in folder.glob("[0-9]*.npz"):
        try:
            with np.load(path) as saved:
                results = dict(saved)
        except (OSError, ValueError, EOFError, BadZipFile):
            continue
        items = order.take(np.searchsorted(stamps, results["stamps"], sorter=order), mode="clip")
        if np.array_equal(stamps[items], results["stamps"]):
            yield Piece(items, results)


def describe(
    scorer: Scorer, files: Sequence[PhotoFile], advance: Advance
) -> tuple[list[Regions | None], Arrays]:
    """Each photo's regions, with None for a bad one; and the reasons, for `bad_photos` to read."""
    problems: dict[str, str] = {}
    found: dict[str, Regions] = {}

    def pass_over(file: PhotoFile, error: InputError | None) -> None:
        problems[file.id] = error.problem if error else ""
        advance(1)

    extractor = scorer.reader.extractor
    extractor.load()
    with describing(extractor, files, pass_over) as described:
        for regions, _ in described:
            found[regions.image_id] = regions
            advance(1)
    reasons = strings("bad", problems) | strings("reasons", problems.values())
    return [found.get(file.id) for file in files], reasons


def bad_photos(piece: Piece) -> dict[str, str]:
    names, reasons = (Ragged(piece.results, key).texts() for key in ("bad", "reasons"))
    return dict(zip(names, reasons, strict=True))


def nothing_read(skipped: dict[str, str], folder: Path) -> InputError:
    reasons = list_some(f"{name} ({why})" for name, why in skipped.items())
    remedy = "Check the folder and the photos' names, or copy the photos again."
    return InputError(f"no photo could be read: {reasons}", folder, remedy=remedy)
