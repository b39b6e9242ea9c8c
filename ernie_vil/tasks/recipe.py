"""What every task's recipe holds: a model, its data and how long to train."""

import math

from pydantic import Field, PositiveFloat, PositiveInt

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import OneOrMore, Settings, Share
from ernie_vil.data.sources import DataSettings
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.model.building import ModelSettings


class TrainPlan(TrainSettings):
    """Training settings whose lengths may be given in epochs and in shares of the run."""

    steps: PositiveInt | None = None  # type: ignore[assignment]
    """Updates in the whole run. It wins over `epochs`."""
    epochs: PositiveFloat | None = None
    """Passes over the training data."""
    warmup_share: Share = 0
    """The warm-up as a share of the run, unless `warmup_steps` is given."""
    decay_shares: OneOrMore[Share] = ()
    """Where the rate drops, as shares of the run, unless `decay_steps` is given."""

    def in_steps(self, steps_per_epoch: int, extra_steps: int = 0) -> TrainSettings:
        if not self.steps and not self.epochs:
            raise InputError("the run has no length", remedy="Set train.steps or train.epochs.")
        steps = self.steps or math.ceil((self.epochs or 0) * steps_per_epoch) + extra_steps
        defaults = {
            "warmup_steps": math.ceil(self.warmup_share * steps),
            "decay_steps": [round(share * steps) for share in self.decay_shares],
        }
        given = self.model_dump(include=set(TrainSettings.model_fields), exclude_unset=True)
        return TrainSettings(**{**defaults, **given, "steps": steps})


class Recipe(Settings):
    task: str
    model: ModelSettings = Field(default_factory=ModelSettings)
    data: DataSettings
    train: TrainPlan
