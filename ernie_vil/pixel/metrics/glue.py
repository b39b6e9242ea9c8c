"""GLUE's scores for labels and for graded values, times 100."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

_POSITIVE = ("1", "true", "yes", "positive", "equivalent", "duplicate", "acceptable", "entailment")


def label_scores(gold: Sequence[str], predicted: Sequence[str]) -> dict[str, float]:
    """Accuracy, macro F1 and Matthews' correlation.

    With two labels, `f1` is that of one such as `1` or `positive`, or else of the later in order.
    """
    wanted, given, total = Counter(gold), Counter(predicted), len(gold)
    hits = Counter(label for label, guess in zip(gold, predicted, strict=True) if label == guess)
    f1 = {label: 200 * hits[label] / (wanted[label] + given[label]) for label in wanted | given}
    covariance = hits.total() * total - sum(wanted[label] * given[label] for label in f1)
    first, second = (total**2 - sum(n * n for n in side.values()) for side in (wanted, given))
    scores = {
        "accuracy": 100 * hits.total() / total,
        "macro_f1": sum(f1.values()) / len(f1),
        "matthews": 100 * covariance / (first * second) ** 0.5 if first and second else 0.0,
    }
    positive = next((label for label in f1 if label.lower() in _POSITIVE), max(f1))
    return {**scores, "f1": f1[positive]} if len(f1) == 2 else scores


def value_scores(gold: Sequence[float], predicted: Sequence[float]) -> dict[str, float]:
    """Pearson's and Spearman's correlations, 0 if a side is constant, and the plain mean error."""
    wanted, given = np.array(gold, float), np.array(predicted, float)
    return {
        "pearson": _correlation(wanted, given),
        "spearman": _correlation(_ranks(wanted), _ranks(given)),
        "mean_absolute_error": float(np.abs(wanted - given).mean()),
    }


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return (
        100 * float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0
    )


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ties share the mean of their ranks."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[group]
