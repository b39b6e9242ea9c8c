"""The towers in Paddle: float32 as the reference, and half precision on a GPU."""

import ernie_vil.nn  # noqa: F401  (tunes the process before Paddle is imported)

# isort: split
import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.towers.network import Affine, Tower, text_tower, vision_tower


class PaddleTower:
    """Products are in `dtype`. The residual stream and the norms stay in float32."""

    def __init__(self, tower: Tower, dtype: str) -> None:
        self._tower, self._dtype = tower, dtype
        self._layers: dict[Affine, tuple[Tensor, Tensor]] = {}

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        run = text_tower if len(inputs) == 1 else vision_tower
        # A task's mixed precision must not change what the frozen towers give.
        with paddle.no_grad(), paddle.amp.auto_cast(enable=False):
            result = run(self, self._tower, *map(paddle.to_tensor, inputs))  # type: ignore[operator]
        return result.astype("float32").numpy()

    def add(self, x: Tensor, y: Tensor | np.ndarray) -> Tensor:
        y = paddle.to_tensor(y) if isinstance(y, np.ndarray) else y
        return x.astype("float32") + y.astype("float32")

    def norm(self, x: Tensor, width: int, epsilon: float) -> Tensor:
        return F.layer_norm(x.astype("float32"), width, epsilon=epsilon)

    def linear(self, x: Tensor, layer: Affine) -> Tensor:
        if layer not in self._layers:
            arrays = map(np.ascontiguousarray, (layer.matrix, layer.bias))
            self._layers[layer] = tuple(paddle.to_tensor(a).astype(self._dtype) for a in arrays)
        return F.linear(x.astype(self._dtype), *self._layers[layer])

    merge_heads = linear

    def project(self, normed: Tensor, *layers: Affine) -> list[Tensor]:
        return [self.linear(normed, layer) for layer in layers]

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None
    ) -> Tensor:
        by_head = (x.astype(self._dtype).reshape([0, 0, heads, -1]) for x in (query, key, value))
        mask = None if mask is None else mask.astype(self._dtype)
        return F.scaled_dot_product_attention(*by_head, mask, training=False).flatten(2)

    def gelu_then(self, x: Tensor, layer: Affine) -> Tensor:
        return self.linear(F.gelu(x, approximate=True), layer)


def has_gpu() -> bool:
    return paddle.get_device() != "cpu"
