"""A model's probabilities for the choices of a split's questions, and its accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import paddle.nn.functional as F

from ernie_vil.core.errors import InputError
from ernie_vil.data.packing import PackedBatch
from ernie_vil.engine.predicting import predict_all
from ernie_vil.formats.vcr import CHOICES, VcrQuestion
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.metrics.vcr import vcr_hits
from ernie_vil.model.network import ErnieVil
from ernie_vil.tasks.base import Metrics
from ernie_vil.tasks.vcr.inputs import Wording, pack_choices, pack_images
from ernie_vil.tasks.vcr.questions import Example
from ernie_vil.tasks.vcr.recipe import Subtask, VcrRecipe

_PAIRS_IN_BATCH = 128


@dataclass(frozen=True)
class Predictions:
    answers: np.ndarray | None
    """[N, 4]."""
    rationales: np.ndarray | None
    """[N, 1, 4] under the true answer, or [N, 4, 4] under each answer."""

    def rationales_under(self, answers: Sequence[int | None] | np.ndarray) -> np.ndarray:
        assert self.rationales is not None
        if self.rationales.shape[1] == 1:
            return self.rationales[:, 0]
        return self.rationales[np.arange(len(answers)), np.array(answers)]

    def accuracy(self, questions: Sequence[VcrQuestion]) -> Metrics:
        """In percent, with 95% intervals over photos. Q->AR, if it is known, comes last."""
        answers = rationales = None
        if self.answers is not None:
            answers = self.answers.argmax(1).tolist()
        if self.rationales is not None:
            rationales = (
                self.rationales_under([q.answer_label for q in questions]).argmax(1).tolist()
            )
        photos = [question.img_id for question in questions]
        hits = vcr_hits(questions, answers, rationales)
        return {name: percent_report(hits[name], photos) for name in hits}


def predict(
    model: ErnieVil,
    recipe: VcrRecipe,
    examples: Sequence[Example],
    subtasks: Sequence[Subtask],
    under: Literal["true answer", "each answer"] = "true answer",
) -> Predictions:
    """Every process calls this, and gets all the predictions."""
    wording, asks_answer = Wording(model.tokenizer, recipe), "qa" in subtasks
    rationale_groups = ("qar" in subtasks) * (CHOICES if under == "each answer" else 1)
    groups = asks_answer + rationale_groups

    def contexts(question: VcrQuestion) -> list[int | None]:
        given = range(CHOICES) if under == "each answer" else [question.answer_label]
        return [*[None] * asks_answer, *(given if rationale_groups else [])]

    def collate(items: range) -> PackedBatch:
        some = [examples[item] for item in items]
        choices = [
            [
                text
                for answer in contexts(one.question)
                for text in wording.choices(one.question, answer)
            ]
            for one in some
        ]
        return pack_choices(choices, pack_images(some, recipe.data.max_regions)[0])

    def probabilities(batch: PackedBatch) -> np.ndarray:
        fused = model.fused(batch)
        found = np.empty((len(batch.images.lengths), groups, CHOICES), np.float32)
        for subtask in subtasks:
            logits = model.heads[f"vcr_{subtask}"](fused).astype("float32").reshape(found.shape)
            own = slice(0, 1) if subtask == "qa" else slice(asks_answer, None)
            found[:, own] = F.softmax(logits).numpy()[:, own]
        return found

    size = _PAIRS_IN_BATCH // (groups * CHOICES)
    found = np.array(predict_all(len(examples), collate, probabilities, size))
    if len(broken := np.flatnonzero(np.isnan(found).any((1, 2)))):
        problem = f"the scores of {examples[broken[0]].question.annot_id} are not numbers"
        raise InputError(problem, remedy="Check its features, and the model's weights.")
    return Predictions(
        found[:, 0] if asks_answer else None, found[:, asks_answer:] if rationale_groups else None
    )
