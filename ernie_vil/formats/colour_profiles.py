"""Photos whose colour profile makes them look quite unlike their stored values."""

import functools
import io
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

# Mean change of the test colours, of 255. Display P3 and Adobe RGB stay below it: they look nearly
# right as they are, and the networks were trained on such photos unconverted.
_VISIBLE_SHIFT = 16
_TEST_LEVELS = (64, 128, 192)


def in_srgb(image: Image.Image) -> Image.Image:
    """Convert ProPhoto RGB, linear light, a printer's CMYK and the like."""
    profile = image.info.get("icc_profile")
    if not isinstance(profile, bytes) or image.mode not in ("RGB", "RGBA", "CMYK"):
        return image
    transform = _transform(profile, image.mode)
    return transform.apply(image) if transform else image


@functools.lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> Any:
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            mode.replace("CMYK", "RGB"),
            flags=ImageCms.Flags.NOCACHE,  # so that threads may share it
        )
    except (ImageCms.PyCMSError, OSError):  # viewers too pass over a damaged profile
        return None
    colours = np.array(list(product(_TEST_LEVELS, repeat=len(mode))), np.uint8)
    test = Image.frombytes(mode, (len(colours), 1), colours.tobytes())
    stored, shown = (np.asarray(x.convert("RGB"), int) for x in (test, transform.apply(test)))
    return transform if np.abs(shown - stored).mean() > _VISIBLE_SHIFT else None
