"""What the Python API returns. Lists of them are sorted best first."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from ernie_vil.core.errors import InputError


class Calibrated(Protocol):
    @property
    def probability(self) -> float | None: ...


R = TypeVar("R", bound=Calibrated)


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
    probability: float | None = None
    """The same, calibrated on held-out questions. None if training had none."""


@dataclass(frozen=True)
class Label:
    name: str
    probability: float


@dataclass(frozen=True)
class Grounding:
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in pixels of the upright photo."""
    score: float
    """From 0 to 1: the box's share among the photo's boxes, or its expected overlap."""
    region: int
    """Its row in what `Model.objects` gives for the image."""
    probability: float | None = None
    """The chance that the phrase is true of this box. None if the model is not calibrated."""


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


def at_least(results: list[R], probability: float, model: Path) -> list[R]:
    if probability <= 0:
        return results
    if any(result.probability is None for result in results):
        remedy = "Ask for no least probability, or use the ready model."
        raise InputError("this model's scores are not calibrated", model, remedy=remedy)
    return [result for result in results if (result.probability or 0) >= probability]


def require_top(top: int) -> None:
    if top < 1:
        raise InputError(f"top is {top}", remedy="Ask for at least one result.")
