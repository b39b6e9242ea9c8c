"""VQA fine-tuning: sigmoid cross-entropy against each answer's soft score."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.epochs import Draw, Epochs
from ernie_vil.data.packing import PackedBatch
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.model.network import ErnieVil
from ernie_vil.tasks.annotated import AnnotatedTask, Examples, Inputs, pack, summed_cross_entropy
from ernie_vil.tasks.vqa.recipe import VqaRecipe


class VqaTask(AnnotatedTask):
    """The last `extra` of the examples take part in the first `vqa.extra_epochs` only."""

    loss_names = ("answer",)

    def __init__(
        self,
        model: ErnieVil,
        recipe: VqaRecipe,
        examples: Examples,
        validate: Callable[[], Validation] | None = None,
        extra: int = 0,
        calibrate: Callable[[], Calibration] | None = None,
    ) -> None:
        super().__init__(model, recipe, examples, validate)
        self._calibrate = calibrate
        self.extra_epochs = recipe.vqa.extra_epochs
        self.later_epochs = Epochs(examples.count - extra, recipe.train.batch_size, self.seed)
        self.steps_per_epoch = self.later_epochs.steps
        longer = min(self.extra_epochs, recipe.train.epochs or 0)
        self.extra_steps = math.ceil(longer * (self.epochs.steps - self.later_epochs.steps))

    def plan(self, step: int) -> Sequence[Draw]:
        later = step - self.extra_epochs * self.epochs.steps
        if later < 0:
            return self.epochs.at(step)
        return self.later_epochs.at(self.extra_epochs * self.later_epochs.steps + later)

    def conclude(self) -> None:
        if self._calibrate:
            self.model.calibrations["vqa"] = self._calibrate()

    def collate(self, examples: Sequence[Draw]) -> Batch[Inputs]:
        loaded = [self.examples.load(example.item) for example in examples]
        targets = np.stack([example.targets for example in loaded], dtype=np.float32)
        inputs = Inputs(pack(loaded, self.max_regions), targets)
        return Batch(inputs, {"answer": len(loaded)}, len(loaded))

    def losses(self, inputs: Inputs, peers: Peers) -> Mapping[str, Tensor]:
        logits = self.model.answer_logits(inputs.batch)
        return {"answer": summed_cross_entropy(logits, inputs.targets)}


@paddle.no_grad()
def answer_probabilities(model: ErnieVil, batch: PackedBatch) -> np.ndarray:
    """[pairs, answers]: the credit that each answer is expected to earn. Rows need not sum to 1."""
    return F.sigmoid(model.answer_logits(batch)).numpy()
