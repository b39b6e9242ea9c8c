"""The sizes of a network, and what a model folder says about itself."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ernie_vil.core.model_folder import BaseCard
from ernie_vil.core.settings import DropoutRate, Settings
from ernie_vil.pix2struct.header import TABLE_PROMPT

MAX_PATCHES, MAX_TOKENS = 8192, 8192
PatchCount = Annotated[int, Field(ge=1, le=MAX_PATCHES)]


class NetworkConfig(Settings):
    """The defaults are the base size."""

    width: PositiveInt = 768
    """The hidden size of the encoder and the decoder."""
    heads: PositiveInt = 12
    """Attention heads."""
    head_size: PositiveInt = 64
    """The width of an attention head."""
    ffn_width: PositiveInt = 2048
    """The width of the gated feed-forward layers."""
    encoder_layers: PositiveInt = 12
    """Layers that read the patches."""
    decoder_layers: PositiveInt = 12
    """Layers that write the text."""
    positions: Annotated[int, Field(ge=2)] = 4096
    """Size of the tables of rows and of columns, which count from 1."""
    buckets: Annotated[int, Field(ge=2)] = 32
    """The number of relative position buckets, as in T5."""
    max_distance: PositiveInt = 128
    """Tokens further apart than this share the last bucket."""
    epsilon: PositiveFloat = 1e-6
    """The epsilon of the RMS norms."""
    dropout: DropoutRate = 0
    """The dropout rate. The original uses none."""

    def buckets_of(self, distances: np.ndarray) -> np.ndarray:
        """Near tokens have a class each, and far ones share classes on a logarithmic scale."""
        near = self.buckets // 2
        far = np.log(np.maximum(distances, near) / near) / np.log(self.max_distance / near)
        shared = np.minimum(near + (far * (self.buckets - near)).astype(int), self.buckets - 1)
        return np.where(distances < near, np.maximum(distances, 0), shared)


SIZES: dict[str, dict[str, int]] = {
    "tiny": {
        "width": 128, "heads": 4, "head_size": 32, "ffn_width": 256,
        "encoder_layers": 2, "decoder_layers": 2, "positions": 256,
    },
    "base": {},
    "large": {
        "width": 1536, "heads": 24, "ffn_width": 3968, "encoder_layers": 18, "decoder_layers": 18
    },
}  # fmt: skip


class ModelCard(BaseCard):
    family: Literal["pix2struct"] = "pix2struct"
    network: NetworkConfig
    vocabulary_size: PositiveInt
    tokenizer: Literal["sentencepiece", "bytes"] = "sentencepiece"
    max_patches: PatchCount = 2048
    table_prompt: str = TABLE_PROMPT
