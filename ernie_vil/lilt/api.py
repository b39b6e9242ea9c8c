"""A trained LiLT model, for use from Python.

A method takes one page and gives one result, or takes a list and gives a list. A page is a `Page`,
a dict in any of the JSON layouts, or the path of a file that holds one page.
"""

# mypy: disable-error-code="overload-overlap"
import logging
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.data.training_record import TrainingRecord
from ernie_vil.lilt import building
from ernie_vil.lilt.formats import page_files
from ernie_vil.lilt.formats.forms import page_from_json, report_unknown_sizes
from ernie_vil.lilt.formats.pages import Page
from ernie_vil.lilt.network import Lilt
from ernie_vil.lilt.predicting import MIN_LINK_SCORE, Linking, Reading, read_all
from ernie_vil.lilt.results import Category, Entity, Form, Pair
from ernie_vil.lilt.scoring import score_pages
from ernie_vil.lilt.task import page_digests
from ernie_vil.lilt.training import TRAINING

logger = logging.getLogger(__name__)

AnyPath = str | os.PathLike
AnyPage = Page | Mapping[str, Any] | AnyPath
T = TypeVar("T")


def load(model: AnyPath) -> "Model":
    """Load a model folder, a run's folder, or a Transformers checkpoint by folder or hub name."""
    return Model(building.load_network(model), os.fspath(model), TrainingRecord.read(model))


def read_pages(*paths: AnyPath, repair: bool = False) -> list[Page]:
    """Every page of these JSON files, PDFs, scans and folders."""
    return page_files.read_pages(map(Path, paths), repair=repair)


def train(recipe: AnyPath, *overrides: str) -> Path:
    """As `ernie-vil lilt train`, in this process. Returns the last checkpoint."""
    return TRAINING.train(TRAINING.read_recipe(recipe, overrides))


def join(layout: AnyPath, text: AnyPath, out: AnyPath, *, layers: int | None = None) -> None:
    """As `ernie-vil lilt join`."""
    building.join(os.fspath(layout), os.fspath(text), Path(out), layers)


class Model:
    """Threads may share a model. They take turns in the network, which uses every core."""

    def __init__(self, network: Lilt, name: str, trained_on: TrainingRecord | None = None) -> None:
        self.trained_on = trained_on or TrainingRecord()
        self.network, self.name, self.heads = network, name, network.card.heads
        self._turn = threading.RLock()
        if self.heads.tags[:1] == ("LABEL_0",):
            logger.warning("warning: %s does not name its tags: fill in its id2label.", name)

    @overload
    def tag(self, pages: AnyPage, *, min_score: float = ..., one_question: bool = ...) -> Form: ...
    @overload
    def tag(
        self, pages: Iterable[AnyPage], *, min_score: float = ..., one_question: bool = ...
    ) -> list[Form]: ...
    def tag(
        self,
        pages: AnyPage | Iterable[AnyPage],
        *,
        min_score: float = MIN_LINK_SCORE,
        one_question: bool = False,
    ) -> Form | list[Form]:
        """Entities and question-answer pairs.

        An answer gets its best question if that reaches `min_score` and, unless with
        `one_question`, any other that is likelier than not, as a table's cell has two.
        """
        self.require("tags")
        linking = _linking(min_score, one_question)

        def form(reading: Reading) -> Form:
            found = reading.entities()
            entities = tuple(Entity.on(reading.page, *one) for one in found)
            links = reading.links([mention for mention, _ in found], linking)
            pairs = (Pair(entities[q], entities[a], links[q, a]) for q, a in sorted(links))
            return Form(reading.page, entities, tuple(pairs))

        return self._each(pages, form)

    @overload
    def classify(self, pages: AnyPage) -> list[Category]: ...
    @overload
    def classify(self, pages: Iterable[AnyPage]) -> list[list[Category]]: ...
    def classify(self, pages: AnyPage | Iterable[AnyPage]) -> list[Category] | list[list[Category]]:
        """Every class, likeliest first."""
        self.require("classes")

        def ranked(reading: Reading) -> list[Category]:
            logits = np.asarray(reading.class_logits)
            chances = np.exp(logits - np.logaddexp.reduce(logits)).tolist()
            return sorted(map(Category, self.heads.classes, chances), key=lambda c: -c.probability)

        return self._each(pages, ranked)

    @overload
    def encode(self, pages: AnyPage) -> np.ndarray: ...
    @overload
    def encode(self, pages: Iterable[AnyPage]) -> list[np.ndarray]: ...
    def encode(self, pages: AnyPage | Iterable[AnyPage]) -> np.ndarray | list[np.ndarray]:
        """[words, text width + layout width]: both streams at each word's first token."""

        def vectors(reading: Reading) -> np.ndarray:
            return self.network.read(reading.states, reading.rows[reading.tokens.first]).numpy()

        return self._each(pages, vectors)

    def evaluate(
        self,
        pages: AnyPath | Iterable[AnyPage],
        *,
        min_score: float = MIN_LINK_SCORE,
        one_question: bool = False,
    ) -> dict[str, Any]:
        """Scores in percent, on a list of annotated pages or all those of a file or folder."""
        listed = read_pages(pages) if isinstance(pages, AnyPath) else _pages(pages)
        with self._turn:
            scores = score_pages(self.network, listed, _linking(min_score, one_question))
        return scores | self.trained_on.overlap(page_digests(listed)).marks()

    def require(self, head: str) -> None:
        if not getattr(self.heads, head):
            task = "forms" if head == "tags" else "classify"
            remedy = f"Fine-tune it with `ernie-vil lilt train`, and a recipe whose task is {task}."
            raise InputError(f"has no head for {head}", self.name, remedy=remedy)

    def _each(self, given: AnyPage | Iterable[AnyPage], use: Callable[[Reading], T]) -> T | list[T]:
        if isinstance(given, Page | Mapping | AnyPath):
            return self._all([given], use)[0]
        return self._all(given, use)

    def _all(self, given: Iterable[AnyPage], use: Callable[[Reading], T]) -> list[T]:
        pages = _pages(given)
        with self._turn:
            return [use(reading) for reading in read_all(self.network, pages)]


def _pages(given: Iterable[AnyPage]) -> list[Page]:
    pages = []
    for number, one in enumerate(given, 1):
        if isinstance(one, Mapping):
            one = page_from_json(dict(one), f"page {number}")
            report_unknown_sizes([one])
        elif isinstance(one, AnyPath):
            if len(found := read_pages(one)) != 1:
                remedy = "Pass read_pages(path), to get a result for each."
                raise InputError(f"holds {len(found)} pages", Path(one), remedy=remedy)
            one = found[0]
        elif not isinstance(one, Page):
            problem = f"page {number} is of type {type(one).__name__}"
            raise InputError(problem, remedy="Give a Page, a dict or a path.")
        pages.append(one)
    return pages


def _linking(min_score: float, one_question: bool) -> Linking:
    if not 0 <= min_score <= 1:
        raise InputError(f"min_score is {min_score}", remedy="Give a number from 0 to 1.")
    return Linking(min_score, one_question)
