"""Starts this machine's workers and watches over them.

Workers get the environment that `paddle.distributed.launch` would give them. That launcher is
for several nodes: on one, it would merge results with messages, drop the proxy settings that
downloads need, and kill workers 30 seconds into their last save.
"""

import ctypes
import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from ernie_vil.core.errors import InputError
from ernie_vil.core.stopping import STOP_SIGNALS, handling

MAX_PROCESSES = 256
KILLED_REMEDY = (
    "If memory ran out, raise train.accumulation or lower train.workers. "
    "The same command continues from what was last saved."
)
_SUPERVISOR = "ERNIE_VIL_SUPERVISOR"
_LOST_LOG = "ERNIE_VIL_LOST_LOG"
_PEER_LOST = 75  # a worker's status when the fault is another's
_PR_SET_PDEATHSIG = 1  # from linux/prctl.h
_GRACE_SECONDS = 3  # for the others to end on their own once one has failed

logger = logging.getLogger(__name__)


def run_workers(command: Sequence[str], count: int, timeout: float = float("inf")) -> int:
    """Run `count` copies of a command as one group. Returns the status of the one at fault."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        master = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = {**os.environ, _SUPERVISOR: str(os.getpid()), "PADDLE_LOCAL_SIZE": str(count)}
    shared["MASTER_ADDR"], shared["MASTER_PORT"] = master.split(":")
    shared.setdefault("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    workers: list[subprocess.Popen[bytes]] = []

    def forward(number: int, _frame: object) -> None:
        for worker in workers:
            worker.send_signal(number)

    with ExitStack() as stack:
        stack.enter_context(handling(forward))
        logs = [None, *(stack.enter_context(tempfile.TemporaryFile()) for _ in range(1, count))]
        lost_log = stack.enter_context(tempfile.NamedTemporaryFile("w+"))
        shared[_LOST_LOG] = lost_log.name
        for rank, log in enumerate(logs):
            environment = shared | _worker_environment(rank, count, rank, master)
            # In a session of its own, a worker gets Ctrl-C once, from here.
            worker = subprocess.Popen(command, env=environment, stderr=log, start_new_session=True)
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
        statuses = _wait(workers, time.monotonic() + timeout)
        failed = [(rank, status) for rank, status in enumerate(statuses) if status]
        if not failed:
            if None in statuses:
                raise InputError(f"the processes did not finish within {timeout:g} seconds")
            return 0
        rank, status = min(failed, key=lambda failure: failure[1] == _PEER_LOST)
        if log := logs[rank]:
            log.seek(0)
            sys.stderr.write(log.read().decode(errors="replace"))
        if status == _PEER_LOST:
            remedy = "Run `ernie-vil doctor`; NCCL_DEBUG=INFO shows more on GPUs."
            raise InputError(lost_log.read(), remedy=remedy)
    if status < 0 and -status not in STOP_SIGNALS:
        problem = f"process {rank} was ended by {signal.Signals(-status).name}"
        raise InputError(problem, remedy=KILLED_REMEDY)
    return status if status > 0 else 128 - status


def slurm_environment() -> dict[str, str]:
    """Paddle's variables for one of several tasks that `srun` started, or nothing."""
    if not is_srun_task():
        return {}
    if not (os.environ.get("MASTER_ADDR") and os.environ.get("MASTER_PORT")):
        remedy = "Export both, as scripts/slurm_example.sh does."
        raise InputError("srun's tasks need MASTER_ADDR and MASTER_PORT to meet", remedy=remedy)
    master = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
    rank, local_rank = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_LOCALID"])
    return _worker_environment(rank, int(os.environ["SLURM_STEP_NUM_TASKS"]), local_rank, master)


def is_srun_task() -> bool:
    """Whether this is one of several tasks that `srun` started. A batch script itself is none."""
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1 and not is_supervised()


def is_supervised() -> bool:
    return _SUPERVISOR in os.environ


def follow_supervisor() -> None:
    """In a worker of `run_workers`: do not outlive it, even if it is killed."""

    def watch() -> None:
        while os.getppid() == int(os.environ[_SUPERVISOR]):
            time.sleep(0.2)
        os._exit(_PEER_LOST)

    if not is_supervised():
        return
    if sys.platform == "linux":  # the thread may never run: Paddle waits for a GPU with the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    threading.Thread(target=watch, daemon=True).start()  # also for a parent that is gone already


def leave_without_peer(error: Exception) -> NoReturn:
    """End a worker whose exchange failed. A supervisor shows this only if it finds no cause."""
    problem = f"lost contact with another process: {str(error).strip()}"
    if is_supervised():
        Path(os.environ[_LOST_LOG]).write_text(problem)
    else:
        logger.error("error: %s", problem)
    sys.exit(_PEER_LOST)


def _worker_environment(rank: int, count: int, local_rank: int, master: str) -> dict[str, str]:
    return {
        "PADDLE_TRAINER_ID": str(rank),
        "PADDLE_TRAINERS_NUM": str(count),
        "PADDLE_LOCAL_RANK": str(local_rank),
        "PADDLE_MASTER": master,
        "PADDLE_CURRENT_ENDPOINT": master,  # Paddle requires it, and uses only the master
    }


def _wait(workers: Sequence[subprocess.Popen[bytes]], deadline: float) -> list[int | None]:
    while True:
        statuses = [worker.poll() for worker in workers]
        if None not in statuses or time.monotonic() > deadline:
            return statuses
        if any(statuses):
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
        time.sleep(0.05)
