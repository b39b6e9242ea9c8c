"""Dependency trees, by biaffine scores between the means of the words' patches.

B sentences hold W words. A sentence's possible heads are its root, then its words.
    words  [W, width + 1]       with a last column of ones, for the biases
    heads  [B + W, width]
    arcs   [W, 1 + most words]
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import paddle
from paddle import Tensor
from paddle.nn.initializer import Constant

from ernie_vil.core.errors import InputError
from ernie_vil.data.ragged import starts_of
from ernie_vil.nn.layers import Linear
from ernie_vil.nn.losses import cross_entropy
from ernie_vil.nn.sequences import Sequences
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.formats.conll import Sentence, write_sentences
from ernie_vil.pixel.metrics.attachment import attachment_scores
from ernie_vil.pixel.model.encoder import Encoder
from ernie_vil.pixel.model.heads import base
from ernie_vil.pixel.model.heads.base import Item, Scores
from ernie_vil.pixel.model.heads.words import WordHead, Words
from ernie_vil.pixel.model.stack import take
from ernie_vil.pixel.render import Renderer
from ernie_vil.pixel.results import Parse
from ernie_vil.pixel.trees import best_tree

MAX_WORDS = 1000
ROOT = "root"


class Parser(WordHead[Parse]):
    loss_names = ("arcs", "relations")
    metrics = ("las", "uas")

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        width, zero = card.network.hidden_size, Constant(0)
        self.root = Linear(width, width)
        self.arcs = self.create_parameter([width + 1, width], default_initializer=zero)
        shape = [width + 1, len(card.labels) * (width + 1)]
        self.relations = self.create_parameter(shape, default_initializer=zero)

    @staticmethod
    def read(path: Path, card: Card, renderer: Renderer, *, labelled: bool) -> list[Sentence]:
        sentences = WordHead.read(path, card, renderer, labelled=labelled)
        for sentence in sentences:
            _require_short(sentence, path, sentence.lines[0])
        return sentences

    def prepare(
        self, example: Sentence, renderer: Renderer, chance: random.Random | None = None
    ) -> Item[Words]:
        _require_short(example)
        item = super().prepare(example, renderer, chance)
        return replace(item, wanted=np.concatenate([[0], item.wanted]))

    def forward(self, encoder: Encoder, items: Sequence[Item[Words]]) -> tuple[Tensor, ...]:
        """Words, heads and arcs."""
        counts = np.array([item.count for item in items])
        sizes = np.concatenate([part for item in items for part in ([1], item.details.sizes)])
        nodes, roots = base.pool(base.states_of(encoder, items), sizes), starts_of(counts + 1)
        places = np.arange(len(sizes))
        words = _with_ones(self.dropped(take(nodes, np.delete(places, roots))))
        places[roots] = len(sizes) + np.arange(len(items))
        pooled = paddle.tanh(self.root(take(nodes, roots))).astype(nodes.dtype)
        heads = self.dropped(take(paddle.concat([nodes, pooled]), places))
        askers, options = Sequences.of(counts), Sequences.of(counts + 1)
        arcs = paddle.matmul(askers.pad(words @ self.arcs), options.pad(heads), transpose_y=True)
        arcs = arcs.astype("float32") + options.mask_for(askers, 1).squeeze(1)
        return words, heads, askers.unpad(arcs)

    def relation_logits(self, words: Tensor, heads: Tensor, trees: Sequence[np.ndarray]) -> Tensor:
        """[W, relations], for the one head that each word has in its tree."""
        roots = starts_of(np.array([len(tree) + 1 for tree in trees]))
        chosen = np.concatenate([tree + root for tree, root in zip(trees, roots, strict=True)])
        probes = (words @ self.relations).reshape([len(chosen), -1, words.shape[1]])
        return paddle.matmul(probes, _with_ones(take(heads, chosen)).unsqueeze(2)).squeeze(2)

    def losses(self, encoder: Encoder, items: Sequence[Item[Words]]) -> dict[str, Tensor]:
        words, heads, arcs = self(encoder, items)
        trees = [np.array(item.details.sentence.heads) for item in items]
        tags = [tag for item in items for tag in item.details.tags]
        return {
            "arcs": cross_entropy(arcs, np.concatenate(trees)),
            "relations": cross_entropy(self.relation_logits(words, heads, trees), tags),
        }

    def predict(self, encoder: Encoder, items: Sequence[Item[Words]]) -> list[Parse]:
        words, heads, arcs = self(encoder, items)
        counts = [item.count for item in items]
        trees = [best_tree(own[:, : len(own) + 1]) for own in base.by_item(arcs.numpy(), counts)]
        logits = self.relation_logits(words, heads, trees).astype("float32").numpy()
        if ROOT in self.label_ids:  # Universal Dependencies keeps this relation for the root
            logits[:, self.label_ids[ROOT]] = np.where(np.concatenate(trees), -np.inf, np.inf)
        relations = base.by_item(np.array(self.card.labels)[logits.argmax(1)], counts)
        return [
            Parse(
                item.details.sentence.words, tuple(tree.tolist()), tuple(own.tolist()), item.missing
            )
            for item, tree, own in zip(items, trees, relations, strict=True)
        ]

    def score(self, examples: Sequence[Sentence], results: Sequence[Parse]) -> Scores:
        scores = attachment_scores(examples, _parsed(examples, results))
        return {**scores, "words": sum(len(sentence.words) for sentence in examples)}

    def write(
        self, source: Path, out: Path, examples: Sequence[Sentence], results: Sequence[Parse]
    ) -> None:
        write_sentences(source, out, _parsed(examples, results))


def _require_short(sentence: Sentence, path: Path | None = None, line: int | None = None) -> None:
    if (count := len(sentence.words)) > MAX_WORDS:
        problem = f"a sentence has {count:,} words, over the parser's limit of {MAX_WORDS:,}"
        remedy = f"Split the text that begins {' '.join(sentence.words[:6])!r} into sentences."
        raise InputError(problem, path, line, remedy)


def _parsed(examples: Sequence[Sentence], results: Sequence[Parse]) -> list[Sentence]:
    pairs = zip(examples, results, strict=True)
    return [replace(sentence, tags=x.relations, heads=x.heads) for sentence, x in pairs]


def _with_ones(x: Tensor) -> Tensor:
    return paddle.concat([x, paddle.ones([x.shape[0], 1], x.dtype)], axis=1)
