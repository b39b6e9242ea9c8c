"""All that the model is told is drawn on the image: a question above it, a box around a widget."""

import functools
import io
import math
import string
import textwrap
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import require_file

FONT = Path(__file__).with_name("fonts") / "Arimo-Regular.ttf"
"""It has the metrics of Arial, which the published models were trained with."""
TABLE_PROMPT = "Generate underlying data table of the figure below:"
MAX_PROMPT_LENGTH = 4000

_FONT_SIZE, _LINE_LENGTH, _MARGIN = 36, 80, 5  # the original's
_OUTLINE = 2
# Stretching a strip to the header's width could take gigabytes. Patches hold 2 million at most.
_MAX_STACKED_PIXELS = 32_000_000
_NO_CHARACTER = "\uffff"

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""


class Font:
    def __init__(self, path: Path = FONT) -> None:
        self.path, self.content = path, require_file(path).read_bytes()
        try:  # the other layout engine is a system library, so pixels would vary by machine
            self._face = ImageFont.truetype(
                io.BytesIO(self.content), _FONT_SIZE, layout_engine=ImageFont.Layout.BASIC
            )
        except OSError:
            raise InputError("not a font", path, remedy="Give a .ttf or .otf file.") from None
        self._glyph = functools.cache(lambda letter: bytes(self._face.getmask(letter)))

    def check(self, prompt: str) -> None:
        """Refuse what the model would see as empty boxes, or too small to read."""
        if len(prompt) > MAX_PROMPT_LENGTH:
            problem = f"the prompt is longer than the limit of {MAX_PROMPT_LENGTH:,} characters"
            raise InputError(problem, remedy="Shorten it.")
        letters = dict.fromkeys("".join(prompt.split()))
        if missing := [x for x in letters if self._glyph(x) == self._glyph(_NO_CHARACTER)]:
            raise InputError(
                f"the font {self.path.name} cannot draw {list_some(map(repr, missing))}",
                remedy="Reword the prompt, or train a model with model.font=FILE.",
            )

    def draw(self, prompt: str) -> Image.Image:
        self.check(prompt)
        text = textwrap.fill(prompt, _LINE_LENGTH)
        *_, right, bottom = ImageDraw.Draw(Image.new("RGB", (1, 1))).textbbox(
            (0, 0), text, self._face
        )
        header = Image.new("RGB", (int(right) + 2 * _MARGIN, int(bottom) + 2 * _MARGIN), "white")
        ImageDraw.Draw(header).text((_MARGIN, _MARGIN), text, "black", self._face)
        return header


def with_header(image: Image.Image, prompt: str, font: Font) -> Image.Image:
    """The prompt above the image. The narrower of the two is enlarged to the other's width."""
    if not prompt.strip():
        return image
    parts = font.draw(prompt), image
    tallness = sum(part.height / part.width for part in parts)
    widest = max(1, int(math.sqrt(_MAX_STACKED_PIXELS / tallness)))
    width = min(max(part.width for part in parts), widest)
    top, below = (
        part.resize((width, max(1, int(part.height * width / part.width)))) for part in parts
    )
    stacked = Image.new("RGB", (width, top.height + below.height))
    stacked.paste(top)
    stacked.paste(below, (0, top.height))
    return stacked


def with_choices(question: str, choices: Sequence[str]) -> str:
    letters = string.ascii_lowercase
    if len(choices) > len(letters):
        raise InputError(f"more than {len(letters)} choices", remedy="Offer fewer.")
    listed = (f"({letter}) {choice}" for letter, choice in zip(letters, choices, strict=False))
    return " ".join([question, *listed]) if choices else question


def with_outline(image: Image.Image, box: Box) -> Image.Image:
    left, top, right, bottom = box
    inside = right > 0 and bottom > 0 and left < image.width and top < image.height
    if not (left < right and top < bottom and inside and all(map(math.isfinite, box))):
        raise InputError(
            f"the box {list(box)} marks nothing in an image of {image.width} x {image.height}",
            remedy="Give left, top, right and bottom, in pixels.",
        )
    marked = image.copy()
    visible = max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)
    ImageDraw.Draw(marked).rectangle(visible, outline="blue", width=_OUTLINE)
    return marked
