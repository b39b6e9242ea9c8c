"""Laying the graph of a long description over its sentences.

Such a graph (DiscoSG's) names each thing once, while the text mentions it often, by noun and by
pronoun. Every mention is labelled, and each fact goes to the sentences that state it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from ernie_vil.scene_graph.coreference import PRONOUNS
from ernie_vil.scene_graph.lemmas import is_plural, singular
from ernie_vil.scene_graph.network import Role
from ernie_vil.scene_graph.words import passages
from ernie_vil.tasks.parser.alignment import (
    NUMBER_WORDS,
    claim_exact,
    find_links,
    find_wording,
    gap,
    split_name,
    verb_places,
)
from ernie_vil.tasks.parser.factual import Annotated
from ernie_vil.tasks.parser.generating import noun_kinds
from ernie_vil.tasks.parser.labels import CONJUNCTIONS, PREPOSITIONS, UNSURE, Labelled

_SENTENCES_BACK = 2
_FARTHEST = 22  # in words; beyond it, a fact was inferred rather than read
_NEAR = 6
_VERB_BONUS, _LINK_BONUS = 12, 4


def align_description(row: Annotated) -> list[Labelled]:
    """One labelled caption for each sentence."""
    described = sorted({fact for fact in row.facts if len(fact) == 2})
    related = sorted({fact for fact in row.facts if len(fact) == 3})
    nodes = {(name, Role.OBJECT) for fact in row.facts for name in fact[::2]}
    nodes |= {(name, Role.ATTRIBUTE) for _, name in described}
    sentences = []
    for passage in passages(row.caption):
        sentence = Labelled(passage.words, [Role.OTHER] * len(passage.words), passage.cases)
        for name, role in sorted(nodes, key=lambda node: (-len(node[0].split()), node[1], node[0])):
            for written in (name, *NUMBER_WORDS.get(name, ())):
                sentence.names |= dict.fromkeys(claim_exact(sentence, written, role), name)
        _settle_compounds(sentence, described)
        sentences.append(sentence)
    for number, sentence in enumerate(sentences):
        earlier = sentences[max(0, number - _SENTENCES_BACK) : number]
        _resolve_pronouns(sentence, earlier, [*described, *related])
    _place_attributes(sentences, described)
    for fact in related:
        _place_relation(sentences, *fact)
    objects = {singular(name).split()[-1] for name, role in nodes if role == Role.OBJECT}
    for sentence in sentences:
        _finish(sentence, objects)
    return sentences


def _named(sentence: Labelled, name: str, role: Role = Role.OBJECT) -> list[int]:
    return [place for place in sentence.places(role) if sentence.names[place] == name]


def _settle_compounds(sentence: Labelled, described: Sequence[tuple[str, ...]]) -> None:
    """The "brick" of "brick wall" is an attribute, even if the graph has an object "brick"."""
    for place in sentence.places(Role.OBJECT):
        is_first_half = sentence.roles[place + 1 : place + 2] == [Role.OBJECT]
        if is_first_half and (sentence.names[place + 1], sentence.names[place]) in described:
            sentence.roles[place] = Role.ATTRIBUTE


def _resolve_pronouns(
    sentence: Labelled, earlier: Sequence[Labelled], facts: Sequence[tuple[str, ...]]
) -> None:
    """A pronoun stands for the recent object that explains most of its sentence."""
    recent = [each.names[place] for each in earlier[::-1] for place in each.places(Role.OBJECT)]
    seen = set()
    for place, word in enumerate(sentence.words):
        if word not in PRONOUNS or PRONOUNS[word] in seen or sentence.roles[place] != Role.OTHER:
            continue
        seen.add(PRONOUNS[word])
        here = set(sentence.names.values())
        before = [sentence.names[at] for at in sentence.places(Role.OBJECT) if at < place]

        def agrees(name: str, plural: bool = PRONOUNS[word] == "they") -> bool:
            return is_plural(name) == plural and name != "background"

        if word not in ("it", "him", "her", "them") and any(map(agrees, before)):
            continue
        gains = {
            name: sum(
                (fact[0] == name and fact[-1] in here) or (fact[2:] == (name,) and fact[0] in here)
                for fact in facts
            )
            for name in recent
            if agrees(name) and name not in before
        }
        best = max(gains, key=gains.__getitem__, default=None)
        if best and gains[best] and best not in here:
            sentence.roles[place], sentence.names[place] = Role.OBJECT, best
        elif not before and word != "it":
            sentence.roles[place] = UNSURE


def _modified(sentence: Labelled, place: int) -> int | None:
    """The object that an attribute stands before, if any."""
    for at in range(place + 1, min(place + _NEAR, len(sentence.words))):
        if sentence.roles[at] == Role.OBJECT:
            return None if sentence.words[at] in PRONOUNS or sentence.words[at - 1] == "," else at
        if sentence.roles[at] == Role.OTHER and sentence.words[at] not in CONJUNCTIONS:
            break
    return None


def _place_attributes(sentences: list[Labelled], described: Sequence[tuple[str, ...]]) -> None:
    for owner, name in described:
        before, elsewhere = [], []
        for number, sentence in enumerate(sentences):
            for ends in product(_named(sentence, owner), _named(sentence, name, Role.ATTRIBUTE)):
                modified = _modified(sentence, ends[1])
                if modified == ends[0]:
                    before.append((number, ends))
                else:
                    cost = gap(*ends) + (0 if modified is None else _VERB_BONUS)
                    elsewhere.append((cost, number, ends))
        elsewhere.sort()
        sure = [(number, ends) for cost, number, ends in elsewhere if cost <= _NEAR]
        likeliest = [(number, ends) for cost, number, ends in elsewhere[:1] if cost <= _FARTHEST]
        for number, ends in [*before, *sure] or likeliest:
            sentences[number].attributes.add(ends)
        for _, number, ends in elsewhere:
            sentences[number].unsure.add(ends)


def _place_relation(sentences: list[Labelled], subject: str, name: str, target: str) -> None:
    verb_name, link_name = split_name(name)
    options = defaultdict(list)
    for number, sentence in enumerate(sentences):
        verbs = verb_places(sentence, verb_name)
        for ends in product(_named(sentence, subject), _named(sentence, target)):
            if ends[0] != ends[1] and ends not in sentence.relations:
                early, late = sorted(ends)
                has_verb = any(early - _NEAR < at < late + _NEAR for at in verbs)
                has_link = set(link_name.split()) & set(sentence.words[: ends[1]][-_NEAR:])
                cost = late - early - _VERB_BONUS * has_verb - _LINK_BONUS * bool(has_link)
                options[number].append((cost, ends))
                sentence.unsure.add(ends)
    ranked = sorted((*min(found), number) for number, found in options.items())
    for rank, (cost, ends, number) in enumerate(ranked):
        if cost <= (0 if rank else _FARTHEST):
            sentence, late = sentences[number], max(ends)
            early = max(min(ends), late - _NEAR)
            is_fronted = sentence.words[0] in PREPOSITIONS and ends[1] < min(ends[0], _NEAR + 2)
            if is_fronted and link_name:  # "Behind the car, ... a tree"
                early, late = -1, ends[1]
            wording = find_wording(sentence, find_links(sentence), name, early, late)
            sentence.relations[ends] = wording


def _finish(sentence: Labelled, objects: set[str]) -> None:
    """Free the words that no fact took, and leave other forms of the objects' nouns open."""
    used = {place for _, place in sentence.attributes}
    doubted = {place for _, place in sentence.unsure}
    for place in sentence.places(Role.ATTRIBUTE):
        if place not in used:
            first, role = sentence.start(place), UNSURE if place in doubted else Role.OTHER
            sentence.roles[first : place + 1] = [role] * (place + 1 - first)
            del sentence.names[place]
    joined = {place for ends in (*sentence.attributes, *sentence.relations) for place in ends}
    for place in sentence.places(Role.OBJECT):
        if place not in joined and noun_kinds().keys() & sentence.words[place + 1 : place + 2]:
            sentence.roles[place] = UNSURE  # the "train" of "train station"
    wordings = set(_wording_places(sentence))
    for place, word in enumerate(sentence.words):
        if word in PRONOUNS:
            sentence.names.pop(place, None)
        elif sentence.roles[place] == Role.OTHER and singular(word) in objects:
            sentence.roles[place] = Role.OTHER if place in wordings else UNSURE


def _wording_places(sentence: Labelled) -> Iterator[int | None]:
    for wording in sentence.relations.values():
        yield from (wording.verb, wording.link)
