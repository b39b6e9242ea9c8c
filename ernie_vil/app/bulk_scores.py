"""Scoring each row of a caption file. Rows are taken photo by photo, and written in their order."""

import json
import logging
import re
from array import array
from collections import Counter, UserString
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.app import bulk
from ernie_vil.app.scorer import BLOCK, Scorer
from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import require_file
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.array_cache import Arrays
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import encode
from ernie_vil.formats.captions import caption_table, read_captions
from ernie_vil.formats.cells import plain_text, whole_characters
from ernie_vil.formats.columns import plain_name
from ernie_vil.formats.photos import PhotoFile, find_photos
from ernie_vil.formats.tables import MAX_CHARACTERS, write_csv

logger = logging.getLogger(__name__)

_LAYOUT_COLUMNS = ("image", "sentence_id", "caption")
_NEGATIVE_NUMBER = re.compile(r" *-(\d+([.,]\d*)?|\.\d+)([Ee][+-]?\d+)? *")


def score_file(pairs: Path, photos: Path, out: Path, model: Path | None = None) -> bulk.Outcome:
    """Write the rows of `pairs` to the CSV file `out`, with a score and a probability."""
    if not pairs.is_dir() and not require_file(pairs).is_file():
        raise InputError("cannot be read twice", pairs, remedy="Save the captions to a file.")
    files = find_photos(photos)
    bulk.require_writable(out)
    with bulk.scratch_file() as scratch:
        table = _Table(pairs, bulk.Spool(scratch))
        files, photo_of_row, skipped = _match(table, files)
        if not files:
            raise bulk.nothing_read(skipped, photos)
        by_photo = np.argsort(photo_of_row, kind="stable")
        starts = np.searchsorted(photo_of_row[by_photo], np.arange(len(files) + 1))

        def rows_of(photo: int) -> list[int]:
            return by_photo[starts[photo] : starts[photo + 1]].tolist()

        # A name can come to mean another photo, when one is added or removed.
        each_stamp = (bulk.photo_stamp(file, rows_of(at)) for at, file in enumerate(files))
        stamps, inputs = np.fromiter(each_stamp, np.uint64), [table.rows.digest, photos.resolve()]
        scorer = bulk.open_model(model, "match")
        if scorer.facts.calibration is None:
            logger.warning("This model is not calibrated, so `probability` is left empty.")
        bulk.report_cuts(scorer, (text for _, text, _ in table.rows))

        def work(items: np.ndarray, advance: bulk.Advance) -> Arrays:
            regions, reasons = bulk.describe(scorer, [files[at] for at in items], advance)
            read = (pair for pair in zip(items, regions, strict=True) if pair[1] is not None)
            usable = ((row, table.rows[row][1], photo) for at, photo in read for row in rows_of(at))
            return {**_scored(scorer, usable), **reasons}

        with bulk.in_pieces(scorer, inputs, stamps, work, "Scoring", "photos") as pieces:
            numbers, written = np.full((len(table.rows), 2), np.nan, np.float32), 0
            for piece in pieces:
                numbers[piece.results["rows"]] = piece.results["numbers"]
                written += len(piece.results["rows"])
                skipped |= bulk.bad_photos(piece)
            if written:
                write_csv(out, table.header(), table.with_numbers(numbers))
    if not written:
        raise bulk.nothing_read(skipped, photos)
    return bulk.Outcome(written, len(numbers) - written, skipped)


