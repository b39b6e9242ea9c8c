"""Parameters laid end to end in flat buckets, whose gradients are summed as they fill.

One call then does for a whole bucket what would take a call for each parameter, and a GPU waits
for calls. The layout never changes during a run or on resume, so neither does any rounding.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol, TypeVar

import paddle
from paddle import Tensor, _C_ops

from ernie_vil.engine import processes

_ALIGNMENT = 64  # values: CUDA's kernels count on the 256 bytes that its allocator gives


class _HasSize(Protocol):
    size: int


Sized = TypeVar("Sized", bound=_HasSize)


@dataclass(eq=False)
class Parameter:
    name: str
    weight: Tensor
    size: int
    rate_scale: float
    decays: bool
    start: int = 0
    """Its place in its bucket."""
    updates: int = 0


class Bucket:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        # Those that Adam treats alike lie side by side.
        self.parameters = sorted(parameters, key=lambda one: (one.rate_scale, one.decays))
        self.size = 0
        self._gaps: list[Tensor | None] = []
        for parameter in self.parameters:
            gap = -self.size % _ALIGNMENT
            self._gaps.append(paddle.zeros([gap]) if gap else None)
            parameter.start = self.size + gap
            self.size = parameter.start + parameter.size
        self.owner: int | None = None
        """The one process that holds the moments, when they are sharded."""
        self.gradient: Tensor | None = None
        self.moments: tuple[Tensor, Tensor] | None = None

    @property
    def is_local(self) -> bool:
        return self.owner is None or self.owner == processes.rank()

    @cached_property
    def weights(self) -> Tensor:
        """From the first use on, the parameters are views of this."""
        if len(self.parameters) == 1:
            return self.parameters[0].weight.detach().reshape([-1])
        flat = self._joined([one.weight.detach() for one in self.parameters])
        for one in self.parameters:
            flat._slice(one.start, one.start + one.size)._share_buffer_to(one.weight)
        return flat

    def moments_or_zeros(self) -> tuple[Tensor, Tensor]:
        return self.moments or (paddle.zeros([self.size]), paddle.zeros([self.size]))

    def take_gradient(self) -> None:
        """Zeros stand for a missing one, so a head that only some processes use hangs none."""
        gradients = [one.weight.grad for one in self.parameters]
        if len(gradients) > 1 or processes.count() > 1:
            self.gradient = self._joined(gradients)
        else:
            self.gradient = None if gradients[0] is None else _flat(gradients[0].detach())

    def _joined(self, tensors: Sequence[Tensor | None]) -> Tensor:
        parts = []
        for one, gap, tensor in zip(self.parameters, self._gaps, tensors, strict=True):
            if gap is not None:
                parts.append(gap)
            if tensor is None:
                parts.append(paddle.zeros([one.size]))
            else:
                parts.append(_flat(tensor))
        return _C_ops.concat(parts, 0)


class Reducer:
    """Sums each bucket's gradient over the processes, while the backward pass goes on.

    A bucket is sent once as many gradients have reached it as ever did in earlier steps, in an
    order that all processes agree on after the first step. If one more arrives all the same,
    `sent_too_soon` says so, and all must `finish` again.
    """

    def __init__(self, buckets: Sequence[Bucket]) -> None:
        self._order, self._agreed = list(buckets), False
        self._expected: Counter[Bucket] = Counter()
        self._arrived: Counter[Bucket] = Counter()
        self._waits: list[Callable[[], None]] = []
        self._listening, self.sent_too_soon = False, False
        self._failure: BaseException | None = None
        for bucket in buckets:
            for parameter in bucket.parameters:  # hooks outlive the run, so they hold it weakly
                hook = partial(_on_gradient, weakref.ref(self), weakref.ref(bucket))
                parameter.weight._register_backward_hook(hook)

    def listen(self) -> None:
        """Call before a step's last backward pass."""
        self._listening, self.sent_too_soon = True, False

    def finish(self) -> None:
        """Send the buckets that are left, and make later work wait for the sums."""
        self._listening = False
        if self._failure:
            raise self._failure
        while len(self._waits) < len(self._order):
            self._send_next()
        for wait in self._waits:
            wait()
        if not self._agreed:  # `_arrived` is in the order of each bucket's last gradient
            filled = dict.fromkeys([*self._arrived, *self._order])
            places = processes.gather_objects(list(map(self._order.index, filled)))[0]
            self._order, self._agreed = [self._order[place] for place in places], True
        self._expected |= self._arrived
        self._arrived, self._waits = Counter(), []

    def _count(self, bucket: Bucket) -> None:
        if not self._listening:
            return
        self._arrived[bucket] = self._arrived.pop(bucket, 0) + 1
        if self._arrived[bucket] < self._expected[bucket]:
            return
        self.sent_too_soon |= bucket in self._order[: len(self._waits)]
        try:
            for following in self._order[len(self._waits) :]:
                if not 0 < self._expected[following] <= self._arrived[following]:
                    break
                self._send_next()
        except MemoryError:  # there is more room once the backward pass has ended
            pass
        except BaseException as failure:  # Paddle would hide its type
            self._listening, self._failure = False, failure

    def _send_next(self) -> None:
        bucket = self._order[len(self._waits)]
        bucket.take_gradient()
        self._waits.append(processes.start_adding_up(bucket.gradient))


def _flat(tensor: Tensor) -> Tensor:
    return tensor if len(tensor.shape) == 1 else _C_ops.reshape(tensor, [-1])


def _on_gradient(reducer: "weakref.ref[Reducer]", bucket: "weakref.ref[Bucket]") -> None:
    if (alive := reducer()) and (filled := bucket()):
        alive._count(filled)


def groups_of(items: Iterable[Sized], limit: int) -> list[list[Sized]]:
    """Runs of items with at most `limit` values. A larger item stands alone."""
    groups: list[list[Sized]] = []
    room = 0
    for item in items:
        if item.size > room or not groups:
            groups.append([])
            room = limit
        groups[-1].append(item)
        room -= item.size
    return groups
