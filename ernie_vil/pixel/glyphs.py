"""Single glyphs as ink. Ink is [width, 16, channels]: columns first, 0 for white, 255 for black."""

import io

import numpy as np
import uharfbuzz as hb
from PIL import Image

from ernie_vil.pixel.fonts import Font

PATCH = 16
UNITS = 64
"""HarfBuzz's units to a pixel."""
PHASES = 4
"""Glyphs are placed to a quarter of a pixel, so that each is drawn only four times."""

_LUMA = np.array([0.299, 0.587, 0.114])
_MAX_WIDTH = 64 * PATCH  # a few ligatures are ten times as wide as a letter


class Glyphs(dict[tuple[int, int, int], tuple[int, np.ndarray | None]]):
    """(glyph, phase, rise in phases) -> (its left edge from the pen, its ink), drawn when asked."""

    def __init__(self, font: Font, size: float, baseline: float, color: bool) -> None:
        super().__init__()
        self.font, self.baseline, self.color = font, baseline, color
        self.scaled = hb.Font(font.face)
        self.scaled.scale = (round(size * UNITS),) * 2

    def __missing__(self, key: tuple[int, int, int]) -> tuple[int, np.ndarray | None]:
        glyph, phase, rise = key
        box = self.scaled.get_glyph_extents(glyph)
        left, ink = 0, None
        if box and box.width and box.height:
            x, y = phase / PHASES, PATCH - self.baseline + rise / PHASES  # y counts upwards
            left = box.x_bearing // UNITS
            area = hb.RasterExtents(left, 0, min(box.width // UNITS + 3, _MAX_WIDTH), PATCH, 0)
            ink = self._colored(glyph, box, area, x, y) if self.font.has_color else None
            if ink is None:
                ink = self._rastered(hb.RasterDraw(), glyph, area, x, y)
            ink = np.ascontiguousarray(ink.transpose(1, 0, 2), np.uint16)
        self[key] = left, ink
        return left, ink

    def _rastered(
        self,
        raster: "hb.RasterDraw | hb.RasterPaint",
        glyph: int,
        area: hb.RasterExtents,
        *at: float,
    ) -> np.ndarray:
        """[16, width, 1] coverage, or [16, width, 4] premultiplied BGRA."""
        raster.transform = (1 / UNITS, 0, 0, 1 / UNITS, *at)
        raster.extents = area
        painting = isinstance(raster, hb.RasterPaint)
        (raster.paint_glyph if painting else raster.draw_glyph)(self.scaled, glyph)
        image, depth = raster.render(), 4 if painting else 1
        if image is None:
            return np.zeros((PATCH, area.width, depth), np.uint8)
        rows = np.frombuffer(image.buffer, np.uint8).reshape(PATCH, -1, depth)
        return rows[::-1, : area.width]

    def _colored(
        self, glyph: int, box: hb.GlyphExtents, area: hb.RasterExtents, x: float, y: float
    ) -> np.ndarray:
        if png := self.scaled.get_glyph_color_png(glyph).data:  # the wheel cannot decode these
            size = max(1, round(box.width / UNITS)), max(1, round(-box.height / UNITS))
            picture = Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGBA").convert("RGBa")
            canvas = Image.new("RGBa", (area.width, PATCH))
            top = max(0, round(PATCH - y - box.y_bearing / UNITS))
            canvas.paste(picture.resize(size, Image.Resampling.BOX), (round(x), top))
            values = np.asarray(canvas)
        else:
            values = self._rastered(hb.RasterPaint(), glyph, area, x, y)[..., [2, 1, 0, 3]]
        ink = (values[..., 3:].astype(np.int16) - values[..., :3]).clip(0)
        return ink if self.color else (ink @ _LUMA).round()[..., None]