class _Table:
    """A caption file on disk. Each of `rows` is [photo's name, caption, cells]."""

    def __init__(self, path: Path, rows: bulk.Spool) -> None:
        self.rows = rows
        self._columns: dict[tuple[str, int], int] = {}  # by name and, if it repeats, by turn
        self._has_several_captions = False
        self._photo_numbers: dict[str, int] = {}
        self.photo_numbers = array("q")
        """For each row, a place in `photo_names`, or -1 if it lacks a photo or a caption."""
        last_names: Sequence[str] | None = None
        for image, texts, names, cells in progress_bar(_read(path), "Reading captions"):
            if names != last_names:
                last_names, places = names, self._places(names)
            placed = [""] * len(self._columns)
            for place, cell in zip(places, cells, strict=False):
                placed[place] = _as_text(cell)
            self._has_several_captions |= len(texts) > 1
            for text in texts or [""]:
                self._add(image, plain_text(text)[:MAX_CHARACTERS], placed)
        if not self._photo_numbers:
            problem = "has no row with both a photo and a caption"
            raise InputError(problem, path, remedy="Check that this is the right file.")
        if empty := self.photo_numbers.count(-1):
            logger.warning(f"{path}: rows that lack a photo or a caption get no score: {empty:,}.")

    @property
    def photo_names(self) -> list[str]:
        return list(self._photo_numbers)

    def header(self) -> list[str]:
        """A column of the file that has the name of a new one gets `input_` before it."""
        added = ["scored_caption"] * self._has_several_captions + ["score", "probability"]
        own = [whole_characters(name) for name, _ in self._columns]
        for at, name in enumerate(own):
            if plain_name(name) in map(plain_name, added):
                while name in own:
                    name = f"input_{name}"
                logger.warning(f"The file's own column {own[at]} is written as {name}.")
                own[at] = name
        return own + added

    def with_numbers(self, numbers: np.ndarray) -> Iterator[list[object]]:
        for (_, text, cells), pair in zip(progress_bar(self.rows, "Writing"), numbers, strict=True):
            cells += [""] * (len(self._columns) - len(cells)) + [text] * self._has_several_captions
            # `write_csv` would take a minus sign in a `str` for the start of a formula.
            own = [UserString(x) if _NEGATIVE_NUMBER.fullmatch(x) else x for x in cells]
            yield [*own, *("" if np.isnan(number) else number for number in pair)]

    def _add(self, image: str, text: str, cells: list[str]) -> None:
        known = self._photo_numbers
        self.photo_numbers.append(known.setdefault(image, len(known)) if image and text else -1)
        self.rows.append([image, text, cells])

    def _places(self, names: Sequence[str]) -> list[int]:
        """JSON records may each have other keys."""
        turns, places = Counter[str](), []
        for name in names:
            turns[name] += 1
            places.append(self._columns.setdefault((name, turns[name]), len(self._columns)))
        return places


def _read(path: Path) -> Iterator[tuple[str, list[str], Sequence[str], Sequence[Any]]]:
    """Each row's photo and captions, and then the names and values of its cells."""
    if table := caption_table(path):
        return ((row.id("image", ""), row.texts("caption"), *row.whole) for row in table)
    return ((x.image, [x.text], _LAYOUT_COLUMNS, x[:3]) for x in read_captions(path))


def _as_text(cell: Any) -> str:
    if cell is None or isinstance(cell, bytes):
        return ""
    if isinstance(cell, list | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    return whole_characters(str(cell))


def _match(
    table: _Table, files: Sequence[PhotoFile]
) -> tuple[list[PhotoFile], np.ndarray, dict[str, str]]:
    """The photos that are named, each row's place among them or -1, and the names of no photo."""
    names = table.photo_names
    index = NameIndex(lambda: (encode(file.id) for file in files))
    found = index.find(names, lambda position: files[position].id)
    absent = {name: "no such photo" for name, at in zip(names, found, strict=True) if at < 0}
    used = np.unique(found[found >= 0])
    places = np.append(np.where(found < 0, -1, np.searchsorted(used, found)), -1)
    return [files[at] for at in used], places[np.asarray(table.photo_numbers)], absent


def _scored(scorer: Scorer, pairs: Iterator[tuple[int, str, Any]]) -> Arrays:
    """`rows` [N], and `numbers` [N, 2]: the score, and the probability or NaN."""
    rows, numbers = list[int](), [np.empty((0, 2))]
    for block in chunked(pairs, BLOCK):
        some_rows, texts, images = zip(*block, strict=True)
        scores = np.asarray(scorer.score(texts, images))
        chances = scorer.probabilities_of(scores, texts)
        rows += some_rows
        numbers.append(np.column_stack([scores, scores * np.nan if chances is None else chances]))
    return {"rows": np.array(rows, np.int64), "numbers": np.concatenate(numbers)}
