"""How often a model prefers a photo's true caption to a false one, kind by kind."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ernie_vil.metrics.intervals import RESAMPLES


def pair_hits(true: ArrayLike, false: ArrayLike, second: ArrayLike = np.nan) -> np.ndarray:
    """A tie is a miss. Where `second` is not NaN, that true caption must win too."""
    return np.greater(true, false) & (np.isnan(second) | np.greater(second, false))


def wrong_photos(photos: Sequence[str], *, seed: int = 0) -> np.ndarray:
    """For each pair, the index of a pair with another photo. Each photo stands in for one other."""
    _, first, photo_of = np.unique(photos, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise ValueError("a wrong photo needs at least two photos")
    order = np.random.default_rng(seed).permutation(len(first))
    stand_in = np.empty_like(order)
    stand_in[order] = np.roll(order, 1)
    return first[stand_in[photo_of]]


def kind_report(
    hits: ArrayLike, kinds: Sequence[str], photos: Sequence[str], *, seed: int = 0
) -> dict[str, Any]:
    """Percentages for each kind and for the mean of kinds, with 95% intervals over photos."""
    values = np.asarray(hits, np.float64)
    if not len(kinds) or not values.shape == (len(kinds),) == (len(photos),):
        raise ValueError("expected one result, one kind and one photo for each pair")
    names, kind_of = np.unique(kinds, return_inverse=True)
    photo_of = np.unique(photos, return_inverse=True)[1]
    count = photo_of.max() + 1

    def accuracies(weights: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # a resample may lack a rare kind
            each = np.bincount(kind_of, weights * values) / np.bincount(kind_of, weights)
        return 100 * np.append(each, np.nanmean(each))

    random = np.random.default_rng(seed)
    draws = (
        np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)
    )
    bounds = np.nanpercentile([accuracies(draw[photo_of]) for draw in draws], [2.5, 97.5], axis=0)
    *by_kind, mean = (
        dict(zip(("accuracy", "low", "high"), row, strict=True))
        for row in np.vstack([accuracies(np.ones(len(values))), bounds]).T.round(2).tolist()
    )
    sizes = np.bincount(kind_of).tolist()
    rows = zip(names.tolist(), by_kind, sizes, strict=True)
    return {**mean, "kinds": {name: {**row, "pairs": size} for name, row, size in rows}}


def kind_differences(
    first: ArrayLike, second: ArrayLike, kinds: Sequence[str], photos: Sequence[str]
) -> dict[str, Any]:
    """`kind_report` of one model's hits less another's on the same pairs: paired intervals."""
    if np.shape(first) != np.shape(second):
        raise ValueError("a paired difference needs the same pairs on both sides")

    def renamed(row: dict[str, Any]) -> dict[str, Any]:
        return {"difference" if key == "accuracy" else key: value for key, value in row.items()}

    report = kind_report(np.subtract(first, second, dtype=np.float64), kinds, photos)
    return renamed(report) | {"kinds": {k: renamed(row) for k, row in report["kinds"].items()}}
