"""What the tasks of the two-stream model share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import paddle

from ernie_vil.core.errors import InputError
from ernie_vil.data.tokenizer import USUAL_POSITIONS
from ernie_vil.data.training_record import Digests
from ernie_vil.engine.epoch_task import EpochTask
from ernie_vil.engine.task import Example, Inputs
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.rates import rate_scales
from ernie_vil.model.saved import save_model
from ernie_vil.nn.weights import weights_digest
from ernie_vil.tasks.recipe import Recipe

R = TypeVar("R", bound=Recipe)
Metrics = dict[str, Any]


class TwoStreamTask(EpochTask[Example, Inputs]):
    model: ErnieVil
    data_key: str
    """A digest of the training data's content. A run resumes only on the same."""

    def __init__(self, model: ErnieVil, recipe: Recipe) -> None:
        require_length(model, recipe.data.max_length)
        self.model, self.seed = model, recipe.train.seed
        self._rate_scales = rate_scales(model, recipe.model)
        self._start = recipe.model

    def save(self, folder: Path) -> None:
        save_model(self.model, folder)

    def rate_scales(self) -> Mapping[str, float]:
        return self._rate_scales

    def identity(self) -> Mapping[str, Any]:
        # The trainer asks before it restores a checkpoint, so these are the first weights.
        encoder, has_init = self.model.encoder, self._start.init is not None
        start: dict[str, Any] = {"the weights of model.init": has_init and weights_digest(encoder)}
        if not has_init:
            text = paddle.nn.LayerList(encoder.text_prefix_layers())
            start["the weights of model.text_encoder"] = (
                weights_digest(text) if self._start.text_encoder else None
            )
        return {
            "training data": self.data_key,
            **start,
            "vocabulary": self.model.tokenizer.digest,
            "network": self.model.config,
            "rate multipliers": {name: x for name, x in self._rate_scales.items() if x != 1},
        }


@dataclass(frozen=True, kw_only=True)
class Workflow(Generic[R]):
    """What the commands can do with a task. `registry.TASKS` names the built-in ones."""

    recipe: type[R]
    build: Callable[[R], TwoStreamTask[Any, Any]]
    """The task, ready to train."""
    evaluate: Callable[[R, Path, str, Path | None], Metrics]
    """(recipe, model folder, split, result file) to metrics. Every process calls it."""
    check: Callable[[R, str], Metrics]
    """Read one split without a network: counts, lengths and what is missing."""
    digests: Callable[[R, str, bool], Digests] | None = None
    """(recipe, split, whether for training) to its examples' digests, for the training record."""
    training_splits: Callable[[R], Sequence[str]] = attrgetter("data.train")
    movable: Sequence[str] = ()
    """The task's own settings that may change on resume."""


def require_length(model: ErnieVil, max_length: int) -> None:
    """A recipe that asks for a length gets it. The default means as much as the network reads."""
    limit = model.config.max_position_embeddings
    if model.config.has_joint_part and limit < max_length != USUAL_POSITIONS:
        problem = f"texts may have {max_length} tokens, but the model has {limit} positions"
        raise InputError(problem, remedy=f"Set data.max_length to {limit} or less.")
