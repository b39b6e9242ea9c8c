"""Trade time for memory: keep only each block's inputs, and run it again for its gradient."""

from collections.abc import Callable
from typing import Any

import paddle
from paddle import Tensor

from ernie_vil.nn.dropout import mask_bits


class Recomputable(paddle.nn.Layer):
    """A layer whose activations may be dropped. Subclasses implement `compute`."""

    recompute = False
    compute: Callable[..., Tensor]

    def forward(self, x: Tensor, *others: Any) -> Tensor:
        if not (self.recompute and self.training and paddle.is_grad_enabled()) or x.stop_gradient:
            return self.compute(x, *others)
        from paddle.distributed.fleet.utils import recompute

        state = mask_bits.state

        def with_same_masks(*arguments: Any) -> Tensor:
            mask_bits.state = state
            return self.compute(*arguments)

        on_device = not x.place.is_cpu_place()  # there the masks come from Paddle's generator
        return recompute(with_same_masks, x, *others, preserve_rng_state=on_device)


def enable_recompute(model: paddle.nn.Layer) -> None:
    for layer in model.sublayers(include_self=True):
        if isinstance(layer, Recomputable):
            layer.recompute = True
