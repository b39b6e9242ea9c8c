"""The settings of referring expressions."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from ernie_vil.core.settings import OneOrMore, Settings
from ernie_vil.tasks.recipe import Recipe


class RefcocoSettings(Settings):
    ground_truth_features: OneOrMore[Path] = ()
    """Features at annotated boxes, under `data.root`. They join the candidates in training only."""
    loss: Literal["binary", "softmax"] = "binary"
    """Score each box alone, as the original does, or by a softmax, which suits small sets."""


class RefcocoRecipe(Recipe):
    refcoco: RefcocoSettings = Field(default_factory=RefcocoSettings)
