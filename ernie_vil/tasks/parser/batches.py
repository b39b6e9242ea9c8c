"""Labelled captions as arrays, in the row order of `scene_graph.network`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ernie_vil.scene_graph.model import Lexicon
from ernie_vil.scene_graph.network import Role
from ernie_vil.scene_graph.words import LOWER
from ernie_vil.tasks.parser.generating import first_names, noun_kinds
from ernie_vil.tasks.parser.labels import MODIFIER, UNSURE, Labelled

_ALLOWED: dict[int, list[bool]] = {
    **{role: [other == role for other in Role] for role in Role},
    MODIFIER: [role in (Role.ATTRIBUTE, Role.CONTINUES) for role in Role],
    UNSURE: [True] * len(Role),
}


@dataclass(frozen=True)
class Group:
    """B captions of T words each."""

    pieces: np.ndarray
    """[T, B, 3] word pieces."""
    cases: np.ndarray
    """[T, B] letter cases."""
    roles: np.ndarray
    """[T * B, 4]: 1 for each role that a word may have."""
    marks: np.ndarray
    """[N, 3]: a row, whether it is denied, and its kind."""
    pairs: np.ndarray
    """[P, 4]: two rows, which kind of edge could join them, and whether it does."""
    relations: np.ndarray
    """[R, 5]: the pair, the places of the verb and the link, and the classes of their names."""


def pack(
    captions: Sequence[Labelled], lexicon: Lexicon, pieces: Mapping[str, tuple[int, int, int]]
) -> Group:
    count = len(captions)
    pairs: list[tuple[int, int, int, int]] = []
    relations, marks = [], []
    for number, caption in enumerate(captions):
        marks += [(place * count + number, *labels) for place, *labels in _marks(caption)]
        for first in caption.places(Role.OBJECT):
            for second in caption.places(Role.OBJECT, Role.ATTRIBUTE):
                ends = first, second
                is_attribute = caption.roles[second] == Role.ATTRIBUTE
                wording = None if is_attribute else caption.relations.get(ends)
                if wording:
                    places = [first if at is None else at for at in (wording.verb, wording.link)]
                    verb = _class_of(wording.verb_name, lexicon.verbs)
                    link = _class_of(wording.link_name, lexicon.links)
                    relations.append((len(pairs), *places, verb, link))
                elif ends in caption.unsure and ends not in caption.attributes:
                    continue
                joined = ends in caption.attributes if is_attribute else wording is not None
                pairs.append(
                    (first * count + number, second * count + number, is_attribute, joined)
                )
    return Group(
        np.array([[pieces[word] for word in each.words] for each in captions]).swapaxes(0, 1),
        np.array([each.cases for each in captions]).T,
        np.array(
            [
                _ALLOWED[role]
                for row in zip(*(c.roles for c in captions), strict=True)
                for role in row
            ],
            np.float32,
        ),
        np.array(marks, np.int64).reshape(-1, 3),
        np.array(pairs, np.int64).reshape(-1, 4),
        np.array(relations, np.int64).reshape(-1, 5),
    )


def plan_epoch(lengths: np.ndarray, words_per_step: int, seed: Sequence[int]) -> list[np.ndarray]:
    """Every caption once, in shuffled batches that hold one length, or a few neighbouring ones."""
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(lengths)), lengths))
    batch_of = (np.cumsum(lengths[order]) - 1) // words_per_step
    batches = np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)
    return [batches[place] for place in random.permutation(len(batches))]


def _marks(caption: Labelled) -> Iterator[tuple[int, bool, int]]:
    for place in caption.places(Role.OBJECT):
        is_name = caption.cases[place] != LOWER and caption.start(place) < place
        kind = noun_kinds().get(caption.words[place], UNSURE)
        if is_name and caption.words[place - 1] in first_names():
            kind = first_names()[caption.words[place - 1]]
        yield place, place in caption.denied, kind
    # The edges of an absent object are denied with it, whatever their own words say.
    places = {place for owner, place in caption.attributes if owner not in caption.denied}
    for ends, wording in caption.relations.items():
        anchor = wording.verb if wording.link is None else wording.link
        if anchor is not None and (anchor in caption.denied or caption.denied.isdisjoint(ends)):
            places.add(anchor)
    yield from ((place, place in caption.denied, UNSURE) for place in sorted(places))


def _class_of(name: str | None, classes: list[str]) -> int:
    return classes.index(name) if name in classes else UNSURE
