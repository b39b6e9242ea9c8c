"""A task that passes over a data set and is saved as a model folder."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import paddle

from ernie_vil.core.model_folder import WEIGHTS
from ernie_vil.engine import processes, trainer
from ernie_vil.engine.task import Example, Inputs, Peers, Task
from ernie_vil.formats.weights import read_safetensors
from ernie_vil.nn.weights import load_weights


class EpochTask(Task[Example, Inputs]):
    steps_per_epoch: int
    extra_steps = 0
    """What epochs that are longer than the rest add to a run."""
    movable: Collection[str] = ()
    """Settings that may change on resume: paths, whose content `identity` covers."""

    def fit(self, recipe: Any) -> Path:
        """`trainer.train`, for a recipe whose `train` group is a `TrainPlan`."""
        settings = recipe.train.in_steps(self.steps_per_epoch, self.extra_steps)
        return trainer.train(self, settings, recipe, self.movable)

    def restore(self, folder: Path) -> None:
        load_weights(self.model, read_safetensors(folder / WEIGHTS), folder / WEIGHTS)

    @paddle.no_grad()
    def mean_losses(self) -> dict[str, float]:
        """Over one epoch, whose batches are the same for any number of processes."""
        sums, counts = Counter[str](), Counter[str]()
        for step in range(self.steps_per_epoch)[processes.rank() :: processes.count()]:
            batch = self.collate(self.plan(step))
            sums.update({name: float(x) for name, x in self.losses(batch.inputs, Peers()).items()})
            counts.update(batch.counts)
        found = processes.gather_objects((sums, counts))
        losses = {
            name: sum(own[name] for own, _ in found) / count
            for name in self.loss_names
            if (count := sum(own[name] for _, own in found))
        }
        return {"loss": sum(losses.values()), **losses}
