"""VQA's own settings. The head's width is `model.network.answer_hidden_size`."""

from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt

from ernie_vil.core.settings import OneOrMore, Settings
from ernie_vil.metrics.vqa import ANSWER_LIST_SIZE
from ernie_vil.tasks.recipe import Recipe


class VqaSettings(Settings):
    answers: Path | None = None
    """The answer list, under `data.root`. Without one, it is built from the training answers."""
    answer_count: PositiveInt = ANSWER_LIST_SIZE
    """The most answers that a built list holds."""
    extra_splits: OneOrMore[str] = ()
    """Splits that join `data.train` for the first epochs only, such as Visual Genome's."""
    extra_epochs: NonNegativeInt = 2
    """The number of epochs that use `extra_splits` (the original's `vg_init_epochs`)."""


class VqaRecipe(Recipe):
    vqa: VqaSettings = Field(default_factory=VqaSettings)
