"""Which packed rows make up which sequence. Only attention ever sees padding.

S sequences of at most L rows, N rows in all, drawn from a packed tensor. Several sequences may
share rows of that tensor, as when one caption meets many images.
    rows      [S, L]   the packed row at each place; padding repeats the sequence's first row
    mask      [S, L]   0 at real places and a large negative number at padding
    owner     [N]      the sequence of each real place
    position  [N]      and its place in it
    origin    [N]      its packed row, or None when that is simply 0..N-1
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np
import paddle
from paddle import Tensor

from ernie_vil.data.ragged import positions_of, starts_of
from ernie_vil.nn import kernels
from ernie_vil.nn.kernels import take_rows
from ernie_vil.nn.upload import upload_indices

MASKED = -1e4  # vanishes in a softmax, and fits float16


@dataclass(frozen=True, eq=False)
class Sequences:
    rows: Tensor
    mask: Tensor
    owner: Tensor
    position: Tensor
    origin: Tensor | None = None
    _made: dict[Hashable, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, lengths: np.ndarray, choice: np.ndarray | None = None) -> "Sequences":
        """Items of these lengths, stored end to end: all of them, or those that `choice` lists."""
        starts = starts_of(lengths)
        if choice is not None and np.array_equal(choice, np.arange(len(lengths))):
            choice = None
        if choice is not None:
            starts, lengths = starts[choice], lengths[choice]
        places = np.arange(lengths.max())
        real = places < lengths[:, None]
        # An empty sequence has no first row, and nothing reads what it computes.
        rows = np.where(lengths > 0, starts, 0)[:, None] + places * real
        indices = [rows, np.repeat(np.arange(len(lengths)), lengths), positions_of(lengths)]
        indices += [np.flatnonzero(real), real] + ([] if choice is None else [rows[real]])
        table, owner, position, real_places, is_real, *origin = upload_indices(indices)
        mask = paddle.scale(is_real.astype("float32"), -MASKED, MASKED)
        shared = origin[0] if origin else None
        return cls(table, mask, owner, position, shared, {"unpad": real_places})

    def pad(self, x: Tensor) -> Tensor:
        """Packed [rows, width] to [S, L, width]."""
        return take_rows(x, self.rows)

    def unpad(self, x: Tensor) -> Tensor:
        """[S, L, width] to [N, width]."""
        return take_rows(x.flatten(0, 1), self.real_places())

    def real_places(self) -> Tensor:
        """[N]: where each real place lies in a flattened [S, L]."""
        return self.once("unpad", lambda: self.owner * self.rows.shape[1] + self.position)

    def spread(self, x: Tensor) -> Tensor:
        """Packed [rows, width] to [N, width], copying rows that sequences share."""
        return x if self.origin is None else take_rows(x, self.origin)

    def split_heads(self, x: Tensor, heads: int) -> Tensor:
        """Packed [rows, heads * size] to [S, heads, L, size]: one gather pads and transposes."""
        index = self.once(
            ("split", heads),
            lambda: self.rows.unsqueeze(1) * heads + paddle.arange(heads).unsqueeze(1),
        )
        return take_rows(x.reshape([-1, x.shape[1] // heads]), index)

    def join_heads(self, x: Tensor) -> Tensor:
        """[S, heads, L, size] to [N, heads * size]."""
        return take_rows(x.flatten(0, 2), self.head_places(x.shape[1])).flatten(1)

    def head_places(self, heads: int) -> Tensor:
        """[N, heads]: where each real place lies in a flattened [S, heads, L]."""

        def make() -> Tensor:
            blocks = self.owner.unsqueeze(1) * heads + paddle.arange(heads)
            return blocks * self.rows.shape[1] + self.position.unsqueeze(1)

        return self.once(("places", heads), make)

    def mask_for(self, queries: "Sequences", heads: int) -> Tensor:
        """[S, heads, query L, L], written out: Paddle's CPU broadcasts are thirty times slower."""

        def make() -> Tensor:
            count, length = queries.rows.shape
            if paddle.in_dynamic_mode() and not kernels.on_cpu(self.mask):
                return self.mask.reshape([count, 1, 1, -1]).tile([1, heads, length, 1])
            index = paddle.arange(count).reshape([-1, 1, 1]).expand([count, heads, length])
            return take_rows(self.mask, index)

        return self.once((id(queries.rows), heads), make, keep=queries.rows)

    def once(self, key: Hashable, make: Callable[[], Tensor], keep: Tensor | None = None) -> Tensor:
        """An index that every layer needs is made by the first."""
        if key not in self._made:
            self._made[key] = make()
            if keep is not None:  # the key holds its id, which must not be reused
                self._made[key, "owner"] = keep
        return self._made[key]
