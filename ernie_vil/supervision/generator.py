"""From a corpus's scene graphs to false captions, true ones and questions."""

from collections.abc import Iterable, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

from ernie_vil.scene_graph.graph import SceneGraph, Span
from ernie_vil.scene_graph.parser import parse_captions
from ernie_vil.supervision.balance import Balance, Features, compare
from ernie_vil.supervision.changes import FALSE_KINDS, Change, Scene, propose, true_additions
from ernie_vil.supervision.english import WORD, Edit, apply_edits
from ernie_vil.supervision.questions import Question, ask
from ernie_vil.supervision.rewording import RULES
from ernie_vil.supervision.statistics import CorpusStatistics, Photo, padded

TRUE_KINDS = (*RULES, "add_object", "add_attribute")


class Variant(NamedTuple):
    """A caption made from another."""

    text: str
    kind: str
    spans: tuple[Span, ...]
    """The new words, in `text`."""
    replaced: tuple[Span, ...]
    """The words that they replace, in the original. Empty spans mark insertions."""
    twin: str
    """The true caption to set against it: the original, or the original made as long as this one
    with facts from the photo's other captions."""


class Generator:
    """Learns from a corpus once. It can be pickled, and the same seed gives the same output."""

    def __init__(
        self,
        photos: Iterable[Sequence[SceneGraph]],
        *,
        most_photos: int = 30_000,
        balance_captions: int = 10_000,
    ) -> None:
        """`photos` has each photo's graphs. Of more than `most_photos`, a sample is learnt from."""
        self.statistics = CorpusStatistics()
        trial: list[Photo] = []
        for graphs in _sample(photos, most_photos):
            photo = Photo(graphs)
            self.statistics.add(photo)
            if balance_captions > 0:
                trial.append(photo)
                balance_captions -= len(graphs)
        signals = [PhotoSignal(self, photo) for photo in trial]
        self.balances = {
            kind: Balance([group for signal in signals for group in signal.trials(kind)])
            for kind in FALSE_KINDS
        }

    def photo(self, graphs: Sequence[SceneGraph]) -> "PhotoSignal":
        """`graphs` are those of all the photo's captions. It need not be of the corpus."""
        return PhotoSignal(self, Photo(graphs))


class PhotoSignal:
    """What can be generated for a photo. `caption` is a position among its graphs."""

    def __init__(self, generator: Generator, photo: Photo) -> None:
        self._generator = generator
        corpus = generator.statistics
        counts = corpus.without(photo)
        self._scenes = [
            Scene(
                caption, own, [s for s in photo.slots if s is not own], photo.facts, corpus, counts
            )
            for caption, own in zip(photo.captions, photo.slots, strict=True)
        ]

    def false_captions(
        self,
        caption: int,
        seed: int = 0,
        kinds: Iterable[str] = FALSE_KINDS,
        *,
        always: bool = False,
    ) -> list[Variant]:
        """At most one of each kind. A kind is left out if it has none that reads naturally.

        With `always`, the most natural is kept even then: there are more, but words alone begin
        to give them away.
        """
        scene, found = self._scenes[caption], []
        for kind in _checked(kinds, FALSE_KINDS):
            random = _random(scene, kind, seed)
            if changes := propose(scene, kind, random):
                variants, features = _compared(scene, kind, changes)
                forced = always or not _comparable(kind, changes)
                chosen = self._generator.balances[kind].choose(features, random, always=forced)
                found += [] if chosen is None else [variants[chosen]]
        return found

    def true_captions(
        self, caption: int, seed: int = 0, kinds: Iterable[str] = TRUE_KINDS
    ) -> list[Variant]:
        """At most one of each kind: reworded, shorter, or longer by another caption's facts."""
        scene, found = self._scenes[caption], []
        for kind in _checked(kinds, TRUE_KINDS) if scene.caption.plain else ():
            if kind in RULES:
                choices = list(RULES[kind](scene.caption))
            else:
                choices = [[edit] for edit in true_additions(scene, kind)]
            if choices:
                edits = _random(scene, kind, seed).choice(choices)
                found.append(_variant(scene, kind, edits, scene.caption.text))
        return [variant for variant in found if variant.text != scene.caption.text]

    def questions(self, caption: int, seed: int = 0) -> list[Question]:
        scene = self._scenes[caption]
        return ask(scene, _random(scene, "questions", seed))

    def trials(self, kind: str) -> Iterable[list[Features]]:
        """Each caption's candidates, for fitting a balance."""
        for scene in self._scenes:
            changes = propose(scene, kind, _random(scene, kind, -1))
            if changes and _comparable(kind, changes):
                yield _compared(scene, kind, changes)[1]


def _comparable(kind: str, changes: Sequence[Change]) -> bool:
    """An addition cannot be made to read like the shorter original, only like a true addition."""
    return bool(changes[0].twin) or not kind.startswith("add")


def _compared(
    scene: Scene, kind: str, changes: Sequence[Change]
) -> tuple[list[Variant], list[Features]]:
    twins = {
        edits: apply_edits(scene.caption.text, edits)[0] for edits in {c.twin for c in changes}
    }
    words = {edits: padded(WORD.findall(text.lower())) for edits, text in twins.items()}
    variants = [_variant(scene, kind, change.edits, twins[change.twin]) for change in changes]
    return variants, [
        compare(words[change.twin], variant.text, change.fit, scene.counts)
        for variant, change in zip(variants, changes, strict=True)
    ]


def _variant(scene: Scene, kind: str, edits: Sequence[Edit], twin: str) -> Variant:
    text, spans = apply_edits(scene.caption.text, edits)
    return Variant(text, kind, spans, tuple(sorted((edit.start, edit.end) for edit in edits)), twin)


def _random(scene: Scene, purpose: str, seed: int) -> Random:
    return Random(f"{seed} {purpose} {scene.caption.text}".encode(errors="replace"))


def _checked(kinds: Iterable[str], known: tuple[str, ...]) -> list[str]:
    kinds = list(kinds)
    if unknown := [kind for kind in kinds if kind not in known]:
        raise ValueError(f"unknown kind {unknown[0]!r}: choose from {', '.join(known)}")
    return kinds


def parse_by_photo(photos: Sequence[Sequence[str]]) -> list[list[SceneGraph]]:
    """Each photo's graphs, from each photo's captions."""
    graphs = parse_captions(text for texts in photos for text in texts)
    return [list(islice(graphs, len(texts))) for texts in photos]


def _sample(photos: Iterable[Sequence[SceneGraph]], size: int) -> list[Sequence[SceneGraph]]:
    """A reservoir sample, shuffled."""
    random = Random(0)
    kept: list[Sequence[SceneGraph]] = []
    for seen, graphs in enumerate(photos):
        if seen < size:
            kept.append(graphs)
        elif (place := random.randrange(seen + 1)) < size:
            kept[place] = graphs
    random.shuffle(kept)
    return kept
