"""Segments and reading order from the words' boxes and punctuation. No label is looked at.

A line is a run of words up to a column's gap, and a segment a part of it up to a smaller gap or a
colon. A block is a run of lines, each under the one before. Blocks are read by rows.
"""

import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

# In heights of the text. Chosen on FUNSD's training forms.
WORD_GAP, COLUMN_GAP, LINE_GAP = 1.0, 2.0, 0.3
_COLONS = (":", "：")
_AT_ONCE = 256

Cost = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""[n, 1] and [1, m] numbers of items -> [n, m] costs of the second following the first."""


def find_lines(words: Sequence[str], boxes: np.ndarray) -> list[list[int]]:
    """The words of each line, in the order in which their script is read."""
    left, top, right, bottom = boxes.T
    height = bottom - top

    def cost(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        low = np.minimum(height[a], height[b])
        shared = np.minimum(bottom[a], bottom[b]) - np.maximum(top[a], top[b])
        gap = left[b] - right[a]
        beside = (shared >= low / 2) & (left[b] + right[b] > left[a] + right[a]) & (gap >= -low)
        step = np.abs(top[a] + bottom[a] - top[b] - bottom[b])
        return np.where(beside & (gap <= COLUMN_GAP * low), np.abs(gap) + step, np.inf)

    lines = _chains(top, bottom, cost)
    return [x[::-1] if _reads_leftwards("".join(words[n] for n in x)) else x for x in lines]


def find_segments(
    words: Sequence[str], boxes: np.ndarray, lines: list[list[int]]
) -> list[list[int]]:
    left, top, right, bottom = boxes.T.tolist()
    segments = []
    for line in lines:
        segments.append(line[:1])
        for a, b in pairwise(line):
            gap = max(left[b] - right[a], left[a] - right[b])
            low = min(bottom[a] - top[a], bottom[b] - top[b])
            if gap > WORD_GAP * low or words[a].endswith(_COLONS):
                segments.append([])
            segments[-1].append(b)
    return segments


def reading_order(words: Sequence[str], boxes: np.ndarray, lines: list[list[int]]) -> list[int]:
    """The words of the lines, sorted."""
    left, top, right, bottom = boxes_around(boxes, lines).T
    # That of the text, which is less than that of a slanting line.
    height = np.array([np.median(boxes[x, 3] - boxes[x, 1]) for x in lines])
    middle = (top + bottom) / 2
    closes = np.array([words[line[-1]].endswith(_COLONS) for line in lines], bool)

    def cost(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        low = np.minimum(height[a], height[b])
        shared = np.minimum(right[a], right[b]) - np.maximum(left[a], left[b])
        below = (middle[b] - middle[a] > low / 2) & (top[b] - bottom[a] <= LINE_GAP * low)
        fits = below & (shared > 0) & ~closes[a]
        return np.where(fits, middle[b] - middle[a] + np.abs(left[a] - left[b]) / 100, np.inf)

    blocks = _chains(top, bottom + LINE_GAP * height, cost)
    rows: list[list[list[int]]] = []
    for block in sorted(blocks, key=lambda b: (middle[b[0]], left[b[0]])):
        if not rows or middle[block[0]] > bottom[rows[-1][0][0]]:
            rows.append([])
        rows[-1].append(block)
    starts = -right if _reads_leftwards("".join(words)) else left
    ordered = (block for row in rows for block in sorted(row, key=lambda b: starts[b[0]]))
    return [word for block in ordered for line in block for word in lines[line]]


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
