"""Recall at 1, 5 and 10, and mean rank, in both directions.

    scores      [captions, images]   higher is better; -inf is allowed, NaN is not
    true_image  [captions]           the column that each caption describes

Ranks count from 1. Ties count against the true item, so a constant model gets no credit.
"""

from collections.abc import Iterator

import numpy as np

from ernie_vil.core.errors import InputError

CUTOFFS = (1, 5, 10)
_BLOCK_CELLS = 1 << 22


def recall(scores: np.ndarray, true_image: np.ndarray) -> dict[str, dict[str, float]]:
    """Recalls are in percent."""
    return {
        "image_retrieval": summarise(image_ranks(scores, true_image)),
        "text_retrieval": summarise(text_ranks(scores, true_image)),
    }


def summarise(ranks: np.ndarray) -> dict[str, float]:
    recalls = {f"r{cutoff}": 100 * int(np.sum(ranks <= cutoff)) / len(ranks) for cutoff in CUTOFFS}
    return {**recalls, "mean_rank": float(np.mean(ranks))}


def image_ranks(scores: np.ndarray, true_image: np.ndarray) -> np.ndarray:
    """[captions]: the rank of each caption's image among all images."""
    own = _own_scores(scores, true_image)
    ranks = [(block >= own[rows, None]).sum(axis=1) for rows, block in _blocks(scores)]
    return np.concatenate(ranks)


def text_ranks(scores: np.ndarray, true_image: np.ndarray) -> np.ndarray:
    """The rank of an image's best caption, for each image that has one, in column order."""
    own = _own_scores(scores, true_image)
    image_count = scores.shape[1]
    true_image = np.asarray(true_image)
    best = np.full(image_count, -np.inf)
    np.maximum.at(best, true_image, own)
    at_least_as_good = sum((block >= best).sum(axis=0) for _, block in _blocks(scores))
    # An image's own captions do not push one another down.
    own_best = np.bincount(true_image[own == best[true_image]], minlength=image_count)
    return (at_least_as_good - own_best + 1)[own_best > 0]


def _own_scores(scores: np.ndarray, true_image: np.ndarray) -> np.ndarray:
    if scores.ndim != 2 or not scores.size or len(true_image) != len(scores):
        raise ValueError(f"scores of shape {scores.shape} do not fit {len(true_image)} captions")
    if np.min(true_image) < 0:
        raise ValueError("true_image holds a negative index")
    return scores[np.arange(len(scores)), true_image]


def _blocks(scores: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(1, _BLOCK_CELLS // scores.shape[1])
    for start in range(0, len(scores), step):
        rows = slice(start, start + step)
        if np.isnan(scores[rows]).any():
            remedy = "Check that training converged; a lower learning rate may help."
            raise InputError("some scores are NaN, so they cannot be ranked", remedy=remedy)
        yield rows, scores[rows]
