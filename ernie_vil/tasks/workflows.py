"""Recipes in, runs and metrics out, for any task."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import paddle

from ernie_vil.core.errors import InputError
from ernie_vil.core.outputs import refuse_if_output
from ernie_vil.core.settings import validate, with_overrides
from ernie_vil.engine import checkpoints, devices
from ernie_vil.engine.recipes import recipe_values
from ernie_vil.engine.results import describe_model
from ernie_vil.tasks import original_recipes, overlap
from ernie_vil.tasks.base import Metrics
from ernie_vil.tasks.checking import check_recipe
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.registry import workflow_of

# Paths may change between machines: the task's identity covers what they hold.
_MOVABLE = (
    "data.root", "data.features", "data.splits", "data.exclude", "data.max_missing",
    "data.allow_trained_on",
    "model.init", "model.config", "model.vocab", "model.text_encoder",
    "model.rate_multipliers_file",
)  # fmt: skip


def make_recipe(
    values: Mapping[str, Any], overrides: Iterable[str] = (), source: Path | None = None
) -> Recipe:
    values = with_overrides(values, overrides)
    recipe = validate(workflow_of(values.get("task"), source).recipe, values, source)
    for path in recipe.data.files(*filter(recipe.data.splits.get, recipe.data.splits)):
        refuse_if_output(path)
    return recipe


def read_recipe(
    path: Path, overrides: Iterable[str] = (), purpose: original_recipes.Purpose = "train"
) -> Recipe:
    """A YAML recipe, or the original's `model_conf` with its task files for that purpose."""
    overrides = list(overrides)
    if original_recipes.is_model_conf(path):
        return converted_recipe(original_recipes.convert(path, overrides, purpose))
    recipe = make_recipe(recipe_values(path), overrides, path)
    return _for_own_data(recipe, with_overrides({}, overrides).get("data", {}).get("splits", {}))


def _for_own_data(recipe: Recipe, given: Collection[str]) -> Recipe:
    """A benchmark's recipe, pointed at other training data, loses the splits that are not there."""
    data = recipe.data
    if set(given).isdisjoint(data.train):
        return recipe
    used = {*given, *workflow_of(recipe.task).training_splits(recipe), data.validation}
    splits = {
        name: sources
        for name, sources in data.splits.items()
        if name in used or any(source.under(data.root).path.exists() for source in sources)
    }
    return recipe.model_copy(update={"data": data.model_copy(update={"splits": splits})})


def converted_recipe(converted: original_recipes.Converted) -> Recipe:
    try:
        return make_recipe(converted.values(), converted.overrides, converted.model_conf)
    except InputError as error:
        raise converted.in_own_words(error) from None


def train(recipe: Recipe) -> Path:
    """Train, or go on training. Returns the last checkpoint."""
    workflow, recipe = workflow_of(recipe.task), _with_length_as_begun(recipe)
    task = workflow.build(recipe)
    task.trained_on = overlap.training_record(workflow, recipe)
    task.movable = [*_MOVABLE, *workflow.movable]
    return task.fit(recipe)


def _with_length_as_begun(recipe: Recipe) -> Recipe:
    """0.1.0 cut texts at 48 tokens unless told otherwise, and its runs go on in that way."""
    run = recipe.train.output
    if "max_length" in recipe.data.model_fields_set or not (steps := checkpoints.saved_steps(run)):
        return recipe
    begun = checkpoints.read_state(checkpoints.path_of(run, max(steps)))["recipe"].get("data", {})
    length = {"max_length": begun.get("max_length", recipe.data.max_length)}
    return recipe.model_copy(update={"data": recipe.data.model_copy(update=length)})


def evaluate(recipe: Recipe, model: Path, split: str, out: Path | None = None) -> Metrics:
    workflow = workflow_of(recipe.task)
    marks = overlap.marks_for(workflow, recipe, model, split)
    with paddle.no_grad(), devices.autocast(recipe.train.precision):
        metrics = workflow.evaluate(recipe, model, split, out)
    return {**metrics, "split": split, **marks, **describe_model(model)}


def check(recipe: Recipe) -> tuple[Metrics, list[InputError]]:
    """What each split holds, and what is wrong with those that cannot be read."""
    return check_recipe(workflow_of(recipe.task), recipe)
