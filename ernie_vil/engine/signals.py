"""Turns SIGTERM, SIGHUP and Ctrl-C into a request to save and stop."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ernie_vil.core.stopping import handling


class StopRequest:
    def __init__(self) -> None:
        self.signal: int | None = None
        self._asked_at = 0.0
        self._at_once = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        with handling(self._receive) as numbers:
            for number in numbers if os.name == "posix" else ():
                # Paddle's store takes an interrupted read for a lost process.
                signal.siginterrupt(number, False)
            yield

    @contextmanager
    def nothing_to_save(self) -> Iterator[None]:
        """Within the block, a signal ends the process without waiting."""
        self._at_once = True
        try:
            yield
        finally:
            self._at_once = False

    def _receive(self, number: int, _frame: object) -> None:
        # Launchers repeat SIGTERM and `timeout` doubles a signal: only a later Ctrl-C insists.
        insists = self.signal and number == signal.SIGINT and time.monotonic() > self._asked_at + 1
        if self._at_once or insists:
            sys.exit(128 + number)
        if not self.signal:
            self.signal, self._asked_at = number, time.monotonic()
