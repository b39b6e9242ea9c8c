"""A page as words with boxes, checked, and what a form's annotation says of them."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ernie_vil.core.errors import InputError

logger = logging.getLogger(__name__)

MAX_WORDS = 20_000  # a broadsheet's page has 5,000
_SLACK = 0.005  # of the page: OCR rounds its boxes outwards
_BOX_REMEDY = "Write each box as [left, top, right, bottom], with y growing downwards."
# Kana, Chinese characters and their punctuation: written without spaces, and boxed one by one.
_UNSPACED = "\u3001-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003134f"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Mention(NamedTuple):
    """An entity, as the numbers of its words on the page."""

    kind: str
    words: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Page:
    """Make one with `Page.of`, which checks it."""

    name: str
    words: tuple[str, ...]
    boxes: np.ndarray
    """[words, 4]: left, top, right and bottom, in the units of `size`."""
    size: tuple[float, float]
    """Width and height."""
    size_is_known: bool = True
    """If not, `size` is the extent of the boxes."""
    segments: tuple[int, ...] | None = None
    """For each word, the number of the line or field that the file puts it in."""
    entities: tuple[Mention, ...] | None = None
    links: tuple[tuple[int, int], ...] = ()
    """Pairs of places in `entities`."""
    label: str | None = None
    """The class of the whole page."""
    scan: Path | None = None
    """The picture that an annotation was made on."""

    @classmethod
    def of(
        cls,
        words: Sequence[str],
        boxes: Sequence[Any] | np.ndarray,
        size: Sequence[float] | None = None,
        *,
        name: str = "page",
        segments: Sequence[int] | None = None,
        repair: bool = False,
    ) -> "Page":
        """A box is [left, top, right, bottom], or a polygon's corners as [x, y] pairs.

        With `repair`, a box that is inverted or outside the page is put right instead of refused.
        """
        if len(words) > MAX_WORDS:
            problem = f"has {len(words):,} words, over the limit of {MAX_WORDS:,}"
            raise InputError(problem, name, remedy="Give each page on its own.")
        for kind, values in (("boxes", boxes), ("segments", segments)):
            if values is not None and len(values) != len(words):
                problem = f"has {len(words):,} words but {len(values):,} {kind}"
                raise InputError(problem, name, remedy="Give one for each word.")
        for number, word in enumerate(words):
            if not isinstance(word, str) or _SURROGATE.search(word):
                problem = f"word {number + 1} is {word!r:.60}, which is not text"
                raise InputError(problem, name, remedy="Give each word as a string.")
        corners = np.array(
            [corners_of(box, _word(words, n), name) for n, box in enumerate(boxes)], np.float64
        ).reshape(-1, 4)
        extent = corners.reshape(-1, 2).max(0, initial=1)
        width, height = extent.tolist() if size is None else _checked_size(size, name)
        corners = _inside(corners, width, height, words, name, repair)
        given = None if segments is None else tuple(segments)
        return cls(name, tuple(words), corners, (width, height), size is not None, given)


def corners_of(box: Any, owner: str, name: str) -> list[float]:
    """Left, top, right and bottom of a box or around a polygon. `owner` is for the message."""
    try:
        numbers = np.asarray(box, np.float64)
    except (ValueError, TypeError, OverflowError):
        numbers = np.empty(0)
    if np.isfinite(numbers).all():
        if numbers.shape == (4,):
            return numbers.tolist()
        if numbers.ndim == 2 and numbers.shape[1] == 2 and len(numbers) > 1:
            return [*numbers.min(0).tolist(), *numbers.max(0).tolist()]
    raise InputError(f"{owner} has {box!r:.80} for a box", name, remedy=_BOX_REMEDY)


def split_line(text: str, box: Sequence[float]) -> list[tuple[str, list[float]]]:
    """The words of a line that has one box, each with its share of the box's length."""
    left, top, right, bottom = box
    text = text.strip()
    widths = [2 if _UNSPACED_CHARACTER.match(character) else 1 for character in text]
    edges = np.cumsum([0, *widths]) * (right - left) / max(sum(widths), 1) + left
    edges = edges.round(6).tolist()
    return [(m[0], [edges[m.start()], top, edges[m.end()], bottom]) for m in _WORD.finditer(text)]


def needs_no_space(before: str, after: str) -> bool:
    """Whether two neighbouring words are written without a space, as in Chinese and Japanese."""
    return bool(_UNSPACED_CHARACTER.match(before[-1:]) or _UNSPACED_CHARACTER.match(after))


def _word(words: Sequence[str], number: int) -> str:
    return f"word {number + 1} ({words[number]!r:.40})"


def _checked_size(size: Any, name: str) -> list[float]:
    try:
        width, height = map(float, size)
    except (ValueError, TypeError, OverflowError):
        width = height = 0
    if not (0 < width < np.inf and 0 < height < np.inf):
        remedy = "Give its width and height, in the units of the boxes."
        raise InputError(f"the page's size is {size!r:.60}", name, remedy=remedy)
    return [width, height]


def _inside(
    boxes: np.ndarray, width: float, height: float, words: Sequence[str], name: str, repair: bool
) -> np.ndarray:
    limits = np.array([width, height] * 2)
    inverted = np.any(boxes[:, :2] > boxes[:, 2:], axis=1)
    outside = ((boxes < -_SLACK * limits) | (boxes > (1 + _SLACK) * limits)).any(1)
    if len(wrong := np.flatnonzero(inverted | outside)):
        first = int(wrong[0])
        fault = "is inverted" if inverted[first] else f"leaves the {width:g} x {height:g} page"
        shown = ", ".join(f"{value:g}" for value in boxes[first])
        problem = f"the box [{shown}] of {_word(words, first)} {fault}"
        problem += f"; {len(wrong):,} boxes are wrong in all" * (len(wrong) > 1)
        if not repair:
            remedy = _BOX_REMEDY if inverted[first] else "Give the size in the units of the boxes."
            remedy += " To swap and clip such boxes, use --repair-boxes or data.repair_boxes=true."
            raise InputError(problem, name, remedy=remedy)
        logger.warning("warning: %s: %s. Repaired.", name, problem)
    return np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4).clip(0, limits)
