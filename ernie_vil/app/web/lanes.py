"""Queues of blocking work, which a request leaves when its client goes away."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

import paddle

from ernie_vil.core.runtime import thread_count

T = TypeVar("T")
_running = threading.local()


class Lane:
    """Work starts in the order in which it came, and never waits for another lane's."""

    def __init__(self, threads: int = 1) -> None:
        set_threads = paddle.base.core.set_num_threads  # OpenMP keeps a count for each thread
        self._pool = ThreadPoolExecutor(threads, "lane", set_threads, (thread_count(),))

    async def run(self, work: Callable[[], T]) -> T:
        """If this is cancelled, work that waits is dropped, and work that runs is told to stop."""
        abandoned = threading.Event()

        def watched() -> T:
            _running.abandoned = abandoned
            return work()

        try:
            return await asyncio.wrap_future(self._pool.submit(watched))
        finally:
            abandoned.set()


def stop_if_abandoned() -> None:
    """For long work in a lane to call between its steps."""
    if _running.abandoned.is_set():
        raise CancelledError
