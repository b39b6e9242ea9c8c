"""From captions, through the network's scores, to scene graphs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from ernie_vil.scene_graph.graph import Attribute, Relation, SceneGraph, SceneObject, Span
from ernie_vil.scene_graph.model import AS_WRITTEN, Lexicon, ParserModel
from ernie_vil.scene_graph.negation import mark_negations
from ernie_vil.scene_graph.network import Operations, Reading, Role
from ernie_vil.scene_graph.words import Passage, join_words, passages, word_pieces

_WORDS_AT_ONCE = 1536  # keeps the LSTM's arrays in the processor's cache
_EDGE_LOGIT = -0.3  # a little under even odds, which suits F1
_OTHER, _OBJECT, _ATTRIBUTE, _CONTINUES = map(int, Role)  # plain numbers compare faster


@dataclass(slots=True)
class _Choices:
    """What the network chose for a passage. Phrases are given by the place of their last word."""

    passage: Passage
    roles: list[int] = field(default_factory=list)
    attributes: list[list[int]] = field(default_factory=list)
    """Object, attribute."""
    relations: list[list[int]] = field(default_factory=list)
    """Subject, object, verb, link, the verb's name, the link's name."""

    def start(self, last: int) -> int:
        while last and self.roles[last - 1] == _CONTINUES:
            last -= 1
        return last

    def phrase(self, last: int) -> tuple[str, Span]:
        first, spans = self.start(last), self.passage.spans
        return join_words(self.passage.words[first : last + 1]), (spans[first][0], spans[last][1])


def decode(model: ParserModel, texts: Sequence[str]) -> list[SceneGraph]:
    """Parse captions together, in this process."""
    by_text = [[_Choices(passage) for passage in passages(text)] for text in texts]
    pieces_of = cache(lambda word: word_pieces(word, model.lexicon.piece_rows))
    for group in _groups_of_one_length(by_text):
        pieces = np.array([list(map(pieces_of, choices.passage.words)) for choices in group])
        _choose(Reading(model.weights, Operations(), model.table, pieces.swapaxes(0, 1)), group)
    return [_graph(text, parts, model.lexicon) for text, parts in zip(texts, by_text, strict=True)]


def _groups_of_one_length(by_text: list[list[_Choices]]) -> Iterator[list[_Choices]]:
    by_length = defaultdict(list)
    for parts in by_text:
        for choices in parts:
            by_length[len(choices.passage.words)].append(choices)
    for length, alike in by_length.items():
        size = _WORDS_AT_ONCE // length
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _choose(reading: Reading, group: list[_Choices]) -> None:
    count = len(group)
    roles = reading.roles().argmax(1).reshape(-1, count).T
    roles[roles[:, -1] == _CONTINUES, -1] = _OBJECT  # nothing follows the last word
    is_sign = np.array([[not word[0].isalnum() for word in each.passage.words] for each in group])
    roles[is_sign & (roles != _CONTINUES)] = _OTHER  # punctuation and emoji name nothing
    for choices, row in zip(group, roles.tolist(), strict=True):
        choices.roles = row
    is_object, is_attribute = roles == _OBJECT, roles == _ATTRIBUTE
    passage, first, second = np.nonzero(is_object[:, :, None] & (is_object | is_attribute)[:, None])
    if not len(passage):
        return
    first_rows, second_rows = first * count + passage, second * count + passage
    pairs = reading.pairs(first_rows, second_rows)
    relates, describes = reading.edges(pairs).T

    # An attribute describes its likeliest object, and any other that is likely too.
    best = np.full(roles.size, -np.inf, np.float32)
    np.maximum.at(best, second_rows, describes)
    chosen = is_attribute[passage, second] & (describes >= np.minimum(best[second_rows], 0))
    for place, *edge in np.stack([passage, first, second], 1)[chosen].tolist():
        group[place].attributes.append(edge)

    chosen = is_object[passage, second] & (relates > _EDGE_LOGIT)
    if not chosen.any():
        return
    pairs, passage, first, second = (part[chosen] for part in (pairs, passage, first, second))
    scores = reading.pointers(pairs, first_rows[chosen], second_rows[chosen])
    allowed = roles[passage] == _OTHER
    allowed[np.arange(len(first)), first] = True
    verb, link = np.where(allowed[:, :, None], scores, -np.inf).argmax(1).T
    names = reading.names(pairs, verb * count + passage, link * count + passage)
    columns = [passage, first, second, verb, link, *(part.argmax(1) for part in names)]
    for place, *edge in np.stack(columns, 1).tolist():
        group[place].relations.append(edge)


def _graph(text: str, parts: list[_Choices], lexicon: Lexicon) -> SceneGraph:
    objects: list[SceneObject] = []
    attributes, relations = [], []
    for choices in parts:
        index = {}
        for place, role in enumerate(choices.roles):
            if role == _OBJECT:
                index[place] = len(objects)
                name, span = choices.phrase(place)
                objects.append(SceneObject(lexicon.objects.get(name, name), span))
        for owner, place in choices.attributes:
            name, span = choices.phrase(place)
            attributes.append(Attribute(index[owner], lexicon.attributes.get(name, name), span))
        for subject, target, *wording in choices.relations:
            name, where = _relation(choices, lexicon, subject, *wording)
            if name:
                relations.append(Relation(index[subject], name, index[target], where))
    return mark_negations(SceneGraph(text, tuple(objects), tuple(attributes), tuple(relations)))


def _relation(
    choices: _Choices,
    lexicon: Lexicon,
    subject: int,
    verb: int,
    link: int,
    verb_name: int,
    link_name: int,
) -> tuple[str, Span | None]:
    """A relation's name, and the one run of words that expresses it."""
    verb_text = link_text = ""
    span = None
    if verb != subject:
        verb_text, span = lexicon.lemma(choices.passage.words[verb]), choices.passage.spans[verb]
    if link not in (subject, verb):
        link_text, link_span = choices.phrase(link)
        link_text, first = link_text.replace(" the ", " "), choices.start(link)
        # "runs quickly through" is one span; in "runs on sand with", only "with" is this edge's.
        adjoins = first - verb == 1 or (first - verb == 2 and choices.roles[verb + 1] == _OTHER)
        span = (span[0], link_span[1]) if span and adjoins else link_span
    written = (verb_text, link_text)
    called = (lexicon.verbs[verb_name], lexicon.links[link_name])
    parts = [
        text if name == AS_WRITTEN else name for text, name in zip(written, called, strict=True)
    ]
    return " ".join(parts).strip() or " ".join(written).strip(), span
