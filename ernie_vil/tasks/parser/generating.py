"""Labelled captions made from the templates and word lists in `grammar/`.

A template is expanded first:
    (x|y|)        one of these, or nothing
    <list>        a word of that list; <list+pl>, <list+s> and <list+ing> inflect it
    <phrase a b>  a line of that phrase, with a and b in place of %1 and %2
    <caption>     a caption of the training data, with its labels
    <seen_one>    an object of the training data; <seen_many> is a plural one
    [ ] ¦         the characters ( ) |
What is left are words, some with a tag whose letters name objects:
    a:dog         the object a. An underscore joins the words of a phrase
    ab.red        an attribute of a and of b
    a~b:sits      the verb of a relation from a to b
    a>b:on        its link. "in=wear" renames the relation, "by=" is left out of its name,
                  "with=?" leaves the name open, and "=have" has no words
    !             before a tag: the caption denies it
    a?b  ?word    a pair, or a word, that is left out of the loss
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from ernie_vil.core.settings import read_yaml
from ernie_vil.scene_graph.lemmas import is_plural
from ernie_vil.scene_graph.model import AS_WRITTEN, NOTHING
from ernie_vil.scene_graph.network import Kind, Role
from ernie_vil.scene_graph.words import CAPITAL, LOWER, UPPER, letter_cases, written_words
from ernie_vil.tasks.parser.alignment import FUNCTION_WORDS, IRREGULAR_VERBS, split_name
from ernie_vil.tasks.parser.inflection import participle, plural, third_person
from ernie_vil.tasks.parser.labels import UNSURE, Labelled, Wording

_GRAMMAR = Path(__file__).with_name("grammar")
_CHOICE = re.compile(r"\(([^()]*)\)")
_SLOT = re.compile(r"<(\w+)(?:\+(\w+))?((?: [a-z]+)*)>")
_TAGGED = re.compile(r"(!?)([a-z]{1,2})(?:([:.])|([~>])([a-z]+):)([^=]*)(?:=(.*))?")
_UNSURE_PAIR = re.compile(r"([a-z])\?([a-z])")
_INFLECTIONS = {"pl": plural, "s": third_person, "ing": participle}
_CAPTION = "<>"
_LITERALS = str.maketrans("[]¦_", "()| ")
_VERB_LISTS = ("moves", "stays", "appears", "acts", "borders", "noun_verbs", "noun_acts")
_THING_LISTS = "item food stuff furniture place landmark garment garments city name_end"
_HEADLINE_SHARE = {"alt_text": 0.6, "names": 0.1}


@cache
def word_lists() -> dict[str, list[str]]:
    return {name: text.split() for name, text in read_yaml(_GRAMMAR / "words.yaml").items()}


@cache
def templates(file: str = "templates") -> dict[str, list[str]]:
    return {
        name: [line for line in text.splitlines() if not line.startswith("# ")]
        for name, text in read_yaml(_GRAMMAR / f"{file}.yaml").items()
    }


@cache
def noun_kinds() -> dict[str, Kind]:
    """The kind of each listed noun, in the singular and the plural."""
    lists = word_lists()
    things = [*_THING_LISTS.split(), *(name for name in lists if "_part" in name)]
    kinds = dict.fromkeys(things, Kind.THING) | {kind.name.lower(): kind for kind in list(Kind)[1:]}
    return {
        form: kind
        for name, kind in kinds.items()
        for noun in lists[name]
        if "_" not in noun
        for form in (noun.lower(), plural(noun.lower()))
    }


@cache
def first_names() -> dict[str, Kind]:
    kinds = {"male_name": Kind.MAN, "female_name": Kind.WOMAN}
    return {name.lower(): kind for key, kind in kinds.items() for name in word_lists()[key]}


def verb_lemmas() -> dict[str, str]:
    verbs = [verb for name in _VERB_LISTS for verb in word_lists()[name]]
    forms = {form: verb for verb in verbs for form in (verb, third_person(verb), participle(verb))}
    return forms | {form: verb for verb, text in IRREGULAR_VERBS.items() for form in text.split()}


def generated(
    topic: str, count: int, captions: Sequence[Labelled], seed: int
) -> Iterator[Labelled]:
    """`count` sentences from a topic's templates, some of them built round `captions`."""
    writer = _Writer(captions, random.Random(f"{topic} {seed}"))
    for _ in range(count):
        template = writer.chance.choice(templates()[topic])
        caption = read_tags(writer.expand(template), lambda: writer.chance.choice(captions))
        if writer.chance.random() < _HEADLINE_SHARE.get(topic, 0.02):
            caption = as_headline(caption, writer.chance)
        yield caption


