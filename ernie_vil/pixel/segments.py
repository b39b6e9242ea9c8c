"""Clusters, words and runs of one direction, from ICU. Offsets count Python's characters."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import icu

Range = tuple[int, int]


def clusters(text: str) -> list[Range]:
    """What a reader takes for single characters: a letter with its marks, or a joined emoji."""
    return _between_breaks(icu.BreakIterator.createCharacterInstance(icu.Locale.getRoot()), text)


def words(text: str) -> list[Range]:
    """Words and punctuation marks. Scripts without spaces are split by ICU's dictionaries."""
    found = _between_breaks(icu.BreakIterator.createWordInstance(icu.Locale.getRoot()), text)
    return [(start, end) for start, end in found if not text[start:end].isspace()]


def atoms(text: str) -> list[Range]:
    """Where an answer or a row may begin and end: words, or clusters in a script without spaces."""
    found = []
    for start, end in words(text):
        if (
            text[start].isascii()
            or not icu.Script.getScript(ord(text[start])).breaksBetweenLetters()
        ):
            found.append((start, end))
        else:
            found += [(start + left, start + right) for left, right in clusters(text[start:end])]
    return found


def directed_runs(text: str) -> list[tuple[int, int, bool]]:
    """(start, end, right to left), in the order in which they stand on the line."""
    bidi, units = icu.Bidi(), icu.UnicodeString(text)
    bidi.setPara(units, icu.Bidi.DEFAULT_LTR)
    place = _places(text, len(units))
    runs = map(bidi.getVisualRun, range(bidi.countRuns()))
    return [(place[start], place[start + size], bool(backwards)) for start, size, backwards in runs]


def script_of(character: str) -> str | None:
    """None for digits, punctuation and marks, which belong to whatever surrounds them."""
    name = icu.Script.getScript(ord(character)).getShortName()
    return None if name in ("Zyyy", "Zinh", "Zzzz") else name


def is_invisible(character: str) -> bool:
    """Joiners, variation selectors and the like, which need no glyph."""
    return icu.Char.hasBinaryProperty(ord(character), icu.UProperty.DEFAULT_IGNORABLE_CODE_POINT)


def _between_breaks(breaker: icu.BreakIterator, text: str) -> list[Range]:
    units = icu.UnicodeString(text)
    breaker.setText(units)
    place = _places(text, len(units))
    return list(pairwise([0, *(place[unit] for unit in breaker)]))


def _places(text: str, units: int) -> Sequence[int] | dict[int, int]:
    """From ICU's UTF-16 offsets to ours."""
    if units == len(text):
        return range(units + 1)
    offsets = accumulate((1 + (character > "\uffff") for character in text), initial=0)
    return {offset: place for place, offset in enumerate(offsets)}
