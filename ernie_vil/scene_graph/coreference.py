"""Making one object of all the nouns and pronouns that stand for it.

The network reads one sentence at a time. It joins a pronoun to a noun of the same sentence itself,
and gives any other pronoun as an object. Here each such mention looks for its antecedent among a
bounded number of earlier ones, by agreement and prominence, so time stays linear.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ernie_vil.scene_graph.graph import Relation, SceneGraph, Span
from ernie_vil.scene_graph.lemmas import is_plural, singular
from ernie_vil.scene_graph.network import Kind
from ernie_vil.scene_graph.words import word_set

PRONOUNS = {
    word: forms[0]
    for forms in (
        ("it", "its"),
        ("he", "his", "him"),
        ("she", "her"),
        ("they", "their", "them"),
    )
    for word in forms
}
"""Each pronoun's subject form."""
_POSSESSIVES = ("its", "his", "her", "their")
_PEOPLE = {Kind.MAN, Kind.WOMAN, Kind.PERSON}
_AGREEING_KINDS = {
    "it": [set(Kind) - _PEOPLE],
    "he": [{Kind.MAN, Kind.PERSON}, {Kind.ANIMAL}],
    "she": [{Kind.WOMAN, Kind.PERSON}, {Kind.ANIMAL}],
    "they": [set(), {Kind.PERSON, Kind.ANIMAL}],  # after plurals: "a skier ... their skis", "sheep"
}
"""The kinds of singular noun that a pronoun stands for, likeliest first."""
_GENERAL_NOUNS = {
    **dict.fromkeys(["animal", "creature", "pet"], frozenset([Kind.ANIMAL])),
    **dict.fromkeys(["building", "structure"], frozenset([Kind.BUILDING])),
    **dict.fromkeys(["person", "individual"], frozenset(_PEOPLE)),
    "vehicle": frozenset([Kind.VEHICLE]),
}
_DEFINITE = word_set("the this these that those both each")
_INDEFINITE = word_set("a an another other second third more some several")
_COUNTS = word_set("one two three four five six seven eight nine ten")
_PHRASE_STARTS = word_set("'s its his her their of in on at with by to from is are")
_CONTRASTS = (
    word_set("black white red green blue yellow orange pink purple brown gray grey"),
    word_set("left right"),
    word_set("front back rear"),
    word_set("young old"),
    word_set("small large"),
)
"""Attributes that tell two things of one name apart."""
_OWNING = ("have", "wear", "with")
_SETTINGS = ("background", "foreground")
_SENTENCES_BACK = 4
_NAMESAKES = 8
_LARGEST_GROUP = 8
_LONGEST_MODIFIERS = 5


@dataclass(frozen=True, slots=True)
class Mention:
    """What the text shows of one of a graph's objects."""

    phrase: str
    before: Sequence[str]
    """The words since the sentence's last mention."""
    sentence: int
    kind: int

    @property
    def is_definite(self) -> bool | None:
        """True for "the dog", False for "a dog" or "two dogs", None for "dogs" or "its dog"."""
        counted = False
        for word in self.before[: -_LONGEST_MODIFIERS - 1 : -1]:
            if word in _DEFINITE or word in _INDEFINITE:
                return word in _DEFINITE
            if word in _PHRASE_STARTS:
                break
            counted = counted or word in _COUNTS
        return False if counted else None


def merge_mentions(graph: SceneGraph, mentions: Sequence[Mention]) -> SceneGraph:
    """`graph` has an object for each mention. The result has one for each thing."""
    referents = _Resolver(graph, mentions).resolve()
    firsts = [place for place, found in enumerate(referents) if found == [place]]
    index = {place: number for number, place in enumerate(firsts)}
    later: dict[int, list[Span]] = defaultdict(list)
    for place, (node, found) in enumerate(zip(graph.objects, referents, strict=True)):
        for first in found:
            if first != place and node.span:
                later[first].append(node.span)

    attributes = {}
    for edge in graph.attributes:
        for owner in referents[edge.object]:
            key = owner, edge.name, edge.negated
            if key not in attributes:
                attributes[key] = replace(edge, object=index[owner])
    relations = {}
    for link in graph.relations:
        is_owned = mentions[link.subject].phrase in _POSSESSIVES
        span = link.span or (graph.objects[link.subject].span if is_owned else None)
        for subject in referents[link.subject]:
            for target in referents[link.object]:
                fact = subject, link.name, target, link.negated
                if subject != target and fact not in relations:
                    ends = index[subject], link.name, index[target]
                    relations[fact] = Relation(*ends, span, link.negated)
    objects = (replace(graph.objects[place], mentions=tuple(later[place])) for place in firsts)
    return SceneGraph(
        graph.text, tuple(objects), tuple(attributes.values()), tuple(relations.values())
    )


