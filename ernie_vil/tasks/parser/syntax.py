"""Questions about a token of a spaCy dependency tree."""

from spacy.tokens import Token

from ernie_vil.tasks.parser.labels import PLACES, QUANTITIES

LINKS = ("prep", "agent", "dative")
"""Dependencies of a preposition."""


def children(token: Token, *dependencies: str) -> list[Token]:
    return [child for child in token.children if child.dep_ in dependencies]


def with_conjuncts(token: Token) -> list[Token]:
    return [token, *(each for child in children(token, "conj") for each in with_conjuncts(child))]


def after_of(token: Token) -> Token | None:
    """The "people" of "a group of people", or None."""
    links = [link for link in children(token, "prep") if link.lower_ == "of"]
    return next((noun for link in links for noun in children(link, "pobj")), None)


def is_place(token: Token) -> bool:
    """Whether this is the noun of "in front of" or "on the side of"."""
    plain = all(child.lower_ in ("the", "of") or child.is_punct for child in token.lefts)
    return token.lower_ in PLACES and token.dep_ == "pobj" and plain and bool(after_of(token))


def is_quantity(token: Token) -> bool:
    return token.lower_ in QUANTITIES and after_of(token) is not None


def governing_verb(link: Token) -> Token | None:
    """The verb that joins a preposition in the relation's name: one with no object."""
    head = link.head
    while head.dep_ in (*LINKS, "advmod", "prt"):
        head = head.head
    return head if head.pos_ == "VERB" and head.i < link.i and not children(head, "dobj") else None
