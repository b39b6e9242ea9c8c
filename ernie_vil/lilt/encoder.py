"""LiLT's two post-norm streams, which share nothing but their attention scores.

    ids     [T]       S windows end to end
    boxes   [T, 4]    left, top, right, bottom, from 0 to 1000
    text    [T, width]
    layout  [T, layout width]

The sum of the two streams' scores is one product of their heads laid side by side, so a layer
runs one softmax where the original runs two. Both streams therefore lose the same weights to
attention dropout.
"""

from typing import NamedTuple

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.ragged import positions_of
from ernie_vil.lilt import geometry
from ernie_vil.lilt.attention import Extents, attend
from ernie_vil.lilt.config import LiltConfig
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.layers import Embedding, LayerNorm, Linear
from ernie_vil.nn.recompute import Recomputable
from ernie_vil.nn.upload import upload


class States(NamedTuple):
    text: Tensor
    layout: Tensor


class TextEmbeddings(paddle.nn.Layer):
    """Position 0 is a window's first token, and the positions include the one token type."""

    def __init__(self, config: LiltConfig) -> None:
        super().__init__()
        self.words = Embedding(config.vocab_size, config.width)
        self.positions = Embedding(config.positions, config.width)
        self.norm = LayerNorm(config.width, config.epsilon)

    def forward(self, ids: np.ndarray, positions: Tensor) -> Tensor:
        return self.norm(self.words(upload(ids)) + self.positions(positions))


class LayoutEmbeddings(paddle.nn.Layer):
    def __init__(self, config: LiltConfig) -> None:
        super().__init__()
        self.x, self.y, self.h, self.w = (
            Embedding(config.coordinates, config.box_width) for _ in range(4)
        )
        self.project = Linear(6 * config.box_width, config.layout_width)
        self.positions = Embedding(config.positions, config.layout_width)
        self.norm = LayerNorm(config.layout_width, config.epsilon)
        self.neighbours = (
            Linear(2 * geometry.OFFSETS, config.layout_width) if config.neighbours else None
        )

    def forward(self, boxes: np.ndarray, positions: Tensor) -> Tensor:
        left, top, right, bottom = boxes.T
        tables = self.x, self.y, self.x, self.y, self.h, self.w
        columns = left, top, right, bottom, bottom - top, right - left
        parts = [table(upload(x)) for table, x in zip(tables, columns, strict=True)]
        rows = self.project(paddle.concat(parts, axis=1)) + self.positions(positions)
        if self.neighbours is not None:
            # Every window starts and ends with a box of zeros, so none sees into the next.
            around = [geometry.offsets(np.roll(boxes, step, 0), boxes) for step in (1, -1)]
            rows = rows + self.neighbours(upload(np.concatenate(around, axis=1)))
        return self.norm(rows)


class Stream(paddle.nn.Layer):
    """One stream's share of a layer."""

    def __init__(self, width: int, ffn_width: int, config: LiltConfig) -> None:
        super().__init__()
        self.config, self.activation = config, getattr(F, config.activation)
        self.query, self.key, self.value, self.output = (Linear(width, width) for _ in range(4))
        self.attention_norm = LayerNorm(width, config.epsilon)
        self.up, self.down = Linear(width, ffn_width), Linear(ffn_width, width)
        self.ffn_norm = LayerNorm(width, config.epsilon)

    def project(self, x: Tensor) -> list[Tensor]:
        """Scaled queries, keys and values, each [T, heads, size]."""
        size = x.shape[1] // self.config.heads
        rows = self.query(x) * size**-0.5, self.key(x), self.value(x)
        return [one.reshape([-1, self.config.heads, size]) for one in rows]

    def forward(self, x: Tensor, attended: Tensor) -> Tensor:
        rate = self.config.dropout if self.training else 0
        x = self.attention_norm(x + dropout(self.output(attended.flatten(1)), rate))
        return self.ffn_norm(x + dropout(self.down(self.activation(self.up(x))), rate))


class Layer(Recomputable):
    def __init__(self, config: LiltConfig) -> None:
        super().__init__()
        self.rate = config.attention_dropout
        self.text = Stream(config.width, config.ffn_width, config)
        self.layout = Stream(config.layout_width, config.layout_ffn_width, config)

    def compute(
        self, text: Tensor, layout: Tensor, extents: Extents, detach: bool
    ) -> tuple[Tensor, Tensor]:
        rate = self.rate if self.training else 0
        parts = list(zip(self.text.project(text), self.layout.project(layout), strict=True))
        sizes = [part.shape[2] for part in parts[0]]
        q, k, v = (paddle.concat(pair, axis=2) for pair in parts)
        for_text, for_layout = attend(q, k, v, extents, rate).split(sizes, axis=2)
        if detach:
            q, k = (paddle.concat([own.detach(), other], axis=2) for own, other in parts[:2])
            for_layout = attend(q, k, v, extents, rate).split(sizes, axis=2)[1]
        return self.text(text, for_text), self.layout(layout, for_layout)


class Encoder(paddle.nn.Layer):
    def __init__(self, config: LiltConfig) -> None:
        super().__init__()
        self.rate = config.dropout
        self.text, self.layout = TextEmbeddings(config), LayoutEmbeddings(config)
        self.layers = paddle.nn.LayerList([Layer(config) for _ in range(config.layers)])

    def forward(
        self, ids: np.ndarray, boxes: np.ndarray, lengths: np.ndarray, *, detach: bool = False
    ) -> States:
        """With `detach`, as in pretraining, the layout stream cannot teach the text's scores."""
        rate = self.rate if self.training else 0
        positions, extents = upload(positions_of(lengths)), Extents(lengths)
        text = dropout(self.text(ids, positions), rate)
        layout = dropout(self.layout(boxes, positions), rate)
        for layer in self.layers:
            text, layout = layer(text, layout, extents, detach)
        return States(text, layout)
