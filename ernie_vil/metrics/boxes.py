"""Overlap of boxes, and accuracy on referring expressions.

Boxes are x1, y1, x2, y2 on a continuous plane: COCO's x, y, w, h is x, y, x + w, y + h, and a
side is x2 - x1. That gives the same IoU as MAttNet's inclusive pixels (x2 = x + w - 1, sides + 1).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ernie_vil.formats.refer import Box, Expression

HIT_IOU = 0.5
CONVENTION = "IoU >= 0.5, with sides x2 - x1 (as MAttNet)"


def area(boxes: ArrayLike) -> np.ndarray:
    """[..., 4] -> [...]."""
    corners = np.asarray(boxes, dtype=np.float64)
    return (corners[..., 2:] - corners[..., :2]).clip(min=0).prod(axis=-1)


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """[..., 4] and [..., 4], broadcast -> [...]. Boxes without area overlap nothing."""
    a, b = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    corners = [np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])]
    shared = area(np.concatenate(corners, axis=-1))
    return shared / np.maximum(area(a) + area(b) - shared, np.finfo(np.float64).tiny)


def rescale(
    boxes: ArrayLike, from_size: tuple[float, float], to_size: tuple[float, float]
) -> np.ndarray:
    """Move boxes between two frames of one photo, each given as (width, height)."""
    return np.asarray(boxes, dtype=np.float64) * np.tile(np.divide(to_size, from_size), 2)


def referring_hits(expressions: Sequence[Expression], boxes: Sequence[Box]) -> np.ndarray:
    """Whether each box, in its expression's frame, finds the target."""
    if len(expressions) != len(boxes):
        raise ValueError(f"{len(boxes)} boxes for {len(expressions)} expressions")
    return np.array([_overlap(*pair) for pair in zip(expressions, boxes, strict=True)]) >= HIT_IOU


def _overlap(expression: Expression, box: Box) -> float:
    """The original counts a hit by the IoU stored beside a candidate, so that one comes first."""
    if expression.box is None:
        raise ValueError(f"expression {expression.expression_id} has no target")
    if expression.candidates is not None and expression.overlaps is not None:
        same = np.abs(expression.candidates - np.asarray(box)).max(axis=1) < 0.01
        if same.any():
            return float(expression.overlaps[same.argmax()])
    return float(iou(expression.box, box))
