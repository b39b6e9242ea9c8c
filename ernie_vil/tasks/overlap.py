"""Keeps figures honest: no score on examples that the model was trained on, unless asked for."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json
from ernie_vil.core.model_folder import find_model
from ernie_vil.data.training_record import Digests, TrainingRecord
from ernie_vil.engine.checkpoints import STATE_FILE, saved_steps
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.recipe import Recipe

logger = logging.getLogger(__name__)

_ASK = "To get such a figure all the same, marked as that, add data.allow_trained_on=true."


def training_record(workflow: Workflow[Any], recipe: Recipe) -> TrainingRecord:
    """What a run's model will have seen. A new run refuses to validate on any of it."""
    record = TrainingRecord.read(recipe.model.init)
    for name in workflow.training_splits(recipe):
        record = record.adding(_digests(workflow, recipe, name, training=True))
    split = recipe.data.validation
    if split and not saved_steps(recipe.train.output):
        overlap = record.overlap(_digests(workflow, recipe, split, training=False))
        if not _is_asked_for(recipe, split):
            remedy = (
                "Keep its photos out of training with data.exclude or a source's `photo_range`, "
                f"or choose another data.validation. {_ASK}"
            )
            overlap.refuse(f"the validation split {split}", None, remedy)
        if overlap.examples:
            share = f"{overlap.examples:,} of the {overlap.total:,} examples"
            logger.warning(f"warning: {share} of the validation split are also trained on.")
    return record


def marks_for(workflow: Workflow[Any], recipe: Recipe, model: Path, split: str) -> Metrics:
    """What to add to a model's figures on a split. Refuses a split that would flatter it."""
    remedy = f"Evaluate on a split that training left out. {_ASK}"
    if record := TrainingRecord.read(model):
        as_start = recipe.model.model_copy(update={"init": model})  # for its vocabulary
        reading = recipe.model_copy(update={"model": as_start})
        overlap = record.overlap(_digests(workflow, reading, split, training=False))
        if not _is_asked_for(recipe, split):
            overlap.refuse(f"the split {split}", model, remedy)
        marks = overlap.marks()
    elif _names_it_for_training(model, recipe, split):
        if not _is_asked_for(recipe, split):
            raise InputError(f"was trained on the split {split}", model, remedy=remedy)
        marks = {"trained_on": "this split"}
    else:
        marks = {}
    if "trained_on" in marks:
        logger.warning(f"warning: the model was trained on {marks['trained_on']}.")
    return marks


def _is_asked_for(recipe: Recipe, split: str) -> bool:
    return recipe.data.allow_trained_on or split == "train"


def _names_it_for_training(model: Path, recipe: Recipe, split: str) -> bool:
    """For a checkpoint of release 0.1.0, which kept its recipe but no record."""
    if not model.is_dir() or not (state := find_model(model) / STATE_FILE).is_file():
        return False
    data = read_json(state).get("recipe", {}).get("data", {})
    trained_on = [data.get("splits", {}).get(name) for name in data.get("train", ())]
    asked = recipe.data.model_dump(mode="json")["splits"].get(split, ())
    return any(_same_sources(sources or (), asked) for sources in trained_on)


def _same_sources(saved: Sequence[Metrics], asked: Sequence[Metrics]) -> bool:
    return any(old.items() <= new.items() for old in saved for new in asked)


def _digests(workflow: Workflow[Any], recipe: Recipe, split: str, *, training: bool) -> Digests:
    with _quietly():
        return workflow.digests(recipe, split, training) if workflow.digests else {}


@contextmanager
def _quietly() -> Iterator[None]:
    """The task reads the same split, and says what it leaves out."""
    sources = logging.getLogger("ernie_vil.data.sources")
    was_disabled, sources.disabled = sources.disabled, True
    try:
        yield
    finally:
        sources.disabled = was_disabled
