"""Examples drawn from several sources in fixed shares, as a function of the seed and the step."""

import math
from collections.abc import Sequence
from fractions import Fraction

from ernie_vil.data.epochs import Draw, Epochs


class Mixture:
    """Each source goes through its own epochs, and every batch has the shares to within a few."""

    def __init__(
        self, sizes: Sequence[int], weights: Sequence[float], batch_size: int, seed: int
    ) -> None:
        self.batch_size, self.steps = batch_size, math.ceil(sum(sizes) / batch_size)
        self._orders = [Epochs(size, 1, seed + number) for number, size in enumerate(sizes)]
        exact = list(map(Fraction, weights))
        self._shares_of_rest = [weight / sum(exact[at:]) for at, weight in enumerate(exact)]

    def at(self, step: int) -> list[tuple[int, Draw]]:
        """(source, its example) for each place of the batch."""
        before, after = (self._counts(steps * self.batch_size) for steps in (step, step + 1))
        return [
            (source, order.at(place)[0])
            for source, order in enumerate(self._orders)
            for place in range(before[source], after[source])
        ]

    def _counts(self, total: int) -> list[int]:
        """Each source's part of the first `total` examples. None falls as `total` grows."""
        counts = []
        for share in self._shares_of_rest:
            counts.append(math.floor(total * share))
            total -= counts[-1]
        return counts
