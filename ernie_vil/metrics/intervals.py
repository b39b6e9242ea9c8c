"""Seeded 95% bootstrap intervals. Examples of one photo are not independent: pass it as group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def mean_interval(
    values: ArrayLike, groups: Sequence[object] | np.ndarray | None = None, *, seed: int = 0
) -> Interval:
    """The mean of `values`, with the percentile interval from resampling whole groups."""
    numbers = np.asarray(values, dtype=np.float64)
    if numbers.ndim != 1 or not numbers.size:
        raise ValueError(f"expected one value for each example, found shape {numbers.shape}")
    labels = np.arange(len(numbers)) if groups is None else np.asarray(groups)
    group = np.unique(labels, return_inverse=True)[1]
    sums, sizes = np.bincount(group, weights=numbers), np.bincount(group)
    random = np.random.default_rng(seed)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    low, high = np.percentile([sums[d].sum() / sizes[d].sum() for d in draws], [2.5, 97.5])
    return Interval(float(numbers.mean()), float(low), float(high))


def percent_report(hits: ArrayLike, photos: Sequence[object]) -> dict[str, float]:
    """The mean of values from 0 to 1 and its interval, as the scoring scripts print them."""
    percents = (round(100 * value, 2) for value in mean_interval(hits, photos))
    return dict(zip(("accuracy", "low", "high"), percents, strict=True))


def difference_interval(
    first: ArrayLike,
    second: ArrayLike,
    groups: Sequence[object] | np.ndarray | None = None,
    *,
    seed: int = 0,
) -> Interval:
    """The mean of `first - second`, two systems' results on the same examples."""
    if np.shape(first) != np.shape(second):
        raise ValueError("a paired difference needs the same examples on both sides")
    return mean_interval(np.subtract(first, second, dtype=np.float64), groups, seed=seed)
