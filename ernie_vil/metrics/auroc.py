"""The area under the ROC curve: how often a positive outscores a negative. A tie counts half."""

import numpy as np


def auroc(scores: np.ndarray, positive: np.ndarray) -> float:
    negatives = np.sort(scores[~positive])
    below, not_above = (np.searchsorted(negatives, scores[positive], x) for x in ("left", "right"))
    return float((below + not_above).mean() / (2 * len(negatives)))


def macro_auroc(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean over the labels that occur, each against the rest. Takes [rows, labels], [rows]."""
    return float(np.mean([auroc(probabilities[:, x], labels == x) for x in np.unique(labels)]))
