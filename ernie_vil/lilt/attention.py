"""Self-attention within each of S windows that lie end to end.

q, k, v    [T, heads, size]    scores are q . k, not scaled further
result     [T, heads, size]
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor
from paddle.autograd import PyLayer, PyLayerContext

from ernie_vil.data.ragged import starts_of
from ernie_vil.nn import kernels
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.sequences import Sequences
from ernie_vil.nn.weights import to_numpy

_SCORES_AT_ONCE = 1 << 19  # two megabytes, which stay in the cache from pass to pass


@dataclass(frozen=True, eq=False)
class Extents:
    lengths: np.ndarray

    @cached_property
    def padded(self) -> Sequences:
        return Sequences.of(self.lengths)

    def pieces(self, heads: int) -> Iterator[tuple[slice, slice]]:
        """Each window's rows, with a few of the heads at a time."""
        for start, length in zip(starts_of(self.lengths), self.lengths, strict=True):
            step = max(1, _SCORES_AT_ONCE // length**2)
            for head in range(0, heads, step):
                yield slice(start, start + length), slice(head, head + step)


def attend(q: Tensor, k: Tensor, v: Tensor, extents: Extents, rate: float) -> Tensor:
    if kernels.on_cpu(q):
        return _Unpadded.apply(q, k, v, extents, rate, paddle.is_grad_enabled())
    return attend_padded(q, k, v, extents, rate)


def attend_padded(q: Tensor, k: Tensor, v: Tensor, extents: Extents, rate: float) -> Tensor:
    """Paddle's own attention, for a GPU. It divides the scores, so they are multiplied first."""
    windows, (_, heads, size) = extents.padded, q.shape
    q, k, v = (
        windows.pad(x.flatten(1)).reshape([0, 0, heads, size]) for x in (q * size**0.5, k, v)
    )
    mask = windows.mask_for(windows, 1).astype(q.dtype)
    attended = F.scaled_dot_product_attention(q, k, v, mask, rate, training=rate > 0)
    return windows.unpad(attended.flatten(2)).reshape([-1, heads, size])


class _Unpadded(PyLayer):
    """Products in Paddle, and the rest in place in NumPy, whose loops are much quicker.

    The weights are never normalised: the result, which is smaller, is divided by their sums.
    """

    @staticmethod
    def forward(
        ctx: PyLayerContext,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        extents: Extents,
        rate: float,
        learn: bool,
    ) -> Tensor:
        result = paddle.empty_like(v)
        inputs, attended = [to_numpy(x) for x in (q, k, v)], to_numpy(result)
        ctx.frozen, ctx.shape, ctx.pieces = [x.stop_gradient for x in (q, k, v)], q.shape, []
        for piece in extents.pieces(q.shape[1]):
            queries, keys, values = (_by_head(x[piece]) for x in inputs)
            weights = paddle.matmul(queries, keys, transpose_y=True)
            scores = to_numpy(weights)
            scores -= scores.max(-1, keepdims=True)
            np.exp(scores, out=scores)
            sums = np.einsum("hij->hi", scores)[..., None]
            kept = dropout(weights, rate)
            own = to_numpy(paddle.matmul(kept, values)) / sums
            attended[piece] = own.swapaxes(0, 1)
            if learn:
                ctx.pieces.append((piece, queries, keys, values, scores, kept, sums, own))
        return result

    @staticmethod
    def backward(ctx: PyLayerContext, grad: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [paddle.empty(ctx.shape) for _ in range(3)]
        views, from_above = [to_numpy(x) for x in gradients], to_numpy(grad)
        while ctx.pieces:
            piece, queries, keys, values, weights, kept, sums, own = ctx.pieces.pop()
            above = np.ascontiguousarray(from_above[piece].swapaxes(0, 1) / sums)
            scaled = paddle.from_dlpack(above)
            score_grad = paddle.matmul(scaled, values, transpose_y=True)
            scores = to_numpy(score_grad)
            value_grad = paddle.matmul(kept, scaled, transpose_x=True)
            scores *= to_numpy(kept)
            weights *= np.einsum("hij,hij->hi", above, own)[..., None]
            scores -= weights
            query_grad = paddle.matmul(score_grad, keys)
            key_grad = paddle.matmul(score_grad, queries, transpose_x=True)
            for view, found in zip(views, (query_grad, key_grad, value_grad), strict=True):
                view[piece] = to_numpy(found).swapaxes(0, 1)
        return tuple(None if frozen else g for frozen, g in zip(ctx.frozen, gradients, strict=True))


def _by_head(rows: np.ndarray) -> Tensor:
    return paddle.from_dlpack(rows.swapaxes(0, 1).copy())
