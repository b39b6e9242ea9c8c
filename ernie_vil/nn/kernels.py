"""Linear, LayerNorm and row gathers: stock Paddle, with quicker gradients on the CPU.

Paddle's CPU gradients of a bias and of LayerNorm reduce with generic single-threaded loops that
take as long as the matrix product beside them. NumPy does those sums ten times as quickly.
Inputs are two-dimensional: [rows, width].
"""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor
from paddle.autograd import PyLayer, PyLayerContext

from ernie_vil.nn.weights import to_numpy


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if _trains_on_cpu(x):
        return _AddBias.apply(paddle.matmul(x, weight), bias)
    return F.linear(x, weight, bias)


def add_bias(x: Tensor, bias: Tensor) -> Tensor:
    """Add a vector to each row of a fresh product, whose memory may be reused."""
    return _AddBias.apply(x, bias) if _trains_on_cpu(x) else x + bias.astype(x.dtype)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    if _trains_on_cpu(x):
        return _LayerNorm.apply(x, weight, bias, epsilon)
    return F.layer_norm(x, weight.shape, weight, bias, epsilon)


def take_rows(x: Tensor, index: Tensor) -> Tensor:
    """x[index], for an index of any shape."""
    if x.place.is_cpu_place() if paddle.in_dynamic_mode() else False:
        return F.embedding(index, x)  # its gradient takes half the time of gather's
    return paddle.gather(x, index.flatten()).reshape([*index.shape, x.shape[1]])


def _trains_on_cpu(x: Tensor) -> bool:
    return (
        paddle.in_dynamic_mode()
        and paddle.is_grad_enabled()
        and x.place.is_cpu_place()
        and paddle.base.core._get_amp_level() == paddle.base.core.AmpLevel.O0
    )


def _wanted(ctx: PyLayerContext, *gradients: Tensor) -> tuple[Tensor | None, ...]:
    """Paddle refuses a gradient for an input that is frozen."""
    return tuple(None if frozen else g for frozen, g in zip(ctx.frozen, gradients, strict=True))


class _AddBias(PyLayer):
    @staticmethod
    def forward(ctx: PyLayerContext, x: Tensor, bias: Tensor) -> Tensor:
        ctx.frozen = x.stop_gradient, bias.stop_gradient
        rows = to_numpy(x)
        rows += to_numpy(bias)
        return x.detach()

    @staticmethod
    def backward(ctx: PyLayerContext, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _wanted(ctx, grad, paddle.to_tensor(to_numpy(grad).sum(0)))


class _LayerNorm(PyLayer):
    @staticmethod
    def forward(ctx: PyLayerContext, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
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
        x_grad = above * weight
        normal *= np.einsum("ij,ij->i", x_grad, normal)[:, None] / width
        normal += x_grad.mean(1, keepdims=True)
        x_grad -= normal
        x_grad *= scale
        return _wanted(ctx, paddle.from_dlpack(x_grad), *map(paddle.to_tensor, (weight_grad, above.sum(0))))
