"""Arrays to the device, without waiting for it.

`paddle.to_tensor` blocks until a GPU has finished all that is queued, and the GPU then idles
while the host catches up. A copy from pinned memory just joins the queue.
"""

from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor, _C_ops


def upload(array: np.ndarray) -> Tensor:
    place = paddle.framework._current_expected_place()
    if not array.size or not _is_gpu(place):
        return Tensor(value=array, place=place)
    # Paddle keeps the pinned copy until the transfer has ended.
    return Tensor(value=array, place=paddle.CUDAPinnedPlace()).cuda(blocking=False)


def upload_indices(arrays: Sequence[np.ndarray]) -> list[Tensor]:
    """Integer arrays of any shapes, as int64, in one transfer."""
    flat = upload(np.concatenate([array.ravel() for array in arrays], dtype=np.int64))
    parts = _C_ops.split(flat, [array.size for array in arrays], 0)
    return [
        part if array.ndim == 1 else _C_ops.reshape(part, array.shape)
        for part, array in zip(parts, arrays, strict=True)
    ]


def _is_gpu(place: object) -> bool:
    return isinstance(place, paddle.CUDAPlace) or (
        isinstance(place, paddle.base.core.Place) and place.is_gpu_place()
    )
