"""Captions cut into sentences and words, and words into the pieces that have vectors."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ernie_vil.scene_graph.graph import Span


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


MAX_WORDS = 64
"""A longer sentence is read in parts, so that time grows in step with length."""

_LETTERS = r"[\w\u0300-\u036f]+"  # with combining accents
_WORD = re.compile(rf"(?<=[\w ])['’]s\b|{_LETTERS}(?:(?:-|['’](?=t\b)){_LETTERS})*|\S", re.I)
_SENTENCE_ENDS = frozenset(".!?")
# A line that merely wraps goes on in lower case. Some writers leave out the space after a stop.
_BETWEEN_SENTENCES = re.compile(
    r"[.!?][\"'”’)]?(?=\s+\S)|(?<=[a-z]{2})[.!?](?=[A-Z][a-z ])|\n(?=[ \t]*[-*•A-Z\r\n])"
)
_ABBREVIATIONS = word_set("mr mrs ms dr st mt jr sr vs no approx")
_CLAUSE_ENDS = frozenset(",;:")
_LONGEST_WORD = 40
UNKNOWN = "[UNK]"


LOWER, CAPITAL, UPPER = range(3)
"""A word's letter case."""


@dataclass(frozen=True, slots=True)
class Passage:
    words: list[str]
    """In lower case."""
    spans: list[Span]
    cases: list[int]


def passages(text: str, *, by_sentence: bool = True) -> Iterator[Passage]:
    """The text's sentences, without their full stops, and cut if they pass MAX_WORDS.

    Without `by_sentence`, a passage holds as many sentences as fit.
    """
    spans = [match.span() for match in _WORD.finditer(text)]
    written = [text[start:end] for start, end in spans]
    words = [word.lower().replace("’", "'") for word in written]
    start = 0
    for limit in (*(_sentence_ends(text, spans, words) if by_sentence else ()), len(words)):
        while start < limit:
            end = last = _passage_end(words, start, limit)
            while last > start and words[last - 1] in _SENTENCE_ENDS:
                last -= 1
            if last > start:
                yield Passage(
                    words[start:last], spans[start:last], letter_cases(written[start:last])
                )
            start = end


def split_words(text: str) -> list[str]:
    return [word for passage in passages(text, by_sentence=False) for word in passage.words]


def written_words(text: str) -> list[str]:
    return _WORD.findall(text)


def letter_cases(written: Sequence[str]) -> list[int]:
    """For a sentence's words. The capital that begins it tells nothing, so it is left out."""
    cases = [
        LOWER if not word[0].isupper() else UPPER if word[1:].isupper() else CAPITAL
        for word in written
    ]
    return [LOWER, *cases[1:]] if cases[:1] == [CAPITAL] else cases


def join_words(words: Sequence[str]) -> str:
    return " ".join(words).replace(" 's", "'s")


def word_pieces(word: str, vocabulary: Mapping[str, int]) -> tuple[int, int, int]:
    """The first, middle and last of a word's WordPiece pieces. Their mean stands for the word."""
    plain = unicodedata.normalize("NFKD", word[:_LONGEST_WORD]).encode("ascii", "ignore").decode()
    pieces = []
    for part in re.findall(r"[a-z0-9]+|\S", plain.lower()):
        start = 0
        while start < len(part):
            prefix = "##" if start else ""
            ends = range(len(part), start, -1)
            end = next((end for end in ends if prefix + part[start:end] in vocabulary), len(part))
            pieces.append(vocabulary.get(prefix + part[start:end], vocabulary[UNKNOWN]))
            start = end
    pieces = pieces or [vocabulary[UNKNOWN]]
    return pieces[0], pieces[len(pieces) // 2], pieces[-1]


def _sentence_ends(text: str, spans: list[Span], words: list[str]) -> Iterator[int]:
    """The place of each sentence's first word, from the second sentence on."""
    for gap in _BETWEEN_SENTENCES.finditer(text):
        place = bisect_left(spans, (gap.end(), 0))
        before = words[place - 2] if place > 1 and gap[0][0] == "." else ""
        is_initial = len(before) == 1 and before.isalpha()
        if not (is_initial or before in _ABBREVIATIONS):
            yield place


def _passage_end(words: list[str], start: int, sentence_end: int) -> int:
    limit = start + MAX_WORDS
    if limit >= sentence_end:
        return sentence_end
    for marks in (_SENTENCE_ENDS, _CLAUSE_ENDS):
        for end in range(limit, start, -1):
            if words[end - 1] in marks:
                return end
    return limit
