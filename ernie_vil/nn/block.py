"""A post-norm transformer block over packed rows. Shapes are those of `nn.attention`."""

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
        seen = self.attention(x, queries, source, keys)
        x = self.attention_norm(queries.spread(x) + dropout(seen, rate))
        return self.ffn_norm(x + dropout(self.down(self.activation(self.up(x))), rate))
