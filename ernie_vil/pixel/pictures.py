"""Strips as PNG pictures."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path
from ernie_vil.pixel.glyphs import PATCH
from ernie_vil.pixel.results import Reconstruction

MAX_PIXELS = 200_000_000

_GAP, _PAPER, _GRID = 4, 225, (120, 170, 255)
_HIDDEN, _TINT = 150, np.array([1, 0.93, 0.7])


def picture(
    strips: Sequence[np.ndarray], *, wrap: int = 0, scale: int = 1, grid: bool = False
) -> Image.Image:
    """Strips of patches, of one length, below each other and in lines of `wrap` patches."""
    count = len(strips[0])
    wrap, pitch = min(wrap or count, count), PATCH + _GAP
    lines, leading = -(-count // wrap), pitch * len(strips) + 2 * _GAP * (len(strips) > 1)
    height, width = (lines - 1) * leading + pitch * len(strips) - _GAP, wrap * PATCH
    if height * width * scale**2 > MAX_PIXELS:
        problem = f"the picture would have over {MAX_PIXELS:,} pixels"
        raise InputError(problem, remedy="Draw less text, or lower the scale.")
    sheet = np.full((height, width, 3), _PAPER, np.uint8)
    for line in range(lines):
        for number, patches in enumerate(strips):
            pixels, top = np.concatenate(list(patches[line * wrap :][:wrap]), 1), line * leading
            sheet[top + number * pitch :][:PATCH, : pixels.shape[1]] = pixels
    sheet = sheet.repeat(scale, 0).repeat(scale, 1)
    if grid:
        borders = sheet[:, :: PATCH * scale]
        np.minimum(borders, np.array(_GRID, np.uint8), out=borders)
    return Image.fromarray(sheet)


def comparison(result: Reconstruction, *, wrap: int = 32, scale: int = 2) -> Image.Image:
    """The text, what the model saw of it, and its drawing of the rest on yellow."""
    patches, mask, predicted = result.patches, result.mask[:, None, None, None], result.predicted
    strips = [patches, np.where(mask, _HIDDEN, patches), np.where(mask, predicted * _TINT, patches)]
    return picture(strips, wrap=wrap, scale=scale)


def require_png(path: str | PathLike[str]) -> Path:
    if Path(path).suffix.lower() != ".png":
        raise InputError("not the name of a PNG file", Path(path), remedy="End it with .png.")
    return Path(path)


def save_png(image: Image.Image, path: str | PathLike[str]) -> None:
    with atomic_path(require_png(path)) as partial:
        image.save(partial, "PNG")
