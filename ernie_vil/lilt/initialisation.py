"""First values of a layout stream that has had no pretraining.

Random tables would have to learn, from millions of pages, that 412 lies next to 413. Here a
coordinate starts as sines and cosines of several wavelengths. The product of two such vectors
peaks where the coordinates agree, so heads can start out attending along a line or a column.
"""

import numpy as np

from ernie_vil.lilt.config import LiltConfig

_LEFT, _TOP, _RIGHT, _BOTTOM, _HEIGHT, _WIDTH = range(6)
_LONGEST, _SHORTEST = 3000, 24  # wavelengths, in thousandths of the page
_SHARPNESS = 3.0  # the score that a head first gives to a perfect match
# What each head first compares: edges of the query's box with edges of the key's.
_HABITS = (
    [(_TOP, _TOP)],
    [(_LEFT, _LEFT)],
    [(_LEFT, _LEFT), (_TOP, _TOP)],
    [(_LEFT, _RIGHT), (_TOP, _TOP)],
    [(_RIGHT, _LEFT), (_TOP, _TOP)],
    [(_LEFT, _LEFT), (_TOP, _BOTTOM)],
)


def layout_start(config: LiltConfig) -> dict[str, np.ndarray]:
    """What replaces the random values of the box tables, their projection and the scores."""
    count = config.box_width // 2
    kept = min(count, config.layout_width // 12)
    if not kept:
        return {}
    angles = np.arange(config.coordinates)[:, None] / np.geomspace(_LONGEST, _SHORTEST, count)
    table = np.zeros((config.coordinates, config.box_width))
    table[:, 0 : 2 * count : 2], table[:, 1 : 2 * count : 2] = (
        wave(2 * np.pi * angles) for wave in (np.sin, np.cos)
    )
    # The stream is narrower than the six tables, so it takes some wavelengths of each.
    columns = _pairs(np.linspace(0, count - 1, kept).round().astype(int))
    rows = (np.arange(6)[:, None] * config.box_width + columns).ravel()
    project = np.zeros((6 * config.box_width, config.layout_width))
    project[rows, np.arange(len(rows))] = 1
    weights = {f"encoder.layout.{axis}.weight": table for axis in "xyhw"}
    weights["encoder.layout.project.weight"] = project
    query, key = _scores(config, kept)
    for layer in range(config.layers):
        weights[f"encoder.layers.{layer}.layout.query.weight"] = query
        weights[f"encoder.layers.{layer}.layout.key.weight"] = key
    return weights


def _scores(config: LiltConfig, kept: int) -> np.ndarray:
    """The query and key matrices."""
    size = config.layout_width // config.heads
    matrices = np.zeros((2, config.layout_width, config.layout_width))
    for head in range(config.heads):
        habit, column = _HABITS[head % len(_HABITS)], head * size
        waves = size // 2 // len(habit)
        # Heads of the first round look far, and those of the second closely.
        low, high = (0, 0.6) if head // len(_HABITS) % 2 == 0 else (0.3, 0.9)
        chosen = _pairs((np.linspace(low, high, waves + 2)[1:-1] * kept).astype(int))
        for edges in habit:
            for matrix, edge in zip(matrices, edges, strict=True):
                matrix[edge * 2 * kept + chosen, column + np.arange(len(chosen))] = 1
            column += len(chosen)
    return matrices * (_SHARPNESS / size**0.5) ** 0.5


def _pairs(waves: np.ndarray) -> np.ndarray:
    """The columns of these wavelengths' sines and cosines."""
    return (2 * waves[:, None] + [0, 1]).ravel()
