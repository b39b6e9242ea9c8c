"""What the Python API returns. Lists of them are sorted best first."""

from dataclasses import dataclass

import numpy as np

from ernie_vil.core.errors import InputError


@dataclass(frozen=True)
class Encoding:
    """The last layer's view of one text of T tokens with one image of N regions."""

    tokens: list[str]
    """Word pieces, with [CLS] and [SEP]."""
    boxes: np.ndarray
    """[N + 1, 4]: x1, y1, x2, y2 in the photo's pixels. The first is the whole photo."""
    text_states: np.ndarray
    """[T, hidden_size]"""
    region_states: np.ndarray
    """[N + 1, v_hidden_size]"""
    text_pooled: np.ndarray
    """[co_hidden_size]"""
    image_pooled: np.ndarray
    """[co_hidden_size]"""


@dataclass(frozen=True)
class Answer:
    text: str
    score: float
    """The credit that it is expected to earn, from 0 to 1. Scores need not add up to 1."""


@dataclass(frozen=True)
class Label:
    name: str
    probability: float


@dataclass(frozen=True)
class Grounding:
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in pixels of the upright photo."""
    score: float
    """The overlap with the target that the model expects, from 0 to 1."""
    region: int
    """Its row in the image's `Regions`."""


@dataclass(frozen=True)
class Filling:
    words: str
    probability: float
    text: str
    """The caption with `words` in place of the blank."""


def best_first(scores: np.ndarray, top: int) -> list[int]:
    """Where the `top` highest scores are. Ties keep their order."""
    require_top(top)
    bar = np.partition(scores, -top)[-top] if top < len(scores) else -np.inf
    contenders = np.flatnonzero(scores >= bar)
    return contenders[np.argsort(-scores[contenders], kind="stable")[:top]].tolist()


def require_top(top: int) -> None:
    if top < 1:
        raise InputError(f"top is {top}", remedy="Ask for at least one result.")
