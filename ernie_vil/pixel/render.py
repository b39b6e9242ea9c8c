"""Text as a strip of 16 x 16 patches. Nothing here needs Paddle.

A text starts 2 pixels into its first patch, and a black patch ends it. There are no blank patches
after that: batches are packed. In a word list, each word starts a patch of its own.
"""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from os import PathLike
from typing import Annotated

import numpy as np
from pydantic import Field

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.settings import Settings
from ernie_vil.pixel import segments
from ernie_vil.pixel.fonts import CJK_REMEDY, Font, find_fonts
from ernie_vil.pixel.glyphs import PATCH, Glyphs
from ernie_vil.pixel.segments import Range
from ernie_vil.pixel.shaping import Line, Shaper

logger = logging.getLogger(__name__)

MARGIN = 2
FONT_REMEDY = f"Add a font that has them, with --font or render.fonts. {CJK_REMEDY}"


class Look(Settings):
    """How text is drawn. It is saved with a model."""

    font_size: Annotated[float, Field(ge=4, le=32)] = 8 * 120 / 72
    """The font size in pixels. PIXEL's is 8 points at 120 dpi."""
    baseline: Annotated[float, Field(ge=0, le=PATCH)] = 12
    """In pixels from the top. Published weights get PIXEL's 11, which clips the highest marks."""
    color: bool = False
    """Keep the colours of emoji. Otherwise they are drawn in grey."""


