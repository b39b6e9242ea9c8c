"""What tagging and parsing share: sentences whose words each start a patch."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.formats.conll import Sentence, read_sentences
from ernie_vil.pixel.model.heads.base import Head, Item, Result, windows
from ernie_vil.pixel.render import Renderer


@dataclass(frozen=True)
class Words:
    sentence: Sentence
    sizes: np.ndarray
    """How many of the wanted places each word has."""
    tags: list[int]


class WordHead(Head[Sentence, Words, Result]):
    reads_every_patch = True

    @staticmethod
    def read(path: Path, card: Card, renderer: Renderer, *, labelled: bool) -> list[Sentence]:
        sentences = read_sentences(path, card.head.column, trees=card.task == "parse")
        if labelled and sentences[0].tags is None:
            remedy = "Give CoNLL-U with that column filled, or a word, a tab and its tag a line."
            raise InputError("its words have no tags", path, remedy=remedy)
        return sentences

    @staticmethod
    def suited(card: Card, examples: Sequence[Sentence]) -> Card:
        tags = {tag for sentence in examples for tag in sentence.tags or ()}
        return card.with_labels(tags)

    @staticmethod
    def texts(example: Sentence) -> Iterable[str]:
        return ["".join(example.words)]

    @staticmethod
    def respelled(example: Sentence, change: Callable[[str], str]) -> Sentence:
        return replace(example, words=tuple(map(change, example.words)))

    def prepare(
        self, example: Sentence, renderer: Renderer, chance: random.Random | None = None
    ) -> Item[Words]:
        strip = renderer.render_words(example.words)
        rows, places = windows(strip.patches, self.card)
        starts = np.array(strip.word_starts)
        sizes = np.diff(starts) if self.reads_every_patch else np.ones(len(starts) - 1, np.int64)
        wanted = places[:-1] if self.reads_every_patch else places[starts[:-1]]
        tags = [self.label_ids[tag] for tag in example.tags or ()] if chance else []
        return Item(rows, wanted, len(sizes), strip.missing, Words(example, sizes, tags))
