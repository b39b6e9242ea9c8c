"""A post-norm or pre-norm transformer block over packed rows, shaped as in `nn.attention`."""

from typing import Literal

import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.nn.attention import Attention
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.kernels import take_rows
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
    ) -> None:
        super().__init__()
        width = attention.query.weight.shape[0]
        self.rate, self.activation = rate, getattr(F, activation)
        self.attention = attention
        self.attention_norm = LayerNorm(width, epsilon)
        self.up = Linear(width, ffn_width)
        self.down = Linear(ffn_width, width)
        self.ffn_norm = LayerNorm(width, epsilon)

    def compute(self, x: Tensor, queries: Sequences, source: Tensor, keys: Sequences) -> Tensor:
        rate = self.rate if self.training else 0
        attended = self.attention(x, queries, source, keys)
        x = self.attention_norm(queries.spread(x) + dropout(attended, rate))
        return self.ffn_norm(x + dropout(self._feed_forward(x), rate))

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.up(x)))


class PreNormBlock(Block):
    def compute(  # type: ignore[override]
        self, x: Tensor, queries: Sequences, keys: Sequences, kept: Tensor | None = None
    ) -> Tensor:
        """Self-attention. With `kept`, the queries and the result are only those rows."""
        rate = self.rate if self.training else 0
        asking = source = self.attention_norm(x)
        if kept is not None:
            x, asking = take_rows(x, kept), take_rows(source, kept)
        x = x + dropout(self.attention(asking, queries, source, keys), rate)
        return x + dropout(self._feed_forward(self.ffn_norm(x)), rate)
