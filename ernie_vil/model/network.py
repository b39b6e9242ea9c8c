"""A whole model: the encoder, its heads, and what it needs to read text and features."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import paddle
from paddle import Tensor

from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.packing import PackedBatch
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.model.config import NetworkConfig
from ernie_vil.model.encoder import Encoder, Stream
from ernie_vil.model.heads import HEADS
from ernie_vil.nn.sequences import Sequences


class ErnieVil(paddle.nn.Layer):
    def __init__(
        self,
        config: NetworkConfig,
        tokenizer: Tokenizer,
        heads: Iterable[str],
        *,
        features: FeatureIdentity | None = None,
        answers: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self.config, self.tokenizer = config, tokenizer
        self.features, self.answers = features, answers
        self.encoder = Encoder(config)
        self.heads = paddle.nn.LayerDict({name: HEADS[name](config) for name in heads})
        self.trained_heads = set(self.heads)
        """Those that were loaded, and did not start from random weights."""

    def fused(self, batch: PackedBatch) -> Tensor:
        """[pairs, co_hidden_size]: what the heads that judge a whole pair read."""
        return self.encoder.fuse(self.encoder(batch, "first", "first"))

    def match_logits(self, texts: Stream, images: Stream, pairs: np.ndarray) -> Tensor:
        """[pairs]: the co-layers' verdict on whether each text describes its image."""
        fused = self.encoder.fuse(self.encoder.join(texts, images, pairs, "first", "first"))
        if self.training:
            return self.heads["match"](fused).squeeze(1).astype("float32")
        # Logits with bf16's eight bits would tie, and recall counts a tie as a miss.
        with paddle.amp.auto_cast(enable=False):
            return self.heads["match"](fused.astype("float32")).squeeze(1)

    def word_logits(self, states: Tensor) -> Tensor:
        return self.heads["words"](states, self.encoder.words.weight).astype("float32")

    def text_vectors(self, texts: Stream) -> Tensor:
        return self.summarise("text", texts.states, Sequences.of(texts.lengths))

    def image_vectors(self, images: Stream) -> Tensor:
        return self.summarise("image", images.states, Sequences.of(images.lengths))

    def summarise(self, side: Literal["text", "image"], states: Tensor, rows: Sequences) -> Tensor:
        """[items, vector_size]. A text's dot product with an image's is their similarity."""
        vectors = getattr(self.heads["contrast"], side)(states, rows)
        if self.training or "reference" not in self.heads:
            return vectors
        return getattr(self.heads["reference"], side)(vectors)

    @property
    def vector_size(self) -> int:
        return self.config.contrast_size + ("reference" in self.heads)
