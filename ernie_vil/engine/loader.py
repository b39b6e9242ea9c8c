"""Prepares this process's micro-batches ahead of the steps that use them."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO

from ernie_vil.core import runtime
from ernie_vil.core.errors import InputError
from ernie_vil.core.stopping import STOP_SIGNALS
from ernie_vil.engine import devices, launcher, processes
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.engine.task import Batch, Task

Prepared = list[Batch[Any]] | Exception
"""A step's micro-batches, or what went wrong in reading them."""


def own_examples(task: Task[Any, Any], step: int) -> Sequence[Any]:
    return processes.share_of(task.plan(step), processes.rank(), processes.count())


def worker_count(settings: TrainSettings) -> int:
    if "fork" not in multiprocessing.get_all_start_methods():
        return 0
    if settings.workers is not None:
        return settings.workers
    if not devices.on_gpu():
        return 1
    sharing = min(devices.gpu_count(), processes.count())
    cores = runtime.core_count() // sharing
    if (
        granted := os.environ.get("SLURM_CPUS_PER_TASK", "")
    ).isdecimal() and launcher.is_srun_task():
        cores = min(runtime.core_count(), int(granted))  # they are this process's alone
    return max(1, min(4, cores - 1))


@contextmanager
def prepared_steps(
    task: Task[Any, Any], settings: TrainSettings, steps: range
) -> Iterator[Iterator[Prepared]]:
    """One item for each step, in order. Workers take turns, each a step or so ahead."""
    count = min(worker_count(settings), len(steps))
    if count == 0:
        yield (_prepare(task, step, settings.accumulation) for step in steps)
        return
    # Forked, because a task holds a model. A pipe to each shows at once when either end dies.
    context = multiprocessing.get_context("fork")
    pipes: list[BinaryIO] = []
    with ExitStack() as open_pipes, ExitStack() as stack:
        receiver = stack.enter_context(ThreadPoolExecutor(1))
        for index in range(count):
            pipe, far_end = _pipe()
            pipes.append(open_pipes.enter_context(pipe))
            arguments = (task, steps[index::count], settings.accumulation, far_end, pipes)
            worker = context.Process(target=_work, args=arguments, daemon=True)
            with far_end:
                worker.start()
            stack.callback(worker.join)
            stack.callback(worker.kill)
        yield _received(receiver, pipes, len(steps))


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # fewer reads mean fewer turns at the GIL
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 1 << 20)
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


def _prepare(task: Task[Any, Any], step: int, parts: int) -> Prepared:
    try:
        examples = own_examples(task, step)
        runs = [processes.share_of(examples, index, parts) for index in range(parts)]
        return [task.collate(run) for run in runs if len(run)]
    except (InputError, OSError, MemoryError) as error:
        return error
    except Exception:  # a bug: its traceback would not survive pickling
        return RuntimeError(f"preparing step {step} failed:\n{traceback.format_exc()}")


def _work(
    task: Task[Any, Any], steps: range, parts: int, pipe: BinaryIO, inherited: list[BinaryIO]
) -> None:
    gc.freeze()  # collecting the parent's tensors would call into a device that is not ours
    for number in STOP_SIGNALS:  # the trainer decides when to stop
        signal.signal(number, signal.SIG_IGN)
    for other in inherited:
        other.close()
    with suppress(BrokenPipeError):
        for step in steps:
            # Protocol 5 writes and reads arrays in place, with no copy at either end.
            pickle.dump(_prepare(task, step, parts), pipe, protocol=5)
            pipe.flush()


def _received(
    receiver: ThreadPoolExecutor, pipes: list[BinaryIO], total: int
) -> Iterator[Prepared]:
    coming: deque[Future[Prepared]] = deque()
    for index in range(total):
        coming.append(receiver.submit(_receive, pipes[index % len(pipes)]))
        if len(coming) > 2:
            yield coming.popleft().result()
    while coming:
        yield coming.popleft().result()


def _receive(pipe: BinaryIO) -> Prepared:
    try:
        return pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return InputError("a data worker died", remedy=launcher.KILLED_REMEDY)
