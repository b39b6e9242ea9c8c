"""Inference-only layers, built from NumPy weights. Tokens are [photos, tokens, width].

On a CPU, Paddle's products run near the hardware's limit while its transposes and broadcasts are
slow, so constants are folded into the matrices and layouts are chosen to need no transpose.
"""

import numpy as np
import paddle
import paddle.nn.functional as F

from ernie_vil.engine import devices
from ernie_vil.nn.upload import upload

Affine = tuple[np.ndarray, np.ndarray]
"""An [out, in] matrix and its bias."""


def working_type() -> type[np.floating]:
    """Half precision on a GPU that has tensor cores. A store keeps no more than that anyway."""
    return np.float32 if devices.resolve_precision("auto") == "float32" else np.float16


def constant(array: np.ndarray) -> paddle.Tensor:
    return upload(np.ascontiguousarray(array, working_type()))


def scaled(layer: Affine, scale: np.ndarray) -> Affine:
    """The layer followed by a factor for each output."""
    return layer[0] * scale[:, None], layer[1] * scale


class Linear:
    def __init__(self, layer: Affine) -> None:
        self.matrix, self.bias = constant(layer[0].T), constant(layer[1][None])

    def __call__(self, x: paddle.Tensor) -> paddle.Tensor:
        rows = x.reshape([-1, x.shape[-1]])
        return paddle.addmm(self.bias, rows, self.matrix).reshape([*x.shape[:-1], -1])


class Norm:
    def __init__(self, layer: Affine, epsilon: float = 1e-5) -> None:
        self.scale, self.shift, self.epsilon = constant(layer[0]), constant(layer[1]), epsilon

    def __call__(self, x: paddle.Tensor) -> paddle.Tensor:
        return F.layer_norm(x, x.shape[-1], self.scale, self.shift, self.epsilon)


class Attention:
    """Projections come out as [photos, width, tokens], where splitting heads is only a reshape."""

    def __init__(
        self, query: Affine, key: Affine, value: Affine, output: Affine, *, heads: int, tokens: int
    ) -> None:
        self.heads = heads
        scale = (len(query[0]) // heads) ** -0.5
        self.query = constant(query[0] * scale)
        self.query_bias = constant(np.repeat(query[1][:, None] * scale, tokens, axis=1))
        # The keys' bias cancels in the softmax, and the values' passes through it unchanged.
        self.key, self.value = constant(key[0]), constant(value[0])
        self.output = constant(output[0].T)
        self.output_bias = constant(output[1] + output[0] @ value[1])

    def __call__(
        self, queries: paddle.Tensor, keys: paddle.Tensor, values: paddle.Tensor
    ) -> paddle.Tensor:
        photos, tokens, width = queries.shape
        by_head = [photos, self.heads, width // self.heads, -1]
        query = paddle.matmul(self.query, queries, transpose_y=True).add_(self.query_bias)
        key = paddle.matmul(self.key, keys, transpose_y=True).reshape(by_head)
        value = paddle.matmul(self.value, values, transpose_y=True).reshape(by_head)
        shares = F.softmax(paddle.matmul(query.reshape(by_head), key, transpose_x=True))
        mixed = paddle.matmul(value, shares, transpose_y=True).reshape([photos, width, tokens])
        return paddle.matmul(mixed, self.output, transpose_x=True).add_(self.output_bias)
