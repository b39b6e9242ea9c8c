"""A PIXEL model, for use from Python.

A method takes one text and gives one result, or takes a list and gives a list. Lists are paired
in order, and a single text goes with every item of the other list.
"""

# mypy: disable-error-code="overload-overlap"
import logging
import random
import threading
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
import paddle

from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import new_folder
from ernie_vil.data.ragged import starts_of
from ernie_vil.data.training_record import TrainingRecord
from ernie_vil.engine import processes
from ernie_vil.pixel import segments
from ernie_vil.pixel.config import TaskName
from ernie_vil.pixel.fonts import find_fonts
from ernie_vil.pixel.formats.conll import Sentence
from ernie_vil.pixel.formats.glue import Labelled
from ernie_vil.pixel.formats.squad import Question
from ernie_vil.pixel.lookalikes import respell
from ernie_vil.pixel.masking import span_mask
from ernie_vil.pixel.model import predicting
from ernie_vil.pixel.model.encoder import sizes_of
from ernie_vil.pixel.model.heads.base import Head, Scores, windows
from ernie_vil.pixel.model.heads.reconstructing import Reconstructor
from ernie_vil.pixel.model.network import Pixel
from ernie_vil.pixel.model.published import read_model
from ernie_vil.pixel.model.training import TRAINING
from ernie_vil.pixel.render import Renderer, warn_of_missing
from ernie_vil.pixel.results import Answer, Classification, Encoding, Parse, Reconstruction, Tagging

logger = logging.getLogger(__name__)

AnyPath = str | PathLike[str]
AnyTexts = str | Iterable[str]
Sentences = Iterable[str | Sequence[str]]
"""Each is a text, which is split into words here, or a list of words."""


def load(name: AnyPath, *, fonts: Iterable[AnyPath] = ()) -> "Model":
    """Load a model folder, a run's folder, a Transformers folder or a name on the hub.

    `fonts` are tried after the model's own, so they change only what those cannot draw.
    """
    saved = read_model(name)
    renderer = Renderer([*saved.processor, *find_fonts(fonts)], saved.card.look)
    return Model(saved.load_into(Pixel(saved.card, renderer)), TrainingRecord.read(name))


def train(recipe: AnyPath, *overrides: str) -> Path:
    """Run or resume a YAML recipe, with `key=value` changes. Returns the last checkpoint."""
    return TRAINING.train(TRAINING.read_recipe(recipe, overrides))


