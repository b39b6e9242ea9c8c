"""Which patches pretraining hides: spans of 1 to 6, with as many visible patches on each side."""

import random
from itertools import accumulate

import numpy as np

SPAN_SHARES = (0.2, 0.2, 0.2, 0.2, 0.1, 0.1)
_SPANS, _CUMULATIVE = range(1, len(SPAN_SHARES) + 1), list(accumulate(SPAN_SHARES))
_TRIES = 100


def span_mask(count: int, rate: float, chance: random.Random) -> np.ndarray:
    """[count] of bool. The share is rounded up, but one patch stays visible."""
    masked = bytearray(count)
    left, tries = count - max(1, int(count * (1 - rate))), 0
    while left and tries < _TRIES:
        size = chance.choices(_SPANS, cum_weights=_CUMULATIVE)[0]
        start = chance.randrange(max(1, count - size + 1))
        tries += 1
        if size <= left and 1 not in masked[max(0, start - size) : start + 2 * size]:
            masked[start : start + size] = b"\1" * size
            left, tries = left - size, 0
    mask = np.array(masked, bool)
    mask[chance.sample(np.flatnonzero(~mask).tolist(), left)] = True
    return mask
