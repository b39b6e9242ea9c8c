"""Segments and reading order from the words' boxes and punctuation. No label is looked at.

A segment is a run of close words on one line. A block is a run of segments, each continuing the
one above it. Blocks are read by rows, from the top left.
"""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

# In heights of the text. Chosen on FUNSD's training forms.
WORD_GAP, LINE_GAP = 1.0, 0.3
_COLONS = (":", "：")
_AT_ONCE = 256

Cost = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""[n, 1] and [1, m] numbers of items -> [n, m] costs of the second following the first."""


def find_segments(words: Sequence[str], boxes: np.ndarray) -> list[list[int]]:
    """The words of each segment, in the order in which their script is read."""
    left, top, right, bottom = boxes.T
    height = bottom - top
    closes = np.array([word.rstrip().endswith(_COLONS) for word in words], bool)

    def cost(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        low = np.minimum(height[a], height[b])
        shared = np.minimum(bottom[a], bottom[b]) - np.maximum(top[a], top[b])
        gap = left[b] - right[a]
        beside = (shared >= low / 2) & (left[b] + right[b] > left[a] + right[a]) & (gap >= -low)
        fits = beside & (gap <= WORD_GAP * low) & ~closes[a]
        return np.where(fits, gap + np.abs(top[a] + bottom[a] - top[b] - bottom[b]) / 2, np.inf)

    segments = _chains(top, bottom, cost)
    return [s[::-1] if _reads_leftwards("".join(words[n] for n in s)) else s for s in segments]


def reading_order(
    words: Sequence[str], boxes: np.ndarray, segments: list[list[int]]
) -> list[list[int]]:
    """The segments, sorted."""
    left, top, right, bottom = boxes_around(boxes, segments).T
    height = bottom - top
    closes = np.array([words[segment[-1]].rstrip().endswith(_COLONS) for segment in segments], bool)

    def cost(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        low = np.minimum(height[a], height[b])
        shared = np.minimum(right[a], right[b]) - np.maximum(left[a], left[b])
        gap = top[b] - bottom[a]
        below = (gap > -low / 2) & (top[b] > top[a]) & (gap <= LINE_GAP * low)
        fits = below & (shared > 0) & ~closes[a]
        return np.where(fits, gap - shared, np.inf)

    blocks = _chains(top, bottom + LINE_GAP * height, cost)
    rows: list[list[list[int]]] = []
    for block in sorted(blocks, key=lambda b: (top[b[0]] + bottom[b[0]], left[b[0]])):
        if not rows or top[block[0]] + bottom[block[0]] > 2 * bottom[rows[-1][0][0]]:
            rows.append([])
        rows[-1].append(block)
    starts = -right if _reads_leftwards("".join(words)) else left
    ordered = (block for row in rows for block in sorted(row, key=lambda b: starts[b[0]]))
    return [segments[number] for block in ordered for number in block]


def boxes_around(boxes: np.ndarray, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """[groups, 4]: the smallest box that holds the words of each group."""
    if not groups:
        return np.empty((0, 4), boxes.dtype)
    starts = np.cumsum([0, *map(len, groups[:-1])])
    own = boxes[[number for group in groups for number in group]]
    corners = np.minimum.reduceat(own[:, :2], starts), np.maximum.reduceat(own[:, 2:], starts)
    return np.concatenate(corners, axis=1)


def _chains(top: np.ndarray, bottom: np.ndarray, cost: Cost) -> list[list[int]]:
    """Each item asks for its cheapest follower, which takes the cheapest of those that ask.

    Only items whose [top, bottom] overlap are compared, so the work grows with the page's width.
    """
    by_top = np.argsort(top, kind="stable")
    offers: list[tuple[float, int, int]] = []
    for start in range(0, len(top), _AT_ONCE):
        own = by_top[start : start + _AT_ONCE]
        near = by_top[((top <= bottom[own].max()) & (bottom >= top[own[0]]))[by_top]]
        costs = cost(own[:, None], near[None])
        offers += zip(
            costs.min(1).tolist(), own.tolist(), near[costs.argmin(1)].tolist(), strict=True
        )
    following: dict[int, int] = {}
    taken = set()
    for price, item, follower in sorted(offers):
        if price < np.inf and follower not in taken:
            following[item] = follower
            taken.add(follower)
    chains = [[item] for item in range(len(top)) if item not in taken]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return chains


def _reads_leftwards(text: str) -> bool:
    if text.isascii():
        return False
    directions = [unicodedata.bidirectional(character) for character in text]
    return directions.count("R") + directions.count("AL") > directions.count("L")
