"""The group of processes that train or evaluate together: NCCL on GPUs, gloo on CPUs.

With one process, every call here is free. With several, all must make the same calls in order.
"""

import io
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import TypeVar

import numpy as np
import paddle
import paddle.distributed as dist

from ernie_vil.core.errors import InputError
from ernie_vil.engine import devices, launcher, liveness
from ernie_vil.engine.devices import autocast as autocast
from ernie_vil.nn.upload import upload

T = TypeVar("T")

_presence: liveness.Presence | None = None


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def share_of(items: Sequence[T], index: int, parts: int) -> Sequence[T]:
    """One of `parts` runs of nearly equal length, which in order hold each item once."""
    return items[-(-len(items) * index // parts) : -(-len(items) * (index + 1) // parts)]


def add_up(tensor: paddle.Tensor) -> paddle.Tensor:
    """Sum a tensor over the processes, in place."""
    if count() > 1:
        with _reaching_peers():
            dist.all_reduce(tensor)
    return tensor


def start_adding_up(tensor: paddle.Tensor) -> Callable[[], None]:
    """`add_up` beside the device's other work. Call the result before the tensor is used."""
    with _reaching_peers():
        task = dist.all_reduce(tensor, sync_op=False)

    def wait() -> None:
        try:
            task.wait()
        except (RuntimeError, OSError) as error:
            launcher.leave_without_peer(error)

    return wait


def broadcast(tensor: paddle.Tensor, source: int) -> paddle.Tensor:
    """Overwrite a tensor with that of the process `source`."""
    if count() > 1:
        with _reaching_peers():
            dist.broadcast(tensor, source)
    return tensor


def any_process(*flags: bool) -> list[bool]:
    """For each flag, whether any process raised it."""
    if count() == 1:
        return list(flags)
    return [votes > 0 for votes in add_up(upload(np.array(flags, np.float32))).tolist()]


def barrier() -> None:
    any_process(False)


def gather_objects(value: T) -> list[T]:
    """Every process's value, in rank order, on every process."""
    if count() == 1:
        return [value]
    values: list[T] = []
    with _reaching_peers():
        dist.all_gather_object(values, value)
    return values


@contextmanager
def main_first() -> Iterator[None]:
    """Process 0 runs the block before the others, which then find its caches."""
    if rank() > 0:
        barrier()
    yield
    if rank() == 0:
        barrier()


def launch_if_needed(argv: Sequence[str]) -> None:
    """Start of a command: join the group as a worker, or rerun `ernie-vil ARGV` as workers."""
    if join():
        return
    devices.warn_of_wrong_build()
    if (wanted := wanted_count()) > 1:
        sys.exit(launcher.run_workers([sys.executable, "-m", "ernie_vil", *argv], wanted))


def wanted_count() -> int:
    """NPROC, or else one process for each visible GPU."""
    gpus = devices.gpu_count()
    asked = os.environ.get("NPROC", "").strip() or str(max(gpus, 1))
    if not asked.isdecimal() or not 1 <= int(asked) <= launcher.MAX_PROCESSES:
        remedy = f"Set it to a number of processes from 1 to {launcher.MAX_PROCESSES}."
        raise InputError(f"NPROC is {asked!r}", remedy=remedy)
    if 0 < gpus < int(asked):
        remedy = "Lower NPROC, or list more GPUs in CUDA_VISIBLE_DEVICES."
        raise InputError(f"NPROC is {asked}, but the visible GPUs number {gpus}", remedy=remedy)
    return int(asked)


def join() -> bool:
    """If a launcher or `srun` started this process as a worker, take its device and its place."""
    global _presence
    if "PADDLE_TRAINERS_NUM" not in os.environ:
        os.environ.update(launcher.slurm_environment())
    if "PADDLE_TRAINERS_NUM" not in os.environ:
        return False
    if dist.is_initialized():
        return True
    launcher.follow_supervisor()
    os.environ.setdefault("NCCL_DEBUG_FILE", "/dev/stderr")  # only process 0 keeps its stdout
    if os.environ.get("PADDLE_TRAINER_ID", "0") != "0":  # process 0 speaks for all
        logging.getLogger("ernie_vil").setLevel(logging.ERROR)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if not launcher.is_supervised():
        devices.warn_of_wrong_build()
    if gpus := devices.gpu_count():
        # A scheduler may show each worker only its own GPU.
        own = int(os.environ.get("PADDLE_LOCAL_RANK", "0")) % gpus
        os.environ.setdefault("FLAGS_selected_gpus", str(own))
    backend = os.environ["PADDLE_DISTRI_BACKEND"] = "nccl" if gpus else "gloo"
    if int(os.environ["PADDLE_TRAINERS_NUM"]) > 1:
        with _reaching_peers(), redirect_stderr(io.StringIO()):  # it lists flags that it set
            dist.init_parallel_env()
        _presence = liveness.Presence(rank(), count(), backend)
        barrier()  # NCCL connects at the first exchange, and waits only 15 minutes for that
    return True


@contextmanager
def _reaching_peers() -> Iterator[None]:
    try:
        if _presence:
            _presence.before_exchange()
    except liveness.STORE_ERRORS as error:
        launcher.leave_without_peer(error)
    try:
        yield
    except (RuntimeError, OSError) as error:
        launcher.leave_without_peer(error)
