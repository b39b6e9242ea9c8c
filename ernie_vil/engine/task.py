"""What a task gives the trainer. The trainer never asks which task it has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import paddle

from ernie_vil.data.training_record import TrainingRecord

Example = TypeVar("Example")
Inputs = TypeVar("Inputs")


@dataclass(frozen=True)
class Batch(Generic[Inputs]):
    """One micro-batch, collated on the host."""

    inputs: Inputs
    """NumPy arrays and plain data, since data workers pickle it."""
    counts: Mapping[str, float]
    """For each part of the loss, what this batch adds to its divisor. Missing means zero."""
    pairs: int
    """Text-image pairs encoded, for the speed shown to the user."""


@dataclass(frozen=True)
class Peers:
    """What `Task.share` returned for the rest of the global batch, in its order, detached."""

    before: paddle.Tensor | None = None
    after: paddle.Tensor | None = None

    def around(self, own: paddle.Tensor) -> paddle.Tensor:
        """The whole global batch's rows, with gradients reaching only `own`."""
        parts = [rows for rows in (self.before, own, self.after) if rows is not None]
        return paddle.concat(parts) if len(parts) > 1 else own


@dataclass(frozen=True)
class Validation:
    score: float
    """Higher is better. It picks the best checkpoint."""
    metrics: Mapping[str, Any]


class Task(ABC, Generic[Example, Inputs]):
    """A model with its examples and loss.

    A step's loss is the sum, over `loss_names`, of that part's sums over the global batch divided
    by its counts over the global batch, so the way in which a batch is split changes nothing.
    """

    model: paddle.nn.Layer
    loss_names: tuple[str, ...]
    shares_rows = False
    """Whether the loss compares examples with each other, and so needs `share`."""
    overflows_in_fp16 = False
    """If so, `precision: auto` is float32 on a GPU that has no bf16."""
    validates_in_mixed_precision = False
    """Whether `validate` runs in the run's precision. It should, if the task's evaluation does."""
    trained_on = TrainingRecord()
    """All that the model has learned from, this run included. Each checkpoint keeps it."""

    @abstractmethod
    def plan(self, step: int) -> Sequence[Example]:
        """The global batch of a step: a pure function of the seed and the step. No file reads."""

    @abstractmethod
    def collate(self, examples: Sequence[Example]) -> Batch[Inputs]:
        """Read and pack a non-empty run of a plan. Runs in data workers, so it avoids Paddle."""

    @abstractmethod
    def losses(self, inputs: Inputs, peers: Peers) -> Mapping[str, paddle.Tensor]:
        """Sums (not means) of the loss's parts. Parts with nothing to sum may be left out."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the model into an existing, empty folder."""

    @abstractmethod
    def restore(self, folder: Path) -> None:
        """Load into `model` the weights that `save` wrote."""

    def share(self, inputs: Inputs) -> paddle.Tensor:
        """One row per example, which every other micro-batch and process sees as `Peers`.

        Called without gradients, under the dropout seed that `losses` then gets, and only when
        the global batch is split.
        """
        raise NotImplementedError

    def conclude(self) -> None:
        """Derive what depends on the weights, before each planned save. As for `validate`."""

    def validate(self) -> Validation | None:
        """Score held-out data, if there is any. Every process calls it, in eval mode."""
        return None

    def describe(self, example: Example) -> str:
        """Name an example in a message."""
        return str(example)

    def identity(self) -> Mapping[str, Any]:
        """Facts beyond the settings that must not change on resume, such as data digests.

        They are JSON values or typed settings, which may then gain fields in a later release.
        """
        return {}

    def tolerated_changes(self) -> Mapping[str, str]:
        """The facts of `identity` that an upgrade may change, each with what to tell the user."""
        return {}

    def rate_scales(self) -> Mapping[str, float]:
        """Multipliers of the Adam update, not of weight decay, by `named_parameters` name."""
        return {}
