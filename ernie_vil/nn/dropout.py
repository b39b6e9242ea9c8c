"""Seeded dropout. On the CPU the masks come from NumPy, ten times quicker than Paddle's."""

import math

import numpy as np
import paddle
from paddle import _C_ops

from ernie_vil.nn import kernels

_LEVELS = 1 << 16  # one 16-bit draw per element

mask_bits = np.random.SFC64(0)


def seed_dropout(*integers: int) -> None:
    """Make every mask from here on a function of these numbers."""
    sequence = np.random.SeedSequence(integers)
    mask_bits.state = np.random.SFC64(sequence).state
    paddle.seed(int(sequence.generate_state(1)[0] >> 1))


def dropout(x: paddle.Tensor, rate: float) -> paddle.Tensor:
    """Zero a share `rate` of the elements and scale up the rest. Pass 0 outside training."""
    if rate == 0:
        return x
    if not kernels.on_cpu(x) or x.dtype != paddle.float32:  # F.dropout, without its checks
        return _C_ops.dropout(x, None, rate, False, "upscale_in_train", 0, False)
    size = math.prod(x.shape)
    threshold = min(round(rate * _LEVELS), _LEVELS - 1)
    draws = mask_bits.random_raw(size // 4 + 1).view(np.uint16)[:size]
    mask = (draws >= threshold).astype(np.float32)
    mask *= _LEVELS / (_LEVELS - threshold)
    return _Masked.apply(x, paddle.from_dlpack(mask.reshape(x.shape)))


class _Masked(paddle.autograd.PyLayer):
    @staticmethod
    def forward(
        ctx: paddle.autograd.PyLayerContext, x: paddle.Tensor, mask: paddle.Tensor
    ) -> paddle.Tensor:
        ctx.save_for_backward(mask)
        return x * mask

    @staticmethod
    def backward(
        ctx: paddle.autograd.PyLayerContext, grad: paddle.Tensor
    ) -> tuple[paddle.Tensor, None]:
        return grad * ctx.saved_tensor()[0], None
