"""What a LiLT model's `model.json` says: its sizes, how it reads a page, and its heads."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ernie_vil.core.model_folder import BaseCard
from ernie_vil.core.settings import DropoutRate, Settings

GRID = 1000
"""Boxes are in thousandths of the page."""

BoxLevel = Literal["segment", "word", "given", "none"]
WordOrder = Literal["reading", "given"]


class LiltConfig(Settings):
    vocab_size: PositiveInt
    positions: Annotated[int, Field(ge=8)]
    layers: PositiveInt
    heads: PositiveInt
    width: PositiveInt
    ffn_width: PositiveInt
    layout_width: PositiveInt
    layout_ffn_width: PositiveInt
    box_width: PositiveInt
    """Of each table of coordinates."""
    coordinates: Annotated[int, Field(gt=GRID)] = 1024
    neighbours: bool = False
    """Whether the layout stream is also told where the tokens before and after lie."""
    activation: Literal["gelu", "relu"] = "gelu"
    epsilon: PositiveFloat = 1e-5
    dropout: DropoutRate = 0.1
    attention_dropout: DropoutRate = 0.1

    @model_validator(mode="after")
    def _heads_divide_widths(self) -> "LiltConfig":
        if self.width % self.heads or self.layout_width % self.heads:
            widths = f"{self.width} and {self.layout_width}"
            raise ValueError(f"{self.heads} heads do not divide the widths {widths}")
        return self


class InputSettings(Settings):
    boxes: BoxLevel = "segment"
    """A word's box is that of its segment (found without labels), its own, that of the line or
    field which the file gives it, or zeros."""
    order: WordOrder = "reading"
    """Words are sorted by where they lie, or left as the file has them."""
    window: Annotated[int, Field(ge=8)] = 512
    """Tokens read at once, at most as many as the model has positions."""
    overlap: NonNegativeInt = 128
    """Tokens that neighbouring windows of a long page share, at most half a window."""


class Heads(Settings):
    tags: tuple[str, ...] = ()
    """The tag of each output of the tagging head."""
    links: tuple[str, str] | None = None
    """The kinds of entity that the relation head links: a question's, then an answer's."""
    classes: tuple[str, ...] = ()
    pretraining: bool = False
    read_layout: bool = True
    """Whether tags and classes read both streams, as in the original, or the text alone."""


class Card(BaseCard):
    family: Literal["lilt"] = "lilt"
    network: LiltConfig
    inputs: InputSettings = Field(default_factory=InputSettings)
    heads: Heads = Field(default_factory=Heads)
    tokenizer: str = ""
    """A digest of the vocabulary that the weights belong to."""
