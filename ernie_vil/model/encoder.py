"""The two-stream encoder.

`read_texts` and `read_images` run what comes before the first co-layer, once for each distinct
input. `join` runs the rest for each pair, and its last layers only for the slots that are read.

The streams read word pieces and region features, or else what two frozen towers make of the text
and the photo. On towers, these layers are called the joint part.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.core.errors import InputError
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.data.ragged import positions_of, rows_of
from ernie_vil.model.config import NetworkConfig
from ernie_vil.nn.attention import Attention
from ernie_vil.nn.block import Block
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.kernels import take_rows
from ernie_vil.nn.layers import Embedding, LayerNorm, Linear
from ernie_vil.nn.sequences import Sequences
from ernie_vil.nn.upload import upload
from ernie_vil.towers.inputs import REGION_HINTS, TEXT_HINTS, TowerInputs, TowerRows, hints

# The slots to compute, among the pairs' rows laid end to end: a rule, or a boolean for each row.
Slots = Literal["all", "first", "none"] | np.ndarray
_HINT_GAIN = 8.0  # a few values must be heard beside a whole normalised state


@dataclass(frozen=True)
class Stream:
    """States of several texts or images, end to end."""

    states: Tensor
    lengths: np.ndarray
    towers: TowerRows | None = None
    """What the frozen towers gave, if the model has them."""

    def choose(self, items: np.ndarray) -> "Stream":
        rows, lengths = rows_of(self.lengths, items), self.lengths[items]
        towers = self.towers and self.towers.take(rows, lengths)
        return Stream(take_rows(self.states, upload(rows)), lengths, towers)


@dataclass(frozen=True)
class Encoded:
    """Last-layer states of the slots that were asked for; None where none was."""

    text: Tensor
    """[slots, hidden_size]"""
    regions: Tensor
    """[slots, v_hidden_size]"""


@dataclass(frozen=True)
class Route:
    """One stream's way through the co-layers."""

    distinct: Sequences
    """Each pair's rows among the distinct inputs."""
    paired: Sequences
    """Each pair's rows once it has its own."""
    read_rows: Tensor | None
    """The rows of `paired` that the last layer computes; None for all."""
    read: Sequences | None
    """How those rows divide among the pairs; None if the stream is not read."""

    @classmethod
    def plan(cls, lengths: np.ndarray, choice: np.ndarray, slots: Slots) -> "Route":
        distinct, lengths = Sequences.of(lengths, choice), lengths[choice]
        paired = distinct if distinct.origin is None else Sequences.of(lengths)
        if isinstance(slots, str):
            if slots != "first":
                return cls(distinct, paired, None, paired if slots == "all" else None)
            slots = positions_of(lengths) == 0
        if not slots.any():
            return cls(distinct, paired, None, None)
        owners = np.repeat(np.arange(len(lengths)), lengths)[slots]
        read = Sequences.of(np.bincount(owners, minlength=len(lengths)))
        return cls(distinct, paired, upload(np.flatnonzero(slots)), read)


