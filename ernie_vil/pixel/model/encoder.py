"""Patches to states. Places are counted as in `stack`: each row's class token, then its patches.

The projection reads ink, 1 minus the pixel, so white adds nothing and a new network learns
sooner. Published weights are converted to that form exactly.
"""

import math
from collections.abc import Sequence

import numpy as np
import paddle
from paddle import Tensor
from paddle.nn.initializer import Constant

from ernie_vil.data.ragged import positions_of, starts_of
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.layers import Embedding, Linear
from ernie_vil.nn.upload import upload
from ernie_vil.pixel.config import NetworkConfig
from ernie_vil.pixel.glyphs import PATCH
from ernie_vil.pixel.model.stack import Stack, take

PLACES_AT_ONCE = 4096
"""Without gradients, more are read in parts, so that a long text needs little memory."""

Rows = Sequence[np.ndarray]
"""Each is [patches, 16, 16, channels] of uint8."""


def sizes_of(rows: Rows) -> np.ndarray:
    return np.array([len(row) + 1 for row in rows])


def ink_of(patches: np.ndarray, channels: int) -> np.ndarray:
    """[patches, 256 x channels] from 0 to 1, in the order (y, x, channel)."""
    ink = ~patches if patches.shape[-1] == channels else (~patches).repeat(channels, -1)
    return ink.reshape(len(patches), -1) * np.float32(1 / 255)


def sinusoids(count: int, width: int) -> np.ndarray:
    """[1 + count, width]: PIXEL lays its strip on a square grid. The class token's row is zero."""
    row, column = np.divmod(np.arange(count), math.isqrt(count - 1) + 1)
    rates = 10000.0 ** -(np.arange(width // 4) / (width // 4))
    waves = [wave(np.outer(axis, rates)) for axis in (column, row) for wave in (np.sin, np.cos)]
    return np.pad(np.concatenate(waves, 1), [(1, 0), (0, 0)]).astype(np.float32)


class Encoder(paddle.nn.Layer):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.channels, self.rate = config.num_channels, config.hidden_dropout_prob
        self.patches = Linear(PATCH * PATCH * self.channels, config.hidden_size)
        self.class_token = self.create_parameter(
            [1, config.hidden_size], default_initializer=Constant(0)
        )
        self.positions = Embedding(config.positions + 1, config.hidden_size)
        self.stack = Stack(config)

    def forward(self, rows: Rows, wanted: np.ndarray) -> Tensor:
        """[wanted, width]: the last states at these places."""
        sizes = sizes_of(rows)
        if paddle.is_grad_enabled() or sizes.sum() <= 2 * PLACES_AT_ONCE:
            return self.read(rows, positions_of(sizes), wanted)
        starts, order, states = starts_of(sizes), [], []
        part_of_row = starts // PLACES_AT_ONCE
        part_of_place = np.repeat(part_of_row, sizes)[wanted]
        for part in np.unique(part_of_place):
            own = np.flatnonzero(part_of_row == part).tolist()
            order.append(np.flatnonzero(part_of_place == part))
            places = wanted[order[-1]] - starts[own[0]]
            states.append(self.read([rows[at] for at in own], positions_of(sizes[own]), places))
        return take(paddle.concat(states), np.argsort(np.concatenate(order)))

    def read(self, rows: Rows, positions: np.ndarray, wanted: np.ndarray) -> Tensor:
        """With each place's position given, since masking removes patches: 0 for a class token."""
        x = self.patches(upload(ink_of(np.concatenate(rows), self.channels)))
        x = paddle.concat([self.class_token.astype(x.dtype), x])
        x = take(x, np.cumsum(positions > 0) * (positions > 0))
        x = x + self.positions(upload(positions))
        return self.stack(dropout(x, self.rate if self.training else 0), sizes_of(rows), wanted)