def as_headline(caption: Labelled, chance: random.Random) -> Labelled:
    """In capitals, or with a capital on every word, or on all but the small ones."""
    case, small = chance.choice([(UPPER, ()), *[(CAPITAL, ()), (CAPITAL, FUNCTION_WORDS)] * 2])
    cases = [
        LOWER if word in small or not word[0].isalpha() else case if len(word) > 1 else CAPITAL
        for word in caption.words
    ]
    return replace(caption, cases=[LOWER if cases[0] == CAPITAL else cases[0], *cases[1:]])


class _Writer:
    def __init__(self, captions: Sequence[Labelled], chance: random.Random) -> None:
        self.chance = chance
        seen = Counter(
            "_".join(each.words[each.start(place) : place + 1])
            for each in captions
            for place in each.places(Role.OBJECT)
            if each.names.get(place) == " ".join(each.words[each.start(place) : place + 1])
        )
        nouns = [noun for noun in seen if seen[noun] > 1 and re.fullmatch(r"[a-z_]{3,}", noun)]
        self.entries = word_lists() | templates("phrases")
        self.entries |= {
            "caption": [_CAPTION],
            "seen_one": [noun for noun in nouns if not is_plural(noun)] or ["<item>"],
            "seen_many": [noun for noun in nouns if is_plural(noun)] or ["<item+pl>"],
        }

    def expand(self, template: str) -> str:
        found = 1
        while found:
            template, found = _CHOICE.subn(lambda m: self.chance.choice(m[1].split("|")), template)
        return _SLOT.sub(self._fill, template)

    def _fill(self, slot: re.Match[str]) -> str:
        entry = self.chance.choice(self.entries[slot[1]])
        for number, letters in enumerate(slot[3].split(), 1):
            entry = entry.replace(f"%{number}", letters)
        text = self.expand(entry)
        if slot[2]:
            start, joint, last = text.rpartition("_")
            return start + joint + _INFLECTIONS[slot[2]](last)
        return text


def read_tags(text: str, inset: Callable[[], Labelled]) -> Labelled:
    """Label an expanded template. `inset` gives a caption for each <caption>."""
    caption = Labelled([], [])
    places: dict[str, int] = {}
    attributes, unsure = [], []
    relations: dict[tuple[str, str], dict[str, tuple[int | None, str | None]]] = {}
    for token in text.split():
        if token == _CAPTION:
            caption = caption.followed_by([], inset())
        elif pair := _UNSURE_PAIR.fullmatch(token):
            unsure.append(pair.groups())
        elif tag := _TAGGED.fullmatch(token):
            denial, letters, node, part, targets, phrase, name = tag.groups()
            role = {":": Role.OBJECT, ".": Role.ATTRIBUTE}.get(node, Role.OTHER)
            last = _append(caption, phrase, role)
            if denial and last is not None:
                caption.denied.add(last)
            if node == ":" and last is not None:
                places[letters] = last
            elif node == "." and last is not None:
                attributes += [(letter, last) for letter in letters]
            for ends in product(letters, targets or ""):
                relations.setdefault(ends, {})[part] = last, name
        else:
            _append(caption, token.removeprefix("?"), UNSURE if token[0] == "?" else None)
    caption.attributes |= {(places[owner], place) for owner, place in attributes}
    for (subject, target), parts in relations.items():
        caption.relations[places[subject], places[target]] = _wording(parts)
    for ends in ((places[a], places[b]) for a, b in unsure if a in places and b in places):
        caption.unsure |= {ends, ends[::-1]}
    if caption.cases[0] == CAPITAL:
        caption.cases[0] = LOWER
    return caption


def _append(caption: Labelled, text: str, role: int | None) -> int | None:
    """Add a phrase with its role, or loose words if there is none. Returns its last place."""
    written = written_words(" " + text.translate(_LITERALS))
    if not written:
        return None
    if caption.words[-1:] == ["a"] and written[0][0] in "aeiou":
        caption.words[-1] = "an"
    caption.words += [word.lower() for word in written]
    caption.cases += letter_cases(["a", *written])[1:]  # as inside a sentence
    before = Role.OTHER if role is None else UNSURE if role == UNSURE else Role.CONTINUES
    caption.roles += [before] * (len(written) - 1) + [Role.OTHER if role is None else role]
    return len(caption.words) - 1


def _wording(parts: dict[str, tuple[int | None, str | None]]) -> Wording:
    (verb, verb_says), (link, link_says) = (parts.get(part, (None, None)) for part in "~>")
    verb_name, link_name = (NOTHING if place is None else AS_WRITTEN for place in (verb, link))
    name = verb_says or link_says
    if name == "?":
        return Wording(verb, link, None, None)
    if name:
        return Wording(verb, link, *split_name(name.replace("_", " ")))
    return Wording(verb, link, verb_name, NOTHING if link_says == "" else link_name)
