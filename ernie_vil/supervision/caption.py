"""A caption's graph, read as grammar: noun phrases, their modifiers and the links between them.

What the caption denies, or offers as one of two guesses, is left out here, and so everywhere.
"""

from bisect import bisect_left
from dataclasses import dataclass, field

from ernie_vil.scene_graph.graph import Relation, SceneGraph, Span
from ernie_vil.supervision import word_classes as classes
from ernie_vil.supervision.english import (
    WORD,
    is_plural,
    noun_lemma,
    verb_form,
    verb_lemma,
    word_kinds,
)

_JOINERS = ("and", ",", "&")
_DEGREES = ("very", "light", "dark", "bright", "brightly", "colored", "haired")


@dataclass(slots=True, eq=False)
class Modifier:
    word: str
    """As written, in lower case."""
    span: Span
    family: str
    """One of `word_classes.FAMILY`, or action, adjective, noun or amount."""
    leads: bool
    """Whether it stands before its noun."""


@dataclass(slots=True, eq=False)
class Mention:
    index: int
    """Among the graph's objects."""
    span: Span
    head: str
    """The last word, in lower case."""
    lemma: str
    plural: bool
    modifiers: list[Modifier] = field(default_factory=list)
    start: int = 0
    """Of the whole noun phrase."""
    bare_start: int = 0
    """After its determiner."""
    determiner: str = ""
    before: str = ""
    after: str = ""
    """The words on each side of the phrase."""

    @property
    def end(self) -> int:
        return self.span[1]

    @property
    def concrete(self) -> bool:
        return self.lemma not in classes.VAGUE_NOUNS and self.lemma not in classes.COLOURS

    @property
    def animate(self) -> bool:
        return self.lemma in classes.PEOPLE or self.lemma in classes.ANIMALS

    @property
    def whole(self) -> bool:
        """Whether the phrase can be moved or dropped without tearing a longer one."""
        return not {self.before, self.after} & {"of", "'s"}

    @property
    def qualities(self) -> frozenset[str]:
        return frozenset(modifier.word for modifier in self.modifiers)


@dataclass(slots=True, eq=False)
class Link:
    subject: Mention
    object: Mention
    span: Span | None
    verb: str
    """The lemma of the graph's name, whether or not the span holds it."""
    form: str
    """The Penn tag of the verb that begins the span, if one does."""
    preposition: str
    """As it ends the span."""
    direct: bool
    """Whether the object follows the span at once."""

    @property
    def name(self) -> str:
        return f"{self.verb} {self.preposition}".strip()


