"""An image as a grid of patches that keeps its shape and fills a budget."""

import math
import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageStat

from ernie_vil.core.errors import InputError, error_context
from ernie_vil.formats.photos import Photo, open_photo
from ernie_vil.pix2struct.header import Box, Font, with_header, with_outline

PATCH = 16
PATCH_VALUES = PATCH * PATCH * 3

Picture = str | os.PathLike | bytes | np.ndarray | Image.Image
"""A file, its bytes, uint8 RGB pixels or a PIL image. What is transparent counts as white."""


@dataclass(frozen=True)
class Request:
    image: Picture
    prompt: str = ""
    """Drawn above the image."""
    box: Box | None = None
    """Outlined on the image."""


class Patches(NamedTuple):
    pixels: np.ndarray
    """float32 [N, 768], row by row; each is flattened as (y, x, channel)."""
    rows: np.ndarray
    """int64 [N], from 1."""
    columns: np.ndarray


def prepare(request: Request, font: Font, budget: int, positions: int) -> Patches:
    image = open_picture(request.image)
    name = str(request.image) if isinstance(request.image, str | os.PathLike) else None
    with error_context(name):
        if request.box is not None:
            image = with_outline(image, request.box)
        image = with_header(image, request.prompt, font)
    return cut(image, *grid(image.height, image.width, budget, positions))


def open_picture(picture: Picture) -> Image.Image:
    photo = open_photo(picture)
    pixels = photo.pixels if isinstance(photo, Photo) else np.asarray(photo)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        remedy = "Give a path, bytes, a PIL image or a uint8 array [rows, columns, 3]."
        raise InputError(f"an image is {pixels.dtype} {list(pixels.shape)}", remedy=remedy)
    return Image.fromarray(pixels)


def grid(height: int, width: int, budget: int, positions: int) -> tuple[int, int]:
    """Rows and columns of patches. Each must have a place in a table of `positions`."""
    scale = math.sqrt(budget * (PATCH / height) * (PATCH / width))
    most = min(budget, positions - 1)
    rows, columns = (max(1, min(int(scale * side / PATCH), most)) for side in (height, width))
    return rows, columns


def cut(image: Image.Image, rows: int, columns: int) -> Patches:
    """Standardise the whole image and resize it. Both are linear, so the cheaper order serves."""
    count, sums = 3 * image.width * image.height, ImageStat.Stat(image)
    mean = sum(sums.sum) / count
    deviation = math.sqrt(max(sum(sums.sum2) / count - mean**2, 1 / count))
    pixels = np.empty((rows, columns, PATCH, PATCH, 3), np.float32)
    for channel, band in enumerate(image.split()):
        size = PATCH * columns, PATCH * rows
        resized = np.asarray(band.convert("F").resize(size, Image.Resampling.BILINEAR))
        pixels[..., channel] = resized.reshape(rows, PATCH, columns, PATCH).swapaxes(1, 2)
    pixels -= mean
    pixels /= deviation
    row, column = np.divmod(np.arange(rows * columns, dtype=np.int64), columns)
    return Patches(pixels.reshape(-1, PATCH_VALUES), row + 1, column + 1)
