"""The two ways to describe a photo's boxes. Boxes are x1, y1, x2, y2 as shares of the photo."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from PIL import Image

from ernie_vil.data.identity import TOWER_METHOD
from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.towers.siglip import Towers
from ernie_vil.vision import geometry

if TYPE_CHECKING:
    from ernie_vil.vision.networks.dinov2 import Dinov2

DINOV2_METHOD = "dinov2-box-pooling-1"
"""Change the number whenever the same settings and weights would give other features."""
# ImageNet's statistics, on which DINOv2 and DETR were trained.
_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)


class Described(NamedTuple):
    features: np.ndarray
    """[boxes, feature_size]"""
    vector: np.ndarray | None = None


class BoxEncoder(Protocol):
    method: str
    feature_size: int
    shrink_to: int
    """The shortest side worth decoding."""

    @property
    def digest(self) -> str: ...

    @property
    def on_gpu(self) -> bool: ...

    def load(self) -> None: ...

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """The photo, no larger than is needed. Preparing it again changes nothing."""

    def describe(
        self, photos: Sequence[np.ndarray], boxes: Sequence[np.ndarray], *, crops: bool
    ) -> list[Described]: ...


class Dinov2Boxes:
    """DINOv2's patch tokens averaged over the box, followed by the photo's class token."""

    method = DINOV2_METHOD

    def __init__(self, files: Checkpoint, size: int) -> None:
        self._files, self._size = files, size
        self.feature_size = 2 * files.config.get("hidden_size", 768)
        self.shrink_to = 2 * size  # so that every format ends on the same filter

    @property
    def digest(self) -> str:
        return self._files.digest

    @property
    def on_gpu(self) -> bool:
        from ernie_vil.towers.paddle_runtime import has_gpu

        return has_gpu()

    def load(self) -> None:
        _ = self._network

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        return _squeezed(pixels, self._size)

    def describe(
        self, photos: Sequence[np.ndarray], boxes: Sequence[np.ndarray], *, crops: bool
    ) -> list[Described]:
        described = []
        for tokens, own in zip(self._network(normalised(photos, self._size)), boxes, strict=True):
            shares = geometry.pooling_shares(own, self._network.side)
            # einsum keeps this small product away from NumPy's own pool of threads.
            pooled = np.einsum("bp,pw->bw", shares, tokens[1:])
            described.append(
                Described(np.hstack([pooled, np.broadcast_to(tokens[0], pooled.shape)]))
            )
        return described

    @cached_property
    def _network(self) -> "Dinov2":
        from ernie_vil.vision.networks.dinov2 import Dinov2

        return Dinov2(self._files, self._size)


class TowerBoxes:
    """A vision tower's vector of the photo, and one in the same space for each box.

    A box's vector comes from the patches under it, through the tower's pooling head, which costs
    next to nothing. With `crops`, the box is cut out and embedded as a photo of its own.
    """

    method = TOWER_METHOD

    def __init__(self, towers: Towers) -> None:
        self._towers = towers
        self.feature_size, self.shrink_to = towers.width, 2 * towers.size

    @property
    def digest(self) -> str:
        return self._towers.digest

    @property
    def on_gpu(self) -> bool:
        return self._towers.precision == "float16"

    def load(self) -> None:
        self._towers.network("vision")

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        down, across = (max(1, side // self.shrink_to) for side in pixels.shape[:2])
        return np.asarray(Image.fromarray(pixels).reduce((across, down)))

    def describe(
        self, photos: Sequence[np.ndarray], boxes: Sequence[np.ndarray], *, crops: bool
    ) -> list[Described]:
        towers, images = self._towers, list(map(Image.fromarray, photos))
        if crops:
            return [self._cropped(image, own) for image, own in zip(images, boxes, strict=True)]
        shares = np.ones((len(boxes), max(map(len, boxes)), towers.side**2), np.float32)
        for rows, own in zip(shares, boxes, strict=True):
            rows[: len(own)] = geometry.pooling_shares(own, towers.side)
        pooled = towers.encode_photos(np.stack(list(map(towers.resize, images))), shares)
        return [
            Described(rows[1 : 1 + len(own)], rows[0])
            for rows, own in zip(pooled, boxes, strict=True)
        ]

    def _cropped(self, image: Image.Image, boxes: np.ndarray) -> Described:
        towers, frame = self._towers, np.array(image.size)
        starts = (boxes[:, :2] * frame).clip(0, frame - 1)
        corners = np.hstack([starts, (boxes[:, 2:] * frame).clip(starts + 1, frame)])
        crops = [towers.resize(image, box) for box in (None, *map(tuple, corners.tolist()))]
        size = len(crops) if self.on_gpu else 1
        batches = (np.stack(crops[start : start + size]) for start in range(0, len(crops), size))
        vectors = np.concatenate([towers.encode_photos(batch)[:, 0] for batch in batches])
        return Described(vectors[1:], vectors[0])


def normalised(photos: Sequence[np.ndarray], size: int) -> np.ndarray:
    """[photos, size, size, 3], as DINOv2 and DETR read them."""
    return (np.stack([_squeezed(photo, size) for photo in photos]) - _MEAN) / _DEVIATION


def _squeezed(pixels: np.ndarray, size: int) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC))
