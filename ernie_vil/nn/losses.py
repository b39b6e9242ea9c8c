"""Losses as a task gives them to the trainer: summed over the rows, in float32."""

import numpy as np
import paddle.nn.functional as F
from numpy.typing import ArrayLike
from paddle import Tensor

from ernie_vil.nn.upload import upload


def cross_entropy(logits: Tensor, labels: ArrayLike) -> Tensor:
    targets = upload(np.asarray(labels, np.int64))
    return F.cross_entropy(logits.astype("float32"), targets, reduction="sum")
