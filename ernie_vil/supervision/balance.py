"""Choosing among false captions so that their words alone do not give them away.

A candidate's features x are its n-grams less those of the true caption, and how much likelier
the corpus finds it. It is chosen with odds exp(-w.x), against fixed odds of choosing none.
Minimising the sum over captions of log(total odds) brings the expected x of what is chosen to
zero, where no linear classifier of these features can tell false from true. A penalty on w, without
which it would not carry over to other captions, stops a little short of that.
"""

from collections import Counter
from collections.abc import Sequence
from math import exp, tanh
from random import Random

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

from ernie_vil.supervision.english import WORD
from ernie_vil.supervision.statistics import Counts, Key, padded

Features = list[tuple[Key, float]]
_COMMON = 8  # photos, for a triple of words to be a feature
_NONE_ODDS = 0.1
_PENALTY = 5.0
_FEWEST_CAPTIONS = 10
"""An n-gram of fewer captions gets no weight, which would only rule out those very captions."""


def compare(true: list[str], false_text: str, fit: float, counts: Counts) -> Features:
    """`true` is a caption's padded words."""
    false = padded(WORD.findall(false_text.lower()))
    shortest = min(len(true), len(false))
    first = 2
    while first < shortest and true[first] == false[first]:
        first += 1
    kept = 0
    while kept < shortest - first and true[-1 - kept] == false[-1 - kept]:
        kept += 1
    features: Features = []
    likelier = unseen = 0.0
    for words, sign in ((false, 1.0), (true, -1.0)):
        end = len(words) - kept
        for place in range(first, min(end + 2, len(words))):
            trigram = tuple(words[place - 2 : place + 1])
            likelier += sign * counts.log_probability(trigram)
            if counts.count(trigram) >= _COMMON:
                features.append((trigram, sign))
            if place <= end:
                features.append((trigram[1:], sign))
                unseen += sign * (not counts.count(trigram[1:]))
            if place < end:
                features.append((trigram[2:], sign))
    for name, gap in (("n-grams", likelier), ("graph", fit)):
        features += [(("", name, "sign"), tanh(2 * gap)), (("", name, "size"), 2 * tanh(gap / 6))]
    return [*features, (("", "unseen", "pairs"), unseen)]


class Balance:
    """The weights for one kind of false caption."""

    def __init__(self, groups: Sequence[Sequence[Features]]) -> None:
        """`groups` has the candidates of each of some captions."""
        self._weights: dict[Key, float] = {}
        users = Counter(
            key for group in groups for key in dict.fromkeys(k for row in group for k, _ in row)
        )
        common = (key for key, count in users.items() if count >= _FEWEST_CAPTIONS)
        if not (columns := {key: column for column, key in enumerate(common)}):
            return
        rows = [[pair for pair in row if pair[0] in columns] for group in groups for row in group]
        places = [columns[key] for row in rows for key, _ in row]
        values = [value for row in rows for _, value in row]
        matrix = csr_matrix((values, places, np.cumsum([0, *map(len, rows)])))
        sizes = np.array(list(map(len, groups)))
        owners = np.repeat(np.arange(len(groups)), sizes)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            odds = np.exp(np.minimum(-(matrix @ weights), 50)) / sizes[owners]
            totals = _NONE_ODDS + np.bincount(owners, odds)
            value = np.log(totals).sum() + _PENALTY / 2 * weights @ weights
            return value, _PENALTY * weights - matrix.T @ (odds / totals[owners])

        start = np.zeros(len(columns))
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 120}).x
        # Rounded, so that the last bits of a machine's arithmetic seldom change a choice.
        self._weights = {k: w for k, w in zip(columns, found.round(2).tolist(), strict=True) if w}

    def choose(self, group: Sequence[Features], random: Random, *, always: bool) -> int | None:
        weight = self._weights.get
        scores = (sum(weight(key, 0.0) * value for key, value in row) for row in group)
        odds = [exp(max(-50, min(-score, 50))) / len(group) for score in scores]
        [chosen] = random.choices(range(len(group) + 1), [*odds, 0 if always else _NONE_ODDS])
        return chosen if chosen < len(group) else None
