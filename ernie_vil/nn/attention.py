"""Multi-head attention of packed query rows over packed source rows.

x       [rows, width]          laid out by `queries`
source  [rows, source width]   laid out by `keys`; sequence s of x reads sequence s of source
result  [N, width]             one row for each real place of `queries`
"""

import paddle
import paddle.nn.functional as F
from paddle import Tensor, _C_ops

from ernie_vil.nn import folding, kernels
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.layers import Linear
from ernie_vil.nn.sequences import Sequences


class Attention(paddle.nn.Layer):
    def __init__(
        self,
        width: int,
        source_width: int,
        inner: int,
        heads: int,
        rate: float,
        *,
        bias: bool = True,
        scaled: bool = True,
    ) -> None:
        super().__init__()
        self.heads, self.rate, self.bias, self.scaled = heads, rate, bias, scaled
        self.scale = (inner // heads) ** -0.5 if scaled else 1.0
        self.query = Linear(width, inner, bias=bias)
        self.key = Linear(source_width, inner, bias=bias)
        self.value = Linear(source_width, inner, bias=bias)
        self.output = Linear(inner, width, bias=bias)

    def forward(self, x: Tensor, queries: Sequences, source: Tensor, keys: Sequences) -> Tensor:
        if not kernels.on_cpu(x) and paddle.is_autocast_enabled():
            return self.fused(x, queries, source, keys)
        may_fold = self.bias and paddle.in_dynamic_mode()
        if may_fold and (fold := folding.cheapest(self, x, queries, source, keys)):
            return fold(self, x, queries, source, keys)
        return self.plain(x, queries, source, keys)

    def plain(
        self,
        x: Tensor,
        queries: Sequences,
        source: Tensor,
        keys: Sequences,
        offsets: Tensor | None = None,
    ) -> Tensor:
        """The reference form. `offsets` [S, heads, L, L] take the place of the padding's mask."""
        # On a CPU, three products are quicker than one and a split.
        q = queries.split_heads(self.query(x), self.heads)
        k = keys.split_heads(self.key(source), self.heads)
        v = keys.split_heads(self.value(source), self.heads)
        scores = paddle.matmul(q, k, transpose_y=True)
        mask = keys.mask_for(queries, self.heads) if offsets is None else offsets
        weights = self.weigh(scores, mask)
        return self.output(queries.join_heads(paddle.matmul(weights, v)))

    def fused(self, x: Tensor, queries: Sequences, source: Tensor, keys: Sequences) -> Tensor:
        """Few kernel launches: one product for what shares an input, then Paddle's attention."""
        if source is x and keys is queries:
            q, k, v = self._project_padded(x, queries, self.query, self.key, self.value)
        else:
            (q,) = self._project_padded(x, queries, self.query)
            k, v = self._project_padded(source, keys, self.key, self.value)
        if not self.scaled:  # the kernel always divides by this
            q = q * q.shape[-1] ** 0.5
        mask = keys.once(
            (id(queries.rows), q.dtype),
            lambda: keys.mask_for(queries, 1).astype(q.dtype),
            keep=queries.rows,
        )
        rate = self.rate if self.training else 0.0
        mixed = F.scaled_dot_product_attention(q, k, v, mask, rate, training=self.training)
        rows = _C_ops.reshape(mixed, [-1, self.heads * q.shape[-1]])
        return self.output(kernels.take_rows(rows, queries.real_places()))

    def _project_padded(self, x: Tensor, sequences: Sequences, *linears: Linear) -> list[Tensor]:
        """[S, L, heads, size] for each linear. `_C_ops` spares the checks of Paddle's wrappers."""
        if len(linears) == 1:
            projected = linears[0](x)
        else:
            weight = _C_ops.concat([linear.weight for linear in linears], 1)
            if self.bias:
                bias = _C_ops.concat([linear.bias for linear in linears], 0)
                projected = kernels.linear(x, weight, bias)
            else:
                projected = paddle.matmul(x, weight)
        padded = kernels.take_rows(projected, sequences.once("flat", sequences.rows.flatten))
        by_head = _C_ops.reshape(padded, [*sequences.rows.shape, len(linears) * self.heads, -1])
        return _C_ops.split_with_num(by_head, len(linears), 2) if len(linears) > 1 else [by_head]

    def weigh(self, scores: Tensor, mask: Tensor) -> Tensor:
        """Attention weights over the last axis, with dropout."""
        weights = F.softmax((scores * self.scale if self.scaled else scores) + mask)
        return dropout(weights, self.rate if self.training else 0)
