"""A caption with a blank, to tokens and back."""

import re
from collections.abc import Sequence

from ernie_vil.core.errors import InputError
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.towers.tokenizer import TowerTokenizer

_MARK = re.compile(r"_{2,}|\[MASK\]")


def split_at_blank(text: str) -> tuple[str, int, str]:
    """What comes before the blank, its number of marks, and what comes after."""
    parts = _MARK.split(text)
    if len(parts) < 2 or any(between.strip() for between in parts[1:-1]):
        problem = "the caption has " + ("no blank" if len(parts) < 2 else "several blanks")
        remedy = 'Write one, as in "a dog ___ a ball", or "a dog ___ ___ a ball" for two words.'
        raise InputError(problem, remedy=remedy)
    return parts[0], len(parts) - 1, parts[-1]


def masked_ids(text: str, tokenizer: Tokenizer, max_length: int) -> list[int]:
    before, marks, after = split_at_blank(text)
    ids = tokenizer.ids(before.rstrip()) + [tokenizer.mask] * marks
    if len(ids) > max_length - 2:
        problem = f"the blank lies past the {max_length - 2} word pieces that the model reads"
        raise InputError(problem, remedy="Shorten the caption.")
    if isinstance(tokenizer, TowerTokenizer) and not after.strip():
        after = " ."  # or the likeliest piece for a blank at the end would be the full stop
    return ids + tokenizer.ids(after)


def filled(text: str, ids: Sequence[int], tokenizer: Tokenizer) -> tuple[str, str]:
    """The words that the pieces spell, and the whole caption. "s" may end the word before it."""
    before, _, after = split_at_blank(text)
    words = tokenizer.spell(ids)
    if words.startswith(" ") or not before.strip():
        return words.strip(), before + words.strip() + after
    return f"##{words}", before.rstrip() + words + after
