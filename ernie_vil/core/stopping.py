"""The signals that ask a program to stop: Ctrl-C, a scheduler's SIGTERM and a closed terminal."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

STOP_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
)


@contextmanager
def handling(
    handler: Callable[[int, Any], object], numbers: Iterable[int] = STOP_SIGNALS
) -> Iterator[list[int]]:
    """Yields the signals that now go to `handler`. Under `nohup`, SIGHUP stays ignored."""
    handled = []
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            before = signal.getsignal(number)
            if before != signal.SIG_IGN or number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, handler)
                stack.callback(signal.signal, number, before or signal.SIG_DFL)
                handled.append(number)
        yield handled


def exit_cleanly_on_signals() -> AbstractContextManager[object]:
    """Unwind as Ctrl-C does, so that half-written files are removed and finished work is kept."""

    def leave(number: int, _frame: object) -> None:
        if not isinstance(sys.exc_info()[1], SystemExit):  # launchers repeat their signal
            sys.exit(128 + number)

    return handling(leave, [number for number in STOP_SIGNALS if number != signal.SIGINT])
