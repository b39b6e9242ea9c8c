"""Taking a stream a list at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Like `itertools.batched`, which needs Python 3.12."""
    stream = iter(items)
    while chunk := list(islice(stream, size)):
        yield chunk


def chunked_by_size(
    items: Iterable[T], size_of: Callable[[T], int], size: int
) -> Iterator[list[T]]:
    """Each list ends with the item that brings its total to `size`."""
    chunk: list[T] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += size_of(item)
        if total >= size:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
