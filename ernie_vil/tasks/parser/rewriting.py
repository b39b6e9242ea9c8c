"""Variants of labelled captions, whose labels carry over exactly."""

import random
from dataclasses import replace
from functools import cache

from ernie_vil.scene_graph.lemmas import is_plural
from ernie_vil.scene_graph.network import Role
from ernie_vil.tasks.parser.generating import word_lists
from ernie_vil.tasks.parser.inflection import plural, third_person
from ernie_vil.tasks.parser.labels import Labelled

_NOUN_LISTS = "man woman person animal vehicle building item food furniture place landmark garment"
_ADJECTIVE_LISTS = "colour size quality terrain"
_SWAPPED_SHARE = 0.5


def in_present_tense(caption: Labelled) -> Labelled | None:
    """ "Cows grazing in a field" as "cows graze in a field", if the caption has that form."""
    objects = caption.places(Role.OBJECT)
    verb = objects[0] + 1 if objects else 0
    is_main = any(
        ends[0] == verb - 1 and way.verb == verb for ends, way in caption.relations.items()
    )
    if not (is_main and caption.words[verb].endswith("ing") and verb in caption.names):
        return None
    if {"is", "are", "and"} & set(caption.words) or any(
        word.endswith("s") and role == Role.OTHER
        for word, role in zip(caption.words, caption.roles, strict=True)
    ):
        return None  # it may have a main verb already
    lemma = caption.names[verb]
    form = lemma if is_plural(caption.words[verb - 1]) else third_person(lemma)
    return replace(caption, words=[*caption.words[:verb], form, *caption.words[verb + 1 :]])


def with_other_words(caption: Labelled, chance: random.Random) -> Labelled:
    """With some nouns and adjectives swapped for their like, so that few sentences go further."""
    words = list(caption.words)
    for role in (Role.OBJECT, Role.ATTRIBUTE):
        for place in caption.places(role):
            alike = _alike(role).get(words[place])
            if alike and caption.start(place) == place and chance.random() < _SWAPPED_SHARE:
                words[place] = chance.choice(alike)
    return replace(caption, words=words)


@cache
def _alike(role: Role) -> dict[str, list[str]]:
    names = (_NOUN_LISTS if role == Role.OBJECT else _ADJECTIVE_LISTS).split()
    groups = [[word for word in word_lists()[name] if "_" not in word] for name in names]
    if role == Role.OBJECT:
        groups += [list(map(plural, group)) for group in groups]
    return {word: group for group in reversed(groups) for word in group}
