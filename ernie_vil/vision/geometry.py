"""Choosing boxes and pooling patches over them. Boxes are x1, y1, x2, y2 as shares of the photo."""

import numpy as np

from ernie_vil.metrics.boxes import iou

SAME_PLACE = 0.7
"""The IoU above which a box only repeats a better one."""


def corners(centred: np.ndarray) -> np.ndarray:
    """From DETR's centre and size, cut off at the photo's edges."""
    centre, half = centred[..., :2], centred[..., 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=-1).clip(0, 1)


def choose(
    boxes: np.ndarray, scores: np.ndarray, *, threshold: float, fewest: int, most: int
) -> np.ndarray:
    """Indices of the boxes above the threshold, best first, made up to `fewest` with others.

    On small photos DETR finds one object many times over. A repeat would let the model read a
    masked region off its twin, so repeats are taken only when nothing else is left.
    """
    kept: list[int] = []
    repeats: list[int] = []
    overlaps = iou(boxes[:, None], boxes)
    for index in np.argsort(-scores, kind="stable"):
        if len(kept) >= (most if scores[index] > threshold else fewest):
            break
        is_repeat = overlaps[index, kept].max(initial=0) > SAME_PLACE
        (repeats if is_repeat else kept).append(index)
    return np.array(kept + repeats[: max(0, fewest - len(kept))])


def grid(fewest: int) -> np.ndarray:
    """The coarsest square grid with at least `fewest` cells, row by row."""
    side = int(np.ceil(np.sqrt(fewest)))
    rows, columns = np.divmod(np.arange(side * side), side)
    return np.stack([columns, rows, columns + 1, rows + 1], axis=1) / side


def pooling_shares(boxes: np.ndarray, side: int) -> np.ndarray:
    """[boxes, side * side]: how much of each box lies on each patch."""
    sliver = 1e-3  # a box with no area reads the patch that it lies on
    starts = (boxes[:, :2, None].astype(np.float64) * side).clip(0, side - sliver)
    ends = np.maximum(boxes[:, 2:, None] * side, starts + sliver)
    edges = np.arange(side)
    covered = (np.minimum(ends, edges + 1) - np.maximum(starts, edges)).clip(0)
    across, down = (covered / covered.sum(axis=2, keepdims=True)).swapaxes(0, 1)
    return (down[:, :, None] * across[:, None]).reshape(len(boxes), side * side).astype(np.float32)