@dataclass(frozen=True, eq=False)
class Strip:
    """Rendered text, and where its characters and words lie."""

    text: str
    """What offsets refer to. A pair, or a list of words, is joined by spaces."""
    patches: np.ndarray
    """[patches, 16, 16, channels] of uint8, black on white."""
    missing: str
    """The characters that no font has, once for each time. They are drawn as empty boxes."""
    _lines: Callable[[], Iterable[tuple[Line, int]]]
    word_starts: tuple[int, ...] | None = None
    """For a word list, the first patch of each word, and then the black patch."""

    def __len__(self) -> int:
        return len(self.patches)

    @property
    def image(self) -> np.ndarray:
        """[16, 16 x patches, channels]."""
        return np.concatenate(list(self.patches), axis=1)

    @cached_property
    def edges(self) -> np.ndarray:
        """[characters, 2]: each character's left and right edge, in pixels."""
        parts = []
        for line, left in self._lines():
            parts += [line.edges + left, np.full((1, 2), left + line.width)]
        return np.concatenate(parts[:-1]) if parts else np.empty((0, 2))

    @cached_property
    def character_patches(self) -> np.ndarray:
        """[characters]: the patch in which the middle of each one lies."""
        return (self.edges.mean(1) // PATCH).astype(np.int64).clip(0, max(len(self) - 2, 0))

    @cached_property
    def words(self) -> list[Range]:
        """Each word's characters [start, end)."""
        if self.word_starts is None:
            return segments.words(self._cleaned)
        sizes = [len(line.text) for line, _ in self._lines()]
        starts = accumulate((size + 1 for size in sizes), initial=0)
        return [(start, start + size) for start, size in zip(starts, sizes, strict=False)]

    def patches_of(self, start: int, end: int) -> list[int]:
        """The patches that the characters [start, end) touch."""
        first, last = self._touched[start:end].T
        return sorted({at for x, y in zip(first, last, strict=True) for at in range(x, y + 1)})

    def characters_in(self, patch: int) -> list[int]:
        """The offsets of the characters that touch a patch."""
        first, last = self._touched.T
        return np.flatnonzero((first <= patch) & (patch <= last)).tolist()

    def words_in(self, patch: int) -> list[int]:
        """The places in `words` of those that touch a patch."""
        here = self.characters_in(patch)
        return [
            n for n, (start, end) in enumerate(self.words) if any(start <= x < end for x in here)
        ]

    @cached_property
    def _touched(self) -> np.ndarray:
        first = self.edges[:, 0] // PATCH
        last = np.maximum(first, np.ceil(self.edges[:, 1] / PATCH) - 1)
        return np.stack([first, last], 1).astype(np.int64)

    @property
    def _cleaned(self) -> str:
        return " ".join(line.text for line, _ in self._lines())


class Renderer:
    """Each cluster of characters is drawn in the first of `fonts` that has it."""

    def __init__(
        self, fonts: Iterable[str | PathLike[str] | Font] | None = None, look: Look | None = None
    ) -> None:
        self.fonts, self.look = find_fonts(fonts), look or Look()
        if not self.fonts:
            raise InputError("the list of fonts is empty", remedy="Name a font, such as noto.")
        self.channels = 3 if self.look.color else 1
        style = self.look.font_size, self.look.baseline, self.look.color
        self._shaper = Shaper([Glyphs(font, *style) for font in self.fonts])
        self._black = np.zeros((1, PATCH, PATCH, self.channels), np.uint8)
        self._space = self._shaper.shape(" ").width
        self._word = lru_cache(1 << 16)(self._draw_word)

    def render(self, text: str, second: str | None = None) -> Strip:
        """A text, or a pair with a black patch between them."""
        texts = [text] if second is None else [text, second]
        parts, lines, missing, start = [], [], "", 0
        for line in map(self._shaper.shape, texts):
            patches, absent = self._draw(line, MARGIN, MARGIN)
            parts += [patches, self._black]
            lines.append((line, start * PATCH + MARGIN))
            missing, start = missing + absent, start + len(patches) + 1
        return Strip(" ".join(texts), np.concatenate(parts), missing, lambda: lines)

    def render_words(self, words: Sequence[str]) -> Strip:
        """Words from left to right, whatever their script, each at the start of a patch."""
        words, last = tuple(words), len(words) - 1
        drawn = [self._word(word, place == 0, place == last) for place, word in enumerate(words)]
        starts = tuple(accumulate((len(patches) for patches, _ in drawn), initial=0))

        def lines() -> Iterable[tuple[Line, int]]:
            lefts = (start * PATCH or MARGIN for start in starts)
            return zip(map(self._shaper.shape, words), lefts, strict=False)

        patches = np.concatenate([*(patches for patches, _ in drawn), self._black])
        return Strip(" ".join(words), patches, "".join(x for _, x in drawn), lines, starts)

    def width(self, text: str) -> float:
        """In pixels, without margins."""
        return self._shaper.shape(text).width

    def size(self, text: str) -> int:
        """The patches that a text takes, with its black one."""
        return math.ceil((self.width(text) + 2 * MARGIN) / PATCH) + 1

    def beginning(self, text: str, patches: int) -> str:
        """As many whole words as that `size` holds."""
        start, end = next(iter(self.windows(text, patches)))
        return text[start:end]

    def windows(self, text: str, patches: int, overlap: int = 0) -> Iterable[Range]:
        """Ranges that hold every word, each of at most that `size`, overlapping by some patches."""
        line, room = self._shaper.shape(text), (patches - 1) * PATCH - 2 * MARGIN
        if line.width <= room:
            yield 0, len(text)
            return
        reach = np.concatenate([[0], np.cumsum(np.diff(line.edges).ravel().clip(0))])
        atoms = segments.atoms(line.text) or [(0, 1)]
        (starts, ends), start = np.array(atoms).T, atoms[0][0]
        lefts = reach[starts]
        while True:
            end = int(np.searchsorted(reach, reach[start] + room, "right")) - 1
            whole = ends[max(np.searchsorted(ends, end, "right") - 1, 0)]
            end = int(whole) if start < whole <= end else max(end, start + 1)
            while end > start + 1 and self.width(text[start:end]) > room:  # joining forms change
                end -= 1
            yield start, end
            if end >= ends[-1]:
                return
            unread = np.searchsorted(ends, end, "right")
            # Go back as far as the overlap asks, so long as the next window still gains a word.
            back = reach[end] - min(overlap * PATCH, room / 2)
            first = np.searchsorted(lefts, max(back, reach[ends[unread]] - room, reach[start] + 1))
            start = int(starts[first] if first < unread else max(end, starts[unread]))

    def uncovered(self, texts: Iterable[str]) -> tuple[Counter[str], int]:
        """How often each character without a font occurs, and the number of all characters."""
        counts = Counter[str]()
        for text in texts:
            counts.update(text)
        absent = {x: count for x, count in counts.items() if self._shaper.uncovered(x)}
        return Counter(absent), counts.total()

    def _draw_word(self, word: str, first: bool, last: bool) -> tuple[np.ndarray, str]:
        return self._draw(self._shaper.shape(word), MARGIN * first, MARGIN if last else self._space)

    def _draw(self, line: Line, left: int, right: float) -> tuple[np.ndarray, str]:
        count = max(1, math.ceil((left + line.width + right) / PATCH))
        canvas = np.zeros((count * PATCH, PATCH, self.channels), np.uint16)
        missing = line.draw(canvas, left)
        light = ~np.minimum(canvas, 255).astype(np.uint8)
        patches = light.reshape(count, PATCH, PATCH, self.channels).transpose(0, 2, 1, 3)
        return np.ascontiguousarray(patches), missing


def warn_of_missing(characters: str) -> None:
    if characters:
        logger.warning("warning: %s\n%s", describe_missing(characters), FONT_REMEDY)


def describe_missing(characters: Iterable[str]) -> str:
    """For a message: which characters no font has, the most frequent first."""
    names = (
        f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
        for character, _ in Counter(characters).most_common()
    )
    return f"no font has {list_some(names)}"
