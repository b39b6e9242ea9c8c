"""Scores of one written answer, from 0 to 1. With several references, the best one counts."""

import math
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from ernie_vil.core.errors import InputError

RELAXED_TOLERANCE = 0.05
TEXT_THRESHOLD = 0.5


def parse_number(text: str) -> float | None:
    """What `float` reads, with 25% as 0.25. `1,200` and `$5` are text, as in the official code."""
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def similarity(first: str, second: str) -> float:
    """One minus the edit distance over the longer length, or 0 if half or more differs."""
    distance = Levenshtein.normalized_distance(first, second)
    return 1 - distance if distance < TEXT_THRESHOLD else 0.0


def anls(prediction: str, references: str | Sequence[str]) -> float:
    """DocVQA's normalised Levenshtein similarity."""
    return max(similarity(prediction.lower(), text.lower()) for text in checked(references))


def relaxed_accuracy(prediction: str, references: str | Sequence[str]) -> float:
    """ChartQA's score: a number within 5%, or else the same text in any letter case."""
    return float(any(_relaxed_match(prediction, text) for text in checked(references)))


def checked(references: str | Sequence[str]) -> Sequence[str]:
    """The references as a list. A blank one would give full marks for saying nothing."""
    texts = [references] if isinstance(references, str) else references
    if not texts or not all(text.strip() for text in texts):
        raise InputError("a reference is empty", remedy="Fill it in, or remove the example.")
    return texts


def _relaxed_match(prediction: str, reference: str) -> bool:
    predicted, true = parse_number(prediction), parse_number(reference)
    if predicted is not None and true and math.isfinite(true):
        return abs(predicted - true) / abs(true) <= RELAXED_TOLERANCE
    return prediction.lower() == reference.lower()
