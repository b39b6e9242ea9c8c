"""What a PIXEL model is: its sizes, its head and how it draws text. This is `model.json`."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from ernie_vil.core.model_folder import BaseCard
from ernie_vil.core.settings import DropoutRate, Settings
from ernie_vil.pixel.fonts import FontRecord
from ernie_vil.pixel.render import Look

TaskName = Literal["pretrain", "tag", "classify", "answer", "parse"]
Width = Annotated[int, Field(gt=0, le=16384, multiple_of=4)]
Depth = Annotated[int, Field(gt=0, le=128)]
Patches = Annotated[int, Field(ge=8, le=16384)]


class NetworkConfig(Settings):
    """Named as in Transformers. The defaults are PIXEL base."""

    hidden_size: Width = 768
    """The encoder's width."""
    num_hidden_layers: Depth = 12
    """The encoder's layers."""
    num_attention_heads: PositiveInt = 12
    """The encoder's attention heads."""
    intermediate_size: PositiveInt = 3072
    """The encoder's feed-forward width."""
    decoder_hidden_size: Width = 512
    """The width of the decoder, which only pretraining has."""
    decoder_num_hidden_layers: Depth = 8
    """The decoder's layers."""
    decoder_num_attention_heads: PositiveInt = 16
    """The decoder's attention heads."""
    decoder_intermediate_size: PositiveInt = 2048
    """The decoder's feed-forward width."""
    num_channels: Literal[1, 3] = 3
    """Values for each pixel. Grey text is copied to all of them."""
    positions: Patches = 529
    """Rows of the position table. It grows if `head.max_patches` is larger."""
    hidden_dropout_prob: DropoutRate = 0.1
    """Dropout of states."""
    attention_probs_dropout_prob: DropoutRate = 0.1
    """Dropout of attention weights."""
    layer_norm_eps: PositiveFloat = 1e-12
    """The epsilon of every norm but the decoder's last."""
    decoder_norm_eps: PositiveFloat = 1e-5
    """The epsilon of the decoder's last norm."""
    norm_pix_loss: bool = True
    """Predict each patch normalised by its own mean and standard deviation."""

    @model_validator(mode="after")
    def _heads_divide_widths(self) -> "NetworkConfig":
        for side in ("", "decoder_"):
            if getattr(self, f"{side}hidden_size") % getattr(self, f"{side}num_attention_heads"):
                raise ValueError(f"{side}num_attention_heads does not divide {side}hidden_size")
        return self


class HeadSettings(Settings):
    max_patches: Patches | None = None
    """The most patches read at once. Default: 529 to pretrain, 400 to answer, and else 256."""
    overlap: Annotated[float, Field(ge=0, le=0.5)] = 0.4
    """The share of a row that the next window over a long text repeats."""
    mask_rate: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """`pretrain`: the share of a row's patches to mask."""
    column: str | None = None
    """`tag`: a CoNLL-U column (default `upos`), or a column's number from 1 (default the last)."""
    word_pooling: Literal["first", "mean"] = "first"
    """`tag`: which of a word's patches decide its tag."""
    pooling: Literal["mean", "max", "class"] = "mean"
    """`classify`: how patches become one vector."""
    regression: bool | None = None
    """`classify`: predict a number. Default: if the labels are numbers, and not all whole."""
    unanswerable: bool | None = None
    """`answer`: whether an answer may be empty. Default: if a training question has none."""
    max_answer_patches: PositiveInt = 100
    """`answer`: the longest answer."""


class Card(BaseCard):
    family: Literal["pixel"] = "pixel"
    task: TaskName | None
    """None for an encoder without a head."""
    network: NetworkConfig
    head: HeadSettings = Field(default_factory=HeadSettings)
    labels: tuple[str, ...] = ()
    numbered: bool = False
    """Whether a data file may give a label by its place, as for a published classifier."""
    pairs: bool | None = None
    """Whether a classifier was trained on pairs or on single texts. None if that is unknown."""
    look: Look = Field(default_factory=Look)
    fonts: tuple[FontRecord, ...] = ()

    @property
    def max_patches(self) -> int:
        usual = {"pretrain": 529, "answer": 400, None: 529}.get(self.task, 256)
        return self.head.max_patches or min(usual, self.network.positions)

    def with_head(self, **changes: object) -> "Card":
        return self.model_copy(update={"head": self.head.model_copy(update=changes)})

    def with_labels(self, labels: Collection[str]) -> "Card":
        """The present labels stay, in their order, if they hold all of these."""
        same = labels and set(labels) <= set(self.labels)
        changes = {"labels": tuple(sorted(labels)), "numbered": False}
        return self if same else self.model_copy(update=changes)
