"""Adam with decoupled weight decay and clipping, on gradients summed over the processes.

It calls the kernels behind `paddle.optimizer.Adam(use_multi_tensor=True)` itself. That class
cannot decay weights this way, and `paddle.optimizer.AdamW` uses a scalar kernel on most CPUs.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import numpy as np
import paddle
from paddle import Tensor, _C_ops
from safetensors import safe_open
from safetensors.numpy import save_file

from ernie_vil.core import runtime
from ernie_vil.engine import devices, processes
from ernie_vil.engine.buckets import Bucket, Parameter, Reducer, groups_of
from ernie_vil.nn.upload import upload

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
_CACHED_VALUES = 1 << 19  # clipped, decayed and updated together, while a CPU's cache holds them
_BUCKET_VALUES = 1 << 23  # sent in one message: 32 MB, near PyTorch's 25
_FILE_VALUES = 1 << 25

Item = TypeVar("Item")
T = TypeVar("T")


@dataclass
class _Span:
    """Neighbours in a bucket that have one rate, one decay and one count of updates."""

    bucket: Bucket
    first: Parameter
    size: int

    def of(self, flat: Tensor) -> Tensor:
        if self.size == self.bucket.size:  # slicing takes longer than updating a small parameter
            return flat
        return flat._slice(self.first.start, self.first.start + self.size)


class Optimizer:
    def __init__(
        self,
        model: paddle.nn.Layer,
        weight_decay: float,
        rate_scales: Mapping[str, float],
        *,
        shard: bool,
    ) -> None:
        self._weight_decay = weight_decay
        self._parameters = [
            Parameter(name, weight, int(weight.size), rate_scales.get(name, 1.0), weight.ndim >= 2)
            for name, weight in model.named_parameters()
            if not weight.stop_gradient
        ]
        count, on_gpu = processes.count(), devices.on_gpu()
        limit = min(_BUCKET_VALUES, sum(one.size for one in self._parameters) // (4 * count))
        # For a lone CPU, copying gradients into buckets would cost more than the calls it saves.
        groups = groups_of(self._parameters, limit if on_gpu or count > 1 else 0)
        self._buckets = list(map(Bucket, groups))
        self._reducer = Reducer(self._buckets) if count > 1 else None
        if shard and count > 1:
            loads = [0] * count
            for bucket in sorted(self._buckets, key=lambda bucket: -bucket.size):
                bucket.owner = loads.index(min(loads))
                loads[bucket.owner] += bucket.size
        self._call_values = _FILE_VALUES if on_gpu else _CACHED_VALUES
        # The CPU kernels are vectorised but run on one thread each, without the GIL.
        threads = 1 if on_gpu else runtime.thread_count()
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def expect_last_backward(self) -> None:
        """Gradients are final as they arrive in the next backward pass, and may be sent."""
        if self._reducer:
            self._reducer.listen()

    def collect_gradients(self) -> tuple[Tensor, Tensor]:
        """Take the gradients from the model and sum them over the processes.

        Returns, on the device, the buckets' squared gradient norms, and the `sources`: how many
        processes had a gradient for each parameter, and then how many ask to collect again.
        """
        again = False
        if self._reducer:
            self._reducer.finish()
            again, self._reducer.sent_too_soon = self._reducer.sent_too_soon, False
        else:
            for bucket in self._buckets:
                bucket.take_gradient()
        present = [one.weight.grad is not None for one in self._parameters]

        def squares(group: list[Bucket]) -> list[Tensor]:
            return [_C_ops.squared_l2_norm(b.gradient) for b in group if b.gradient is not None]

        found = self._map(squares, groups_of(self._buckets, self._call_values))
        return (
            paddle.concat([paddle.zeros([1]), *(value for group in found for value in group)]),
            processes.add_up(upload(np.array([*present, again], np.float32))),
        )

    def apply(self, rate: float, gradient_scale: float, sources: Sequence[float]) -> None:
        """Update with the collected gradients. `sources` is what `collect_gradients` counted."""
        # A parameter that no process used is left alone: no decay, and its moments and count wait.
        used = {one for one, count in zip(self._parameters, sources[:-1], strict=True) if count}
        for one in used:
            one.updates += 1
        changed = [bucket for bucket in self._buckets if not used.isdisjoint(bucket.parameters)]
        spans = [span for b in changed if b.is_local for span in self._spans(b, used)]
        spans.sort(key=lambda span: span.first.updates)
        scales = {span.first.rate_scale for span in spans}
        rates = {scale: paddle.full([1], rate * scale) for scale in scales}
        by_count = groupby(spans, key=lambda span: span.first.updates)
        groups = [group for _, some in by_count for group in groups_of(some, self._call_values)]
        keep = 1 - rate * self._weight_decay
        flat = {bucket: bucket.weights for bucket in changed}  # made here, and not in the threads
        self._map(lambda group: _update(group, rates, gradient_scale, keep), groups)
        for bucket, weights in flat.items():
            if bucket.owner is not None:
                processes.broadcast(weights, bucket.owner)

    def release_gradients(self) -> None:
        """Cheaper than zeroing: the next backward pass then has nothing to add to."""
        for bucket in self._buckets:
            bucket.gradient = None
        for one in self._parameters:
            one.weight.clear_gradient(False)

    def update_counts(self) -> dict[str, int]:
        return {one.name: one.updates for one in self._parameters}

    def save(self, folder: Path | None) -> None:
        """Write the moments by parameter, however they are laid out. Other processes pass None."""
        for number, group in enumerate(groups_of(self._started_buckets(), _FILE_VALUES)):
            arrays: dict[str, np.ndarray] = {}
            for bucket in group:
                for order, moment in enumerate(bucket.moments_or_zeros(), 1):
                    if bucket.owner is not None:
                        processes.broadcast(moment, bucket.owner)
                    if folder:
                        arrays.update(_by_name(bucket, moment.numpy(), order))
            if folder:
                save_file(arrays, folder / f"optimizer_{number}.safetensors")

    def restore(self, folder: Path, update_counts: Mapping[str, int]) -> None:
        for one in self._parameters:
            one.updates = update_counts[one.name]
        with ExitStack() as stack:
            paths = folder.glob("optimizer_*.safetensors")
            files = [stack.enter_context(safe_open(path, "numpy")) for path in paths]
            holder = {name: file for file in files for name in file.keys()}  # noqa: SIM118

            def read(bucket: Bucket, order: int) -> Tensor:
                flat = np.zeros(bucket.size, np.float32)
                for name, view in _by_name(bucket, flat, order):
                    if (
                        name not in holder
                        or (saved := holder[name].get_tensor(name)).shape != view.shape
                    ):
                        raise KeyError(f"the moments of {name.rpartition('.')[0]}")
                    view[...] = saved
                return paddle.to_tensor(flat)

            for bucket in self._started_buckets():
                if bucket.is_local:
                    bucket.moments = read(bucket, 1), read(bucket, 2)

    def _started_buckets(self) -> list[Bucket]:
        return [b for b in self._buckets if any(one.updates for one in b.parameters)]

    def _spans(self, bucket: Bucket, used: set[Parameter]) -> Iterator[_Span]:
        bucket.moments = bucket.moments_or_zeros()
        alike = groupby(bucket.parameters, lambda p: (p in used, p.rate_scale, p.decays, p.updates))
        for (is_used, *_), neighbours in alike:
            for group in groups_of(neighbours, self._call_values) if is_used else ():
                yield _Span(bucket, group[0], group[-1].start + group[-1].size - group[0].start)

    def _map(self, work: Callable[[Item], T], groups: list[Item]) -> list[T]:
        return list(self._pool.map(work, groups) if self._pool else map(work, groups))


def _by_name(bucket: Bucket, moment: np.ndarray, order: int) -> Iterator[tuple[str, np.ndarray]]:
    for one in bucket.parameters:
        if one.updates:
            view = moment[one.start : one.start + one.size].reshape(one.weight.shape)
            yield f"{one.name}.moment{order}", view


def _update(spans: list[_Span], rates: Mapping[float, Tensor], scale: float, keep: float) -> None:
    """Scale the gradients, decay the weights and run Adam, for spans with one count of updates."""
    updates = spans[0].first.updates
    first_power, second_power = _beta_powers(updates)
    weights = [span.of(span.bucket.weights) for span in spans]
    gradients = [span.of(span.bucket.gradient) for span in spans]
    for span, weight, gradient in zip(spans, weights, gradients, strict=True):
        if scale != 1:
            _C_ops.scale_(gradient, scale, 0.0, True)
        if keep != 1 and span.first.decays:
            _C_ops.scale_(weight, keep, 0.0, True)
    _C_ops.merged_adam_(
        weights,
        gradients,
        [rates[span.first.rate_scale] for span in spans],
        [span.of(span.bucket.moments_or_zeros()[0]) for span in spans],
        [span.of(span.bucket.moments_or_zeros()[1]) for span in spans],
        None,  # AMSGrad's maxima
        [first_power] * len(spans),
        [second_power] * len(spans),
        None,  # float32 copies of the weights
        BETA_1,
        BETA_2,
        # The original's Adam adds epsilon before the bias correction, this kernel after it.
        EPSILON / (1 - BETA_2**updates) ** 0.5,
        False,  # multi_precision
        True,  # use_global_beta_pow: the kernel leaves the powers as they are
        False,  # amsgrad
    )


@functools.lru_cache(maxsize=16)
def _beta_powers(updates: int) -> list[Tensor]:
    """On the host whatever the device, as in Paddle's own Adam."""
    powers = (np.array([beta**updates], np.float32) for beta in (BETA_1, BETA_2))
    return [Tensor(value=power, place=paddle.CPUPlace()) for power in powers]
