"""Pretraining's own settings."""

from pathlib import Path

from pydantic import Field, NonNegativeFloat, PositiveInt

from ernie_vil.core.settings import DropoutRate, Settings, Share
from ernie_vil.data.masking import MaskingSettings
from ernie_vil.tasks.pretraining.signal import SignalSettings
from ernie_vil.tasks.recipe import Recipe


class PretrainingSettings(Settings):
    contrast: bool = False
    """Add contrastive heads. A model that has them keeps training them in any case."""
    hard_share: Share = 0.0
    """The share of wrong photos that are hard negatives. The paper draws all at random."""
    hard_negatives: Path | None = None
    """A pool from `ernie-vil mine`. Without one, it is mined before training."""
    pool_size: PositiveInt = 100
    """Photos that are mined for each photo."""
    feature_dropout: DropoutRate = 0.0
    """Dropout on the features, with one mask for all of a photo's regions. It helps small sets."""
    wrong_photos: PositiveInt = 3
    """On towers or with `signal`: the photos that each caption's own must outscore."""
    masked_weight: NonNegativeFloat = 0.1
    """On towers or with `signal`: the weight of the masked losses. 0 leaves them out."""
    blind_weight: NonNegativeFloat = 1.0
    """The weight of the loss that makes true and false captions score alike on a wrong photo."""
    generated_weight: NonNegativeFloat = 0.1
    """The weight of the losses on generated questions and phrases."""


class PretrainingRecipe(Recipe):
    masking: MaskingSettings = Field(default_factory=MaskingSettings)
    pretraining: PretrainingSettings = Field(default_factory=PretrainingSettings)
    signal: SignalSettings = Field(default_factory=SignalSettings)
