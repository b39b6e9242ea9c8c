"""Linear, LayerNorm and row gathers: stock Paddle, with quicker gradients on the CPU.

Paddle's CPU gradients of a bias and of LayerNorm reduce with generic single-threaded loops that
take as long as the matrix product beside them. NumPy does those sums ten times as quickly.
Inputs are two-dimensional: [rows, width].
"""

import functools
from collections.abc import Callable

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor, _C_ops
from paddle.autograd import PyLayer, PyLayerContext

from ernie_vil.nn.weights import to_numpy


def linear(x: Tensor, weight: Tensor, bias: Tensor, *, transposed: bool = False) -> Tensor:
    """x @ weight + bias, where a `transposed` weight is [outputs, inputs]."""
    if _trains_on_cpu(x):
        return _Linear.apply(x, weight, bias, transposed)
    if transposed:
        product = paddle.matmul(x, weight, transpose_y=True)
        return product + bias.astype(product.dtype)
    return (
        _dynamic_linear()(x, weight, bias)
        if paddle.in_dynamic_mode()
        else F.linear(x, weight, bias)
    )


@functools.cache
def _dynamic_linear() -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """The operator that `F.linear` picks by default. Picking takes it as long as the call."""
    if paddle.is_compiled_with_cuda() and hasattr(_C_ops, "linear_v2"):
        return lambda x, weight, bias: _C_ops.linear_v2(x, weight, bias, False)
    return _C_ops.linear


def repeat_row(row: Tensor, count: int) -> Tensor:
    """[width] to [count, width], to add to something without a broadcast's slow gradient."""
    return take_rows(row.unsqueeze(0), paddle.zeros([count], "int64"))


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    if _trains_on_cpu(x):
        return _LayerNorm.apply(x, weight, bias, epsilon)
    if paddle.in_dynamic_mode():  # the wrapper's checks take longer than launching the kernel
        return _C_ops.layer_norm(x, weight, bias, epsilon, len(x.shape) - 1)
    return F.layer_norm(x, weight.shape, weight, bias, epsilon)


def rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    if _trains_on_cpu(x):
        return _RMSNorm.apply(x, weight, epsilon)
    x = x.astype("float32")
    return x * paddle.rsqrt((x * x).mean(-1, keepdim=True) + epsilon) * weight


def log_softmax(x: Tensor) -> Tensor:
    """Over the last axis. On a CPU, Paddle's own takes very long for a row of a vocabulary."""
    return x - x.logsumexp(-1, keepdim=True) if on_cpu(x) else F.log_softmax(x)


def take_rows(x: Tensor, index: Tensor) -> Tensor:
    """x[index], for an index of any shape."""
    if on_cpu(x):
        return F.embedding(index, x)  # its gradient takes half the time of gather's
    if paddle.in_dynamic_mode() and len(index.shape) == 1:
        return _C_ops.gather(x, index, 0)
    return paddle.gather(x, index.flatten()).reshape([*index.shape, x.shape[1]])


def on_cpu(x: Tensor) -> bool:
    return paddle.in_dynamic_mode() and x.place.is_cpu_place()


def _trains_on_cpu(x: Tensor) -> bool:
    return on_cpu(x) and paddle.is_grad_enabled() and not paddle.is_autocast_enabled()


class _Linear(PyLayer):
    @staticmethod
    def forward(
        ctx: PyLayerContext, x: Tensor, weight: Tensor, bias: Tensor, transposed: bool
    ) -> Tensor:
        ctx.frozen = x.stop_gradient, weight.stop_gradient, bias.stop_gradient
        ctx.transposed = transposed
        ctx.save_for_backward(x, weight)
        result = paddle.matmul(x, weight, transpose_y=transposed)
        rows = to_numpy(result)
        rows += to_numpy(bias)
        return result

    @staticmethod
    def backward(ctx: PyLayerContext, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensor()
        factors = (grad, x) if ctx.transposed else (x, grad)
        return (
            None if ctx.frozen[0] else paddle.matmul(grad, weight, transpose_y=not ctx.transposed),
            None if ctx.frozen[1] else paddle.matmul(*factors, transpose_x=True),
            None if ctx.frozen[2] else paddle.to_tensor(to_numpy(grad).sum(0)),
        )


class _RMSNorm(PyLayer):
    @staticmethod
    def forward(ctx: PyLayerContext, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        ctx.frozen = x.stop_gradient, weight.stop_gradient
        ctx.save_for_backward(x, weight)
        rows, result = to_numpy(x), paddle.empty_like(x)
        ctx.scale = (np.einsum("ij,ij->i", rows, rows)[:, None] / x.shape[1] + epsilon) ** -0.5
        normal = np.multiply(rows, ctx.scale, out=to_numpy(result))
        normal *= to_numpy(weight)
        return result

    @staticmethod
    def backward(ctx: PyLayerContext, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = map(to_numpy, ctx.saved_tensor())
        above, normal, result = to_numpy(grad), x * ctx.scale, paddle.empty_like(grad)
        weight_grad = paddle.to_tensor(np.einsum("ij,ij->j", above, normal))
        x_grad = np.multiply(above, weight, out=to_numpy(result))
        normal *= np.einsum("ij,ij->i", x_grad, normal)[:, None] / x.shape[1]
        x_grad -= normal
        x_grad *= ctx.scale
        return None if ctx.frozen[0] else result, None if ctx.frozen[1] else weight_grad


class _LayerNorm(PyLayer):
    @staticmethod
    def forward(
        ctx: PyLayerContext, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float
    ) -> Tensor:
        ctx.frozen = x.stop_gradient, weight.stop_gradient, bias.stop_gradient
        ctx.epsilon = epsilon
        ctx.save_for_backward(x, weight)
        return F.layer_norm(x, weight.shape, weight, bias, epsilon)

    @staticmethod
    def backward(ctx: PyLayerContext, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = map(to_numpy, ctx.saved_tensor())
        above, width = to_numpy(grad), x.shape[1]
        normal = x - x.mean(1, keepdims=True)
        scale = (np.einsum("ij,ij->i", normal, normal)[:, None] / width + ctx.epsilon) ** -0.5
        normal *= scale
        weight_grad = np.einsum("ij,ij->j", above, normal)
        result = paddle.empty_like(grad)
        x_grad = np.multiply(above, weight, out=to_numpy(result))
        normal *= np.einsum("ij,ij->i", x_grad, normal)[:, None] / width
        normal += x_grad.mean(1, keepdims=True)
        x_grad -= normal
        x_grad *= scale
        gradients = result, paddle.to_tensor(weight_grad), paddle.to_tensor(above.sum(0))
        # Paddle refuses a gradient for an input that is frozen.
        return tuple(None if frozen else g for frozen, g in zip(ctx.frozen, gradients, strict=True))
