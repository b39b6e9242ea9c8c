"""Pretraining as the commands see it."""

from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.captioned import (
    caption_digests,
    check_captions,
    load_on_captions,
    start_on_captions,
)
from ernie_vil.tasks.pretraining.task import PretrainingRecipe, PretrainingTask, for_held_out

_HEADS = ("words", "regions", "match")


def build(recipe: PretrainingRecipe) -> PretrainingTask:
    heads = [*_HEADS, "contrast"] if recipe.pretraining.contrast else _HEADS
    model, corpus = start_on_captions(recipe, heads, graphs=True, kept_heads=["contrast"])
    return PretrainingTask(model, recipe, corpus)


def evaluate(recipe: PretrainingRecipe, path: Path, split: str, out: Path | None) -> Metrics:
    if out:
        remedy = "For zero-shot retrieval scores, evaluate this model with a retrieval recipe."
        raise InputError("pretraining has losses, but no result file", out, remedy=remedy)
    model, corpus = load_on_captions(recipe, path, _HEADS, split, graphs=True)
    return {**for_held_out(model, recipe, corpus).mean_losses(), "captions": len(corpus)}


WORKFLOW = Workflow(
    recipe=PretrainingRecipe,
    build=build,
    evaluate=evaluate,
    check=check_captions,
    digests=caption_digests,
    movable=["pretraining.hard_negatives"],
)
