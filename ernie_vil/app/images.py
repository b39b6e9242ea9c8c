"""Whatever a caller gives as an image, turned into the regions that a model reads."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image

from ernie_vil.core.errors import InputError
from ernie_vil.core.runtime import thread_count
from ernie_vil.data.features import FeatureSource, open_features
from ernie_vil.data.identity import FeatureIdentity, require_readable_features
from ernie_vil.formats.photos import Photo, open_photo
from ernie_vil.formats.regions import Regions
from ernie_vil.vision import geometry
from ernie_vil.vision.extractor import Extractor, ExtractorSettings

Image = str | os.PathLike | bytes | np.ndarray | PIL.Image.Image | Photo | Regions
"""A file, its bytes, uint8 RGB pixels, or features. With a store open, a `str` is an id in it."""


def is_one_image(given: object) -> bool:
    if isinstance(given, np.ndarray):  # not a stack of photos, nor an array of names
        return given.ndim != 4 and given.dtype.kind not in "USO"
    return isinstance(given, Image)


def is_grid(regions: Regions) -> bool:
    """Whether these are a vision tower's cells, rather than objects."""
    cells = geometry.grid(len(regions.boxes)) * ([regions.width, regions.height] * 2)
    same = cells.shape == regions.boxes.shape and np.allclose(cells, regions.boxes, atol=0.01)
    return regions.vector is not None and len(cells) > 1 and same


class ImageReader:
    """The extractor is loaded with the first photo, so stored features need no download."""

    def __init__(
        self,
        identity: FeatureIdentity | None,
        feature_size: int,
        folder: Path,
        features: Sequence[Path] = (),
        *,
        detecting: ExtractorSettings | None = None,
    ) -> None:
        """With `detecting`, photos go through that extractor, and so do those behind grid cells."""
        self.identity, self._size, self._folder = identity, feature_size, folder
        self._paths, self._detecting = features, detecting
        self._extractor: Extractor | None = None
        self._lock = threading.RLock()
        self.store: FeatureSource | None = None
        if features:
            self.store = open_features(features)
            self.require_readable(self.store.identity, features[0])

    def require_readable(self, features: FeatureIdentity, path: Path) -> None:
        require_readable_features(self.identity, self._size, features, path)

    @property
    def extractor(self) -> Extractor:
        with self._lock:
            if self._extractor is None:
                if self.identity is None:
                    problem = "this model does not say which extractor made its features"
                    remedy = "Give stored features from its own detector in place of photos."
                    raise InputError(problem, self._folder, remedy=remedy)
                self._extractor = (
                    Extractor(self._detecting)
                    if self._detecting
                    else Extractor.from_identity(self.identity, self._folder)
                )
            return self._extractor

    def read(
        self, images: Sequence[Image], boxes: Sequence[np.ndarray] | None = None
    ) -> list[Regions]:
        if boxes is not None and len(boxes) != len(images):
            problem = f"{len(images)} photos came with {len(boxes)} lists of boxes"
            raise InputError(problem, remedy="Give one list of boxes for each photo.")
        if self._detecting:
            images = [
                it.photo if isinstance(it, Regions) and it.photo is not None else it
                for it in images
            ]
        found = self._stored(images)
        if found and boxes is not None:
            problem = "stored features cannot be given other boxes"
            raise InputError(problem, remedy="Give the photo itself.")
        if self._detecting and any(map(is_grid, found.values())):
            problem = "these features are a grid of cells, with no objects to point at"
            raise InputError(problem, remedy="Give the photo itself.")
        if not (waiting := [at for at in range(len(images)) if at not in found]):
            return [found[at] for at in range(len(images))]
        extractor = self.extractor

        def describe(batch: Sequence[int]) -> None:
            photos = [self._decode(images[at]) for at in batch]
            own_boxes = None if boxes is None else [boxes[at] for at in batch]
            with self._lock if extractor.uses_paddle else nullcontext():
                described = extractor.describe(photos, own_boxes)
            for at, regions in zip(batch, described, strict=True):
                image = images[at]
                is_file = isinstance(image, str | os.PathLike)
                source = Path(image).absolute() if is_file else image  # type: ignore[arg-type]
                photo = source if boxes is None and is_grid(regions) else None
                found[at] = replace(regions, image_id=str(image) if is_file else "", photo=photo)

        size = extractor.batch_size
        batches = [waiting[start : start + size] for start in range(0, len(waiting), size)]
        if extractor.uses_paddle or len(batches) == 1:
            list(map(describe, batches))
        else:  # the vision tower takes one core for a photo
            with ThreadPoolExecutor(thread_count()) as pool:
                list(pool.map(describe, batches))
        return [found[at] for at in range(len(images))]

    def _stored(self, images: Sequence[Image]) -> dict[int, Regions]:
        found = {at: self._checked(it) for at, it in enumerate(images) if isinstance(it, Regions)}
        names = {at: name for at, name in enumerate(images) if isinstance(name, str)}
        if self.store is not None and names:
            for at, position in zip(names, self.store.find(list(names.values())), strict=True):
                if position < 0:
                    remedy = "Check the id. From Python, give a photo's file as a pathlib.Path."
                    raise InputError(f"holds no image {names[at]}", self._paths[0], remedy=remedy)
                found[at] = self.store.read(int(position))
        return found

    def _checked(self, regions: Regions) -> Regions:
        count, size = len(regions.boxes), self._size
        shapes = regions.boxes.shape, regions.features.shape
        if shapes != ((count, 4), (count, size)) or min(regions.width, regions.height) <= 0:
            problem = (
                f"regions have boxes {list(shapes[0])} and features {list(shapes[1])} "
                f"in a photo of {regions.width} x {regions.height}"
            )
            raise InputError(problem, remedy=f"Give boxes [N, 4] and features [N, {size}].")
        if self.identity and self.identity.from_tower and regions.vector is None:
            remedy = "Use what this model's `regions` gives, with its `vector`."
            raise InputError("regions lack the vision tower's vector of the photo", remedy=remedy)
        return regions

    def _decode(self, image: Image) -> Photo:
        extractor = self.extractor
        image = open_photo(image, extractor.shrink_to)
        if not isinstance(image, np.ndarray | Photo):
            remedy = "Give a path, bytes, an RGB array, a PIL image, Regions, or an id as a str."
            raise InputError(f"an image is of type {type(image).__name__}", remedy=remedy)
        return extractor.prepare(image)
