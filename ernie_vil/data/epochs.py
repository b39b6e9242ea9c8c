"""Which examples a step sees. All is a function of the seed, so resuming needs no saved state."""

import random
from typing import NamedTuple

import numpy as np


class Draw(NamedTuple):
    """An example, at one of its showings."""

    epoch: int
    item: int

    def random(self, seed: int) -> random.Random:
        """This showing's own random numbers, for masks and negatives."""
        return random.Random(f"{seed} {self.epoch} {self.item}")


class Epochs:
    """Each epoch shows every example once. Its last batch may be short, and never wraps."""

    def __init__(self, count: int, batch_size: int, seed: int) -> None:
        self.count, self.batch_size, self.seed = count, batch_size, seed
        self.steps = -(-count // batch_size)
        self._shuffled = -1, np.empty(0, np.int64)

    def at(self, step: int) -> list[Draw]:
        epoch, batch = divmod(step, self.steps)
        if self._shuffled[0] != epoch:
            self._shuffled = (
                epoch,
                np.random.default_rng([self.seed, epoch]).permutation(self.count),
            )
        items = self._shuffled[1][batch * self.batch_size :][: self.batch_size]
        return [Draw(epoch, item) for item in items.tolist()]
