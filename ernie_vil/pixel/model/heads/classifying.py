"""One label, or one number, for a text or a pair."""

import logging
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.core.errors import InputError
from ernie_vil.metrics.entities import require_known_labels
from ernie_vil.nn.layers import LayerNorm, Linear
from ernie_vil.nn.losses import cross_entropy
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.formats.glue import Labelled, as_number, read_labelled, write_labels
from ernie_vil.pixel.metrics.glue import label_scores, value_scores
from ernie_vil.pixel.model.encoder import Encoder
from ernie_vil.pixel.model.heads import base
from ernie_vil.pixel.model.heads.base import Head, Item, Scores
from ernie_vil.pixel.render import Renderer
from ernie_vil.pixel.results import Classification

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    value: float
    truncated: bool


class Classifier(Head[Labelled, Target, Classification]):
    loss_names = ("label",)

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        width = card.network.hidden_size
        self.metrics = (
            ("pearson", "spearman", "mean_absolute_error")
            if card.head.regression
            else ("accuracy", "macro_f1", "matthews", *["f1"] * (len(card.labels) == 2))
        )
        self.transform = Linear(width, width)
        self.norm = None if card.head.pooling == "class" else LayerNorm(width)
        self.classifier = Linear(width, 1 if card.head.regression else len(card.labels))

    @staticmethod
    def read(path: Path, card: Card, renderer: Renderer, *, labelled: bool) -> list[Labelled]:
        examples = read_labelled(path)
        for example in examples:
            _require_form(example, card, path)
        if labelled and examples[0].label is None:
            raise InputError("its texts have no labels", path, remedy="Add a column named label.")
        for example in examples if labelled and card.head.regression else ():
            if as_number(example.label) is None:
                problem = f"the label {example.label!r} is not a number"
                raise InputError(problem, path, example.line, "Write numbers as 2.5.")
        return examples

    @staticmethod
    def suited(card: Card, examples: Sequence[Labelled]) -> Card:
        labels = {str(example.label) for example in examples}
        numbers = list(map(as_number, labels))
        graded = None not in numbers and any(number % 1 for number in numbers if number)
        strays = sorted(label for label in labels if as_number(label) is None)
        fractions = sum(bool(number and number % 1) for number in numbers)
        if card.head.regression is None and 0 < len(strays) < fractions:
            problem = f"the label {strays[0]!r} is not a number, as most others are"
            raise InputError(problem, remedy="Correct it, or set head.regression=false.")
        regression = graded if card.head.regression is None else card.head.regression
        if not regression and len(labels) < 2:
            problem = f"every training example has the label {labels.pop()}"
            raise InputError(problem, remedy="Add examples of another label.")
        by_place = _by_place(labels, card)
        if len(forms := {bool(example.second) for example in examples}) == 1:
            card = card.model_copy(update={"pairs": forms.pop()})
        return card.with_head(regression=regression).with_labels(
            [] if regression else [by_place.get(label, label) for label in labels]
        )

    def report_cuts(self, examples: Sequence[Labelled], renderer: Renderer) -> None:
        room = self.card.max_patches
        pairs = ([x.text] if x.second is None else [x.text, x.second] for x in examples)
        if cut := sum(sum(map(renderer.size, texts)) > room for texts in pairs):
            message = "warning: %d of %d training texts are cut short at head.max_patches=%d"
            logger.warning(message, cut, len(examples), room)

    @staticmethod
    def texts(example: Labelled) -> Iterable[str]:
        return example.text, example.second or ""

    @staticmethod
    def respelled(example: Labelled, change: Callable[[str], str]) -> Labelled:
        second = example.second and change(example.second)
        return replace(example, text=change(example.text), second=second)

    def prepare(
        self, example: Labelled, renderer: Renderer, chance: random.Random | None = None
    ) -> Item[Target]:
        _require_form(example, self.card)
        texts = [example.text] if example.second is None else [example.text, example.second]
        strip, room = renderer.render(*texts), self.card.max_patches
        if truncated := len(strip) > room:
            # Each text of a pair may take half of the row, and what the other leaves.
            others = [0] if len(texts) == 1 else map(renderer.size, reversed(texts))
            limits = [max(room // 2, room - other) for other in others]
            strip = renderer.render(*map(renderer.beginning, texts, limits))
        value: float | None = 0
        if chance and self.card.head.regression:
            value = as_number(example.label)
        elif chance:
            value = self.label_ids[self._named([str(example.label)])[0]]
        wanted = np.arange(1) if self.norm is None else np.arange(1, len(strip) + 1)
        return Item([strip.patches], wanted, 1, strip.missing, Target(value or 0, truncated))

    def forward(self, encoder: Encoder, items: Sequence[Item[Target]]) -> Tensor:
        """[texts, labels]."""
        states = self.transform(base.states_of(encoder, items))
        if self.norm is None:
            return self.classifier(self.dropped(paddle.tanh(states)))
        states, sizes = self.dropped(self.norm(F.gelu(states))), [len(x.wanted) for x in items]
        return self.classifier(base.pool(states, sizes, self.card.head.pooling))

    def losses(self, encoder: Encoder, items: Sequence[Item[Target]]) -> dict[str, Tensor]:
        logits, values = self(encoder, items), np.array([item.details.value for item in items])
        if not self.card.head.regression:
            return {"label": cross_entropy(logits, values)}
        errors = logits.astype("float32").flatten() - paddle.to_tensor(values, "float32")
        return {"label": errors.square().sum()}

    def predict(self, encoder: Encoder, items: Sequence[Item[Target]]) -> list[Classification]:
        logits = self(encoder, items).astype("float32")
        shares = base.probabilities(logits).tolist()
        tables = [dict(zip(self.card.labels, row, strict=False)) for row in shares]
        labels = (
            logits.numpy()[:, 0].tolist()
            if self.card.head.regression
            else [max(table, key=table.__getitem__) for table in tables]
        )
        return [
            Classification(label, table, item.details.truncated, item.missing)
            for item, label, table in zip(items, labels, tables, strict=True)
        ]

    def score(self, examples: Sequence[Labelled], results: Sequence[Classification]) -> Scores:
        if self.card.head.regression:
            values = [as_number(example.label) or 0 for example in examples]
            scores = value_scores(values, [float(result.label) for result in results])
        else:
            gold = self._named([str(example.label) for example in examples])
            require_known_labels(set(gold), self.card.labels)
            scores = label_scores(gold, [str(result.label) for result in results])
        return {**scores, "truncated": sum(result.truncated for result in results)}

    def write(
        self,
        source: Path,
        out: Path,
        examples: Sequence[Labelled],
        results: Sequence[Classification],
    ) -> None:
        write_labels(out, [result.label for result in results])

    def _named(self, labels: list[str]) -> list[str]:
        by_place = _by_place(set(labels), self.card)
        return [by_place.get(label, label) for label in labels]


def _require_form(example: Labelled, card: Card, path: Path | None = None) -> None:
    """Given the other form, a model would still name a label, with confidence."""
    if card.pairs and example.second is None:
        problem = "this model was trained on pairs, and there is only one text"
        remedy = "Give the other with --second, as `seconds` in Python, or in a column text2."
    elif card.pairs is False and example.second:
        problem = "this model was trained on single texts, and there is a pair"
        remedy = "Leave the second text out."
    else:
        return
    raise InputError(problem, path, example.line or None, remedy)


def _by_place(given: set[str], card: Card) -> dict[str, str]:
    """GLUE's files number the classes to which a published model gives names."""
    names = card.labels if card.numbered else ()
    places = {str(place): name for place, name in enumerate(names)}
    return places if given <= places.keys() and not any(map(str.isdigit, names)) else {}
