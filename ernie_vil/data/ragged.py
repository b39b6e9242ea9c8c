"""Index arithmetic for items of different lengths stored end to end."""

import numpy as np


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Each item's first row: [2, 3, 1] gives [0, 2, 5]."""
    return np.cumsum(lengths, dtype=np.int64) - lengths


def positions_of(lengths: np.ndarray) -> np.ndarray:
    """Each row's place in its item: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(starts_of(lengths), lengths)


def rows_of(lengths: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """The rows of the chosen items, in order: [2, 3] and [1, 0] give [2, 3, 4, 0, 1]."""
    return np.repeat(starts_of(lengths)[choice], lengths[choice]) + positions_of(lengths[choice])
