"""Text as an image, in random fonts, sizes and colours."""

import colorsys
import logging
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import TypeVar

import matplotlib
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageDraw, ImageFont

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import require_file
from ernie_vil.pix2struct.header import FONT

logger = logging.getLogger(__name__)
T = TypeVar("T")
SIZES = (12, 36)
_MARGIN = 4
# Hebrew to Myanmar, and Khmer. Drawn letter by letter from the left, they would be misspelt.
_NEEDS_SHAPING = re.compile("[\u0590-\u0dff\u0f00-\u109f\u1780-\u17ff\ufb1d-\ufdff]")
_REMEDY = "Give one with --font. For Arabic, Hebrew and Indic scripts, make screenshots instead."
_BUNDLED = (
    "DejaVuSans DejaVuSans-Bold DejaVuSans-Oblique DejaVuSansMono DejaVuSerif DejaVuSerif-Bold"
    " DejaVuSerif-Italic STIXGeneral STIXGeneralBol STIXGeneralItalic"
)


class Lettering:
    """Without `fonts`, those that Matplotlib and this package ship, so every machine has them."""

    def __init__(
        self, fonts: Sequence[Path] = (), *, width: int = 640, sizes: tuple[int, int] = SIZES
    ) -> None:
        if not 1 <= sizes[0] <= sizes[1] <= width // 2:
            problem = f"font sizes {sizes[0]} to {sizes[1]} do not suit a width of {width}"
            raise InputError(problem, remedy="Give the smaller size first, or widen the images.")
        folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
        paths = fonts or [FONT, *(folder / f"{name}.ttf" for name in _BUNDLED.split())]
        self._characters = {path: characters_of(path) for path in paths}
        self._width, self._sizes = width, sizes

    def drawable(self, sources: Sequence[T], text_of: Callable[[T], str]) -> list[T]:
        """Leave out what no font covers: the image would show boxes where the target has text."""
        kept = [source for source in sources if self._fonts_for(text_of(source))]
        if sources and not kept:
            raise InputError("no font has the text's characters", remedy=_REMEDY)
        if missing := len(sources) - len(kept):
            logger.warning("Left out %d texts that no font can draw. %s", missing, _REMEDY)
        return kept

    def draw(self, text: str, draw: Random, *, coloured: bool = True) -> Image.Image:
        fonts = self._fonts_for(text)
        if not fonts:
            raise InputError(f"no font can draw {text[:60]!r}", remedy=_REMEDY)
        font = _font(draw.choice(fonts), draw.randint(*self._sizes))
        lines, step = _wrap(text, font, self._width - 2 * _MARGIN), sum(font.getmetrics())
        ink, paper = _colours(draw) if coloured else ((0, 0, 0), (255, 255, 255))
        image = Image.new("RGB", (self._width, len(lines) * step + 2 * _MARGIN), paper)
        pen = ImageDraw.Draw(image)
        for number, line in enumerate(lines):
            pen.text((_MARGIN, _MARGIN + number * step), line, ink, font)
        return image

    def _fonts_for(self, text: str) -> list[Path]:
        if _NEEDS_SHAPING.search(text):
            return []
        needed = set(text)
        return [path for path, characters in self._characters.items() if needed <= characters]


def characters_of(font: Path) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(str(require_file(font))).get_charmap()))
    except RuntimeError:
        raise InputError("not a font", font, remedy="Give a .ttf or .otf file.") from None


@lru_cache(512)
def _font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    # The other engine depends on a system library, so the pixels would differ between machines.
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def _colours(draw: Random) -> list[tuple[int, ...]]:
    """Ink and paper: one dark and one light, in any hues."""
    lightnesses = [draw.uniform(0, 0.22), draw.uniform(0.82, 1)]
    if draw.random() < 0.3:
        lightnesses.reverse()
    colours = (colorsys.hls_to_rgb(draw.random(), light, draw.random()) for light in lightnesses)
    return [tuple(round(255 * channel) for channel in colour) for colour in colours]


def _wrap(text: str, font: ImageFont.FreeTypeFont, width: int) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and font.getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        elif font.getlength(word) <= width:
            lines.append(word)
        else:  # a long address, or a script without spaces
            lines.append(word[0])
            for character in word[1:]:
                if font.getlength(lines[-1] + character) > width:
                    lines.append("")
                lines[-1] += character
    return lines
