"""Reading a recipe's data before any training, to find all that is wrong in one go."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.data.tokenizer import SPECIAL_TOKENS
from ernie_vil.model.building import ModelSettings, read_tokenizer
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.recipe import Recipe

_SOURCES = "Check the path. The project's data/README.md says where the public data sets come from."


def check_recipe(workflow: Workflow[Any], recipe: Recipe) -> tuple[Metrics, list[InputError]]:
    """Data often comes before the model, so without one all but the tokens is still counted."""
    try:
        read_tokenizer(recipe.model)
    except InputError as no_model:
        with tempfile.TemporaryDirectory() as folder:
            vocab = Path(folder, "vocab.txt")
            vocab.write_text("\n".join(SPECIAL_TOKENS))
            any_model = ModelSettings(config="tiny", vocab=vocab)
            found, faults = _check_splits(workflow, recipe.model_copy(update={"model": any_model}))
        return {split: _without_tokens(found[split]) for split in found}, [no_model, *faults]
    return _check_splits(workflow, recipe)


def _check_splits(workflow: Workflow[Any], recipe: Recipe) -> tuple[Metrics, list[InputError]]:
    found, faults = {}, []
    named = [*recipe.data.train, *filter(None, [recipe.data.validation])]
    for split in dict.fromkeys([*recipe.data.splits, *named]):
        try:
            found[split] = workflow.check(recipe, split)
        except InputError as fault:
            absent = list(_absent_files(recipe, split))
            own = [] if fault.path in absent else [fault]
            own += [InputError("no such file", path, remedy=_SOURCES) for path in absent]
            found[split] = {"error": "\n".join(map(str, own))}
            faults += own
    return found, faults


def _absent_files(recipe: Recipe, split: str) -> Iterator[Path]:
    """A reader stops at the first. Names joined by commas are left to it."""
    paths = recipe.data.files(split) if recipe.data.splits.get(split) else []
    return (path for path in paths if not path.exists() and "," not in str(path))


def _without_tokens(found: Metrics) -> Metrics:
    kept = {
        key: _without_tokens(value) if isinstance(value, dict) else value
        for key, value in found.items()
        if not key.endswith(("_tokens", "_cut"))
    }
    return {key: value for key, value in kept.items() if value != {}}
