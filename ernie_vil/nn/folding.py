"""Attention between a short and a long sequence, without projecting the long one.

A score is (x Wq)(s Wk)^T, and products may be taken in any order. When ten words meet a hundred
regions, carrying the ten through both sides' matrices is far less work than projecting the
hundred. The results and gradients are those of `Attention.plain`. Shapes use S sequences,
H heads, Q and K for the padded query and key lengths, and D for the head size.
"""

from collections.abc import Callable
from typing import Protocol

import paddle
from paddle import Tensor

from ernie_vil.nn.kernels import repeat_row, take_rows
from ernie_vil.nn.layers import Linear
from ernie_vil.nn.sequences import Sequences


class Projections(Protocol):
    """What the folded forms need of `nn.attention.Attention`."""

    heads: int
    query: Linear
    key: Linear
    value: Linear
    output: Linear

    def weigh(self, scores: Tensor, mask: Tensor, /) -> Tensor: ...


Form = Callable[[Projections, Tensor, Sequences, Tensor, Sequences], Tensor]

# Measured on a CPU, in multiply-adds of a large product.
_SMALL_PRODUCT_COST = 1.5
_MOVE_COST = 25
_EXTRA_CALLS_COST = 2e7


def cheapest(
    attention: Projections, x: Tensor, queries: Sequences, source: Tensor, keys: Sequences
) -> Form | None:
    """The folded form that saves the most work, or None if the plain form is cheaper."""
    (rows, width), (source_rows, source_width) = x.shape, source.shape
    (count, q), k, results = queries.rows.shape, keys.rows.shape[1], queries.owner.shape[0]
    inner, heads = attention.key.weight.shape[1], attention.heads

    def overhead(length: int, wide: int) -> float:
        products = 2 * _SMALL_PRODUCT_COST * count * q * k * (heads * wide - inner)
        moves = 2 * _MOVE_COST * wide * (count * length * heads + inner)
        return products + moves + _EXTRA_CALLS_COST

    rows_saved = 2 * source_rows - rows - results
    savings: dict[Form, float] = {
        into_queries: rows_saved * source_width * inner - overhead(q, source_width),
        into_keys: -rows_saved * width * inner - overhead(k, width),
    }
    form = max(savings, key=savings.__getitem__)
    return form if savings[form] > 0 else None


def into_queries(
    attention: Projections, x: Tensor, queries: Sequences, source: Tensor, keys: Sequences
) -> Tensor:
    """Few queries read the source as it is. The key bias drops out of the softmax."""
    heads = attention.heads
    key, value = _by_head(attention.key.weight, heads), _by_head(attention.value.weight, heads)
    probes = paddle.matmul(_by_head(attention.query(x), heads), key, transpose_y=True)
    padded = keys.pad(source)
    scores = paddle.matmul(_by_sequence(probes, queries), padded, transpose_y=True)  # [S, HQ, K]
    weights = attention.weigh(scores, keys.mask_for(queries, heads).flatten(1, 2))
    places = queries.head_places(heads)
    mixed = take_rows(paddle.matmul(weights, padded).flatten(0, 1), places.T.contiguous())
    attended = _swap_axes(paddle.matmul(mixed, value)).flatten(1)  # [N, HD]
    # Dropout keeps the weights from summing to one, so the value bias is weighted too.
    totals = take_rows(weights.sum(-1).reshape([-1, 1]), places).reshape([-1, heads])
    attended = attended + paddle.matmul(totals, _bias_by_head(attention.value.bias, heads))
    return attention.output(attended)


def into_keys(
    attention: Projections, x: Tensor, queries: Sequences, source: Tensor, keys: Sequences
) -> Tensor:
    """Few keys absorb the query matrix, and their values absorb the output matrix."""
    heads, (count, length) = attention.heads, queries.rows.shape
    k, v = attention.key(source), attention.value(source)
    query = _by_head(attention.query.weight, heads)
    output = attention.output.weight.reshape([heads, -1, x.shape[1]])
    probes = _by_sequence(paddle.matmul(_by_head(k, heads), query, transpose_y=True), keys)
    answers = _by_sequence(paddle.matmul(_by_head(v, heads), output), keys)  # [S, HK, width]
    scores = paddle.matmul(queries.pad(x), probes, transpose_y=True)  # [S, Q, HK]
    # The query bias adds the same score for every query of a sequence.
    offsets = paddle.matmul(k, _bias_by_head(attention.query.bias, heads), transpose_y=True)
    each_query = paddle.arange(count).unsqueeze(1).expand([count, length])
    scores = scores + take_rows(keys.split_heads(offsets, heads).flatten(1), each_query)
    shape = [count, length, heads, -1]  # the mask is the same along both middle axes
    weights = attention.weigh(scores.reshape(shape), keys.mask_for(queries, heads).reshape(shape))
    attended = queries.unpad(paddle.matmul(weights.flatten(2), answers))
    return attended + repeat_row(attention.output.bias, attended.shape[0])


def _by_head(x: Tensor, heads: int) -> Tensor:
    """[rows, HD] to [H, rows, D]."""
    return _swap_axes(x.reshape([x.shape[0], heads, -1]))


def _swap_axes(x: Tensor) -> Tensor:
    """[A, B, D] to [B, A, D] by a gather, which is forty times quicker than a CPU transpose."""
    index = paddle.arange(x.shape[0] * x.shape[1]).reshape(x.shape[:2]).T.contiguous()
    return take_rows(x.flatten(0, 1), index)


def _by_sequence(x: Tensor, sequences: Sequences) -> Tensor:
    """[H, rows, width] to [S, H * L, width]."""
    heads, rows = x.shape[:2]
    index = sequences.rows.unsqueeze(1) + paddle.arange(heads).unsqueeze(1) * rows
    return take_rows(x.flatten(0, 1), index.flatten(1))


def _bias_by_head(bias: Tensor, heads: int) -> Tensor:
    """[HD] to a block-diagonal [H, HD]: row h holds head h's part."""
    return (paddle.eye(heads).unsqueeze(2) * bias.reshape([1, heads, -1])).flatten(1)
