"""Where one box lies from another. Boxes are [..., 4]: left, top, right, bottom, from 0 to 1000."""

import numpy as np

OFFSETS = 14


def offsets(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[..., OFFSETS] numbers of about unit size, which do not change if both boxes move alike."""
    a, b = a.astype(np.float32), b.astype(np.float32)
    moved, after, before = b - a, b[..., :2] - a[..., 2:], a[..., :2] - b[..., 2:]
    centres = (moved[..., :2] + moved[..., 2:]) / 2
    lengths = np.concatenate([moved, after, before, centres, distance(a, b)[..., None]], axis=-1)
    same = (moved == 0).all(-1, keepdims=True)
    # A point's difference matters between neighbours, and not across the page.
    return np.concatenate([np.arcsinh(lengths / 4) / 2, overlaps(a, b), same], -1, dtype=np.float32)


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between the nearest edges: 0 for boxes that touch."""
    gaps = np.maximum(np.maximum(b[..., :2] - a[..., 2:], a[..., :2] - b[..., 2:]), 0)
    return np.hypot(gaps[..., 0], gaps[..., 1])


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[..., 2]: the share of the narrower box's width, and the lower's height, that both cover."""
    shared = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    smaller = np.minimum(a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2])
    return np.maximum(shared, 0) / np.maximum(smaller, 1)
