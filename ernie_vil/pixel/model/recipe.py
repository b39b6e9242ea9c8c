"""A PIXEL recipe: the task, where the model starts, how text is drawn, the data and the run."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from ernie_vil.core.settings import OneOrMore, Settings, Share
from ernie_vil.engine.settings import TrainPlan
from ernie_vil.pixel.config import HeadSettings, NetworkConfig, TaskName
from ernie_vil.pixel.render import Look


class RenderSettings(Look):
    fonts: OneOrMore[str] | None = None
    """Tried in order: `noto`, `cjk`, files, and `saved` for those of `init`. Default: `saved`, or
    for a new model `noto` and, if it is installed, `cjk`."""


class DataSettings(Settings):
    root: Path = Path()
    """The folder of the files below."""
    train: Annotated[OneOrMore[Path], Field(min_length=1)]
    """Training files."""
    validation: Path | None = None
    """The file whose score picks the best checkpoint."""
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0
    """Without `validation`, validate on this share of the training data, in evenly spread runs."""
    metric: str | None = None
    """The validation score, such as `matthews`. Default: the first that `evaluate` prints."""
    max_missing: Share = 0.01
    """The share of characters that may be in no font. More is an error, and any a warning."""


class Recipe(Settings):
    task: TaskName
    """What to train."""
    init: str | None = None
    """A model folder, a run's folder or a hub name to start from. Default: random weights."""
    network: NetworkConfig = Field(default_factory=NetworkConfig)
    head: HeadSettings = Field(default_factory=HeadSettings)
    render: RenderSettings = Field(default_factory=RenderSettings)
    data: DataSettings
    train: TrainPlan
