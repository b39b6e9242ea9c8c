"""The progress bar, and the timing figures behind it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from ernie_vil.core.progress import LINE_SECONDS
from ernie_vil.engine import processes
from ernie_vil.engine.stepper import Update

logger = logging.getLogger(__name__)


class Progress:
    """Times steps alone: saving and validation do not count towards speed."""

    def __init__(self, done: int, steps: int) -> None:
        hidden = True if processes.rank() else None  # None: unless it is a terminal
        self._bar = tqdm(
            initial=done,
            total=steps,
            unit="step",
            disable=hidden,
            dynamic_ncols=True,
            smoothing=0.05,
        )
        self._first, self._steps = done, steps
        self._pairs = 0
        self._seconds = {"data": 0.0, "update": 0.0}
        self._last_line = time.monotonic()

    @contextmanager
    def shown(self) -> Iterator[None]:
        package = logging.getLogger("ernie_vil")
        with self._bar, logging_redirect_tqdm([] if self._bar.disable else [package]):
            yield
        if self._pairs:
            summary = "%.1f pairs a second; waiting for data took %.1f%% of the time"
            logger.info(summary, *self.speed().values())

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[part] += time.perf_counter() - start

    def speed(self) -> dict[str, float]:
        seconds = sum(self._seconds.values())
        return {
            "pairs_per_second": self._pairs / seconds,
            "data_wait_percent": 100 * self._seconds["data"] / seconds,
        }

    def advance(self, done: int, update: Update) -> None:
        self._pairs += update.pairs
        status = "loss {:.4f}, {:.1f} pairs/s, data wait {:.0f}%".format(
            update.loss, *self.speed().values()
        )
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update()
        due = done == self._first + 1 or time.monotonic() - self._last_line > LINE_SECONDS
        if self._bar.disable and due:
            self._last_line = time.monotonic()
            left = sum(self._seconds.values()) / (done - self._first) * (self._steps - done)
            time_left = tqdm.format_interval(left)
            logger.info("step %d/%d: %s, %s left", done, self._steps, status, time_left)
