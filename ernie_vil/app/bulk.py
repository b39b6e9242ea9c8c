"""What `score` and `embed` share: input kept on disk, and work in pieces that survive a stop."""

import hashlib
import json
import logging
import os
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ernie_vil import __version__
from ernie_vil.app.scorer import Scorer
from ernie_vil.app.tower_scorer import open_scorer
from ernie_vil.core.cache import write_stamp
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import cache_folder
from ernie_vil.core.outputs import refuse_if_output
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.array_cache import Arrays, Ragged, key_of, resumable, strings
from ernie_vil.formats.photos import PhotoFile
from ernie_vil.formats.regions import Regions
from ernie_vil.vision.collection import describing

logger = logging.getLogger(__name__)

PIECE = 256
"""Photos or texts in memory at once, and the most work that a stopped run loses."""

Advance = Callable[[int], object]
"""Tells the progress bar of so many more items."""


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


def photos_stamp(files: Iterable[PhotoFile]) -> str:
    """Changes when any of the files is written to. None of them is read."""
    stamps = hashlib.sha256()
    for file in files:
        refuse_if_output(file.path)
        stamp = None
        with suppress(OSError):  # reading it will say why
            stamp = write_stamp(os.stat(file.path))
        stamps.update(ascii((file.id, stamp)).encode())
    return stamps.hexdigest()


@contextmanager
def in_pieces(
    scorer: Scorer,
    inputs: Sequence[object],
    count: int,
    work: Callable[[range, Advance], Arrays],
    activity: str,
    unit: str,
) -> Iterator[Iterator[Arrays]]:
    """The results of `work` on each piece of `count` items, in order.

    They stay in the cache folder until the block ends well, for a run with the same `inputs`.
    """
    starts = range(0, count, PIECE)

    def pieces_from(done: int) -> Iterator[Arrays]:
        first = min(count, done * PIECE)
        if first:
            logger.info(f"Going on after {first:,} of {count:,} {unit}.")
        with progress_bar(None, activity, count, unit=unit, initial=first) as bar:
            for start in starts[done:]:
                yield work(range(start, min(count, start + PIECE)), bar.update)

    key = key_of(activity, unit, inputs, PIECE, scorer.digest, scorer.facts, __version__)
    pieces = resumable(key, pieces_from)
    yield islice(pieces, len(starts))
    next(pieces, None)  # at its end, `resumable` drops what it has kept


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


def bad_photos(piece: Arrays) -> dict[str, str]:
    return dict(zip(Ragged(piece, "bad").texts(), Ragged(piece, "reasons").texts(), strict=True))


def nothing_read(skipped: dict[str, str], folder: Path) -> InputError:
    reasons = list_some(f"{name} ({why})" for name, why in skipped.items())
    remedy = "Check the folder and the photos' names, or copy the photos again."
    return InputError(f"no photo could be read: {reasons}", folder, remedy=remedy)
