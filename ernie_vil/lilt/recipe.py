"""The settings of a LiLT run."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, field_validator

from ernie_vil.core.settings import OneOrMore, Settings, Share
from ernie_vil.engine.settings import TrainPlan
from ernie_vil.lilt.building import ModelSettings
from ernie_vil.lilt.config import InputSettings
from ernie_vil.lilt.predicting import LINKED_KINDS


class DataSettings(Settings):
    root: Path = Path()
    """What the other paths are relative to."""
    train: Annotated[OneOrMore[Path], Field(min_length=1)]
    """Files or folders of pages."""
    validation: OneOrMore[Path] = ()
    """Pages that pick the best checkpoint."""
    held_out: NonNegativeInt = 0
    """Training pages to validate on instead: the same ones whatever the seed."""
    jitter: Annotated[float, Field(ge=0, le=0.5)] = 0
    """Randomly move and shrink a page's content by up to this share of the page."""
    repair_boxes: bool = False
    """Swap inverted boxes and clip those outside the page, with a warning, instead of stopping."""


class FormSettings(Settings):
    links: tuple[str, str] | None = LINKED_KINDS
    """The two kinds of entity to link, or null to learn tags alone."""
    link_weight: NonNegativeFloat = 0.2
    """The weight of the linking loss, where the tagging loss has weight 1."""

    @field_validator("links")
    @classmethod
    def _two_kinds(cls, kinds: tuple[str, str] | None) -> tuple[str, str] | None:
        if kinds and kinds[0].lower() == kinds[1].lower():
            raise ValueError("the two kinds must differ")
        return kinds and (kinds[0].lower(), kinds[1].lower())


class MaskingSettings(Settings):
    token_rate: Share = 0.15
    """Tokens picked for prediction (from the paper)."""
    box_rate: Share = 0.15
    """Boxes picked for prediction (from the paper)."""


class Recipe(Settings):
    task: Literal["forms", "classify", "pretrain"]
    model: ModelSettings
    inputs: InputSettings = Field(default_factory=InputSettings)
    data: DataSettings
    forms: FormSettings = Field(default_factory=FormSettings)
    masking: MaskingSettings = Field(default_factory=MaskingSettings)
    train: TrainPlan
