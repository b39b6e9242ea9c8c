"""Pix2Struct's warm-up: a passage is drawn, and the target is the passage."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ernie_vil.core.files import read_text
from ernie_vil.pix2struct.generators.lettering import Lettering
from ernie_vil.pix2struct.generators.writing import Draw, Example, split_sources

MAX_BYTES = 1 << 30


class Reading:
    def __init__(
        self,
        texts: Sequence[Path],
        lettering: Lettering,
        *,
        characters: int = 200,
        hold_out: bool = True,
    ) -> None:
        passages = [
            passage
            for path in texts
            for passage in _passages(read_text(path, max_bytes=MAX_BYTES), characters)
        ]
        usable = lettering.drawable(passages, str)
        self._passages = split_sources(usable, "passages", hold_out=hold_out)
        self._lettering = lettering

    def examples(self, split: str, draws: Iterable[Draw]) -> Iterator[Example]:
        for draw in draws:
            passage = draw.in_turn(self._passages[split])
            yield Example(self._lettering.draw(passage, draw), passage, "reading")


def _passages(text: str, characters: int) -> Iterator[str]:
    """Pieces that do not overlap, cut at spaces where there are any."""
    text, start = " ".join(text.split()), 0
    while start < len(text):
        end = start + characters
        if end < len(text) and (space := text.rfind(" ", start, end + 1)) > start:
            end = space
        yield text[start:end]
        start = end + text.startswith(" ", end)
