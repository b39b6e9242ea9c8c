"""Parsing in fresh single-threaded processes.

`multiprocessing` does not serve: forking is unsafe once Paddle has started its threads, and
spawning runs the caller's script again unless it has a `__main__` guard.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ernie_vil.scene_graph.decoding import decode
from ernie_vil.scene_graph.graph import SceneGraph
from ernie_vil.scene_graph.model import ParserModel

_START = f"import sys; sys.path = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"
_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
    # Otherwise glibc hands each large array back, and faults it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
}


def decode_in_workers(model: Path, chunks: Iterable[list[str]], count: int) -> Iterator[SceneGraph]:
    """Give each of `count` workers one chunk at a time, in turn, which keeps the order."""
    busy: deque[_Worker] = deque()
    try:
        for chunk in chunks:
            if len(busy) < count:
                busy.append(_Worker(model))
                graphs = []
            else:
                graphs = busy[0].receive()
                busy.rotate(-1)
            busy[-1].send(chunk)
            yield from graphs
        for worker in busy:
            yield from worker.receive()
    finally:
        for worker in busy:
            worker.stop()


def serve(model: str) -> None:
    loaded = ParserModel.load(Path(model))
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has gone
        while True:
            pickle.dump(decode(loaded, pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.flush()
    os._exit(0)  # a normal exit would flush into the closed pipe, and complain


class _Worker:
    def __init__(self, model: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, str(model), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,  # Ctrl-C is for the parent, which then stops its workers
        )

    def send(self, chunk: list[str]) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` reports it
            pickle.dump(chunk, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> list[SceneGraph]:
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            raise RuntimeError(f"a parsing process ended with status {status}") from None

    def stop(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:  # closes the pipes and waits
            pass
