"""Task pretraining: masked words and regions, on each question with its right choice."""

import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from paddle import Tensor

from ernie_vil.core.errors import InputError
from ernie_vil.data.masking import NODE_COLUMNS, Kind, MaskingSettings
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.model.building import load_model, read_tokenizer, start_model
from ernie_vil.model.network import ErnieVil
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.pretraining.masked import (
    REGION_LOSS,
    TOKEN_LOSSES,
    MaskedPairs,
    Pair,
    mask_pairs,
    masked_losses,
)
from ernie_vil.tasks.vcr import workflow
from ernie_vil.tasks.vcr.inputs import Wording, pack_images
from ernie_vil.tasks.vcr.questions import Questions
from ernie_vil.tasks.vcr.recipe import VcrPretrainingRecipe
from ernie_vil.tasks.vcr.task import QuestionTask, Turn

_HEADS = ("words", "regions")
_NO_NODES = np.empty((0, NODE_COLUMNS), np.int16)
_HELD_OUT_BATCH = 64
_QUESTIONS_TO_COUNT_WORDS_IN = 10_000


class VcrPretrainingTask(QuestionTask[MaskedPairs]):
    loss_names = (TOKEN_LOSSES[Kind.WORD], REGION_LOSS)
    recipe: VcrPretrainingRecipe
    examples: Questions

    def collate(self, examples: Sequence[Turn]) -> Batch[MaskedPairs]:
        some = [self.examples[turn.draw.item] for turn in examples]
        pairs, segments = [], []
        for turn, example in zip(examples, some, strict=True):
            choices, label = self.choices(turn, example.question)
            draw = random.Random(f"{self.seed} {turn.draw.epoch} {turn.draw.item} {turn.subtask}")
            pairs.append(Pair(choices[label].tokens, _NO_NODES, True, draw))
            segments.append(choices[label].segments)
        images, regions = pack_images(some, self.recipe.data.max_regions)
        rates = MaskingSettings(**self.recipe.masking.model_dump())
        tokenizer, identity = self.model.tokenizer, self.examples.identity
        masked = mask_pairs(pairs, regions, images, tokenizer, identity, rates, segments)
        counts = masked.counts()
        return Batch(masked, {name: counts[name] for name in self.loss_names}, len(pairs))

    def losses(self, inputs: MaskedPairs, peers: Peers) -> Mapping[str, Tensor]:
        encoder, batch = self.model.encoder, inputs.batch
        texts, images = encoder.read_texts(batch.texts), encoder.read_images(batch.images)
        losses, _ = masked_losses(self.model, inputs, texts, images)
        return {name: losses[name] for name in self.loss_names if name in losses}

    def validate(self) -> Validation | None:
        if self.held_out is None:
            return None
        losses = _held_out_losses(self.model, self.recipe, self.held_out)
        return Validation(-losses["loss"], losses)


def _held_out_losses(
    model: ErnieVil, recipe: VcrPretrainingRecipe, questions: Questions
) -> dict[str, float]:
    """With masks and batches that are the same for every run."""
    train = recipe.train.model_copy(update={"seed": 0, "batch_size": _HELD_OUT_BATCH})
    task = VcrPretrainingTask(model, recipe.model_copy(update={"train": train}), questions)
    return task.mean_losses()


def build(recipe: VcrPretrainingRecipe) -> VcrPretrainingTask:
    questions = workflow.training_questions(recipe)
    features, seed = questions.identity, recipe.train.seed
    size = features.class_size or features.feature_size

    def texts() -> Iterator[np.ndarray]:
        wording = Wording(read_tokenizer(recipe.model), recipe)
        for item in range(0, len(questions), 1 + len(questions) // _QUESTIONS_TO_COUNT_WORDS_IN):
            yield from (text.tokens for text in wording.choices(questions[item].question, 0))

    path = questions.features_path
    model = start_model(recipe.model, _HEADS, features, path, seed, texts=texts, class_size=size)
    held_out = workflow.validation_questions(model, recipe)
    return VcrPretrainingTask(model, recipe, questions, held_out, questions.key())


def evaluate(recipe: VcrPretrainingRecipe, path: Path, split: str, out: Path | None) -> Metrics:
    if out:
        remedy = "Fine-tune this model with a `vcr` recipe, and evaluate that."
        raise InputError("task pretraining has losses, but no result file", out, remedy=remedy)
    model = load_model(path, _HEADS, recipe.model)
    questions = workflow.held_out(model, recipe, split)
    questions.require_labels()
    size = questions.identity.class_size or questions.identity.feature_size
    if size != model.config.class_size:
        problem = (
            f"the region head has {model.config.class_size} outputs; these features need {size}"
        )
        raise InputError(problem, path, remedy="Evaluate a model that this recipe trained.")
    return {**_held_out_losses(model, recipe, questions), "questions": len(questions)}


WORKFLOW = Workflow(
    recipe=VcrPretrainingRecipe,
    build=build,
    evaluate=evaluate,
    check=workflow.check,
    digests=workflow.digests,
    movable=workflow.WORKFLOW.movable,
)
