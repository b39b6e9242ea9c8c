"""From a YAML recipe to a finished run, for any model family."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ernie_vil.core.settings import Settings, read_yaml, validate, with_overrides
from ernie_vil.core.shipped import shipped_or_local
from ernie_vil.engine.epoch_task import EpochTask

R = TypeVar("R", bound=Settings)


def recipe_values(path: str | os.PathLike, overrides: Iterable[str] = ()) -> dict[str, Any]:
    """A local or shipped recipe, with `key=value` overrides."""
    return with_overrides(read_yaml(shipped_or_local(Path(path))), overrides)


@dataclass(frozen=True)
class Training(Generic[R]):
    """All that a family gives the train command."""

    recipe: type[R]
    """Its `train` group is a `TrainPlan`."""
    build: Callable[[R], EpochTask[Any, Any]]

    def read_recipe(self, path: str | os.PathLike, overrides: Iterable[str] = ()) -> R:
        return validate(self.recipe, recipe_values(path, overrides), Path(path))

    def train(self, recipe: R) -> Path:
        """Train, or go on training. Returns the last checkpoint."""
        return self.build(recipe).fit(recipe)
