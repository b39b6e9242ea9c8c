"""Plain text for pretraining, packed into full rows once and then mapped from the cache."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_lines, require_file
from ernie_vil.core.progress import progress_bar
from ernie_vil.data import array_cache
from ernie_vil.formats.tables import read_table
from ernie_vil.pixel.formats.conll import read_sentences
from ernie_vil.pixel.glyphs import PATCH
from ernie_vil.pixel.render import MARGIN, Renderer

_VERSION = 1
_ROWS_AT_ONCE = 4096


class Corpus(Sequence[str]):
    def __init__(self, arrays: array_cache.Arrays) -> None:
        self._rows = array_cache.Ragged(arrays, "rows")

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, item: Any) -> Any:
        return self._rows.text(item)


def read_rows(path: Path, renderer: Renderer, patches: int) -> Corpus:
    """Lines are joined while they fit in a row, and never across a blank line."""

    def build() -> Iterator[array_cache.Arrays]:
        lines = progress_bar(_lines(path), f"Packing {path.name}", unit="lines")
        chunks = chunked(_packed(lines, renderer, patches), _ROWS_AT_ONCE)
        if not (first := next(chunks, None)):
            raise InputError("holds no text", path, remedy="Write a sentence or paragraph a line.")
        yield from (array_cache.strings("rows", some) for some in chain([first], chunks))

    fonts = [font.record for font in renderer.fonts]
    digest = array_cache.content_digest(require_file(path))
    key = array_cache.key_of(_VERSION, digest, path.suffixes, fonts, renderer.look, patches)
    return Corpus(array_cache.cached_arrays("pixel_rows", key, build))


def _lines(path: Path) -> Iterator[str]:
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if ".conllu" in suffixes:
        yield from (" ".join(sentence.words) for sentence in read_sentences(path))
    elif suffixes & {".jsonl", ".json", ".csv", ".tsv"}:
        for row in read_table(path, {"text": ("sentence", "content", "caption")}):
            yield from [*filter(None, row.text("text", "").splitlines()), ""]
    else:
        yield from (text for _, text in read_lines(path))


def _packed(lines: Iterable[str], renderer: Renderer, patches: int) -> Iterator[str]:
    room, space = (patches - 1) * PATCH - 2 * MARGIN, renderer.width(" ")
    row: list[str] = []
    used = 0.0
    for line in map(str.strip, lines):
        parts = [(line, renderer.width(line))]
        if parts[0][1] > room:
            texts = (line[start:end] for start, end in renderer.windows(line, patches))
            parts = [(text, renderer.width(text)) for text in texts]
        for text, width in parts:
            if row and (not text or used + width > room):
                yield " ".join(row)
                row, used = [], 0.0
            if text:
                row.append(text)
                used += width + space
    if row:
        yield " ".join(row)
