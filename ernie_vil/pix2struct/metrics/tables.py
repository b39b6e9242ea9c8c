"""DePlot's scores of a table read from a chart, from 0 to 1.

`as_published` keeps the official code's handling of a reference value of 0 or `nan`, under which
a table can fail to match itself.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.chart_text import Table, parse_table
from ernie_vil.pix2struct.metrics.answers import parse_number, similarity

NUMBER_THRESHOLD = 0.1
MAX_CELLS = 5000
"""Matching takes time and memory by the square of this. A chart has a few hundred at most."""

TableLike = str | Table


class Rms(NamedTuple):
    precision: float
    recall: float
    f1: float


def rms(
    prediction: TableLike,
    references: TableLike | Sequence[TableLike],
    *,
    as_published: bool = False,
) -> Rms:
    """Relative mapping similarity: entries (row and column -> value), in either orientation."""
    table = _parsed(prediction)
    scores = (
        _match_entries(_entries(oriented), _entries(reference), as_published)
        for reference in _references(references)
        for oriented in (table.transposed(), table)
    )
    return max(scores, key=lambda score: score.f1)


def rnss(
    prediction: TableLike,
    references: TableLike | Sequence[TableLike],
    *,
    as_published: bool = False,
) -> float | None:
    """Relative number set similarity. None if neither side has a plain number to compare."""
    predicted = _plain_numbers(_parsed(prediction), as_published)
    scores = [
        _match_numbers(predicted, true, as_published)
        for reference in _references(references)
        if (true := _plain_numbers(reference, as_published)) or predicted or as_published
    ]
    return max(scores, default=None)


def _parsed(table: TableLike) -> Table:
    parsed = parse_table(table, any_case=True) if isinstance(table, str) else table
    if len(parsed.rows) * max(map(len, parsed.rows), default=0) > MAX_CELLS:
        problem = f"a table has more than the limit of {MAX_CELLS:,} cells"
        raise InputError(problem, remedy="Score one chart's table at a time.")
    return parsed


def _references(references: TableLike | Sequence[TableLike]) -> list[Table]:
    listed = [references] if isinstance(references, TableLike) else references
    tables = [_parsed(table) for table in listed or [""]]
    for table in tables:
        if not _entries(Table(table.rows)):
            raise InputError(
                f"the reference table {str(table)[:60]!r} has no data cells",
                remedy="Write a header and rows on lines of their own, with ' | ' between cells.",
            )
    return tables


def _entries(table: Table) -> dict[str, str]:
    entries = {} if table.title is None else {"title": table.title.lower()}
    for row in table.rows[1:]:
        for column, value in zip(table.rows[0][1:], row[1:], strict=False):
            entries[f"{row[0]} {column}".lower()] = value.lower()
    return entries


def _match_entries(predicted: dict[str, str], true: dict[str, str], as_published: bool) -> Rms:
    if not predicted:
        return Rms(1.0, 0.0, 0.0)
    keys = np.array([[similarity(ours, theirs) for ours in predicted] for theirs in true])
    true_values, predicted_values = list(true.values()), list(predicted.values())
    total = sum(
        float(keys[row, column])
        * _value_score(predicted_values[column], true_values[row], as_published)
        for row, column in zip(*linear_sum_assignment(1 - keys), strict=True)
    )
    return Rms(total / len(predicted), total / len(true), 2 * total / (len(predicted) + len(true)))


def _value_score(prediction: str, reference: str, as_published: bool) -> float:
    predicted, true = parse_number(prediction), parse_number(reference)
    if not as_published and (prediction == reference or predicted == true == 0):
        return 1.0
    if predicted is None or not true:
        return similarity(prediction, reference)
    error = abs(predicted - true) / abs(true)
    return 1 - error if error < NUMBER_THRESHOLD else 0.0


def _plain_numbers(table: Table, as_published: bool) -> list[float]:
    cells = [table.title or "", *(cell for row in table.rows for cell in row)]
    numbers = (parse_number(cell) for cell in cells if not cell.endswith("%"))
    return [n for n in numbers if n is not None and (as_published or math.isfinite(n))]


def _match_numbers(predicted: list[float], true: list[float], as_published: bool) -> float:
    if not predicted or not true:
        return float(not predicted and not true)
    ours, theirs = np.array(predicted), np.array(true)[:, None]
    with np.errstate(all="ignore"):
        relative = np.fmin(1, np.abs(ours - theirs) / np.abs(theirs))
    costs = np.where(theirs == 0, (ours == 0) == as_published, relative)
    return 1 - float(costs[linear_sum_assignment(costs)].sum()) / max(costs.shape)
