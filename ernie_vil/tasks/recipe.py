"""What every task's recipe holds: a model, its data and how long to train."""

from pydantic import Field

from ernie_vil.core.settings import Settings
from ernie_vil.data.sources import DataSettings
from ernie_vil.engine.settings import TrainPlan
from ernie_vil.model.building import ModelSettings


class Recipe(Settings):
    task: str
    model: ModelSettings = Field(default_factory=ModelSettings)
    data: DataSettings
    train: TrainPlan
