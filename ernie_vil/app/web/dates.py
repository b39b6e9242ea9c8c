"""An index's photos in the order in which they were taken."""

from datetime import datetime

import numpy as np

from ernie_vil.app.web.lanes import stop_if_abandoned
from ernie_vil.app.web.photos import Photos


class Timeline:
    """For the one thread of a lane. Each date is read once, when a sorted list is first wanted."""

    def __init__(self, photos: Photos) -> None:
        self._photos = photos
        self._seconds: list[float] = []
        self._orders: dict[bool, np.ndarray] = {}

    def rows(self, newest_first: bool) -> np.ndarray:
        """Photos without a date come last either way."""
        if newest_first not in self._orders:
            index = self._photos.index
            for row in range(len(self._seconds), len(index)):
                stop_if_abandoned()
                taken = self._photos.taken(index.features.image_id(row))
                self._seconds.append((taken - datetime.min).total_seconds() if taken else np.nan)
            seconds = np.array(self._seconds)
            self._orders[newest_first] = (-seconds if newest_first else seconds).argsort(
                kind="stable"
            )
        return self._orders[newest_first]
