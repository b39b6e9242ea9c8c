"""VCR fine-tuning. An example is a question with its four choices; steps alternate the subtasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.array_cache import key_of
from ernie_vil.data.epochs import Draw, Epochs
from ernie_vil.data.packing import PackedBatch
from ernie_vil.engine.task import Batch, Inputs, Peers, Validation
from ernie_vil.formats.vcr import CHOICES, VcrQuestion
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.upload import upload
from ernie_vil.tasks.base import TwoStreamTask, require_length
from ernie_vil.tasks.vcr.inputs import Text, Wording, pack_choices, pack_images
from ernie_vil.tasks.vcr.predictions import predict
from ernie_vil.tasks.vcr.questions import Example, Questions
from ernie_vil.tasks.vcr.recipe import Subtask, VcrRecipe


class Turn(NamedTuple):
    subtask: Subtask
    draw: Draw


class QuestionTask(TwoStreamTask[Turn, Inputs]):
    """Each batch of questions takes one step for each subtask."""

    def __init__(
        self,
        model: ErnieVil,
        recipe: VcrRecipe,
        examples: Sequence[Example],
        held_out: Questions | None = None,
        data_key: str = "",
    ) -> None:
        super().__init__(model, recipe)
        require_length(model, recipe.max_length("qa"))
        self.recipe, self.examples, self.held_out = recipe, examples, held_out
        self.wording = Wording(model.tokenizer, recipe)
        self.data_key = key_of(data_key, self.wording.names)
        self.epochs = Epochs(len(examples), recipe.train.batch_size, self.seed)
        self.steps_per_epoch = self.epochs.steps * len(recipe.vcr.subtasks)

    def plan(self, step: int) -> Sequence[Turn]:
        batch, turn = divmod(step, len(self.recipe.vcr.subtasks))
        return [Turn(self.recipe.vcr.subtasks[turn], draw) for draw in self.epochs.at(batch)]

    def describe(self, example: Turn) -> str:
        return f"{self.examples[example.draw.item].question.annot_id} ({example.subtask})"

    def choices(self, turn: Turn, question: VcrQuestion) -> tuple[list[Text], int]:
        """The four texts, and which is right. People get new names in each epoch."""
        answer, label = None, question.answer_label
        if turn.subtask == "qar":
            answer, label = question.answer_label, question.rationale_label
        assert label is not None
        return self.wording.choices(question, answer, (self.seed, turn.draw.epoch)), label


@dataclass(frozen=True)
class VcrInputs:
    subtask: Subtask
    batch: PackedBatch
    """Four pairs for each question."""
    labels: np.ndarray


class VcrTask(QuestionTask[VcrInputs]):
    loss_names = ("qa", "qar")

    def collate(self, examples: Sequence[Turn]) -> Batch[VcrInputs]:
        some = [self.examples[turn.draw.item] for turn in examples]
        choices, labels = zip(
            *(self.choices(turn, one.question) for turn, one in zip(examples, some, strict=True)),
            strict=True,
        )
        batch = pack_choices(choices, pack_images(some, self.recipe.data.max_regions)[0])
        subtask, pairs = examples[0].subtask, len(batch.pairs)
        return Batch(VcrInputs(subtask, batch, np.array(labels)), {subtask: pairs}, pairs)

    def losses(self, inputs: VcrInputs, peers: Peers) -> Mapping[str, Tensor]:
        model, settings = self.model, self.recipe.vcr
        rate = settings.head_dropout
        rate = model.config.attention_probs_dropout_prob if rate is None else rate
        fused = dropout(model.fused(inputs.batch), rate * model.training)
        targets = upload(np.eye(CHOICES, dtype=np.float32)[inputs.labels].reshape(-1, 1))
        weights = {"qa": settings.qa_weight, "qar": settings.qar_weight}
        # As in the original, the idle head gets a gradient of zero, so its momentum still moves it.
        return {
            subtask: (weights[subtask] if subtask == inputs.subtask else 0)
            * F.binary_cross_entropy_with_logits(
                model.heads[f"vcr_{subtask}"](fused).astype("float32"), targets, reduction="sum"
            )
            for subtask in settings.subtasks
        }

    def validate(self) -> Validation | None:
        if self.held_out is None:
            return None
        found = predict(self.model, self.recipe, self.held_out, self.recipe.vcr.subtasks)
        metrics = found.accuracy(self.held_out.all_questions())
        return Validation(list(metrics.values())[-1]["accuracy"], metrics)
