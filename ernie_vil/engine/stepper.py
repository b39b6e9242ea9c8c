"""One update: forward and backward over micro-batches, one reduction, clipping and Adam."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle

from ernie_vil.core import runtime
from ernie_vil.core.errors import InputError
from ernie_vil.engine import devices, processes
from ernie_vil.engine.optimizer import Optimizer
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.engine.task import Batch, Peers, Task
from ernie_vil.nn.dropout import seed_dropout
from ernie_vil.nn.recompute import enable_recompute
from ernie_vil.nn.upload import upload

_FIRST_LOSS_SCALE, _MAX_LOSS_SCALE, _LOSS_SCALE_GROWTH_STEPS = 2.0**15, 2.0**24, 2000


class BatchTooLargeError(InputError):
    """Memory ran out on some process. All of them raise this, with the weights untouched."""


@dataclass(frozen=True)
class Update:
    """What a step found, over the global batch. The same on every process."""

    losses: Mapping[str, float]
    """The mean of each part of the loss that had something to count."""
    gradient_norm: float
    """Before clipping."""
    learning_rate: float
    pairs: int

    @property
    def loss(self) -> float:
        return sum(self.losses.values())

    @property
    def applied(self) -> bool:
        return math.isfinite(self.loss) and math.isfinite(self.gradient_norm)


class Stepper:
    def __init__(self, task: Task[Any, Any], settings: TrainSettings) -> None:
        runtime.keep_freed_memory()
        self.task, self.settings = task, settings
        self.precision = devices.resolve_precision(settings.precision)
        if task.overflows_in_fp16 and (settings.precision, self.precision) == ("auto", "fp16"):
            self.precision = "float32"
        self.loss_scale = _FIRST_LOSS_SCALE if self.precision == "fp16" else 1.0
        self.optimizer = Optimizer(
            task.model, settings.weight_decay, task.rate_scales(), shard=settings.shard_optimizer
        )
        if settings.recompute:
            enable_recompute(task.model)
        task.model.train()

    def update(self, step: int, batches: Sequence[Batch[Any]]) -> Update:
        """Learn from this process's micro-batches, of which there may be none.

        If the loss or a gradient is not finite on any process, nothing changes on any.
        """
        scale = self.loss_scale
        update = self._attempt(step, batches, scale)
        # fp16 overflowed: repeat the step with a lower scale, so that no batch is dropped.
        while not update.applied and math.isfinite(update.loss) and scale > 1:
            scale /= 2
            update = self._attempt(step, batches, scale)
        if update.applied and self.precision == "fp16":
            grow = (step + 1) % _LOSS_SCALE_GROWTH_STEPS == 0
            self.loss_scale = min(scale * 2, _MAX_LOSS_SCALE) if grow else scale
        return update

    def is_finite(self, step: int, batch: Batch[Any]) -> bool:
        """Whether a batch on its own gives a finite loss and gradients. Changes nothing."""
        sums = self._backward(step, 0, batch, Peers(), paddle.ones([len(self.task.loss_names)]))
        gradients = [weight.grad for weight in self.task.model.parameters()]
        finite = all(x is None or bool(x.isfinite().all()) for x in [sums, *gradients])
        self.optimizer.release_gradients()
        return finite

    def _attempt(self, step: int, batches: Sequence[Batch[Any]], loss_scale: float) -> Update:
        names = self.task.loss_names
        own = [sum(batch.counts.get(name, 0) for batch in batches) for name in names]
        own.append(sum(batch.pairs for batch in batches))
        totals = processes.add_up(upload(np.array(own, np.float32)))
        counts = totals[:-1]
        weights = paddle.where(counts > 0, loss_scale / counts, counts)
        peers = self._peers(step, batches)
        sums, out_of_memory = paddle.zeros([len(names)]), False
        try:
            for index, batch in enumerate(batches):
                if index == len(batches) - 1:
                    self.optimizer.expect_last_backward()
                sums += self._backward(step, index, batch, peers[index], weights)
        except MemoryError:
            out_of_memory = True  # the others are waiting for this process's gradients
        collected = self.optimizer.collect_gradients()  # first: some buckets are already sent
        flag = paddle.full([1], float(out_of_memory))
        found = processes.add_up(paddle.concat([sums, flag]))
        # The step's one read from the device. All before it, and the update after it, is queued.
        totals, found, squares, sources = _read(totals, found, *collected)
        if sources[-1]:
            squares, sources = _read(*self.optimizer.collect_gradients())
        update = Update(
            losses={name: found[i] / totals[i] for i, name in enumerate(names) if totals[i] > 0},
            gradient_norm=math.sqrt(sum(squares)) / loss_scale,
            learning_rate=self.settings.rate_at(step),
            pairs=round(totals[-1]),
        )
        if update.applied and not found[-1]:
            limit = self.settings.clip_norm
            clip = limit / update.gradient_norm if 0 < limit < update.gradient_norm else 1.0
            self.optimizer.apply(update.learning_rate, clip / loss_scale, sources)
        self.optimizer.release_gradients()
        if found[-1]:
            raise BatchTooLargeError(
                f"out of memory at step {step}", remedy=memory_remedy(self.settings)
            )
        return update

    def _backward(
        self, step: int, index: int, batch: Batch[Any], peers: Peers, weights: paddle.Tensor
    ) -> paddle.Tensor:
        self._seed(step, index)
        with devices.autocast(self.precision):
            parts = self.task.losses(batch.inputs, peers)
        if unknown := set(parts) - set(self.task.loss_names):
            raise ValueError(f"losses that are not in the task's loss_names: {sorted(unknown)}")
        zero = paddle.zeros([])
        names = self.task.loss_names
        sums = paddle.stack([parts.get(name, zero).astype("float32").reshape([]) for name in names])
        if not sums.stop_gradient:
            (sums * weights).sum().backward()
        return sums.detach()

    def _peers(self, step: int, batches: Sequence[Batch[Any]]) -> list[Peers]:
        if not self.task.shares_rows or (processes.count() == 1 and len(batches) <= 1):
            return [Peers()] * len(batches)
        rows = []
        for index, batch in enumerate(batches):
            self._seed(step, index)
            with paddle.no_grad(), devices.autocast(self.precision):
                rows.append(self.task.share(batch.inputs).detach())
        before, after = _rows_of_other_processes(rows)
        return [
            Peers(_joined(before + rows[:index]), _joined(rows[index + 1 :] + after))
            for index in range(len(rows))
        ]

    def _seed(self, step: int, index: int) -> None:
        seed_dropout(self.settings.seed, step, processes.rank(), index)


def memory_remedy(settings: TrainSettings) -> str:
    return (
        f"Run the same command with train.accumulation={settings.accumulation * 2}: it resumes, "
        "with the same batches. train.recompute=true and train.shard_optimizer=true also help."
    )


def _rows_of_other_processes(
    rows: list[paddle.Tensor],
) -> tuple[list[paddle.Tensor], list[paddle.Tensor]]:
    """Those of lower ranks, and those of higher ranks."""
    if processes.count() == 1:
        return [], []
    # Through the host, since a process without examples knows neither their width nor their type.
    # Paddle hands bf16 to NumPy as uint16, and reads it back as bf16.
    gathered = processes.gather_objects([part.numpy() for part in rows])
    before, after = gathered[: processes.rank()], gathered[processes.rank() + 1 :]
    return (
        [upload(part) for parts in before for part in parts],
        [upload(part) for parts in after for part in parts],
    )


def _joined(rows: list[paddle.Tensor]) -> paddle.Tensor | None:
    return paddle.concat(rows) if rows else None


def _read(*vectors: paddle.Tensor) -> list[Any]:
    """Several vectors as lists, in one transfer."""
    ends = np.cumsum([vector.shape[0] for vector in vectors])
    return [part.tolist() for part in np.split(paddle.concat(vectors).numpy(), ends[:-1])]
