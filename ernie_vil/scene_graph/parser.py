"""Parsing a stream of captions, in order and on every core."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import overload

from ernie_vil.core.files import file_digest, require_file
from ernie_vil.core.runtime import thread_count
from ernie_vil.scene_graph.decoding import decode
from ernie_vil.scene_graph.graph import SceneGraph
from ernie_vil.scene_graph.model import BUNDLED, ParserModel
from ernie_vil.scene_graph.workers import decode_in_workers

_FIRST_CHUNKS = (1, 512, 4096, 16_384)
"""In characters. These are parsed in this process: results start at once, and few need no more."""
_CHUNK = 98_304
_DECIDING_CODE = (
    "coreference.py",
    "decoding.py",
    "lemmas.py",
    "model.py",
    "network.py",
    "words.py",
)


@overload
def parse(texts: str) -> SceneGraph: ...  # type: ignore[overload-overlap]
@overload
def parse(texts: Iterable[str]) -> list[SceneGraph]: ...
def parse(texts: str | Iterable[str]) -> SceneGraph | list[SceneGraph]:
    """One caption's scene graph, or a list of graphs for several."""
    return next(parse_captions([texts])) if isinstance(texts, str) else list(parse_captions(texts))


def parse_captions(texts: Iterable[str], model: Path = BUNDLED) -> Iterator[SceneGraph]:
    """One graph for each text, whatever it holds. Reads only a few thousand texts ahead."""
    if isinstance(texts, str):
        raise TypeError("parse_captions takes several texts; put a single caption in a list")
    loaded, chunks = _load(model, require_file(model).stat().st_mtime_ns), _chunks(texts)
    for chunk in islice(chunks, len(_FIRST_CHUNKS)):
        yield from decode(loaded, chunk)
    ahead = list(islice(chunks, 2))
    if len(ahead) < 2 or thread_count() == 1:
        for chunk in chain(ahead, chunks):
            yield from decode(loaded, chunk)
    else:
        yield from decode_in_workers(model, chain(ahead, chunks), thread_count())


def parser_identity(model: Path = BUNDLED) -> str:
    """A digest of the weights and of the code that decides a graph, for cache keys."""
    files = [model, *(Path(__file__).with_name(name) for name in _DECIDING_CODE)]
    return hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()


@lru_cache(2)
def _load(path: Path, changed_at: int) -> ParserModel:
    return ParserModel.load(path)


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    limits = iter(_FIRST_CHUNKS)
    chunk, room = [], next(limits)
    for text in texts:
        chunk.append(text)
        room -= len(text) + 1
        if room <= 0:
            yield chunk
            chunk, room = [], next(limits, _CHUNK)
    if chunk:
        yield chunk
