"""The misspellings of common words that the parser mends."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set

from ernie_vil.tasks.parser.labels import Labelled

_LEAST_USES = 5
_SHORTEST = 5  # a shorter word that no dictionary has is more often an abbreviation or slang
_VOWELS = "aeiou"


def misspellings(captions: Iterable[Labelled], real_words: Set[str]) -> dict[str, str]:
    """Each slip that is no real word, with the commonest of the captions' words that gives it."""
    uses = Counter(word for caption in captions for word in caption.words)
    common = [
        word
        for word, count in uses.most_common()
        if count >= _LEAST_USES and word.isalpha() and word in real_words
    ]
    return {
        slip: word
        for word in reversed(common)
        for slip in _slips(word)
        if len(slip) >= _SHORTEST and slip not in real_words and uses[slip] < uses[word]
    }


def _slips(word: str) -> Iterator[str]:
    """A letter left out, doubled or swapped with the next, or a wrong vowel inside the word.

    Other edits are left alone, since they often give a new or foreign word: "matcha", "ebike".
    """
    for place in range(1, len(word)):
        start, letter, rest = word[:place], word[place], word[place + 1 :]
        yield start + rest
        yield start + letter + letter + rest
        if rest:
            yield start + rest[0] + letter + rest[1:]
            if letter in _VOWELS:
                yield from (start + vowel + rest for vowel in _VOWELS)
