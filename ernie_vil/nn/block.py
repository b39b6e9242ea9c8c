"""A post-norm or pre-norm transformer block over packed rows, shaped as in `nn.attention`."""

from typing import Literal

import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.nn.attention import Attention
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.layers import LayerNorm, Linear
from ernie_vil.nn.recompute import Recomputable
from ernie_vil.nn.sequences import Sequences

Activation = Literal["gelu", "relu"]


class Block(Recomputable):
    def __init__(
        self,
        attention: Attention,
        ffn_width: int,
        rate: float,
        *,
        activation: Activation = "gelu",
        epsilon: float = 1e-5,
        pre_norm: bool = False,
    ) -> None:
        super().__init__()
        width = attention.query.weight.shape[0]
        self.rate, self.activation, self.pre_norm = rate, getattr(F, activation), pre_norm
        self.attention = attention
        self.attention_norm = LayerNorm(width, epsilon)
        self.up = Linear(width, ffn_width)
        self.down = Linear(ffn_width, width)
        self.ffn_norm = LayerNorm(width, epsilon)

    def compute(self, x: Tensor, queries: Sequences, source: Tensor, keys: Sequences) -> Tensor:
        rate = self.rate if self.training else 0
        if self.pre_norm:  # the source is this block's own stream, or some more rows of it
            normed = self.attention_norm(x)
            source = normed if source is x else self.attention_norm(source)
            x = queries.spread(x) + dropout(self.attention(normed, queries, source, keys), rate)
            return x + dropout(self._feed_forward(self.ffn_norm(x)), rate)
        attended = self.attention(x, queries, source, keys)
        x = self.attention_norm(queries.spread(x) + dropout(attended, rate))
        return self.ffn_norm(x + dropout(self._feed_forward(x), rate))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.up(x)))