class Model:
    """Threads may share a model. They take turns in the network, which uses every core."""

    def __init__(self, network: Pixel, trained_on: TrainingRecord | None = None) -> None:
        self.trained_on = trained_on or TrainingRecord()
        self.network, self.renderer = network, network.renderer
        self.task, self.labels = network.card.task, network.card.labels
        self._turn = threading.RLock()

    @overload
    def encode(self, texts: str) -> Encoding: ...
    @overload
    def encode(self, texts: Iterable[str]) -> list[Encoding]: ...
    def encode(self, texts: AnyTexts) -> Any:
        """The encoder's last state for every patch, with any head or none."""
        results = []
        for some in chunked(_listed(texts), 64):
            with self._turn:
                results += self._encode(some)
        _warn(missing="".join(result.strip.missing for result in results))
        return results[0] if isinstance(texts, str) else results

    @overload
    def tag(self, sentences: str) -> Tagging: ...
    @overload
    def tag(self, sentences: Sentences) -> list[Tagging]: ...
    def tag(self, sentences: str | Sentences) -> Any:
        """A tag for each word. For one sentence in your own words, pass `[words]`."""
        return self._run("tag", _sentences(sentences), sentences)

    @overload
    def parse(self, sentences: str) -> Parse: ...
    @overload
    def parse(self, sentences: Sentences) -> list[Parse]: ...
    def parse(self, sentences: str | Sentences) -> Any:
        """A dependency tree with one root."""
        return self._run("parse", _sentences(sentences), sentences)

    @overload
    def classify(self, texts: str, seconds: str | None = None) -> Classification: ...
    @overload
    def classify(
        self, texts: AnyTexts, seconds: AnyTexts | None = None
    ) -> list[Classification]: ...
    def classify(self, texts: AnyTexts, seconds: AnyTexts | None = None) -> Any:
        """The label of a text, or of a pair."""
        if seconds is None:
            return self._run("classify", map(Labelled, _listed(texts)), texts)
        pairs = (Labelled(text, second) for text, second in _paired(texts, seconds))
        return self._run("classify", pairs, texts, seconds)

    @overload
    def answer(self, questions: str, contexts: str) -> Answer: ...
    @overload
    def answer(self, questions: AnyTexts, contexts: AnyTexts) -> list[Answer]: ...
    def answer(self, questions: AnyTexts, contexts: AnyTexts) -> Any:
        """The span of a context, of any length, that answers a question."""
        pairs = (Question(question, context) for question, context in _paired(questions, contexts))
        return self._run("answer", pairs, questions, contexts)

    def reconstruct(self, text: str, hide: Iterable[str] = (), *, seed: int = 0) -> Reconstruction:
        """Mask random spans, or the pieces of text in `hide`, and draw them. It gives no text."""
        head, card = self._head("pretrain"), self.network.card
        with self._turn, paddle.no_grad():
            strip = self.renderer.render(_listed(text)[0])
            if len(strip) > card.max_patches:
                problem = f"the text takes {len(strip)} patches, and a row holds {card.max_patches}"
                raise InputError(problem, remedy="Shorten it.")
            pieces = _listed(hide)
            mask = span_mask(len(strip), card.head.mask_rate, random.Random(seed)) & (not pieces)
            for piece in pieces:
                if (start := text.find(piece)) < 0:
                    raise InputError(f"the text does not hold {piece!r}", remedy="Copy it exactly.")
                mask[strip.patches_of(start, start + len(piece))] = True
            _warn(missing=strip.missing)
            return head.predict(self.network.encoder, [Reconstructor.masked(strip, mask)])[0]

    def evaluate(
        self,
        file: AnyPath,
        *,
        out: AnyPath | None = None,
        look_alikes: float = 0,
        seed: int = 0,
        max_missing: float = 0.01,
    ) -> Scores:
        """The task's metrics on a data file, and in `out` the file that its own scorer reads.

        `look_alikes` is the share of Latin letters to swap for similar characters first.
        """
        if not 0 <= look_alikes <= 1:
            raise InputError(f"look_alikes is {look_alikes}", remedy="Give a share, such as 0.1.")
        head, chance = self._head(), random.Random(seed)
        with self._turn:
            shown = examples = self._read(Path(file), out, max_missing, labelled=True)
            if look_alikes:
                shown = [
                    head.respelled(x, lambda t: respell(t, look_alikes, chance)) for x in shown
                ]
            results = predicting.predict_shared(self.network, shown)
        scores = head.score(examples, results)
        if out and processes.rank() == 0:
            head.write(Path(file), Path(out), examples, results)
        digests = predicting.text_digests(self.network, examples)
        return scores | self.trained_on.overlap(digests).marks()

    def predict_file(self, file: AnyPath, *, out: AnyPath | None = None) -> list[Any]:
        """The results for a data file, which needs no labels. `out` is as in `evaluate`."""
        head = self._head()
        with self._turn:
            examples = self._read(Path(file), out, 1, labelled=False)
            results = list(predicting.predict(self.network, examples))
        _warn(truncated=sum(getattr(result, "truncated", 0) for result in results))
        if out:
            head.write(Path(file), Path(out), examples, results)
        return results

    def save(self, folder: AnyPath) -> None:
        """Write a model folder, with its fonts."""
        with new_folder(Path(folder)) as partial:
            self.network.save(partial)
            self.trained_on.write(partial)

    def _head(self, task: TaskName | None = None) -> Head[Any, Any, Any]:
        if self.network.head is None or task not in (None, self.task):
            has = f"was trained to {self.task}" if self.task else "has no head"
            remedy = f"Train it on from here with `ernie-vil pixel train` and task={task or 'tag'}."
            raise InputError(f"this model {has}", remedy=remedy)
        return self.network.head

    def _read(self, path: Path, out: AnyPath | None, limit: float, *, labelled: bool) -> Any:
        head = self._head()
        if out and Path(out).exists() and path.exists() and path.samefile(out):
            raise InputError(
                "the results would replace the data", path, remedy="Choose another name."
            )
        examples = head.read(path, self.network.card, self.renderer, labelled=labelled)
        predicting.check_fonts(type(head), examples, self.renderer, path, limit)
        return examples

    def _run(self, task: TaskName, examples: Iterable[Any], *given: object) -> Any:
        self._head(task)
        with self._turn:
            results = list(predicting.predict(self.network, examples))
        _warn("".join(x.missing for x in results), sum(getattr(x, "truncated", 0) for x in results))
        return results[0] if all(isinstance(one, str) for one in given) else results

    @paddle.no_grad()
    def _encode(self, texts: list[str]) -> list[Encoding]:
        card = self.network.card
        strips = [self.renderer.render(text) for text in texts]
        rows, places = zip(*(windows(strip.patches, card) for strip in strips), strict=True)
        sizes = list(map(sizes_of, rows))
        totals = np.array([own.sum() for own in sizes])
        every = [row for own in rows for row in own]
        states = self.network.encoder(every, np.arange(totals.sum())).numpy()
        return [
            Encoding(strip, states[at + place], states[at + starts_of(own)].mean(0))
            for strip, own, place, at in zip(strips, sizes, places, starts_of(totals), strict=True)
        ]


def _one_or_many(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _listed(texts: AnyTexts) -> list[str]:
    listed = _one_or_many(texts)
    for number, text in enumerate(listed, 1):
        if not isinstance(text, str) or not text.strip():
            problem = f"text {number} is {'empty' if isinstance(text, str) else repr(text)[:60]}"
            raise InputError(problem, remedy="Give strings with something in them.")
    return listed


def _paired(firsts: AnyTexts, seconds: AnyTexts) -> Iterable[tuple[str, str]]:
    left, right = _listed(firsts), _listed(seconds)
    left *= len(right) if isinstance(firsts, str) else 1
    right *= len(left) if isinstance(seconds, str) else 1
    if len(left) != len(right):
        problem = f"cannot pair {len(left)} texts with {len(right)}"
        raise InputError(problem, remedy="Give lists of one length, or one text and a list.")
    return zip(left, right, strict=True)


def _sentences(given: str | Sentences) -> Iterator[Sentence]:
    for number, one in enumerate(_one_or_many(given), 1):
        words = [one[i:j] for i, j in segments.words(one)] if isinstance(one, str) else _listed(one)
        if not words:
            raise InputError(f"sentence {number} has no words", remedy="Leave it out.")
        yield Sentence(tuple(words))


def _warn(missing: str = "", truncated: int = 0) -> None:
    warn_of_missing(missing)
    if truncated:
        logger.warning("warning: %d texts were too long for a row, and were cut short", truncated)
