"""Finding the words behind each fact. FACTUAL gives names, but no places in the caption."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import product

from ernie_vil.scene_graph.lemmas import verb_stems
from ernie_vil.scene_graph.model import AS_WRITTEN, NOTHING
from ernie_vil.scene_graph.network import Role
from ernie_vil.scene_graph.words import join_words, split_words
from ernie_vil.tasks.parser.factual import Annotated
from ernie_vil.tasks.parser.labels import (
    ARTICLES,
    AUXILIARIES,
    CONJUNCTIONS,
    PLACES,
    POSSESSIVES,
    PREPOSITIONS,
    Labelled,
    Wording,
)

FUNCTION_WORDS = ARTICLES | AUXILIARIES | CONJUNCTIONS | POSSESSIVES | PREPOSITIONS | {"there"}

_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
NUMBER_WORDS = {str(value): [word] for value, word in enumerate(_NUMBERS.split(), 1)}
_OTHER_WORDS = {
    "person": "someone somebody guy lady he she i player",
    "man": "he guy his him men",
    "woman": "she lady her women",
    "people": "they guys persons person their",
    "child": "children",
    "2": "two both pair couple",
} | {value: word for value, (word,) in NUMBER_WORDS.items() if value != "2"}
IRREGULAR_VERBS = {
    "have": "has had",
    "lay": "lying lies laid lie lay",
    "wear": "worn wore",
    "hold": "held",
    "make": "made",
    "sit": "sat seated",
    "hang": "hung",
    "see": "seen",
    "stick": "stuck",
    "write": "written",
    "throw": "thrown threw",
    "ride": "ridden rode",
    "fly": "flown flew",
    "build": "built",
    "stand": "stood",
    "catch": "caught",
    "draw": "drawn",
    "hide": "hidden",
    "take": "taken took",
    "tie": "tying",
    "eat": "eaten ate",
    "break": "broken",
}
_LINK_WORDS = PREPOSITIONS | {"close", "full", "adjacent", "ahead"}


def align(row: Annotated) -> Labelled:
    """Lay the facts over the caption's words, leaving out those whose objects it does not name."""
    words = split_words(row.caption)
    caption = Labelled(words, [Role.OTHER] * len(words))
    described = [fact for fact in row.facts if len(fact) == 2]
    wanted = [(name, Role.OBJECT) for fact in row.facts for name in fact[::2]]
    wanted += [(name, Role.ATTRIBUTE) for _, name in described]
    wanted = sorted(dict.fromkeys(wanted), key=lambda node: -len(node[0].split()))
    places = {node: claim_exact(caption, *node) for node in wanted}
    places = {node: found or _claim_similar(caption, *node) for node, found in places.items()}

    for owner, name in described:
        pairs = product(places[owner, Role.OBJECT], places[name, Role.ATTRIBUTE])
        if free := [pair for pair in pairs if pair not in caption.attributes]:
            caption.attributes.add(min(free, key=lambda pair: gap(pair[1], pair[0])))
    used = {place for _, place in caption.attributes}
    for place in set(caption.places(Role.ATTRIBUTE)) - used:
        first = caption.start(place)
        caption.roles[first : place + 1] = [Role.OTHER] * (place + 1 - first)
        del caption.names[place]

    links = find_links(caption)
    for subject, name, target in (fact for fact in row.facts if len(fact) == 3):
        pairs = product(places[subject, Role.OBJECT], places[target, Role.OBJECT])
        if free := [pair for pair in pairs if pair not in caption.relations]:
            ends = min(free, key=lambda pair: gap(*pair))
            caption.relations[ends] = find_wording(caption, links, name, *sorted(ends))
    return caption


def unexplained(caption: Labelled) -> list[int]:
    """Content words that no node covers: what the labeller left out."""
    used = {place for way in caption.relations.values() for place in (way.verb, way.link)}
    places = caption.places(Role.OTHER)
    return [at for at in places if at not in used and caption.words[at] not in FUNCTION_WORDS]


def gap(first: int, second: int) -> int:
    """How unlikely it is that two mentions belong together, when `first` usually comes first."""
    return second - first if first < second else 2 * (first - second) + 2 if first > second else 99


def _free_runs(caption: Labelled, sizes: Iterable[int]) -> Iterable[tuple[int, int, str]]:
    for size in sizes:
        for first in range(len(caption.words) - size + 1):
            if all(role == Role.OTHER for role in caption.roles[first : first + size]):
                yield first, first + size - 1, "".join(caption.words[first : first + size])


