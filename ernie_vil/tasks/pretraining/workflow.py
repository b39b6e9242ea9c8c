"""Pretraining as the commands see it."""

from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.data.corpus import Corpus
from ernie_vil.model.network import ErnieVil
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.captioned import (
    caption_digests,
    check_captions,
    held_out,
    load_on_captions,
    start_on_corpus,
    training_corpus,
)
from ernie_vil.tasks.pretraining.graph_task import GraphPretrainingTask
from ernie_vil.tasks.pretraining.recipe import PretrainingRecipe
from ernie_vil.tasks.pretraining.signal import Signal
from ernie_vil.tasks.pretraining.task import BasePretraining, PretrainingTask
from ernie_vil.tasks.vqa.head import PHOTOS_TO_AVERAGE, prepare_answer_head

_HEADS = ("words", "regions", "match")
_HELD_OUT_BATCH = 64


def build(recipe: PretrainingRecipe) -> BasePretraining[Any]:
    corpus = training_corpus(recipe, graphs=True)
    signal = Signal(corpus, recipe.data.train, recipe.signal)
    counts = signal.answers().most_common(recipe.signal.answer_count)
    heads = [*_HEADS, *["contrast"] * recipe.pretraining.contrast]
    heads += [*["vqa"] * bool(counts), *["refcoco"] * bool(signal.count("phrase"))]
    options: dict[str, Any] = {"boxes_compete": True} if "refcoco" in heads else {}
    answers = [answer for answer, _ in counts] or None
    model = start_on_corpus(
        recipe, corpus, heads, kept_heads=["contrast"], answers=answers, **options
    )
    if counts:
        prior = np.array([count for _, count in counts]) / (signal.count("question") + 1)
        photos = corpus.photos.positions[:PHOTOS_TO_AVERAGE].tolist()
        prepare_answer_head(model, prior, map(corpus.features.read, photos))
    task = _task(model, recipe, corpus, signal)
    if split := recipe.data.validation:
        task.held_out = held_out(model, recipe, split, graphs=True)
        task.validation = _for_held_out(model, recipe, task.held_out, split)
    return task


def _task(
    model: ErnieVil, recipe: PretrainingRecipe, corpus: Corpus, signal: Signal
) -> BasePretraining[Any]:
    if model.config.towers or recipe.signal.is_on:
        return GraphPretrainingTask(model, recipe, corpus, signal)
    return PretrainingTask(model, recipe, corpus)


def _for_held_out(
    model: ErnieVil, recipe: PretrainingRecipe, corpus: Corpus, split: str
) -> BasePretraining[Any]:
    """The task on other captions, with masks and batches that are the same for every run."""
    easy = {"hard_share": 0, "feature_dropout": 0}
    plain = {
        "train": recipe.train.model_copy(update={"seed": 0, "batch_size": _HELD_OUT_BATCH}),
        "pretraining": recipe.pretraining.model_copy(update=easy),
    }
    untrained = {"questions": "vqa", "phrases": "refcoco"}
    off = {name: 0 for name, head in untrained.items() if head not in model.heads}
    signal = Signal(corpus, [split], recipe.signal.model_copy(update=off))
    return _task(model, recipe.model_copy(update=plain), corpus, signal)


def evaluate(recipe: PretrainingRecipe, path: Path, split: str, out: Path | None) -> Metrics:
    if out:
        remedy = "For zero-shot retrieval scores, evaluate this model with a retrieval recipe."
        raise InputError("pretraining has losses, but no result file", out, remedy=remedy)
    model, corpus = load_on_captions(recipe, path, _HEADS, split, graphs=True)
    return {**_for_held_out(model, recipe, corpus, split).mean_losses(), "captions": len(corpus)}


WORKFLOW = Workflow(
    recipe=PretrainingRecipe,
    build=build,
    evaluate=evaluate,
    check=check_captions,
    digests=caption_digests,
    movable=["pretraining.hard_negatives"],
)
