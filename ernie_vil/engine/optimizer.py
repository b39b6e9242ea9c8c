"""Adam with decoupled weight decay and clipping, on gradients summed over the processes.

It calls the kernels behind `paddle.optimizer.Adam(use_multi_tensor=True)` itself. That class
cannot decay weights this way, and `paddle.optimizer.AdamW` uses a scalar kernel on most CPUs.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import paddle
from paddle import _C_ops
from safetensors.numpy import load_file, save_file

from ernie_vil.core import runtime
from ernie_vil.engine import devices, processes

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
_CACHED_VALUES = 1 << 19  # clipped, decayed and updated together, while a CPU's cache holds them
_BUCKET_VALUES = 1 << 25  # sent in one message, or saved in one file

T = TypeVar("T")


@dataclass(eq=False)
class _Slot:
    name: str
    weight: paddle.Tensor
    size: int
    rate_scale: float
    owner: int | None = None
    """The one process that holds the moments, when they are sharded."""
    updates: int = 0
    gradient: paddle.Tensor | None = None
    moments: tuple[paddle.Tensor, paddle.Tensor] | None = None

    @property
    def is_local(self) -> bool:
        return self.owner is None or self.owner == processes.rank()

    def moments_or_zeros(self) -> tuple[paddle.Tensor, paddle.Tensor]:
        return self.moments or (paddle.zeros_like(self.weight), paddle.zeros_like(self.weight))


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
        self._slots = [
            _Slot(name, weight, int(weight.size), rate_scales.get(name, 1.0))
            for name, weight in model.named_parameters()
            if not weight.stop_gradient
        ]
        if shard and processes.count() > 1:
            loads = [0] * processes.count()
            for slot in sorted(self._slots, key=lambda slot: -slot.size):
                slot.owner = loads.index(min(loads))
                loads[slot.owner] += slot.size
        # The CPU kernels are vectorised but run on one thread each, without the GIL.
        threads = 1 if devices.on_gpu() else runtime.thread_count()
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def collect_gradients(self) -> tuple[paddle.Tensor, paddle.Tensor]:
        """Take the gradients from the model and sum them over the processes.

        Returns, on the device, each parameter's squared gradient norm, and how many processes
        had a gradient for it.
        """
        for slot in self._slots:
            gradient = slot.weight.grad
            slot.gradient = None if gradient is None else gradient.detach()
        present = [slot.gradient is not None for slot in self._slots]
        if processes.count() > 1:
            for bucket in _groups(self._slots, _BUCKET_VALUES):
                _add_up_gradients(bucket)
        zero = paddle.zeros([1])

        def square(slot: _Slot) -> paddle.Tensor:
            return zero if slot.gradient is None else _C_ops.squared_l2_norm(slot.gradient)

        groups = _groups(self._slots, _CACHED_VALUES)
        squares = self._map(lambda group: [square(slot) for slot in group], groups)
        return (
            paddle.concat([value for group in squares for value in group]),
            processes.add_up(paddle.to_tensor(present, "float32")),
        )

    def apply(self, rate: float, gradient_scale: float, sources: Sequence[float]) -> None:
        """Update with the collected gradients. `sources` is what `collect_gradients` counted."""
        # A parameter that no process used is left alone: no decay, and its moments and count wait.
        used = [slot for slot, count in zip(self._slots, sources, strict=True) if count > 0]
        for slot in used:
            slot.updates += 1
        local = sorted((slot for slot in used if slot.is_local), key=lambda slot: slot.updates)
        for slot in local:
            slot.moments = slot.moments_or_zeros()
        rates = {scale: paddle.full([1], rate * scale) for scale in {s.rate_scale for s in local}}
        limit = _BUCKET_VALUES if devices.on_gpu() else _CACHED_VALUES
        by_count = groupby(local, key=lambda slot: slot.updates)
        groups = [group for _, slots in by_count for group in _groups(slots, limit)]
        keep = 1 - rate * self._weight_decay
        self._map(lambda group: _update(group, rates, gradient_scale, keep), groups)
        for slot in used:
            if slot.owner is not None:
                processes.broadcast(slot.weight.detach(), slot.owner)

    def release_gradients(self) -> None:
        """Cheaper than zeroing: the next backward pass then has nothing to add to."""
        for slot in self._slots:
            slot.gradient = None
            slot.weight.clear_gradient(False)

    def update_counts(self) -> dict[str, int]:
        return {slot.name: slot.updates for slot in self._slots}

    def save(self, folder: Path | None) -> None:
        """Write the moments, the same however they are sharded. Other processes pass None."""
        started = [slot for slot in self._slots if slot.updates]
        for number, bucket in enumerate(_groups(started, _BUCKET_VALUES)):
            arrays = {}
            for slot in bucket:
                for order, moment in enumerate(slot.moments_or_zeros(), 1):
                    if slot.owner is not None:
                        processes.broadcast(moment, slot.owner)
                    if folder:
                        arrays[f"{slot.name}.moment{order}"] = moment.numpy()
            if folder:
                save_file(arrays, folder / f"optimizer_{number}.safetensors")

    def restore(self, folder: Path, update_counts: Mapping[str, int]) -> None:
        for slot in self._slots:
            slot.updates = update_counts[slot.name]
        awaited = [slot for slot in self._slots if slot.updates and slot.is_local]
        for file in folder.glob("optimizer_*.safetensors"):
            arrays = load_file(file)
            for slot in awaited:
                if (first := arrays.get(f"{slot.name}.moment1")) is not None:
                    second = arrays[f"{slot.name}.moment2"]
                    slot.moments = paddle.to_tensor(first), paddle.to_tensor(second)
        for slot in awaited:
            if not slot.moments or slot.moments[0].shape != slot.weight.shape:
                raise KeyError(f"the moments of {slot.name}")

    def _map(self, work: Callable[[list[_Slot]], T], groups: list[list[_Slot]]) -> list[T]:
        return list(self._pool.map(work, groups) if self._pool else map(work, groups))


def _update(
    slots: list[_Slot], rates: Mapping[float, paddle.Tensor], scale: float, keep: float
) -> None:
    """Scale the gradients, decay the weights and run Adam, for slots with one count of updates."""
    first_power, second_power = _beta_powers(slots[0].updates)
    weights = [slot.weight.detach() for slot in slots]
    gradients = [slot.gradient for slot in slots]
    for weight, gradient in zip(weights, gradients, strict=True):
        if scale != 1:
            _C_ops.scale_(gradient, scale, 0.0, True)
        if keep != 1 and weight.ndim >= 2:
            _C_ops.scale_(weight, keep, 0.0, True)
    first, second = zip(*(slot.moments_or_zeros() for slot in slots), strict=True)
    _C_ops.merged_adam_(
        weights,
        gradients,
        [rates[slot.rate_scale] for slot in slots],
        list(first),
        list(second),
        None,  # AMSGrad's maxima
        [first_power] * len(slots),
        [second_power] * len(slots),
        None,  # float32 copies of the weights
        BETA_1,
        BETA_2,
        # The original's Adam adds epsilon before the bias correction, this kernel after it.
        EPSILON / (1 - BETA_2 ** slots[0].updates) ** 0.5,
        False,  # multi_precision
        True,  # use_global_beta_pow: the kernel leaves the powers as they are
        False,  # amsgrad
    )


@functools.lru_cache(maxsize=16)
def _beta_powers(updates: int) -> list[paddle.Tensor]:
    """On the host whatever the device, as in Paddle's own Adam."""
    host = paddle.CPUPlace()
    return [paddle.to_tensor([beta**updates], "float32", place=host) for beta in (BETA_1, BETA_2)]


def _add_up_gradients(bucket: list[_Slot]) -> None:
    """Every process sends every parameter, so a head that only some use cannot hang the rest."""
    parts = [
        paddle.zeros([slot.size]) if slot.gradient is None else slot.gradient.reshape([-1])
        for slot in bucket
    ]
    total = processes.add_up(paddle.concat(parts))
    for slot, gradient in zip(bucket, total.split([slot.size for slot in bucket]), strict=True):
        slot.weight.clear_gradient(False)
        slot.gradient = gradient.reshape(slot.weight.shape)


def _groups(slots: Iterable[_Slot], limit: int) -> list[list[_Slot]]:
    """Runs of parameters with at most `limit` values. A larger parameter stands alone."""
    groups: list[list[_Slot]] = []
    room = 0
    for slot in slots:
        if slot.size > room or not groups:
            groups.append([])
            room = limit
        groups[-1].append(slot)
        room -= slot.size
    return groups
