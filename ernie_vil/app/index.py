"""Searching photos by text, and captions by photo.

Stored vectors give a shortlist, which the co-layers rerank from the stored features.
"""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ernie_vil.app.images import Image
from ernie_vil.app.index_file import OWN_STORE, read_index
from ernie_vil.app.indexing import (
    embed_all,
    is_new_ready_model,
    open_model,
    open_store,
    require_same_model,
    update_index,
)
from ernie_vil.app.pairing import blocks
from ernie_vil.app.results import at_least, best_first, require_top
from ernie_vil.app.scorer import BLOCK, Scorer
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.features import FeatureSource
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import encode
from ernie_vil.formats.photos import PhotoFile, find_photos
from ernie_vil.formats.regions import Regions

if TYPE_CHECKING:
    from ernie_vil.app.api import Model

AnyPath = str | os.PathLike
logger = logging.getLogger(__name__)

RERANK = 16  # the default of evaluation too


@dataclass(frozen=True)
class Hit:
    photo: str
    """A photo's id. For a caption, the first photo that its file gives it to."""
    score: float
    caption: str | None = None
    probability: float | None = None
    """The chance that the text describes the photo. None if the model is not calibrated."""


class Index:
    """An index as it was when opened, even while it is updated. Threads may share one."""

    def __init__(self, folder: AnyPath, model: Scorer | AnyPath | None = None) -> None:
        """`model` is needed only if it has moved, or is loaded already."""
        self.folder = Path(folder)
        self._contents = read_index(self.folder)
        card = self._contents.card
        self.scorer = scorer = open_model(_model_or_path(model), card.model, self.folder)
        is_outdated = is_new_ready_model(card, scorer)
        if not is_outdated:
            require_same_model(card, scorer, self.folder)
        store, checksums = open_store(self.folder / card.store, scorer)
        if not np.array_equal(checksums, self._contents.checksums):
            remedy = f"Update it with `ernie-vil index --out {self.folder}`."
            raise InputError(
                f"is out of date: {store.path} has changed", self.folder, remedy=remedy
            )
        if is_outdated:
            logger.info(f"The ready model is newer. Run `ernie-vil index --out {folder}` once.")
            photos, captions, _ = embed_all(store, self._contents.captions, scorer, None)
            self._contents = replace(self._contents, photo_vectors=photos, caption_vectors=captions)
        self.features = FeatureSource([store])
        self.photo_folder, self.captions = card.photos, self._contents.captions
        self.exact = "contrast" not in scorer.heads
        if self.exact:
            logger.info("This model has no contrastive heads, so a search scores every candidate.")

    @cached_property
    def model(self) -> "Model":
        """The whole model. Searching needs only `scorer`, which starts more quickly."""
        from ernie_vil.app.api import Model, load

        return self.scorer if isinstance(self.scorer, Model) else load(self.scorer.folder)

    @classmethod
    def build(
        cls,
        folder: AnyPath,
        source: AnyPath | None = None,
        model: Scorer | AnyPath | None = None,
        *,
        photos: AnyPath | None = None,
        captions: AnyPath | None = None,
        rebuild: bool = False,
        prune: bool = False,
    ) -> "Index":
        """Make or update an index from a folder of photos or a feature store, and open it."""
        paths = (None if path is None else Path(path) for path in (source, photos, captions))
        source, photos, captions = paths
        model = _model_or_path(model)
        skipped = update_index(
            Path(folder),
            source,
            model,
            photos=photos,
            captions=captions,
            rebuild=rebuild,
            prune=prune,
        ).skipped
        if skipped:
            reasons = list_some(f"{name} ({why})" for name, why in skipped.items())
            logger.warning(f"Skipped {len(skipped):,} photos: {reasons}")
        return cls(folder, model)

    def __len__(self) -> int:
        return len(self.features)

    def search(
        self, text: str, *, top: int = 10, rerank: int = RERANK, min_probability: float = 0
    ) -> list[Hit]:
        """The photos that best fit a text. `rerank` is the shortlist's length, or 0 for none."""
        if not text.strip():
            raise InputError("the query is empty", remedy="Describe the photo in a few words.")
        rows, scores = self._rank(
            self._contents.photo_vectors,
            lambda: self.scorer.embed_texts(
                text, quiet=rerank > 0 and "match" in self.scorer.heads
            ),
            lambda rows: self.scorer.score(text, [self.features.read(row) for row in rows]),
            top,
            rerank,
        )
        hits = [
            Hit(self.features.image_id(row), x)
            for row, x in zip(rows, scores.tolist(), strict=True)
        ]
        return self._likely(hits, scores, text, min_probability)

    def search_captions(
        self, image: Image, *, top: int = 10, rerank: int = RERANK, min_probability: float = 0
    ) -> list[Hit]:
        """The captions that best fit an image. A `str` is an id in the index."""
        if not self.captions:
            remedy = f"Add some with `ernie-vil index --out {self.folder} --captions FILE`."
            raise InputError("holds no captions", self.folder, remedy=remedy)
        regions = self.regions(image)
        rows, scores = self._rank(
            self._contents.caption_vectors,
            lambda: self.scorer.embed_images(regions),
            lambda rows: self.scorer.score([self.captions[row] for row in rows], regions),
            top,
            rerank,
        )
        photos, texts = self._contents.caption_photos, [self.captions[row] for row in rows]
        hits = list(map(Hit, [photos[row] for row in rows], scores.tolist(), texts))
        return self._likely(hits, scores, texts, min_probability)

    def search_similar(self, image: Image, *, top: int = 10) -> list[Hit]:
        """The photos most like an image, with the cosine as their score.

        A `str` is an id in the index, and that photo is left out. Its copies are not.
        """
        require_top(top)
        self.scorer.require("contrast")
        vectors = self._contents.photo_vectors[:, : self.scorer.facts.vector_width]
        itself = self._position(image) if isinstance(image, str) else None
        query = self.scorer.embed_images(image) if itself is None else vectors[itself]
        cosines = _dot(vectors, query[: vectors.shape[1]])
        rows = [row for row in best_first(cosines, top + 1) if row != itself][:top]
        return [Hit(self.features.image_id(row), float(cosines[row])) for row in rows]

    def regions(self, image: Image) -> Regions:
        """The stored features of the id `image`, or those of any other kind of image."""
        if isinstance(image, str):
            return self.features.read(self._position(image))
        return self.scorer.regions(image)

    def photo_file(self, name: str) -> PhotoFile:
        """An indexed photo's file, to `read`. No other file is ever given, whatever the name."""
        image_id = self.features.image_id(self._position(name))
        files, names = self._files
        at = names.find([image_id], lambda row: files[row].id)[0]
        # Only another store's ids may lack a folder or an extension: a/1.jpg is not 1.jpg.
        if at < 0 or (self._contents.card.store == OWN_STORE and files[at].id != image_id):
            remedy = "Give the folder that holds it to `ernie-vil index`."
            raise InputError(f"{image_id} is not there", self.photo_folder, remedy=remedy)
        return files[at]

    @cached_property
    def _files(self) -> tuple[list[PhotoFile], NameIndex]:
        if self.photo_folder is None:
            remedy = f"Name them with `ernie-vil index --out {self.folder} --photos DIR`."
            raise InputError("has features but no photos", self.folder, remedy=remedy)
        files = find_photos(self.photo_folder)
        return files, NameIndex(lambda: (encode(file.id) for file in files))

    def _position(self, name: str) -> int:
        if (position := int(self.features.find([name])[0])) < 0:
            remedy = "Check the name. From Python, give a new photo's file as a pathlib.Path."
            raise InputError(f"holds no photo {name}", self.folder, remedy=remedy)
        return position

    def _likely(
        self, hits: list[Hit], scores: np.ndarray, texts: str | list[str], least: float
    ) -> list[Hit]:
        chances = self.scorer.probabilities_of(scores, texts)
        if chances is not None:
            hits = [
                replace(hit, probability=p) for hit, p in zip(hits, chances.tolist(), strict=True)
            ]
        return at_least(hits, least, self.scorer.folder)

    def _rank(
        self,
        vectors: np.ndarray,
        embed_query: Callable[[], np.ndarray],
        score: Callable[[Sequence[int]], np.ndarray],
        top: int,
        rerank: int,
    ) -> tuple[list[int], np.ndarray]:
        require_top(top)
        rows: Sequence[int] = range(len(vectors))
        if not self.exact:
            cosines = _dot(vectors, embed_query())
            rows = best_first(cosines, max(top, rerank))
            if rerank <= 0 or "match" not in self.scorer.heads:
                return rows[:top], cosines[rows[:top]] / self.scorer.facts.temperature
        work = list(blocks(rows, BLOCK))
        if len(work) > 1:
            work = progress_bar(work, "Scoring")  # type: ignore[assignment]
        scores = np.concatenate([score(some) for some in work])
        best = best_first(scores, top)
        return [rows[at] for at in best], scores[best]


def _dot(vectors: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Row by row, to stay off NumPy's threads, which would spin against the network's."""
    return np.matmul(vectors[:, None], query[:, None]).ravel()


def _model_or_path(model: Scorer | AnyPath | None) -> Scorer | Path | None:
    return model if model is None or isinstance(model, Scorer) else Path(model)
