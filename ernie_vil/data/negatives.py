"""Wrong photos and wrong captions for a caption of a corpus."""

import random
from functools import cached_property
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.ragged import starts_of
from ernie_vil.formats.hard_negatives import read_hard_negatives


class Negatives:
    """Photos are indices into the corpus's distinct photos."""

    def __init__(self, corpus: Corpus, pool: np.ndarray | None = None) -> None:
        """`pool[p]` lists the photos that are hard to tell from p, and -1 for an empty place."""
        self.positions, _, self.photo_of = corpus.photos
        self.pool = pool
        if len(self.positions) < 2:
            problem = "all captions describe one photo, so there is no wrong one to learn from"
            raise InputError(problem, corpus.place(0), remedy="Train on at least two photos.")

    def other_photo(self, caption: int, draw: random.Random, *, hard: bool) -> int:
        own = self.photo_of[caption]
        if hard and self.pool is not None:
            similar = [photo for photo in self.pool[own].tolist() if photo not in (-1, own)]
            if similar:
                return draw.choice(similar)
        photo = draw.randrange(len(self.positions) - 1)
        return photo + int(photo >= own)

    def other_caption(self, caption: int, draw: random.Random, *, hard: bool) -> int:
        photo = self.other_photo(caption, draw, hard=hard)
        captions, starts, counts = self._captions_by_photo
        return int(captions[starts[photo] + draw.randrange(counts[photo])])

    @cached_property
    def _captions_by_photo(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        counts = np.bincount(self.photo_of)
        return np.argsort(self.photo_of, kind="stable"), starts_of(counts), counts


def read_pool(path: Path, corpus: Corpus) -> np.ndarray:
    """A pool file in terms of the corpus's photos. Photos that it does not train on drop out."""
    listed, positions = read_hard_negatives(path), corpus.photos.positions
    found = corpus.features.find(listed.images)
    photos = np.where(np.isin(found, positions), positions.searchsorted(found), -1)
    if absent := np.setdiff1d(np.arange(len(positions)), photos).tolist():
        name = corpus.image_name(corpus.photos.first_captions[absent[0]])
        remedy = "Make a pool for these captions with `ernie-vil mine`."
        raise InputError(
            f"lacks {len(absent):,} training photos, such as {name}", path, remedy=remedy
        )
    pool = np.empty((len(positions), listed.pool.shape[1] - 1), np.int32)
    pool[photos[photos >= 0]] = photos[listed.pool[photos >= 0, 1:]]
    return pool
