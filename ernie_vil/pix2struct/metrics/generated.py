"""Scores of generated text over a whole set, by the metric's name, multiplied by 100."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TypeVar

from ernie_vil.core.errors import InputError, error_context, suggest
from ernie_vil.core.extras import import_extra
from ernie_vil.pix2struct.metrics.answers import anls, checked, relaxed_accuracy

METRICS = ("exact", "relaxed_accuracy", "anls", "table", "cider")

References = Sequence[str | Sequence[str]]
"""For each example, its reference or a list of them."""
_Score = TypeVar("_Score")


def score_texts(
    metric: str, predictions: Sequence[str], references: References, *, as_published: bool = False
) -> dict[str, float]:
    """`{metric: score}`. `table` gives `rms_precision`, `rms_recall`, `rms_f1` and `rnss`."""
    if metric not in METRICS:
        raise InputError(f"no metric is named {metric}", remedy=suggest(metric, METRICS))
    if not predictions:
        raise InputError("there is nothing to score", remedy="Give at least one example.")
    if metric == "table":
        return _table_scores(predictions, references, as_published)
    if metric == "cider":
        return {metric: 100 * cider(predictions, references)}
    score = {"exact": _exact, "relaxed_accuracy": relaxed_accuracy, "anls": anls}[metric]
    return {metric: 100 * fmean(_each(score, predictions, references))}


def cider(predictions: Sequence[str], references: References) -> float:
    """COCO's CIDEr-D, from 0 to 10, on lower-cased words without punctuation."""
    scorer = import_extra("pycocoevalcap.cider.cider", "cider").Cider()
    if len(predictions) < 2:
        problem = "CIDEr weighs words by how few images use them, so one image always scores 0"
        raise InputError(problem, remedy="Score a whole set at once.")
    true = _each(lambda _, texts: checked([*map(_words, checked(texts))]), predictions, references)
    predicted = {index: [_words(text)] for index, text in enumerate(predictions)}
    return float(scorer.compute_score(dict(enumerate(true)), predicted)[0])


def _words(caption: str) -> str:
    return " ".join(re.findall(r"\w+(?:[-.,:/]\w+)*|'\w+", caption.lower()))


def _exact(prediction: str, references: str | Sequence[str]) -> float:
    return float(prediction in checked(references))


def _table_scores(
    predictions: Sequence[str], references: References, as_published: bool
) -> dict[str, float]:
    from ernie_vil.pix2struct.metrics.tables import Rms, rms, rnss  # SciPy is slow to import

    triples = _each(lambda *pair: rms(*pair, as_published=as_published), predictions, references)
    scores = {
        f"rms_{name}": 100 * fmean(values)
        for name, values in zip(Rms._fields, zip(*triples, strict=True), strict=True)
    }
    sets = _each(lambda *pair: rnss(*pair, as_published=as_published), predictions, references)
    if defined := [score for score in sets if score is not None]:
        scores["rnss"] = 100 * fmean(defined)
    return scores


def _each(
    score: Callable[[str, str | Sequence[str]], _Score],
    predictions: Sequence[str],
    references: References,
) -> list[_Score]:
    scores = []
    for number, pair in enumerate(zip(predictions, references, strict=True), 1):
        with error_context(prefix=f"example {number}: "):
            scores.append(score(*pair))
    return scores
