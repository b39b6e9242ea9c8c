"""What a corpus's scene graphs teach besides masks. It is generated once, and then cached."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from ernie_vil import supervision
from ernie_vil.core.errors import suggest
from ernie_vil.core.progress import progress_bar
from ernie_vil.core.settings import Settings, Share
from ernie_vil.data.array_cache import (
    Arrays,
    Ragged,
    cached_arrays,
    content_digest,
    key_of,
    strings,
)
from ernie_vil.data.corpus import Corpus
from ernie_vil.formats.regions import Regions
from ernie_vil.scene_graph.graph import SceneGraph, read_graphs
from ernie_vil.scene_graph.parser import parse_captions, parser_identity
from ernie_vil.supervision import FALSE_KINDS, Generator, PhotoSignal

_PHOTOS_TO_LEARN_FROM, _PHOTOS_IN_CHUNK = 30_000, 2000
_SURE_CLASS = 0.7
_KINDS = ("false", "question", "phrase")


class SignalSettings(Settings):
    false_captions: dict[str, Share] = Field(default_factory=dict)
    """For each kind of false caption, the share of captions that get one if they allow it."""
    rewordings: Share = 0.2
    """The share of false captions that are set against a true rewording of their original."""
    questions: Share = 0.0
    """The share of captions that get a question, for the VQA head."""
    answer_count: PositiveInt = 1000
    """The size of the answer list for generated questions."""
    phrases: Share = 0.0
    """The share of captions whose phrases are tied to boxes. It needs a detector's classes."""

    @field_validator("false_captions", mode="before")
    @classmethod
    def _null_is_none(cls, shares: object) -> object:
        return {} if shares is None else shares

    @field_validator("false_captions")
    @classmethod
    def _known_kinds(cls, shares: dict[str, float]) -> dict[str, float]:
        for kind in shares:
            if kind not in FALSE_KINDS:
                raise ValueError(f"no kind is named {kind}. {suggest(kind, FALSE_KINDS)}")
        return shares

    @property
    def is_on(self) -> bool:
        return any([*self.false_captions.values(), self.questions, self.phrases])


class Item(NamedTuple):
    text: str
    target: str
    """The true twin of a false caption, a question's answer, or the row of a phrase's box."""


class Signal:
    """The items of each kind, `false`, `question` and `phrase`, by caption."""

    def __init__(self, corpus: Corpus, splits: Sequence[str], settings: SignalSettings) -> None:
        self._corpus, self._settings = corpus, settings
        self._graph_files = [s.graphs for s in corpus.data.sources(*splits) if s.graphs]
        self._arrays: Arrays = {f"{kind}_captions": np.empty(0, np.int64) for kind in _KINDS}
        if settings.is_on:
            rules = sorted(Path(supervision.__file__).parent.glob("*.py"))
            version = list(map(content_digest, rules)), parser_identity()
            key = key_of(corpus.key, settings.model_dump(), version)
            self._arrays = cached_arrays("signal", key, self._generate)
        self._order = {
            kind: np.argsort(self._arrays[f"{kind}_captions"], kind="stable") for kind in _KINDS
        }
        self._owners = {
            kind: self._arrays[f"{kind}_captions"][self._order[kind]] for kind in _KINDS
        }

    def count(self, kind: str) -> int:
        return len(self._owners[kind])

    def of(self, kind: str, caption: int) -> list[Item]:
        start, stop = self._owners[kind].searchsorted([caption, caption + 1])
        return [
            Item(*(Ragged(self._arrays, f"{kind}_{part}").text(row) for part in Item._fields))
            for row in self._order[kind][start:stop]
        ]

    def answers(self) -> Counter[str]:
        return Counter(
            Ragged(self._arrays, "question_target").texts() if self.count("question") else ()
        )

    def _generate(self) -> Iterator[Arrays]:
        corpus = self._corpus
        positions, _, photo_of = corpus.photos
        captions = np.split(
            np.argsort(photo_of, kind="stable"), np.bincount(photo_of).cumsum()[:-1]
        )
        sample = np.random.default_rng(0).permutation(len(captions))[:_PHOTOS_TO_LEARN_FROM]
        generator = Generator(self._graphs([captions[photo] for photo in np.sort(sample)]))
        work = zip(positions, captions, self._graphs(captions), strict=True)
        photos = iter(progress_bar(work, "Generating", len(captions)))
        while chunk := list(islice(photos, _PHOTOS_IN_CHUNK)):
            rows: dict[str, list[tuple[int, Item]]] = {kind: [] for kind in _KINDS}
            for position, own, graphs in chunk:
                signal = generator.photo(graphs)
                for at, caption in enumerate(own.tolist()):
                    for kind, item in self._items(signal, at, graphs[at], int(position)):
                        rows[kind].append((caption, item))
            arrays: dict[str, np.ndarray] = {}
            for kind, found in rows.items():
                arrays[f"{kind}_captions"] = np.array([caption for caption, _ in found], np.int64)
                arrays |= strings(f"{kind}_text", [item.text for _, item in found])
                arrays |= strings(f"{kind}_target", [item.target for _, item in found])
            yield arrays

    def _graphs(self, groups: Sequence[np.ndarray]) -> Iterator[list[SceneGraph]]:
        """The user's graph for a caption with the same text, and the parser's for the rest."""
        given = {graph.text: graph for path in self._graph_files for graph in read_graphs(path)}
        texts = (self._corpus.text(caption) for group in groups for caption in group)
        parsed = parse_captions(text for text in texts if text not in given)
        for group in groups:
            yield [given.get(self._corpus.text(caption)) or next(parsed) for caption in group]

    def _items(
        self, signal: PhotoSignal, at: int, graph: SceneGraph, position: int
    ) -> Iterator[tuple[str, Item]]:
        settings = self._settings

        def draw(purpose: str) -> random.Random:
            """One stream for each choice, so that raising a share only adds items."""
            return random.Random(f"{purpose} {graph.text}".encode(errors="replace"))

        kinds = [k for k, share in settings.false_captions.items() if draw(k).random() < share]
        # Few captions allow an exchange, so each is kept even if its words hint that it is false.
        swaps = signal.false_captions(at, kinds=[k for k in kinds if "swap" in k], always=True)
        for false in swaps + signal.false_captions(at, kinds=[k for k in kinds if "swap" not in k]):
            twin, choice = false.twin, draw(f"rewording {false.kind}")
            if twin == graph.text and choice.random() < settings.rewordings:
                twin = choice.choice([true.text for true in signal.true_captions(at)] or [twin])
            yield "false", Item(false.text, twin)
        if (choice := draw("question")).random() < settings.questions:
            for question in choice.sample(found := signal.questions(at), min(1, len(found))):
                yield "question", Item(question.text, question.answer)
        if draw("phrase").random() < settings.phrases:
            phrases = supervision.referring_phrases(graph)
            names = self._class_names(self._corpus.features.read(position))
            for phrase, box in zip(phrases, supervision.tie_to_boxes(phrases, names), strict=True):
                if box is not None:
                    yield "phrase", Item(phrase.text, str(box))

    def _class_names(self, regions: Regions) -> list[str]:
        """Each box's class, or nothing where the detector is unsure."""
        names = self._corpus.features.identity.class_names
        if names is None or regions.class_ids is None:
            return []
        ids = regions.class_ids[: self._corpus.data.max_regions - 1, 0]
        chances = np.ones(len(ids)) if regions.class_probs is None else regions.class_probs[:, 0]
        return [names[n] if p >= _SURE_CLASS else "" for n, p in zip(ids, chances, strict=False)]