class _Resolver:
    """Goes through the mentions in order. A thing is known by the place of its first mention."""

    def __init__(self, graph: SceneGraph, mentions: Sequence[Mention]) -> None:
        self.objects, self.mentions = graph.objects, mentions
        self.referents: list[list[int]] = []
        self.qualities: dict[int, set[str]] = defaultdict(set)
        for edge in graph.attributes:
            if not edge.negated:
                self.qualities[edge.object].add(edge.name)
        self.neighbours: dict[int, set[int]] = defaultdict(set)
        self.owners: dict[int, int] = {}
        self.targets = {link.object for link in graph.relations}
        for link in graph.relations:
            self.neighbours[link.subject].add(link.object)
            self.neighbours[link.object].add(link.subject)
            if link.name in _OWNING:
                self.owners[link.object] = link.subject
        self.by_noun: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=_NAMESAKES))
        self.sentences: deque[list[int]] = deque(maxlen=_SENTENCES_BACK + 1)

    def resolve(self) -> list[list[int]]:
        """For each mention, the things that it stands for: none, one, or several for "they"."""
        for place, mention in enumerate(self.mentions):
            if not place or mention.sentence != self.mentions[place - 1].sentence:
                self.sentences.append([])
            is_pronoun = mention.phrase in PRONOUNS
            found = self._for_pronoun(place) if is_pronoun else self._for_noun(place)
            self.referents.append(found)
            if self.objects[place].negated or not found:
                continue
            self.sentences[-1].append(place)
            for thing in found:
                self.qualities[thing] |= self.qualities[place]
            if not is_pronoun:
                namesakes = self.by_noun[self._noun(found[0])]
                if found[0] in namesakes:
                    namesakes.remove(found[0])
                namesakes.appendleft(found[0])
        return self.referents

    def _for_noun(self, place: int) -> list[int]:
        mention, name = self.mentions[place], self.objects[place].name
        definite = mention.is_definite
        if definite is False or self.objects[place].negated:
            return [place]
        things = [
            thing
            for thing in self.by_noun[self._noun(place)]
            if f" {self.objects[thing].name}".endswith(f" {name}")  # "the car" for "a race car"
            and (definite or self.mentions[thing].sentence < mention.sentence)
        ]
        if not things and definite and (kinds := _GENERAL_NOUNS.get(singular(name))):
            things = [
                thing
                for sentence in self._earlier_sentences()
                for earlier in sentence
                for thing in self.referents[earlier]
                if self.mentions[thing].kind in kinds
                and is_plural(self.objects[thing].name) == is_plural(name)
            ]
        fitting = [thing for thing in things if self._may_be(place, thing)]
        shared = [len(self.qualities[place] & self.qualities[thing]) for thing in fitting]
        return [fitting[shared.index(max(shared))]] if fitting else [place]

    def _may_be(self, place: int, thing: int) -> bool:
        own, others = self.qualities[place], self.qualities[thing]
        if any(own & kind and others & kind and not own & others & kind for kind in _CONTRASTS):
            return False
        if place in self.owners and thing in self.owners:
            owners = (self._things(self.owners[each]) for each in (place, thing))
            if next(owners) != next(owners):
                return False
        return thing not in self._related_to(place)

    def _for_pronoun(self, place: int) -> list[int]:
        phrase, related = self.mentions[place].phrase, self._related_to(place)
        pronoun = PRONOUNS[phrase]
        for kinds in _AGREEING_KINDS[pronoun]:
            for sentence in self._earlier_sentences():
                for things in self._candidates(sentence, pronoun == "they"):
                    if len(things) > 1 or is_plural(self.objects[things[0]].name):
                        agrees = pronoun == "they"
                    else:
                        first = self.mentions[things[0]]
                        agrees = first.kind in kinds or PRONOUNS.get(first.phrase) == pronoun
                    if agrees and related.isdisjoint(things):
                        return things
        # With no antecedent, "he" is a man, if the lexicon has named it so.
        is_named = self.objects[place].name != phrase and phrase not in _POSSESSIVES
        return [place] if is_named else []

    def _earlier_sentences(self) -> list[list[int]]:
        """The nearest first, and then the beginning of this one."""
        *earlier, current = self.sentences
        return [*reversed(earlier), current]

    def _candidates(self, sentence: list[int], in_groups: bool) -> Iterator[list[int]]:
        """What a sentence mentions, its subjects first. "A man and a woman" is a group."""
        for place in sorted(sentence, key=self.targets.__contains__):
            if self.objects[place].name in _SETTINGS:
                continue
            things = self.referents[place]
            while in_groups and place + 1 in sentence and self._is_conjunct(place + 1):
                place += 1
                things = list(dict.fromkeys(things + self.referents[place]))
            yield things[:_LARGEST_GROUP]

    def _is_conjunct(self, place: int) -> bool:
        same_role = (place in self.targets) == (place - 1 in self.targets)
        return same_role and list(self.mentions[place].before[:1]) == ["and"]

    def _related_to(self, place: int) -> set[int]:
        """A relation joins two things, so a mention is none of these."""
        return {thing for other in self.neighbours[place] for thing in self._things(other)}

    def _things(self, place: int) -> list[int]:
        return self.referents[place] if place < len(self.referents) else [place]

    def _noun(self, place: int) -> str:
        return self.objects[place].name.rpartition(" ")[2]
