"""Extractive answers: the patches in which a span of the context starts and ends.

A row is the question and one window of the context. Its class token stands for no answer. Spans
are chosen among words in reading order, so in right-to-left text an answer ends left of its start.
"""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from paddle import Tensor

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import write_json
from ernie_vil.data.ragged import starts_of
from ernie_vil.nn.layers import Linear
from ernie_vil.nn.losses import cross_entropy
from ernie_vil.nn.sequences import Sequences
from ernie_vil.pixel import segments
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.formats.squad import Question, read_questions
from ernie_vil.pixel.glyphs import PATCH
from ernie_vil.pixel.metrics.squad import squad_scores
from ernie_vil.pixel.model.encoder import Encoder, sizes_of
from ernie_vil.pixel.model.heads import base
from ernie_vil.pixel.model.heads.base import Head, Item, Scores
from ernie_vil.pixel.render import Renderer, Strip
from ernie_vil.pixel.results import Answer

TRAINING_WINDOWS = 4
"""Of one question at one showing, so that a long context does not decide a batch's memory."""


@dataclass(frozen=True)
class Window:
    start: int
    """Its first character in the context."""
    size: int
    """Its wanted places: the class token, then the context's patches."""
    places: np.ndarray
    """[characters]: the wanted place of each."""
    reach: np.ndarray
    """[characters]: pixels of text up to each one's end, in reading order."""
    target: tuple[int, int]


@dataclass(frozen=True)
class Windows:
    context: str
    windows: list[Window]
    truncated: bool


class Answerer(Head[Question, Windows, Answer]):
    loss_names = ("span",)
    metrics = ("f1", "exact_match")

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        self.bounds = Linear(card.network.hidden_size, 2)

    @staticmethod
    def read(path: Path, card: Card, renderer: Renderer, *, labelled: bool) -> list[Question]:
        questions = read_questions(path)
        bare = next((question for question in questions if question.answers is None), None)
        if labelled and bare:
            remedy = "List its answers; an empty list means that the context has none."
            raise InputError(f"question {bare.id} comes without answers", path, remedy=remedy)
        return questions

    @staticmethod
    def suited(card: Card, examples: Sequence[Question]) -> Card:
        if card.head.unanswerable is not None:
            return card
        return card.with_head(unanswerable=not all(question.answers for question in examples))

    @staticmethod
    def texts(example: Question) -> Iterable[str]:
        return example.question, example.context

    @staticmethod
    def respelled(example: Question, change: Callable[[str], str]) -> Question:
        return replace(example, question=change(example.question), context=change(example.context))

    def prepare(
        self, example: Question, renderer: Renderer, chance: random.Random | None = None
    ) -> Item[Windows]:
        room, span = self.card.max_patches, example.span
        read = renderer.beginning(example.question, room // 3)
        question, overlap = renderer.render(read), int(room * self.card.head.overlap)
        ranges = list(renderer.windows(example.context, room - len(question), overlap))
        if chance and len(ranges) > TRAINING_WINDOWS:
            chance.shuffle(ranges)
            ranges = sorted(ranges, key=lambda own: not _holds(own, span))[:TRAINING_WINDOWS]
        strips = [renderer.render(example.context[start:end]) for start, end in ranges]
        windows = [_window(strip, own, span) for strip, own in zip(strips, ranges, strict=True)]
        rows = [np.concatenate([question.patches, strip.patches]) for strip in strips]
        wanted = [
            start + np.concatenate([[0], len(question) + np.arange(1, window.size)])
            for start, window in zip(starts_of(sizes_of(rows)), windows, strict=True)
        ]
        missing = "".join(strip.missing for strip in (question, *strips))
        details = Windows(example.context, windows, read != example.question)
        return Item(rows, np.concatenate(wanted), len(rows), missing, details)

    def forward(self, encoder: Encoder, items: Sequence[Item[Windows]]) -> Tensor:
        """[wanted places, 2]."""
        return self.bounds(base.states_of(encoder, items)).astype("float32")

    def losses(self, encoder: Encoder, items: Sequence[Item[Windows]]) -> dict[str, Tensor]:
        windows = [window for item in items for window in item.details.windows]
        rows = Sequences.of(np.array([window.size for window in windows]))
        logits = rows.pad(self(encoder, items)).transpose([0, 2, 1]) + rows.mask.unsqueeze(1)
        targets = [place for window in windows for place in window.target]
        return {"span": cross_entropy(logits.flatten(0, 1), targets) / 2}

    def predict(self, encoder: Encoder, items: Sequence[Item[Windows]]) -> list[Answer]:
        sizes = [window.size for item in items for window in item.details.windows]
        tables, answers = iter(base.by_item(self(encoder, items).numpy(), sizes)), []
        for item in items:
            context = item.details.context
            spans = [self._best_span(context, own, next(tables)) for own in item.details.windows]
            score, start, end = max(spans)
            if self.card.head.unanswerable and score < 0:
                start = end = 0
            truncated = item.details.truncated
            answers.append(Answer(context[start:end], start, end, score, truncated, item.missing))
        return answers

    def score(self, examples: Sequence[Question], results: Sequence[Answer]) -> Scores:
        # Offsets, since the results may come from respelled contexts.
        given = [x.context[y.start : y.end] for x, y in zip(examples, results, strict=True)]
        scores = squad_scores([question.answers or () for question in examples], given)
        return {"f1": scores["f1"], **scores, "truncated": sum(x.truncated for x in results)}

    def write(
        self, source: Path, out: Path, examples: Sequence[Question], results: Sequence[Answer]
    ) -> None:
        write_json(out, {x.id: y.text for x, y in zip(examples, results, strict=True)})

    def _best_span(
        self, context: str, window: Window, logits: np.ndarray
    ) -> tuple[float, int, int]:
        text = context[window.start : window.start + len(window.places)]
        if not (atoms := segments.atoms(text)):
            return 0.0, 0, 0
        starts, ends = np.array(atoms).T
        # A patch may hold the ends of two words. The longer word wins, and any word beats a mark.
        favour = np.array([(end - start) * text[start].isalnum() for start, end in atoms]) * 1e-9
        logits = logits.astype(np.float64) - logits[0]
        first, last = logits[window.places[starts], 0], logits[window.places[ends - 1], 1]
        scores = (first + favour)[:, None] + (last + favour)
        widths = window.reach[ends - 1] - window.reach[starts][:, None]
        allowed = np.triu(widths <= self.card.head.max_answer_patches * PATCH)
        np.fill_diagonal(allowed, True)
        i, j = np.unravel_index(np.where(allowed, scores, -np.inf).argmax(), scores.shape)
        return float(first[i] + last[j]), window.start + int(starts[i]), window.start + int(ends[j])


def _holds(window: tuple[int, int], span: tuple[int, int] | None) -> bool:
    return span is not None and window[0] <= span[0] and span[1] <= window[1]


def _window(strip: Strip, own: tuple[int, int], span: tuple[int, int] | None) -> Window:
    places, target = strip.character_patches + 1, (0, 0)
    if span and _holds(own, span):
        target = int(places[span[0] - own[0]]), int(places[span[1] - 1 - own[0]])
    return Window(own[0], len(strip), places, np.diff(strip.edges).cumsum(), target)
