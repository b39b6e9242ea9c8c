"""VCR results: the leaderboard's CSV, and the original's rows for one subtask.

answers     [N, 4]      probabilities of each question's answers
rationales  [N, 4, 4]   those of the rationales (last axis) under each answer
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_lines, write_text
from ernie_vil.formats.id_lists import require_same_ids
from ernie_vil.formats.tables import (
    escape_formula,
    read_table,
    unescape_formula,
    write_csv,
)
from ernie_vil.formats.vcr import CHOICES

COLUMNS = (
    "annot_id",
    *(f"answer_{i}" for i in range(CHOICES)),
    *(f"rationale_conditioned_on_a{i}_{j}" for i in range(CHOICES) for j in range(CHOICES)),
)
_ROW_SHAPE = "number<TAB>prediction<TAB>label<TAB>four probabilities"


def write_submission(
    path: Path,
    annot_ids: Sequence[str],
    answers: np.ndarray,
    rationales: np.ndarray,
    *,
    split_ids: Sequence[str],
) -> None:
    """Write the 21 columns in the split's order, once the ids are known to be the split's."""
    require_same_ids(annot_ids, split_ids, "annot_ids", path)
    count = len(annot_ids)
    if answers.shape != (count, CHOICES) or rationales.shape != (count, CHOICES, CHOICES):
        raise ValueError(f"shapes {answers.shape} and {rationales.shape} for {count} questions")
    groups = _checked(np.concatenate([answers[:, None], rationales], axis=1), path)
    row_of = dict(zip(annot_ids, groups.reshape(count, -1), strict=True))
    write_csv(path, COLUMNS, ([annot_id, *row_of[annot_id]] for annot_id in split_ids))


def read_submission(path: Path, split_ids: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """`answers` and `rationales`, in the order of `split_ids`."""
    rows = [
        (unescape_formula(row.text("annot_id")), [row.number(name) for name in COLUMNS[1:]])
        for row in read_table(path, dict.fromkeys(COLUMNS, ()))
    ]
    require_same_ids((annot_id for annot_id, _ in rows), split_ids, "annot_ids", path)
    row_of = dict(rows)
    groups = np.array([row_of[annot_id] for annot_id in split_ids]).reshape(-1, 5, CHOICES)
    return groups[:, 0], groups[:, 1:]


def write_result_rows(
    path: Path, numbers: Sequence[str], probabilities: np.ndarray, labels: Sequence[int | None]
) -> None:
    """The original's rows for probabilities [N, 4]. A missing label is written as -1."""
    lines = (
        f"{escape_formula(number)}\t{row.argmax()}\t{-1 if label is None else label}\t"
        f"{' '.join(f'{value:.5f}' for value in row)}\n"
        for number, row, label in zip(numbers, _checked(probabilities, path), labels, strict=True)
    )
    write_text(path, "".join(lines))


def read_result_rows(path: Path, numbers: Sequence[str], labels: Sequence[int | None]) -> list[int]:
    """The predictions, in the order of `numbers`. The rows' labels must be the split's."""
    label_of, rows = dict(zip(numbers, labels, strict=True)), []
    for line, text in read_lines(path):
        if not (fields := text.split()):
            continue
        if len(fields) != 3 + CHOICES or fields[1] not in ("0", "1", "2", "3"):
            problem = f"expected {_ROW_SHAPE}, found {text[:80]!r}"
            raise InputError(problem, path, line, "Correct the row, or run inference again.")
        number = unescape_formula(fields[0])
        if label_of.get(number) is not None and fields[2] != str(label_of[number]):
            problem = f"question {number} has the label {fields[2]}, expected {label_of[number]}"
            raise InputError(problem, path, line, "Check the split, and the subtask of this file.")
        rows.append((number, int(fields[1])))
    require_same_ids((number for number, _ in rows), numbers, "questions", path)
    prediction_of = dict(rows)
    return [prediction_of[number] for number in numbers]


def _checked(probabilities: np.ndarray, path: Path) -> np.ndarray:
    if np.isnan(probabilities).any():
        raise InputError("not written: some scores are NaN", path, remedy="Check the training run.")
    if (probabilities < 0).any() or not np.allclose(probabilities.sum(axis=-1), 1, atol=1e-3):
        raise ValueError("each group of four must be probabilities that sum to 1")
    return probabilities
