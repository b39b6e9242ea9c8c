"""Taking a stream a list at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Like `itertools.batched`, which needs Python 3.12."""
    stream = iter(items)
    while chunk := list(islice(stream, size)):
        yield chunk
