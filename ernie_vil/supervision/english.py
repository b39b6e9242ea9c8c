"""Inflection, and edits that leave a caption's articles and capitals right."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import lemminflect

from ernie_vil.scene_graph.graph import Span

WORD = re.compile(r"['’]s\b|\w+(?:-\w+|['’]t\b)*|[^\w\s]")
_ARTICLE_BEFORE = re.compile(r"(?<![\w-])(an?) +$", re.IGNORECASE)
_VOWEL_SOUND = re.compile(r"(?!uni|use|usu|ute|uk|eu|one\b|one-)[aeiou]|hour|hono|hones|8", re.I)
_PLURALS = {
    "people": "person",
    "police": "police",
    "cattle": "cattle",
    "clothes": "clothes",
    "jeans": "jean",
    "shorts": "short",
    "pants": "pant",
    "sunglasses": "sunglass",
    "goggles": "goggle",
}
_remembered = lru_cache(1 << 16)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def apply_edits(text: str, edits: Iterable[Edit]) -> tuple[str, tuple[Span, ...]]:
    """The new text, and where in it each edit's words stand, from left to right."""
    result, spans, done = "", [], 0
    for start, end, new in sorted(edits):
        result += text[done:start]
        following = new.strip() or text[end:].lstrip()
        before = _ARTICLE_BEFORE.search(result, max(0, len(result) - 4))
        if before and following:
            fitting = before[1][0] + article(following)[1:]
            result = result[: before.start()] + fitting + result[before.end(1) :]
        if new.strip():
            spans.append(
                (len(result) + len(new) - len(new.lstrip()), len(result) + len(new.rstrip()))
            )
        result += new
        done = end
    result += text[done:]
    if text[:1].isupper():
        cased = result.upper() if text.isupper() else result[:1].upper() + result[1:]
        result = cased if len(cased) == len(result) else result  # ß would move the spans
    return result, tuple(spans)


def article(phrase: str) -> str:
    return "an" if _VOWEL_SOUND.match(phrase) else "a"


@_remembered
def word_kinds(word: str) -> frozenset[str]:
    """Which of NOUN, VERB, ADJ and ADV the dictionary allows."""
    return frozenset(lemminflect.getAllLemmas(word))


@_remembered
def noun_lemma(word: str) -> str:
    if word in _PLURALS:
        return _PLURALS[word]
    known = lemminflect.getAllLemmas(word, "NOUN").get("NOUN", ())
    if known:
        return next((lemma for lemma in known if lemma != word), word)
    if word.endswith("men"):
        return word[:-3] + "man"
    if re.search(r"(ss|sh|ch|x)es$", word):
        return word[:-2]
    return word[:-1] if re.search(r"..[^sui]s$", word) else word


def is_plural(word: str) -> bool:
    return word in _PLURALS or noun_lemma(word) != word


@_remembered
def plural(lemma: str) -> str:
    if lemma == "person":
        return "people"
    return lemminflect.getInflection(lemma, "NNS")[0]


@_remembered
def verb_lemma(word: str) -> str:
    """Empty for a word that is no verb."""
    known = lemminflect.getAllLemmas(word, "VERB").get("VERB")
    if not known and re.fullmatch(r"[a-z]{4,}ing", word) and not word_kinds(word):
        known = lemminflect.getAllLemmasOOV(word, "VERB").get("VERB")
    return known[0] if known else ""


def verb_form(word: str) -> str:
    """The Penn tag: VBG for running, VBZ for runs, VB for run and VBN for worn."""
    if word == verb_lemma(word):
        return "VB"
    return "VBG" if word.endswith("ing") else "VBZ" if word.endswith("s") else "VBN"


@_remembered
def conjugate(lemma: str, form: str) -> str:
    return (lemminflect.getInflection(lemma, form) or (lemma,))[0]
