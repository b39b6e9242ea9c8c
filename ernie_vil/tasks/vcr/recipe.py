"""The settings of VCR, and of task pretraining on it."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from ernie_vil.core.settings import OneOrMore, Settings, Share
from ernie_vil.data.sources import DataSettings
from ernie_vil.tasks.recipe import Recipe

Subtask = Literal["qa", "qar"]
Length = Annotated[int, Field(ge=5)]


class VcrData(DataSettings):
    max_length: Length = 80
    """The most tokens of a question, answer and rationale together."""
    max_regions: Annotated[int, Field(ge=2)] = 100
    """The most regions of a photo, counting ground-truth boxes and the whole photo."""


class VcrSettings(Settings):
    ground_truth_features: OneOrMore[Path] = ()
    """Features at the boxes of each question's objects, under `data.root`."""
    names: Path | None = None
    """A CSV file with a `name` column, under `data.root`. By default, a built-in list."""
    subtasks: OneOrMore[Subtask] = Field(default=("qa", "qar"), min_length=1)
    """Training alternates between these. With only one, `--out` holds the original's rows."""
    qa_max_length: Length | None = None
    """The most tokens of a question and answer together. By default, `data.max_length`."""
    qa_weight: PositiveFloat = 1.0
    """Multiplier of the Q->A loss."""
    qar_weight: PositiveFloat = 1.0
    """Multiplier of the QA->R loss."""
    head_dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Dropout on the fused vector. By default, the network's attention dropout."""


class VcrRecipe(Recipe):
    data: VcrData
    vcr: VcrSettings = Field(default_factory=VcrSettings)

    def max_length(self, subtask: Subtask) -> int:
        return (subtask == "qa" and self.vcr.qa_max_length) or self.data.max_length


class MaskingRates(Settings):
    word_rate: Share = 0.15
    """Tokens picked for prediction (from the paper)."""
    region_rate: Share = 0.15
    """Regions picked for prediction (from the paper)."""


class VcrPretrainingRecipe(VcrRecipe):
    masking: MaskingRates = Field(default_factory=MaskingRates)
