"""What a model returns. `missing` holds the characters that no font has, if there were any."""

from dataclasses import dataclass

import numpy as np

from ernie_vil.pixel.render import Strip


@dataclass(frozen=True)
class Entity:
    kind: str
    text: str
    start: int
    """The words [start, end)."""
    end: int


@dataclass(frozen=True)
class Tagging:
    words: tuple[str, ...]
    tags: tuple[str, ...]
    probabilities: tuple[float, ...]
    entities: tuple[Entity, ...]
    """Empty unless the model's tags are IOB tags."""
    missing: str


@dataclass(frozen=True)
class Parse:
    words: tuple[str, ...]
    heads: tuple[int, ...]
    """For each word, its head's number from 1, or 0 for the root."""
    relations: tuple[str, ...]
    missing: str


@dataclass(frozen=True)
class Classification:
    label: str | float
    """A number, from a model that was trained on graded values."""
    probabilities: dict[str, float]
    truncated: bool
    """Whether the text was longer than a row, and so was not read to its end."""
    missing: str


@dataclass(frozen=True)
class Answer:
    text: str
    """Empty if the model finds no answer."""
    start: int
    """The context's characters [start, end)."""
    end: int
    score: float
    """The log-odds against no answer, in the window where it was found."""
    truncated: bool
    """Whether the question took over a third of a row, and so was not read to its end."""
    missing: str


@dataclass(frozen=True, eq=False)
class Reconstruction:
    patches: np.ndarray
    """[patches, 16, 16, channels], as rendered."""
    mask: np.ndarray
    """[patches]: those that the model did not see."""
    predicted: np.ndarray
    """`patches`, with the model's drawing in place of the masked ones."""
    loss: float
    missing: str


@dataclass(frozen=True, eq=False)
class Encoding:
    strip: Strip
    states: np.ndarray
    """[patches, width]."""
    class_state: np.ndarray
    """[width]. For a text of several windows, their mean."""
