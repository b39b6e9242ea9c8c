"""Packed batches: distinct texts, distinct images and the pairs to encode, with no padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ernie_vil.formats.regions import Regions

WHOLE_IMAGE = np.array([0, 0, 1, 1, 1], np.float32)


@dataclass(frozen=True)
class Texts:
    tokens: np.ndarray
    """int64 [T], each text with its [CLS] and [SEP]."""
    segments: np.ndarray
    """int64 [T]."""
    lengths: np.ndarray
    masked: bool = False
    """Whether words were hidden or replaced, to be predicted."""

    @classmethod
    def pack(
        cls, tokens: Sequence[np.ndarray], segments: Sequence[np.ndarray] | None = None
    ) -> "Texts":
        packed = np.concatenate(tokens, dtype=np.int64)
        return cls(
            packed,
            np.zeros_like(packed) if segments is None else np.concatenate(segments, dtype=np.int64),
            np.array([len(text) for text in tokens]),
        )


@dataclass(frozen=True)
class Images:
    features: np.ndarray
    """float32 [R, D]. Each image's first row is the whole image."""
    locations: np.ndarray
    """float32 [R, 5]: corners and area, as fractions of the image."""
    lengths: np.ndarray

    @classmethod
    def pack(cls, images: Sequence[Regions], max_slots: int | list[int] | None = None) -> "Images":
        """Slot 0 is the image's own vector, or else the mean of all of its regions."""
        lengths = np.array([len(image.boxes) + 1 for image in images])
        lengths = lengths.clip(max=max_slots) if max_slots else lengths
        features = np.empty((lengths.sum(), images[0].features.shape[1]), np.float32)
        locations = np.empty((lengths.sum(), 5), np.float32)
        for image, end, length in zip(images, np.cumsum(lengths), lengths, strict=True):
            first = end - length
            regions = image.features.astype(np.float32, copy=False)
            if image.vector is not None:
                features[first] = image.vector
            else:
                features[first] = regions.mean(0) if len(regions) else 0
            features[first + 1 : end] = regions[: length - 1]
            locations[first] = WHOLE_IMAGE
            locations[first + 1 : end] = locate(image)[: length - 1]
        return cls(features, locations, lengths)


@dataclass(frozen=True)
class PackedBatch:
    texts: Texts
    images: Images
    pairs: np.ndarray
    """int64 [P, 2]: an index into the texts and one into the images."""

    @classmethod
    def one_to_one(cls, texts: Texts, images: Images) -> "PackedBatch":
        return cls(texts, images, np.arange(len(texts.lengths)).repeat(2).reshape(-1, 2))


def locate(image: Regions) -> np.ndarray:
    """[N, 5]: x1/W, y1/H, x2/W, y2/H and the share of the image that the box covers."""
    corners = image.boxes / np.array([image.width, image.height] * 2, np.float32)
    area = (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])
    return np.column_stack([corners, area])


def distinct(items: Sequence[int] | np.ndarray) -> tuple[list[int], np.ndarray]:
    """The distinct items in order of first use, and each item's index among them."""
    index: dict[int, int] = {}
    places = [index.setdefault(int(item), len(index)) for item in items]
    return list(index), np.array(places, np.int64)