class Caption:
    def __init__(self, graph: SceneGraph) -> None:
        self.text = graph.text
        matches = list(WORD.finditer(graph.text))
        self.words = [match[0].lower().replace("’", "'") for match in matches]
        self.starts = [match.start() for match in matches]
        self.end = next((match.end() for match in matches[::-1] if match[0][-1].isalnum()), 0)
        """Before the closing punctuation."""
        mentions = {
            index: Mention(index, node.span, head, noun_lemma(head), is_plural(head))
            for index, node in enumerate(graph.objects)
            if node.span and not node.negated and (head := "".join(self.within(node.span)[-1:]))
        }
        for attribute in graph.attributes:
            owner, span = mentions.get(attribute.object), attribute.span
            if owner and span and not attribute.negated and not self._hedged(*span):
                word, leads = self.lower(span), span[1] <= owner.span[0]
                owner.modifiers.append(Modifier(word, span, _family(word, leads), leads))
        for mention in mentions.values():
            self._find_phrase(mention)
        mentions = {i: m for i, m in mentions.items() if not self._hedged(m.start, m.end)}
        self.mentions = sorted(mentions.values(), key=lambda mention: mention.span)
        self.links = [
            self._link(relation, mentions[relation.subject], mentions[relation.object])
            for relation in graph.relations
            if relation.subject in mentions and relation.object in mentions
            if relation.subject != relation.object and not relation.negated
            if not (relation.span and self._hedged(*relation.span))
        ]
        self.plain = classes.HEDGES.isdisjoint(self.words) and not any(
            node.negated
            for nodes in (graph.objects, graph.attributes, graph.relations)
            for node in nodes
        )
        """Whether it denies nothing. Only then is a more general caption sure to be true."""

    def within(self, span: Span) -> list[str]:
        return self.words[bisect_left(self.starts, span[0]) : bisect_left(self.starts, span[1])]

    def word_before(self, offset: int) -> str:
        place = bisect_left(self.starts, offset)
        return self.words[place - 1] if place else ""

    def word_after(self, offset: int) -> str:
        place = bisect_left(self.starts, offset)
        return self.words[place] if place < len(self.words) else ""

    def lower(self, span: Span) -> str:
        return self.text[span[0] : span[1]].lower()

    def piece(self, start: int, end: int) -> str:
        """The words as they would be written in the middle of a sentence."""
        text = self.text[start:end]
        if self.text.isupper() or self.text.istitle():
            return text.lower()
        return text[:1].lower() + text[1:] if start <= self.starts[0] else text

    def phrase(self, mention: Mention) -> str:
        return self.piece(mention.start, mention.end)

    def conjoined(self, first: Mention, second: Mention) -> bool:
        between = self.within((first.end, second.start))
        return bool(between) and all(word in _JOINERS for word in between)

    def is_only(self, mention: Mention) -> bool:
        """Whether the caption names nothing else of the kind."""
        return sum(other.lemma == mention.lemma for other in self.mentions) == 1

    def _hedged(self, start: int, end: int) -> bool:
        around = (self.word_before(start), self.word_after(start))
        return not classes.HEDGES.isdisjoint(around) or self.word_after(end) == "or"

    def _find_phrase(self, mention: Mention) -> None:
        own = {
            place
            for modifier in mention.modifiers
            if modifier.leads
            for place in range(*(bisect_left(self.starts, offset) for offset in modifier.span))
        }
        first = bisect_left(self.starts, mention.span[0])
        while first:
            word = self.words[first - 1]
            joins = word in _JOINERS and first - 2 in own and first in own
            if not (first - 1 in own or joins or word in _DEGREES):
                break
            first -= 1
        mention.bare_start = self.starts[first]
        if first and self.words[first - 1] in classes.DETERMINERS:
            first -= 1
            mention.determiner = self.words[first]
        mention.start = self.starts[first]
        preposition = _closing_preposition(self.words[max(0, first - 3) : first])
        mention.before = preposition or self.word_before(mention.start)
        mention.after = self.word_after(mention.end)

    def _link(self, relation: Relation, subject: Mention, target: Mention) -> Link:
        words = self.within(relation.span) if relation.span else []
        preposition = _closing_preposition(words)
        named = relation.name.partition(" ")[0]
        verb = "" if named in classes.PREPOSITIONS or not verb_lemma(named) else named
        form = ""
        if (
            words
            and " ".join(words) != preposition
            and words[0] not in classes.PREPOSITIONS
            and verb_lemma(words[0])
        ):
            verb, form = verb_lemma(words[0]), verb_form(words[0])
        direct = bool(
            relation.span
            and (form or preposition)
            and subject.end <= relation.span[0]
            and relation.span[1] <= target.start
            and not self.within((relation.span[1], target.start))
        )
        return Link(subject, target, relation.span, verb, form, preposition, direct)


def _closing_preposition(words: list[str]) -> str:
    endings = (" ".join(words[place:]) for place in range(len(words)))
    return next((ending for ending in endings if ending in classes.PREPOSITIONS), "")


def _family(word: str, leads: bool) -> str:
    if word.isdigit():
        return "number"
    if not leads and verb_lemma(word) and "ADJ" not in word_kinds(word):
        return "action"
    if word in classes.FAMILY:
        return classes.FAMILY[word]
    if " " in word or word in _AMOUNTS:
        return "amount"
    return "adjective" if "ADJ" in word_kinds(word) or word.endswith(("ed", "ing")) else "noun"


_AMOUNTS = ("group", "couple", "bunch", "pair", "lot", "set", "piece", "pile", "several", "many")
