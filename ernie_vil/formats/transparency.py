"""Choosing the ground on which a transparent picture shows all that is drawn on it."""

import numpy as np
from PIL import Image, ImageFilter

WHITE, GREY, BLACK = 255, 128, 0
_LIGHT, _DARK = 200, 90  # of 255: what is lost on white, and what is lost on black
_LEAST_LETTERING = 3e-4  # of the picture: about two small words on a chart


def flatten(image: Image.Image) -> Image.Image:
    """An opaque copy: on white, unless that would hide something."""
    image = image.convert("RGBA")
    if image.getchannel("A").getextrema()[0] == 255:
        return image
    shade = _ground_for(image)
    return Image.alpha_composite(Image.new("RGBA", image.size, (shade,) * 3), image)


def _ground_for(image: Image.Image) -> int:
    alpha = image.getchannel("A")
    # Lettering and lines have little ink around them. A white panel or a cut-out photo has much.
    around = np.asarray(alpha.filter(ImageFilter.BoxBlur(max(4, max(image.size) // 50))))
    brightness, ink = np.asarray(image.convert("L")), np.asarray(alpha) > 96
    light, strokes = ink & (brightness > _LIGHT), ink & (around < 96)
    light_strokes, dark_strokes = (light & strokes).sum(), (strokes & (brightness < _DARK)).sum()
    if not dark_strokes and light.sum() > 0.99 * ink.sum():  # a white logo, however bold
        return BLACK
    if light_strokes < max(_LEAST_LETTERING * ink.size, dark_strokes / 5):
        return WHITE
    return BLACK if dark_strokes < light_strokes / 10 else GREY
