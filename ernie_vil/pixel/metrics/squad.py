"""SQuAD's exact match and word F1, in percent, as its 2.0 scorer defines them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def squad_scores(gold: Sequence[Sequence[str]], predicted: Sequence[str]) -> dict[str, float]:
    """The best reference counts. A question without references wants an empty answer."""
    exact = f1 = 0.0
    for references, answer in zip(gold, predicted, strict=True):
        given, options = _words(answer), list(filter(None, map(_words, references))) or [[]]
        exact += given in options
        f1 += max(_overlap(wanted, given) for wanted in options)
    return {"exact_match": 100 * exact / len(gold), "f1": 100 * f1 / len(gold)}


def _words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def _overlap(wanted: list[str], given: list[str]) -> float:
    if not wanted or not given:
        return float(wanted == given)
    return 2 * (Counter(wanted) & Counter(given)).total() / (len(wanted) + len(given))
