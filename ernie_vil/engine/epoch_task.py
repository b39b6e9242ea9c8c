"""A task that passes over a data set and is saved as a model folder."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ernie_vil.core.model_folder import WEIGHTS
from ernie_vil.data.epochs import Epochs
from ernie_vil.engine import trainer
from ernie_vil.engine.predicting import predict_in_shares
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.engine.task import Example, Inputs, Peers, Task
from ernie_vil.formats.weights import read_safetensors
from ernie_vil.nn.weights import load_weights


class EpochTask(Task[Example, Inputs]):
    epochs: Epochs
    steps_per_epoch: int
    extra_steps = 0
    """What epochs that are longer than the rest add to a run."""
    movable: Collection[str] = ()
    """Settings that may change on resume: paths, whose content `identity` covers."""

    def shuffle(self, count: int, train: TrainSettings) -> None:
        """Make each epoch show `count` examples once, in its own order."""
        self.epochs = Epochs(count, train.batch_size, train.seed)
        self.steps_per_epoch = self.epochs.steps

    def plan(self, step: int) -> Sequence[Any]:
        return self.epochs.at(step)

    def fit(self, recipe: Any) -> Path:
        """`trainer.train`, for a recipe whose `train` group is a `TrainPlan`."""
        settings = recipe.train.in_steps(self.steps_per_epoch, self.extra_steps)
        return trainer.train(self, settings, recipe, self.movable)

    def save(self, folder: Path) -> None:
        self.model.save(folder)

    def restore(self, folder: Path) -> None:
        load_weights(self.model, read_safetensors(folder / WEIGHTS), folder / WEIGHTS)

    def mean_losses(self) -> dict[str, float]:
        """Over one epoch, whose batches are the same for any number of processes."""

        def measure(step: int) -> tuple[dict[str, float], Mapping[str, float]]:
            batch = self.collate(self.plan(step))
            losses = self.losses(batch.inputs, Peers())
            return {name: float(x) for name, x in losses.items()}, batch.counts

        found = predict_in_shares(range(self.steps_per_epoch), partial(map, measure))
        losses = {
            name: sum(own.get(name, 0) for own, _ in found) / count
            for name in self.loss_names
            if (count := sum(own.get(name, 0) for _, own in found))
        }
        return {"loss": sum(losses.values()), **losses}
