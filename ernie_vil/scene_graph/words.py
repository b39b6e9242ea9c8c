"""Captions cut into words, and words into the pieces that have vectors."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ernie_vil.scene_graph.graph import Span

MAX_WORDS = 64
"""Longer texts are read in passages, so time grows in step with length. No edge joins two."""

_LETTERS = r"[\w\u0300-\u036f]+"  # with combining accents
_WORD = re.compile(rf"(?<=[\w ])['’]s\b|{_LETTERS}(?:(?:-|['’](?=t\b)){_LETTERS})*|\S", re.I)
_SENTENCE_ENDS = frozenset(".!?")
_CLAUSE_ENDS = frozenset(",;:")
_LONGEST_WORD = 40
UNKNOWN = "[UNK]"


@dataclass(frozen=True, slots=True)
class Passage:
    words: list[str]
    """In lower case."""
    spans: list[Span]


def passages(text: str) -> Iterator[Passage]:
    """The text's words, in runs of at most MAX_WORDS that end with a sentence where they can."""
    spans = [match.span() for match in _WORD.finditer(text)]
    words = [text[start:end].lower().replace("’", "'") for start, end in spans]
    start = 0
    while start < len(words):
        end = last = _passage_end(words, start)
        while last > start and words[last - 1] in _SENTENCE_ENDS:  # a full stop changes nothing
            last -= 1
        if last > start:
            yield Passage(words[start:last], spans[start:last])
        start = end


def split_words(text: str) -> list[str]:
    return [word for passage in passages(text) for word in passage.words]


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


def verb_stems(word: str) -> list[str]:
    """What a regular verb form may come from, likeliest first, ending with the word itself."""
    stems = []
    if word.endswith(("ies", "ied")):
        stems.append(word[:-3] + "y")
    if match := re.fullmatch(r"(.*[aeiouy].*)(?:ing|ed)", word):
        stem = match[1]
        if re.search(r"([bdgmnprt])\1$", stem):
            stems.append(stem[:-1])
        lost_e = re.search(
            r"^[^aeiou]*[aeiou][^aeiouwxy]$|([cuv]|[^s]s|[^z]z|[^aeo]at|[bdgkpt]l)$", stem
        )
        stems += [stem + "e", stem] if lost_e else [stem, stem + "e"]
        if stem.endswith("ll"):
            stems.append(stem[:-1])
    elif word.endswith("s") and not word.endswith("ss"):
        stems += [word[:-1], word[:-2]] if word.endswith("es") else [word[:-1]]
    return [*stems, word]


def _passage_end(words: list[str], start: int) -> int:
    limit = start + MAX_WORDS
    if limit >= len(words):
        return len(words)
    for marks in (_SENTENCE_ENDS, _CLAUSE_ENDS):
        for end in range(limit, start, -1):
            if words[end - 1] in marks:
                return end
    return limit