def _claim(caption: Labelled, first: int, last: int, name: str, role: Role) -> int:
    caption.mark(first, last, role)
    caption.names[last] = name
    return last


def claim_exact(caption: Labelled, name: str, role: Role) -> list[int]:
    letters = re.sub(r"[ -]", "", name)
    return [
        _claim(caption, first, last, name, role)
        for first, last, text in _free_runs(caption, range(1, len(split_words(name)) + 3))
        if text.replace("-", "") == letters and "-" not in (text[0], text[-1])
    ]


def _claim_similar(caption: Labelled, name: str, role: Role) -> list[int]:
    """A misspelling, another form of the word, or a word known to stand for it."""
    best, letters = (0.74, 0, 0), name.replace(" ", "")
    for first, last, text in _free_runs(caption, range(1, len(name.split()) + 2)):
        if text in _OTHER_WORDS.get(name, "").split():
            best = max(best, (0.75 if text in POSSESSIVES else 1.0, first, last))
        elif not {caption.words[first], caption.words[last]} & FUNCTION_WORDS:
            best = max(best, (SequenceMatcher(None, text, letters).ratio(), first, last))
    return [_claim(caption, best[1], best[2], name, role)] if best[0] > 0.74 else []


def find_links(caption: Labelled) -> list[tuple[int, int]]:
    """First and last word of each preposition ("on the side of") and possessive."""
    kinds = "".join(
        "x" if role != Role.OTHER
        else "o" if word in ("of", "to")
        else "p" if word in _LINK_WORDS
        else "n" if word in PLACES
        else "s" if word in POSSESSIVES
        else "a" if word in ARTICLES
        else "x"
        for word, role in zip(caption.words, caption.roles, strict=True)
    )  # fmt: skip
    return [(run.start(), run.end() - 1) for run in re.finditer(r"[po]*a?n+o|[po]+|s", kinds)]


def split_name(name: str) -> tuple[str, str]:
    """A relation's verb and link, either of which may be NOTHING."""
    verb_name, _, link_name = name.partition(" ")
    return (NOTHING, name) if verb_name in _LINK_WORDS else (verb_name, link_name)


def verb_places(caption: Labelled, verb_name: str) -> list[int]:
    """The free words that are forms of a verb."""
    words, forms = caption.words, IRREGULAR_VERBS.get(verb_name, "").split()
    free = caption.places(Role.OTHER)
    return [at for at in free if words[at] in forms or verb_name in verb_stems(words[at])]


def find_wording(
    caption: Labelled, links: list[tuple[int, int]], name: str, early: int, late: int
) -> Wording:
    """The words of a relation, which are looked for first between `early` and `late`."""
    words = caption.words
    verb_name, link_name = split_name(name)

    def remoteness(place: int) -> int:
        return late - place if early < place < late else len(words) + abs(late - place)

    free = caption.places(Role.OTHER)
    verb = min(verb_places(caption, verb_name), key=remoteness, default=None)
    if verb is not None:
        caption.names[verb] = verb_name
        verb_name = AS_WRITTEN
    elif verb_name:  # another verb may stand for it: "loaded with" for "fill with"
        content = [
            at for at in range(early, late) if at in free and words[at] not in FUNCTION_WORDS
        ]
        inflected = [at for at in content if len(verb_stems(words[at])) > 1 or words[at] == "have"]
        verb = inflected[-1] if inflected else None

    if verb is not None and not link_name:  # a particle, or the "by" of a passive
        choices = [run for run in links if run[0] == verb + 1 and words[run[1]] not in POSSESSIVES]
    else:
        shared = [run for run in links if set(words[run[0] : run[1] + 1]) & set(link_name.split())]
        exact = [run for run in shared if join_words(words[run[0] : run[1] + 1]) == link_name]
        between = [run for run in links if early < run[0] < late]
        if link_name:
            between = [run for run in between if words[run[1]] not in POSSESSIVES]
        ranked = ([r for r in exact if r in between], [r for r in shared if r in between], exact)
        choices = next((runs for runs in ranked if runs), between or shared)
    if not choices:
        return Wording(verb, None, verb_name, link_name)
    first, last = min(choices, key=lambda run: remoteness(run[1]))
    caption.mark(first, last, Role.OTHER)
    written = join_words(words[first : last + 1]).replace(" the ", " ")
    return Wording(verb, last, verb_name, AS_WRITTEN if written == link_name else link_name)