class BaseEncoder(paddle.nn.Layer, ABC):
    """What the heads and tasks call, whether Paddle layers or an export's graphs do the work."""

    def __init__(self, config: NetworkConfig, towers: TowerInputs | None) -> None:
        super().__init__()
        self.config, self.towers = config, towers

    def forward(
        self, batch: PackedBatch, text_slots: Slots = "all", region_slots: Slots = "all"
    ) -> Encoded:
        texts, images = self.read_texts(batch.texts), self.read_images(batch.images)
        return self.join(texts, images, batch.pairs, text_slots, region_slots)

    def read_texts(self, texts: Texts) -> Stream:
        words, rows = self.towers.texts(texts) if self.towers else (texts.tokens, None)
        states = self._text_states(words, texts.segments, texts.lengths)
        return Stream(states, texts.lengths, rows)

    def read_images(self, images: Images) -> Stream:
        features, rows = self.towers.images(images) if self.towers else (images.features, None)
        states = self._region_states(features, images.locations, images.lengths)
        return Stream(states, images.lengths, rows)

    def hints(self, texts: Stream, images: Stream, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
        return hints(texts.towers, images.towers, pairs) if texts.towers and images.towers else ()

    def fuse(self, first_slots: Encoded) -> Tensor:
        text, image = self.pool(first_slots)
        return text * image if self.config.fusion == "mul" else text + image

    @abstractmethod
    def join(
        self,
        texts: Stream,
        images: Stream,
        pairs: np.ndarray,
        text_slots: Slots = "all",
        region_slots: Slots = "all",
    ) -> Encoded:
        """Run the co-layers on `pairs`, whose rows are the numbers of a text and an image."""

    @abstractmethod
    def pool(self, first_slots: Encoded) -> tuple[Tensor, Tensor]:
        """Both streams' pooled vectors, [pairs, co_hidden_size], from each pair's slot 0."""

    @abstractmethod
    def _text_states(self, words: np.ndarray, segments: np.ndarray, lengths: np.ndarray) -> Tensor:
        """The text stream before the first co-layer."""

    @abstractmethod
    def _region_states(
        self, features: np.ndarray, locations: np.ndarray, lengths: np.ndarray
    ) -> Tensor:
        """The region stream before the first co-layer."""


class Encoder(BaseEncoder):
    def __init__(self, config: NetworkConfig, towers: TowerInputs | None = None) -> None:
        super().__init__(config, towers)
        if config.has_joint_part:
            self._add_layers(config)

    def _add_layers(self, c: NetworkConfig) -> None:
        text, region, shared = c.hidden_size, c.v_hidden_size, c.co_hidden_size

        def blocks(count: int, *sizes: int, ffn: int, epsilon: float = 1e-5) -> paddle.nn.LayerList:
            width, source, inner, heads = sizes
            return paddle.nn.LayerList(
                Block(
                    Attention(width, source, inner, heads, c.attention_probs_dropout_prob),
                    ffn,
                    c.hidden_dropout_prob,
                    activation=c.hidden_act,
                    epsilon=epsilon,
                )
                for _ in range(count)
            )

        if c.towers:
            self.words = Linear(c.towers.width + c.towers.word_width, text)
            self.text_hints = Linear(TEXT_HINTS, text)
            self.region_hints = Linear(REGION_HINTS, region)
        else:
            self.words = Embedding(c.vocab_size, text)
        self.positions = Embedding(c.max_position_embeddings, text)
        self.segments = Embedding(c.sent_type_vocab_size, text)
        self.text_norm = LayerNorm(text, c.text_norm_epsilon)
        self.feature = Linear(c.feature_size, region)
        self.location = Linear(5, region)
        self.region_norm = LayerNorm(region)
        self.text_layers = blocks(
            c.t_biattention_id[-1] + 1, text, text, text, c.num_attention_heads,
            ffn=4 * text, epsilon=c.text_norm_epsilon,
        )  # fmt: skip
        self.region_layers = blocks(
            c.v_biattention_id[-1] + 1, region, region, region, c.v_num_attention_heads,
            ffn=c.v_intermediate_size,
        )  # fmt: skip
        meetings, heads = len(c.t_biattention_id), c.co_num_attention_heads
        self.text_co_layers = blocks(meetings, text, region, shared, heads, ffn=4 * text)
        self.region_co_layers = blocks(
            meetings, region, text, shared, heads, ffn=c.v_intermediate_size
        )
        self.text_pooler = Linear(text, shared)
        self.region_pooler = Linear(region, shared)

    def _text_states(self, words: np.ndarray, segments: np.ndarray, lengths: np.ndarray) -> Tensor:
        if not self.config.has_joint_part:
            return upload(words)
        return self.text_prefix(upload(words), upload(segments), Sequences.of(lengths))

    def _region_states(
        self, features: np.ndarray, locations: np.ndarray, lengths: np.ndarray
    ) -> Tensor:
        if not self.config.has_joint_part:
            return upload(features)
        inputs = upload(features), upload(locations)
        return self.region_prefix(*inputs, Sequences.of(lengths))

    def join(
        self,
        texts: Stream,
        images: Stream,
        pairs: np.ndarray,
        text_slots: Slots = "all",
        region_slots: Slots = "all",
    ) -> Encoded:
        if not self.config.has_joint_part:
            remedy = "Use a model that was trained on them, such as ernie_vil.load()."
            raise InputError("the towers alone have no co-layers", remedy=remedy)
        text_route = Route.plan(texts.lengths, pairs[:, 0], text_slots)
        region_route = Route.plan(images.lengths, pairs[:, 1], region_slots)
        hinted = map(upload, self.hints(texts, images, pairs))
        return self.co_layers(texts.states, text_route, images.states, region_route, *hinted)

    def pool(self, first_slots: Encoded) -> tuple[Tensor, Tensor]:
        return F.relu(self.text_pooler(first_slots.text)), F.relu(
            self.region_pooler(first_slots.regions)
        )

    def text_prefix_layers(self, count: int | None = None) -> list[paddle.nn.Layer]:
        """The embeddings and `count` text layers: by default, all that never see the image."""
        count = self.config.t_biattention_id[0] if count is None else count
        embeddings = [self.words, self.positions, self.segments, self.text_norm]
        return [*embeddings, *list(self.text_layers)[:count]]

    def text_prefix(self, words: Tensor, segments: Tensor, sequences: Sequences) -> Tensor:
        x = self.words(words) + self.positions(sequences.position) + self.segments(segments)
        layers = list(self.text_layers)[: self.config.t_biattention_id[0]]
        return _run(layers, self._drop(self.text_norm(x)), sequences)

    def region_prefix(self, features: Tensor, locations: Tensor, sequences: Sequences) -> Tensor:
        x = self.feature(features) + self.location(locations)
        layers = list(self.region_layers)[: self.config.v_biattention_id[0]]
        return _run(layers, self._drop(self.region_norm(x)), sequences)

    def co_layers(
        self, t: Tensor, text: Route, v: Tensor, regions: Route, *hints: Tensor
    ) -> Encoded:
        t_ids, v_ids = self.config.t_biattention_id, self.config.v_biattention_id
        text_layers, region_layers = list(self.text_layers), list(self.region_layers)
        t_rows, v_rows = text.distinct, regions.distinct
        if hints:
            t = t_rows.spread(t) + self.text_hints(hints[0] * _HINT_GAIN)
            v = v_rows.spread(v) + self.region_hints(hints[1] * _HINT_GAIN)
            t_rows, v_rows = text.paired, regions.paired
        for i in range(len(t_ids) - 1):
            t, v = (
                self.text_co_layers[i](t, t_rows, v, v_rows),
                self.region_co_layers[i](v, v_rows, t, t_rows),
            )
            t_rows, v_rows = text.paired, regions.paired
            t = _run(text_layers[t_ids[i] : t_ids[i + 1]], t, t_rows)
            v = _run(region_layers[v_ids[i] : v_ids[i + 1]], v, v_rows)
        return Encoded(
            _finish(self.text_co_layers[-1], text_layers[-1], text, t, t_rows, v, v_rows),
            _finish(self.region_co_layers[-1], region_layers[-1], regions, v, v_rows, t, t_rows),
        )

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.hidden_dropout_prob if self.training else 0)


def _run(layers: list[Block], x: Tensor, sequences: Sequences) -> Tensor:
    for layer in layers:
        x = layer(x, sequences, x, sequences)
    return x


def _finish(
    co_layer: Block,
    last_layer: Block,
    route: Route,
    x: Tensor,
    rows: Sequences,
    other: Tensor,
    other_rows: Sequences,
) -> Tensor | None:
    if route.read is None:
        return None
    x = co_layer(x, rows, other, other_rows)
    read = x if route.read_rows is None else take_rows(x, route.read_rows)
    return last_layer(read, route.read, x, route.paired)
