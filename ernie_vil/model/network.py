"""A whole model: the encoder, its heads, and what it needs to read text and features."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import paddle
from paddle import Tensor

from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.packing import PackedBatch
from ernie_vil.data.ragged import rows_of
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.model.config import NetworkConfig
from ernie_vil.model.encoder import BaseEncoder, Encoder, Stream
from ernie_vil.model.heads import HEADS
from ernie_vil.nn.kernels import take_rows
from ernie_vil.nn.sequences import Sequences
from ernie_vil.nn.upload import upload
from ernie_vil.towers.inputs import TowerInputs

POINTING_SCALE = 40.0
"""On towers, a box's logit starts as this times its cosine with the phrase."""


class ErnieVil(paddle.nn.Layer, ABC):
    """All that prediction needs. It is a `TrainableModel`, or an `ExportedModel`."""

    def __init__(
        self,
        encoder: BaseEncoder,
        heads: Mapping[str, paddle.nn.Layer],
        tokenizer: Tokenizer,
        features: FeatureIdentity | None,
        answers: Sequence[str] | None,
    ) -> None:
        super().__init__()
        self.config = encoder.config
        self.tokenizer = tokenizer.for_positions(self.config.max_position_embeddings)
        self.features, self.answers = features, answers
        self.encoder, self.heads = encoder, paddle.nn.LayerDict(heads)
        self.trained_heads = set(self.heads)
        """Those that were loaded, and did not start from random weights."""
        self.calibrations: dict[str, Calibration] = {}
        """By head: what turns its scores into probabilities."""
        self.parts: dict[str, Path] = {}
        """By head: the folders of other models that do that job for this one."""

    def fused(self, batch: PackedBatch) -> Tensor:
        """[pairs, co_hidden_size]: what the heads that judge a whole pair read."""
        return self.encoder.fuse(self.encoder(batch, "first", "first"))

    def match_logits(self, texts: Stream, images: Stream, pairs: np.ndarray) -> Tensor:
        """[pairs]: the co-layers' verdict on whether each text describes its image."""
        fused = self.encoder.fuse(self.encoder.join(texts, images, pairs, "first", "first"))
        return self.heads["match"](fused).squeeze(1).astype("float32")

    def pair_scores(self, texts: Stream, images: Stream, pairs: np.ndarray) -> Tensor:
        """[pairs]: the score that ranks pairs. The co-layers add to the vectors' similarity."""
        logits = self.match_logits(texts, images, pairs)
        if "contrast" not in self.heads:
            return logits
        sides = self.text_vectors(texts), self.image_vectors(images)
        text, image = map(take_rows, sides, map(upload, pairs.T.copy()))
        cosines = (text * image).sum(1)
        return cosines / self.config.contrast_temperature + self.config.match_weight * logits

    def answer_logits(self, batch: PackedBatch) -> Tensor:
        """[pairs, answers]."""
        texts, images = self.encoder.read_texts(batch.texts), self.encoder.read_images(batch.images)
        return self.answer_logits_of(texts, images, batch.pairs)

    def answer_logits_of(self, texts: Stream, images: Stream, pairs: np.ndarray) -> Tensor:
        inputs = self.encoder.fuse(self.encoder.join(texts, images, pairs, "first", "first"))
        if texts.towers and images.towers:
            vectors = np.hstack([texts.towers.first[pairs[:, 0]], images.towers.first[pairs[:, 1]]])
            inputs = paddle.concat([inputs.astype("float32"), upload(vectors)], axis=1)
        return self.heads["vqa"](inputs).astype("float32")

    def slot_logits(self, batch: PackedBatch) -> Tensor:
        """[slots]: for each pair in turn, how well the text fits the image and each region."""
        texts, images = self.encoder.read_texts(batch.texts), self.encoder.read_images(batch.images)
        return self.slot_logits_of(texts, images, batch.pairs)

    def slot_logits_of(self, texts: Stream, images: Stream, pairs: np.ndarray) -> Tensor:
        logits: Tensor | float = 0.0
        if self.config.has_joint_part:
            regions = self.encoder.join(texts, images, pairs, "none", "all").regions
            logits = self.heads["refcoco"](regions).squeeze(1).astype("float32")
        if texts.towers and images.towers:
            phrases = np.repeat(texts.towers.first[pairs[:, 0]], images.lengths[pairs[:, 1]], 0)
            boxes = images.towers.vectors[rows_of(images.lengths, pairs[:, 1])]
            logits += upload(POINTING_SCALE * np.einsum("sw,sw->s", phrases, boxes))
        return logits

    def word_columns(self, ids: np.ndarray) -> np.ndarray:
        if not self.config.towers:
            return ids
        words = self.tokenizer.ordinary_ids
        return np.where(np.isin(ids, words), words.searchsorted(ids), len(words))

    @property
    def vector_size(self) -> int:
        return self.config.vector_width + ("reference" in self.heads)

    @abstractmethod
    def word_logits(self, states: Tensor) -> Tensor:
        """[states, words]. `word_columns` says which piece each column is."""

    @abstractmethod
    def text_vectors(self, texts: Stream) -> Tensor:
        """[texts, vector_size]. A text's dot product with an image's is their similarity."""

    @abstractmethod
    def image_vectors(self, images: Stream) -> Tensor:
        """[images, vector_size]."""


class TrainableModel(ErnieVil):
    """A model of Paddle layers, whose weights are still to be loaded or initialised."""

    encoder: Encoder

    def __init__(
        self,
        config: NetworkConfig,
        tokenizer: Tokenizer,
        heads: Iterable[str],
        *,
        features: FeatureIdentity | None = None,
        answers: Sequence[str] | None = None,
        towers: TowerInputs | None = None,
    ) -> None:
        encoder, layers = Encoder(config, towers), {name: HEADS[name](config) for name in heads}
        super().__init__(encoder, layers, tokenizer, features, answers)

    def word_logits(self, states: Tensor) -> Tensor:
        table = [] if self.config.towers else [self.encoder.words.weight]
        return self.heads["words"](states, *table).astype("float32")

    def text_vectors(self, texts: Stream) -> Tensor:
        return self.summarise("text", *_summary_inputs(texts))

    def image_vectors(self, images: Stream) -> Tensor:
        return self.summarise("image", *_summary_inputs(images))

    def summarise(self, side: Literal["text", "image"], *inputs: Tensor | Sequences) -> Tensor:
        """[items, vector_size], from one side's states or from its tower's vectors."""
        vectors = getattr(self.heads["contrast"], side)(*inputs)
        if self.training or "reference" not in self.heads:
            return vectors
        return getattr(self.heads["reference"], side)(vectors)


def _summary_inputs(stream: Stream) -> tuple[Tensor | Sequences, ...]:
    if stream.towers:
        return (upload(stream.towers.first),)
    return stream.states, Sequences.of(stream.lengths)
