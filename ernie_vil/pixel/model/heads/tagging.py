"""One tag for each word: parts of speech, or named entities."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from paddle import Tensor

from ernie_vil.core.errors import InputError
from ernie_vil.formats.tags import spans_of
from ernie_vil.metrics.entities import entity_scores, require_known_labels
from ernie_vil.nn.layers import Linear
from ernie_vil.nn.losses import cross_entropy
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.formats.conll import Sentence, write_sentences
from ernie_vil.pixel.model.encoder import Encoder
from ernie_vil.pixel.model.heads import base
from ernie_vil.pixel.model.heads.base import Item, Scores
from ernie_vil.pixel.model.heads.words import WordHead, Words
from ernie_vil.pixel.results import Entity, Tagging

_IOB = re.compile("O|[BIES]-.+")


class Tagger(WordHead[Tagging]):
    loss_names = ("tags",)

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        self.reads_every_patch = card.head.word_pooling == "mean"
        self.finds_entities = all(_IOB.fullmatch(tag) for tag in card.labels)
        self.metrics = ("f1", "accuracy") if self.finds_entities else ("accuracy",)
        self.classifier = Linear(card.network.hidden_size, len(card.labels))

    @staticmethod
    def suited(card: Card, examples: Sequence[Sentence]) -> Card:
        """One mistyped tag would make entities plain tags, which are scored by accuracy alone."""
        card = WordHead.suited(card, examples)
        tags = [(n, tag) for x in examples for n, tag in zip(x.lines, x.tags or (), strict=True)]
        strays = [(line, tag) for line, tag in tags if not _IOB.fullmatch(tag)]
        if 0 < 100 * len(strays) < len(tags) and any(x.startswith("B-") for x in card.labels):
            line, tag = strays[0]
            if not tag.startswith(("U-", "L-", "M-")):  # other schemes
                problem = f"the tag {tag!r} in line {line} of the training data is no IOB tag"
                raise InputError(problem, remedy="Write O, B-KIND or I-KIND, like the others.")
        return card

    def forward(self, encoder: Encoder, items: Sequence[Item[Words]]) -> Tensor:
        """[words, tags]."""
        states = base.states_of(encoder, items)
        if self.reads_every_patch:
            states = base.pool(states, np.concatenate([item.details.sizes for item in items]))
        return self.classifier(self.dropped(states))

    def losses(self, encoder: Encoder, items: Sequence[Item[Words]]) -> dict[str, Tensor]:
        tags = [tag for item in items for tag in item.details.tags]
        return {"tags": cross_entropy(self(encoder, items), tags)}

    def predict(self, encoder: Encoder, items: Sequence[Item[Words]]) -> list[Tagging]:
        tables = base.by_item(base.probabilities(self(encoder, items)), (x.count for x in items))
        results = []
        for item, table in zip(items, tables, strict=True):
            words = item.details.sentence.words
            tags = tuple(self.card.labels[best] for best in table.argmax(1))
            spans = spans_of(tags) if self.finds_entities else []
            entities = tuple(Entity(kind, " ".join(words[i:j]), i, j) for kind, i, j in spans)
            results.append(
                Tagging(words, tags, tuple(table.max(1).tolist()), entities, item.missing)
            )
        return results

    def score(self, examples: Sequence[Sentence], results: Sequence[Tagging]) -> Scores:
        gold, predicted = [x.tags or () for x in examples], [x.tags for x in results]
        require_known_labels({tag for tags in gold for tag in tags}, self.card.labels)
        hits = np.concatenate(gold) == np.concatenate(predicted)
        scores = {"accuracy": 100 * float(hits.mean()), "words": len(hits)}
        if not self.finds_entities:
            return scores
        entities = entity_scores(gold, predicted)
        return {"f1": entities["f1"], **scores, **entities}

    def write(
        self, source: Path, out: Path, examples: Sequence[Sentence], results: Sequence[Tagging]
    ) -> None:
        tagged = [replace(x, tags=y.tags) for x, y in zip(examples, results, strict=True)]
        write_sentences(source, out, tagged, self.card.head.column)
