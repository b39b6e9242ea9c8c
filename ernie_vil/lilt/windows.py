"""Pages to tokens with boxes, and those to packed windows.

A page has W words and N tokens. A batch has S windows with T rows in all, and no padding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.lilt import reading
from ernie_vil.lilt.config import GRID, InputSettings
from ernie_vil.lilt.formats.pages import Page, needs_no_space
from ernie_vil.lilt.tokenizer import Tokenizer


@dataclass(frozen=True)
class Tokens:
    ids: np.ndarray
    """[N]"""
    boxes: np.ndarray
    """[N, 4]"""
    order: np.ndarray
    """[W]: the page's words as they are read."""
    first: np.ndarray
    """[W]: each word's first token, by the page's numbering."""
    word_boxes: np.ndarray
    """[W, 4]: each word's own box, by the page's numbering."""

    @property
    def leads(self) -> np.ndarray:
        """[W], in reading order: False for a word that shares the token of the one before."""
        return np.diff(self.first[self.order], prepend=-1) > 0


@dataclass(frozen=True)
class Windows:
    ids: np.ndarray
    """[T]"""
    boxes: np.ndarray
    """[T, 4]"""
    lengths: np.ndarray
    """[S]"""
    owners: np.ndarray
    """[S]: each window's page."""
    rows: Sequence[np.ndarray]
    """For each page, [N]: each token's row, in the window where it lies furthest from a cut."""


def tokenise(page: Page, tokenizer: Tokenizer, settings: InputSettings) -> Tokens:
    if settings.boxes == "given":
        lines = groups = _given_segments(page)
    else:
        lines = reading.find_lines(page.words, page.boxes)
        groups = reading.find_segments(page.words, page.boxes, lines)
    order = list(range(len(page.words)))
    if settings.order == "reading":
        order = reading.reading_order(page.words, page.boxes, lines)
    group_of = np.empty(len(order), np.int64)
    group_of[[n for one in groups for n in one]] = [g for g, one in enumerate(groups) for _ in one]

    runs = [[page.words[n]] for n in order[:1]]
    for before, word in pairwise(order):
        together = group_of[before] == group_of[word]
        if not (together and needs_no_space(page.words[before], page.words[word])):
            runs.append([])
        runs[-1].append(page.words[word])
    ids, starts = tokenizer.encode(runs)

    own = (GRID * page.boxes / np.tile(page.size, 2)).astype(np.int64) * (settings.boxes != "none")
    shown = own if settings.boxes == "word" else reading.boxes_around(own, groups)[group_of]
    read = np.array(order, np.int64)
    word_of = read[np.searchsorted(starts, np.arange(len(ids)), "right") - 1]
    return Tokens(ids, shown[word_of], read, starts[np.argsort(read)], own)


def cut(count: int, window: int, overlap: int) -> list[range]:
    """The fewest equal, overlapping windows of at most `window` tokens that cover `count`."""
    overlap = min(overlap, window // 2)
    windows = max(1, -(-(count - overlap) // (window - overlap)))
    size = -(-(count + (windows - 1) * overlap) // windows)
    starts = (n * (count - size) // max(windows - 1, 1) for n in range(windows))
    return [range(start, start + size) for start in starts]


def pack(pages: Sequence[Tokens], tokenizer: Tokenizer, settings: InputSettings) -> Windows:
    """Each window gets the start and end tokens, whose boxes are zeros."""
    ids, boxes, owners, rows, row = [], [], [], [], 0
    for number, page in enumerate(pages):
        own, done = np.empty(len(page.ids), np.int64), 0
        for window in cut(len(page.ids), settings.window - 2, settings.overlap):
            start, stop = window.start, window.stop
            ids.append(np.concatenate([[tokenizer.start], page.ids[start:stop], [tokenizer.end]]))
            boxes.append(np.pad(page.boxes[start:stop], ((1, 1), (0, 0))))
            owners.append(number)
            middle = (start + done) // 2  # of what it shares with the window before
            own[middle:stop] = np.arange(middle, stop) + row + 1 - start
            row, done = row + len(window) + 2, stop
        rows.append(own)
    lengths = np.array([len(window) for window in ids])
    return Windows(np.concatenate(ids), np.concatenate(boxes), lengths, np.array(owners), rows)


def _given_segments(page: Page) -> list[list[int]]:
    if page.segments is None:
        remedy = 'Give each word a "segment", or train with inputs.boxes=segment.'
        raise InputError("has no segments, which this model reads", page.name, remedy=remedy)
    groups: dict[int, list[int]] = {}
    for word, segment in enumerate(page.segments):
        groups.setdefault(segment, []).append(word)
    return list(groups.values())
