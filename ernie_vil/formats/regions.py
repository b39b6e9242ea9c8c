"""One image's regions, as every feature file yields them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Regions:
    """N regions. The whole-image slot is not among them: batching adds it."""

    image_id: str
    width: float
    height: float
    boxes: np.ndarray
    """float32 [N, 4]: x1, y1, x2, y2 in pixels of `width` x `height`."""
    features: np.ndarray
    """float16 or float32 [N, D]."""
    vector: np.ndarray | None = None
    """Float [D]: the whole photo as a vision tower embeds it. Other features have none."""
    class_ids: np.ndarray | None = None
    """Integer [N, K]: a region's K likeliest classes, best first. K is 1 if no more are known."""
    class_probs: np.ndarray | None = None
    """Float [N, K]: their probabilities. None where only the top class is known."""
    photo: Any = field(default=None, repr=False, compare=False)
    """What a grid of cells was made from, so that objects can still be detected in it."""
