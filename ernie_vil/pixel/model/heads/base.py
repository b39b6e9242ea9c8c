"""What every head supplies, and the windows through which a long strip is read."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import paddle
from paddle import Tensor

from ernie_vil.data.ragged import starts_of
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.upload import upload
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.model.encoder import Encoder, sizes_of
from ernie_vil.pixel.render import Renderer

Example = TypeVar("Example")
Details = TypeVar("Details")
Result = TypeVar("Result")
Scores = dict[str, Any]


@dataclass(frozen=True)
class Item(Generic[Details]):
    """One example, rendered. Plain data, since data workers pickle it."""

    rows: list[np.ndarray]
    wanted: np.ndarray
    """The places that the head reads, among these rows and their class tokens."""
    count: int
    """What it adds to the loss's divisor."""
    missing: str
    details: Details


class Head(paddle.nn.Layer, ABC, Generic[Example, Details, Result]):
    loss_names: tuple[str, ...]
    metrics: tuple[str, ...]
    """The scores that may pick a run's best checkpoint. The first does by default."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.label_ids = {label: number for number, label in enumerate(card.labels)}

    @staticmethod
    @abstractmethod
    def read(path: Path, card: Card, renderer: Renderer, *, labelled: bool) -> Sequence[Example]:
        """A data file's examples. If they are to be `labelled` and are not, that is an error."""

    @staticmethod
    def suited(card: Card, examples: Sequence[Example]) -> Card:
        """The card with what the training data decides, such as the labels."""
        return card

    @staticmethod
    @abstractmethod
    def texts(example: Example) -> Iterable[str]:
        """All that will be drawn."""

    @staticmethod
    @abstractmethod
    def respelled(example: Example, change: Callable[[str], str]) -> Example:
        """With each text passed through a function that keeps its length."""

    @abstractmethod
    def prepare(
        self, example: Example, renderer: Renderer, chance: random.Random | None = None
    ) -> Item[Details]:
        """With `chance` it is for training, and gets targets. Runs in data workers: no Paddle."""

    @abstractmethod
    def losses(self, encoder: Encoder, items: Sequence[Item[Details]]) -> dict[str, Tensor]:
        """Sums over the items."""

    @abstractmethod
    def predict(self, encoder: Encoder, items: Sequence[Item[Details]]) -> list[Result]: ...

    @abstractmethod
    def score(self, examples: Sequence[Example], results: Sequence[Result]) -> Scores: ...

    @abstractmethod
    def write(
        self, source: Path, out: Path, examples: Sequence[Example], results: Sequence[Result]
    ) -> None:
        """The file that the task's own scorer reads."""

    def report_cuts(self, examples: Sequence[Example], renderer: Renderer) -> None:
        """Warn of training examples that will not be read to their end."""

    def brief(self, result: Result) -> Any:
        """As much of a result as `score` needs."""
        return result

    def dropped(self, x: Tensor) -> Tensor:
        return dropout(x, self.card.network.hidden_dropout_prob if self.training else 0)


def states_of(encoder: Encoder, items: Sequence[Item[Any]]) -> Tensor:
    """The states that the items want, end to end."""
    starts = starts_of(np.array([sizes_of(item.rows).sum() for item in items]))
    wanted = np.concatenate([item.wanted + at for item, at in zip(items, starts, strict=True)])
    return encoder([row for item in items for row in item.rows], wanted)


def windows(patches: np.ndarray, card: Card) -> tuple[list[np.ndarray], np.ndarray]:
    """Rows that each end in the strip's black patch, and for every patch its most central place."""
    room, count = card.max_patches - 1, len(patches) - 1
    if count <= room:
        return [patches], np.arange(1, count + 2)
    steps = -(-(count - room) // (room - int(room * card.head.overlap)))
    starts = np.linspace(0, count - room, steps + 1).round().astype(np.int64)
    rows = [np.concatenate([patches[start : start + room], patches[-1:]]) for start in starts]
    every = np.arange(count + 1)
    row = np.searchsorted((starts[:-1] + starts[1:] + room) // 2, every, "right")
    return rows, row * (room + 2) + 1 + every - starts[row]


def pool(x: Tensor, sizes: Sequence[int] | np.ndarray, how: str = "mean") -> Tensor:
    """The mean or the maximum of each run of rows."""
    owners = upload(np.repeat(np.arange(len(sizes)), sizes))
    return getattr(paddle.geometric, f"segment_{how}")(x.astype("float32"), owners)


def probabilities(logits: Tensor) -> np.ndarray:
    return paddle.nn.functional.softmax(logits.astype("float32")).numpy()


def by_item(values: np.ndarray, sizes: Iterable[int]) -> list[np.ndarray]:
    return np.split(values, np.cumsum(list(sizes))[:-1])
