"""Tells a slow process from a dead one, through the key-value store that process 0 serves.

Neither backend does. gloo gives up after 30 seconds, less than a cache or a checkpoint may take,
and NCCL waits for a dead process for ever.
"""

import atexit
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from contextlib import suppress

from paddle.base import core

from ernie_vil.core.stopping import STOP_SIGNALS
from ernie_vil.engine import launcher

STORE_ERRORS = (RuntimeError, OSError, ValueError)
SILENCE_SECONDS = 60.0
"""A process that gives no sign of life for this long is dead."""

logger = logging.getLogger(__name__)


class Presence:
    """This process's standing in a group that has just formed."""

    def __init__(self, rank: int, count: int, backend: str) -> None:
        self._rank, self._count, self._backend = rank, count, backend
        self._store = core.create_or_get_global_tcp_store()
        self._exchanges = multiprocessing.RawValue("q", 0)  # shared with the watcher
        if backend == "gloo":
            _send_to_store_without_delay()
        if not launcher.is_supervised():
            self._start_watcher()

    def before_exchange(self) -> None:
        """On gloo, wait for everyone for as long as it takes."""
        self._exchanges.value += 1
        if self._backend != "gloo":
            return
        arrivals, pause = self._store.add("arrivals", 1), 1e-4
        while arrivals < self._exchanges.value * self._count:
            time.sleep(pause)
            arrivals, pause = self._store.add("arrivals", 0), min(pause * 1.2, 0.02)

    def _start_watcher(self) -> None:
        """A process, not a thread: a worker that waits for its GPU may hold the GIL."""
        worker = os.getpid()
        if os.fork():
            atexit.register(self._leave)
            return
        try:
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            if lost := self._watch(worker):
                logger.error(
                    "error: %s died or cannot be reached\n%s", lost, launcher.KILLED_REMEDY
                )
                os.kill(worker, signal.SIGKILL)
        finally:
            os._exit(0)

    def _leave(self) -> None:
        with suppress(*STORE_ERRORS):
            self._store.add(f"left/{self._rank}", self._exchanges.value + 1)

    def _watch(self, worker: int) -> str | None:
        """Returns who was lost, or None once the worker has ended.

        Process 0 watches all the others, and they watch it, so a loss anywhere reaches everyone.
        """
        watched = [0] if self._rank else range(1, self._count)
        heard = dict.fromkeys(watched, time.monotonic())
        # In a thread, since a call to a machine that has lost power never returns.
        threading.Thread(target=self._listen, args=[heard], daemon=True).start()
        while os.getppid() == worker:
            quietest = min(watched, key=heard.__getitem__)
            if time.monotonic() - heard[quietest] > SILENCE_SECONDS:
                return f"process {quietest}"
            time.sleep(0.2)
        return None

    def _listen(self, heard: dict[int, float]) -> None:
        beats = dict.fromkeys(heard, 0)
        with suppress(*STORE_ERRORS):
            store = core.TCPStore(*_store_address(), False, 0)  # size 0: joins without counting
            while True:
                store.add(f"beats/{self._rank}", 1)
                for peer, before in beats.items():
                    beats[peer] = store.add(f"beats/{peer}", 0)
                    # One that has left is missed only by an exchange that it took no part in.
                    finished = store.add(f"left/{peer}", 0) > self._exchanges.value
                    if beats[peer] > before or finished:
                        heard[peer] = time.monotonic()
                time.sleep(SILENCE_SECONDS / 20)


def _store_address() -> tuple[str, int]:
    """The one that `init_parallel_env` used."""
    named = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT")
    host, port = named if all(named) else os.environ["PADDLE_MASTER"].split(":")
    return str(host), int(str(port))


def _send_to_store_without_delay() -> None:
    """Paddle writes a request in pieces, each of which would wait 40 ms for an acknowledgement."""
    for descriptor in map(int, os.listdir("/dev/fd")):
        with (
            suppress(OSError),
            socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as own,
        ):
            if own.getpeername()[1:2] == (_store_address()[1],):
                own.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
