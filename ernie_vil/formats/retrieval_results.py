"""Retrieval scores as the original writes them: `score, image_id, sentence_id` for every pair."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import atomic_path, read_lines, require_file
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.delimited import HEADER_WITHIN
from ernie_vil.formats.id_lists import require_same_ids
from ernie_vil.formats.tables import escape_formula, read_table, unescape_formula

logger = logging.getLogger(__name__)

_SHAPE = "score<TAB>image_id<TAB>sentence_id"


@dataclass(frozen=True)
class PairScores:
    scores: np.ndarray
    """[captions, images]."""
    image_ids: list[str]
    sentence_ids: list[str]
    true_image: np.ndarray
    """[captions]: each caption's column."""


def truth_path(path: Path) -> Path:
    """The file beside a result that says which image each sentence describes."""
    return path.with_name(f"{path.name}.truth.tsv")


def write_scores(
    path: Path,
    scores: np.ndarray,
    image_ids: Sequence[str],
    sentence_ids: Sequence[str],
    true_image_of_caption: Sequence[int] | np.ndarray,
) -> None:
    """Write scores [captions, images]. `true_image_of_caption` holds indices into `image_ids`."""
    if scores.shape != (len(sentence_ids), len(image_ids)):
        raise ValueError(f"scores have shape {scores.shape}, which does not fit the ids")
    images, sentences = _as_cells(image_ids, path), _as_cells(sentence_ids, path)
    number = "%r" if scores.dtype == np.float64 else "%.9g"  # enough digits to keep every rank
    # One format call for a whole caption is several times quicker than one for each pair.
    template = "".join(f"{number}\t{image.replace('%', '%%')}\t\n" for image in images)
    truth = zip(sentences, true_image_of_caption, strict=True)
    with atomic_path(path) as partial, atomic_path(truth_path(path)) as partial_truth:
        with partial.open("w", encoding="utf-8") as file:
            for sentence, row in zip(sentences, scores, strict=True):
                file.write((template % tuple(row.tolist())).replace("\n", f"{sentence}\n"))
        rows = (f"{_quoted(images[image])}\t{_quoted(sentence)}\n" for sentence, image in truth)
        partial_truth.write_text("image_id\tsentence_id\n" + "".join(rows), encoding="utf-8")


def read_scores(path: Path, captions: Path | None = None, split: str | None = None) -> PairScores:
    """Read rows in any order. The truth comes from `captions`, or from the file beside `path`."""
    require_file(path)
    truth = _read_truth(path, captions, split)
    rows, image_ids, sentence_ids = _read_rows(path)
    column = {image: index for index, image in enumerate(image_ids)}
    # Captions often say `123.jpg` where features, and so results, say `123`.
    columns = {s: column.get(i, column.get(i.rpartition(".")[0], -1)) for s, i in truth.items()}
    if absent := {truth[sentence] for sentence in sentence_ids if columns.get(sentence) == -1}:
        problem = f"has no scores for the images {list_some(sorted(absent))}"
        raise InputError(problem, path, remedy="Give the captions that it was scored on.")
    expected = [sentence for sentence, index in columns.items() if index >= 0 or captions is None]
    require_same_ids(sentence_ids, expected, "sentence ids", path)
    if others := len(truth) - len(expected):
        logger.warning(f"{captions}: left out {others:,} captions of images that were not scored")
    shape = (len(sentence_ids), len(image_ids))
    cells = rows["sentence"] * len(image_ids) + rows["image"]
    if len(cells) != shape[0] * shape[1] or not np.bincount(cells, minlength=len(cells)).all():
        raise _uneven_pairs(cells, image_ids, sentence_ids, path)
    scores = np.empty(len(cells))
    scores[cells] = rows["score"]
    true_image = np.array([columns[sentence] for sentence in sentence_ids])
    return PairScores(scores.reshape(shape), image_ids, sentence_ids, true_image)


def _as_cells(ids: Sequence[str], path: Path) -> list[str]:
    if unfit := [repr(text) for text in ids if any(mark in text for mark in "\t\r\n")]:
        problem = f"cannot write ids that hold a tab or a line break: {list_some(unfit)}"
        raise InputError(problem, path, remedy="Rename them.")
    return [escape_formula(text) for text in ids]


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell


def _read_truth(path: Path, captions: Path | None, split: str | None) -> dict[str, str]:
    if captions is not None:
        return {caption.sentence_id: caption.image for caption in read_captions(captions, split)}
    remedy = f"Give the caption file that {path.name} was scored on, after the result file."
    rows = read_table(require_file(truth_path(path), remedy), {"image_id": (), "sentence_id": ()})
    return {
        unescape_formula(row.text("sentence_id")): unescape_formula(row.text("image_id"))
        for row in rows
    }


def _read_rows(path: Path) -> tuple[np.ndarray, list[str], list[str]]:
    """The rows with their ids as indices, and the ids in order of appearance."""
    start = next((n for n, text in islice(read_lines(path), HEADER_WITHIN) if _is_row(text)), None)
    if start is None:
        raise InputError(f"holds no rows of {_SHAPE}", path, remedy="Separate them with tabs.")
    # NumPy's parser calls these look-ups directly, so no Python code runs for a row.
    images: dict[str, int] = defaultdict(count().__next__)
    sentences: dict[str, int] = defaultdict(count().__next__)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about blank lines
            rows = np.loadtxt(
                path,
                dtype=[("score", "f8"), ("image", "i8"), ("sentence", "i8")],
                delimiter="\t",
                comments=None,
                converters={1: images.__getitem__, 2: sentences.__getitem__},
                skiprows=start - 1,
                encoding="utf-8-sig",
                ndmin=1,
            )
    except (ValueError, EOFError):
        raise _first_bad_row(path, start) from None
    if np.isnan(rows["score"]).any():
        raise _first_bad_row(path, start)
    image_ids, sentence_ids = (
        [unescape_formula(text.strip()) for text in ids] for ids in (images, sentences)
    )
    return rows, image_ids, sentence_ids


def _is_row(text: str) -> bool:
    try:
        score, _, _ = text.split("\t")
        float(score)
    except ValueError:
        return False
    return True


def _first_bad_row(path: Path, start: int) -> InputError:
    for number, text in islice(read_lines(path), start - 1, None):
        if text and not _is_row(text):
            problem = f"expected {_SHAPE}, found {text[:80]!r}"
            return InputError(problem, path, number, "Correct the row, or run inference again.")
        if "nan" in text.partition("\t")[0].lower():
            return InputError("the score is NaN", path, number, "Check that training converged.")
    return InputError(f"expected rows of {_SHAPE}", path, remedy="Run inference again.")


def _uneven_pairs(
    cells: np.ndarray, image_ids: list[str], sentence_ids: list[str], path: Path
) -> InputError:
    def name(cell: int) -> str:
        sentence, image = divmod(int(cell), len(image_ids))
        return f"image {image_ids[image]} with sentence {sentence_ids[sentence]}"

    present, counts = np.unique(cells, return_counts=True)
    if (repeated := present[counts > 1]).size:
        problem = f"{repeated.size:,} pairs are scored more than once, such as {name(repeated[0])}"
    else:
        missing = len(image_ids) * len(sentence_ids) - len(present)
        first_gap = np.count_nonzero(present == np.arange(len(present)))
        problem = f"{missing:,} pairs have no score, such as {name(int(first_gap))}"
    remedy = "Recall needs every pair exactly once. Run inference again, to its end."
    return InputError(problem, path, remedy=remedy)
