"""From captions, through the network's scores, to scene graphs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

import numpy as np

from ernie_vil.scene_graph.coreference import PRONOUNS, Mention, merge_mentions
from ernie_vil.scene_graph.graph import Attribute, Relation, SceneGraph, SceneObject, Span
from ernie_vil.scene_graph.lemmas import singular
from ernie_vil.scene_graph.model import AS_WRITTEN, Lexicon, ParserModel
from ernie_vil.scene_graph.network import Operations, Reading, Role
from ernie_vil.scene_graph.words import LOWER, MAX_WORDS, Passage, join_words, passages, word_pieces

_WORDS_AT_ONCE = 3072  # enough for efficient matrix products, and few enough for the cache
_EDGE_LOGIT = -0.3  # a little under even odds, which suits F1
_WITHOUT_LINK = ("have", "wear")
_NONE_DENIED = (False,) * MAX_WORDS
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
    denied: Sequence[bool] = _NONE_DENIED
    kinds: Sequence[int] = ()
    """This and `denied` are by word."""

    def start(self, last: int) -> int:
        while last and self.roles[last - 1] == _CONTINUES:
            last -= 1
        return last

    def phrase(self, last: int) -> tuple[str, Span]:
        first, spans = self.start(last), self.passage.spans
        return join_words(self.passage.words[first : last + 1]), (spans[first][0], spans[last][1])


def decode(model: ParserModel, texts: Sequence[str]) -> list[SceneGraph]:
    """Parse captions together, in this process."""
    has_marks = model.version > 1
    by_text = [list(map(_Choices, passages(text, by_sentence=has_marks))) for text in texts]
    for choices in chain.from_iterable(by_text):
        _mend_spelling(choices.passage, model.lexicon.spellings)
    pieces_of = cache(lambda word: word_pieces(word, model.lexicon.piece_rows))
    linkless = np.isin(model.lexicon.verbs, _WITHOUT_LINK) & has_marks
    for group in _groups_of_one_length(by_text):
        pieces = np.array([list(map(pieces_of, choices.passage.words)) for choices in group])
        cases = np.array([choices.passage.cases for choices in group])
        reading = Reading(model.weights, Operations(), model.table, pieces.swapaxes(0, 1), cases.T)
        _choose(reading, group, linkless)
        if has_marks:
            _mark(reading, group)
    graphs = []
    for text, parts in zip(texts, by_text, strict=True):
        graph = _graph(text, parts, model.lexicon)
        if has_marks and _may_refer_back(graph, parts):
            graph = merge_mentions(graph, list(_mentions(parts)))
        graphs.append(_name_members(graph) if has_marks else graph)
    return graphs


def _mend_spelling(passage: Passage, spellings: dict[str, str]) -> None:
    """A word with a capital may be a name, and stays as it is."""
    if not spellings.keys().isdisjoint(passage.words):
        for place, word in enumerate(passage.words):
            if passage.cases[place] == LOWER:
                passage.words[place] = spellings.get(word, word)


def _name_members(graph: SceneGraph) -> SceneGraph:
    """FACTUAL writes "zebras next to each other" as a zebra next to a zebra."""
    mutual = {edge.subject for edge in graph.relations if edge.subject == edge.object}
    if not mutual:
        return graph
    mutual -= {edge.object for edge in graph.attributes if edge.name.isdigit()}
    objects = (
        replace(node, name=node.lemma) if place in mutual and node.name != "people" else node
        for place, node in enumerate(graph.objects)
    )
    return replace(graph, objects=tuple(objects))


def _groups_of_one_length(by_text: list[list[_Choices]]) -> Iterator[list[_Choices]]:
    by_length = defaultdict(list)
    for parts in by_text:
        for choices in parts:
            by_length[len(choices.passage.words)].append(choices)
    for length, alike in by_length.items():
        size = _WORDS_AT_ONCE // length
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _choose(reading: Reading, group: list[_Choices], linkless: np.ndarray) -> None:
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
    columns = [passage, first, second, verb, link, *_best_names(*names, linkless)]
    for place, *edge in np.stack(columns, 1).tolist():
        group[place].relations.append(edge)


def _best_names(
    verbs: np.ndarray, links: np.ndarray, linkless: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest verb and link together. Chosen apart, they could be "have with"."""
    cost_of_no_link = links.max(1) - links[:, 0]
    verb = (verbs - linkless * cost_of_no_link[:, None]).argmax(1)
    return verb, np.where(linkless[verb], 0, links.argmax(1))


def _mark(reading: Reading, group: list[_Choices]) -> None:
    denied, kinds = reading.marks(np.arange(len(group) * len(group[0].roles)))
    by_passage = (part.reshape(-1, len(group)).T.tolist() for part in (denied > 0, kinds.argmax(1)))
    for choices, *marks in zip(group, *by_passage, strict=True):
        choices.denied, choices.kinds = marks


def _graph(text: str, parts: list[_Choices], lexicon: Lexicon) -> SceneGraph:
    """A graph with an object for each mention."""
    objects: list[SceneObject] = []
    attributes, relations = [], []
    for choices in parts:
        index, denied = {}, choices.denied
        for place, role in enumerate(choices.roles):
            if role == _OBJECT:
                index[place] = len(objects)
                name, span = choices.phrase(place)
                name = lexicon.objects.get(name, name)
                objects.append(SceneObject(name, span, denied[place], singular(name)))
        for owner, place in choices.attributes:
            name, span = choices.phrase(place)
            name, negated = lexicon.attributes.get(name, name), denied[owner] or denied[place]
            # "Sleeps" and "sleeping" say the same, but "left" and "broken" are adjectives.
            lemma = lexicon.lemmas.get(name, name) if name.endswith(("ing", "s")) else name
            attributes.append(Attribute(index[owner], name, span, negated, lemma))
        for subject, target, verb, link, *names in choices.relations:
            name, where = _relation(choices, lexicon, subject, verb, link, *names)
            negated = denied[subject] or denied[target] or denied[verb if link == subject else link]
            if name:
                relations.append(Relation(index[subject], name, index[target], where, negated))
    return SceneGraph(text, tuple(objects), tuple(attributes), tuple(relations))


def _may_refer_back(graph: SceneGraph, parts: list[_Choices]) -> bool:
    """A quick look, which spares most short captions the search for antecedents."""
    if len(parts) != 1:
        return True
    words = zip(parts[0].passage.words, parts[0].roles, strict=True)
    nouns = {word for word, role in words if role == _OBJECT}
    return len(nouns) < len(graph.objects) or not nouns.isdisjoint(PRONOUNS)


def _mentions(parts: list[_Choices]) -> Iterator[Mention]:
    for sentence, choices in enumerate(parts):
        words, after_last = choices.passage.words, 0
        for place, role in enumerate(choices.roles):
            if role == _OBJECT:
                first = choices.start(place)
                phrase = join_words(words[first : place + 1])
                yield Mention(phrase, words[after_last:first], sentence, choices.kinds[place])
                after_last = place + 1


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
