"""A training caption: its words, and its graph laid over them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ernie_vil.scene_graph.network import Role
from ernie_vil.scene_graph.words import LOWER, word_set

UNSURE = -100
"""A label that is not known, and so is left out of the loss."""
MODIFIER = -1
"""A role that is either ATTRIBUTE or CONTINUES: the "baseball" of "baseball player"."""


ARTICLES = word_set("a an the this these those some another its his her their")
POSSESSIVES = word_set("'s ' his her its their whose")
AUXILIARIES = word_set("is are was were be been being am that which who")
CONJUNCTIONS = word_set("and & , or")
PREPOSITIONS = word_set(
    "aboard about above across after against along alongside amid amidst among amongst around at "
    "atop away before behind below beneath beside besides between beyond by down during for from "
    "in inside into near nearby next of off on onto ontop out outside over past through "
    "throughout thru to toward towards under underneath up upon with within without"
)
PLACES = word_set("front top side back middle edge center centre bottom left right end corner rear")
"""Nouns that are part of a preposition, as in "on top of"."""
QUANTITIES = word_set("group pair couple bunch lot lots number piece pieces slice slices pile set")
"""Nouns that FACTUAL makes attributes of what they count, as in "a group of people"."""


@dataclass(frozen=True, slots=True)
class Wording:
    """How a relation is expressed and named."""

    verb: int | None
    link: int | None
    """The last word of its preposition or possessive."""
    verb_name: str | None
    """A name, NOTHING or AS_WRITTEN; None if unsure. The same holds for `link_name`."""
    link_name: str | None


@dataclass(slots=True)
class Labelled:
    """Phrases are given by the place of their last word."""

    words: list[str]
    roles: list[int]
    cases: list[int] = field(default_factory=list)
    """Each word's letter case. By default, all are in lower case."""
    attributes: set[tuple[int, int]] = field(default_factory=set)
    """Object, attribute."""
    relations: dict[tuple[int, int], Wording] = field(default_factory=dict)
    """By subject and object."""
    unsure: set[tuple[int, int]] = field(default_factory=set)
    """Pairs of phrases that an edge may or may not join."""
    names: dict[int, str] = field(default_factory=dict)
    """What the graph calls an object or an attribute, or a verb's base form."""
    denied: set[int] = field(default_factory=set)
    """The objects, attributes, and relations' links or else verbs, that the caption denies."""

    def __post_init__(self) -> None:
        self.cases = self.cases or [LOWER] * len(self.words)

    def mark(self, first: int, last: int, role: Role) -> None:
        self.roles[first : last + 1] = [Role.CONTINUES] * (last - first) + [role]

    def start(self, last: int) -> int:
        while last and self.roles[last - 1] == Role.CONTINUES:
            last -= 1
        return last

    def places(self, *roles: Role) -> list[int]:
        return [place for place, role in enumerate(self.roles) if role in roles]

    def followed_by(
        self, joint: list[str], other: "Labelled", skip: int = 0, merge: Mapping[int, int] = {}
    ) -> "Labelled":
        """This caption, `joint`, then `other` from word `skip` on.

        `merge` maps skipped objects of `other` to objects here, which take over their edges.
        """
        shift = len(self.words) + len(joint) - skip
        move: Callable[[int], int] = lambda place: merge.get(place, place + shift)  # noqa: E731
        relations = {
            (move(subject), move(target)): replace(
                wording,
                verb=None if wording.verb is None else move(wording.verb),
                link=None if wording.link is None else move(wording.link),
            )
            for (subject, target), wording in other.relations.items()
        }
        kept = {(move(owner), move(place)) for owner, place in other.attributes if place >= skip}
        return Labelled(
            self.words + joint + other.words[skip:],
            self.roles + [Role.OTHER] * len(joint) + other.roles[skip:],
            self.cases + [LOWER] * len(joint) + other.cases[skip:],
            self.attributes | kept,
            self.relations | relations,
            self.unsure | {(move(first), move(second)) for first, second in other.unsure},
            denied=self.denied | set(map(move, other.denied)),
        )
