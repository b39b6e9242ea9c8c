"""Photos in, regions out.

A region's feature is DINOv2's patch tokens averaged over its box, followed by the photo's class
token. So the mean of a photo's regions, which is the model's whole-image slot, holds both.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import paddle
from PIL import Image
from pydantic import Field, model_validator

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import Settings, Share, validate
from ernie_vil.data.identity import FeatureIdentity
from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.formats.photos import Photo
from ernie_vil.formats.region_tsv import largest_classes
from ernie_vil.formats.regions import Regions
from ernie_vil.vision import geometry
from ernie_vil.vision.detr import Detr
from ernie_vil.vision.dinov2 import Dinov2

METHOD = "dinov2-box-pooling-1"
"""Change the number whenever the same settings and weights would give other features."""
NO_DETECTOR = "none"
# ImageNet's statistics, on which both networks were trained.
_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)


class ExtractorSettings(Settings):
    detector: str = "facebook/detr-resnet-50"
    """A DETR checkpoint by hub name or folder, or `none` for a grid of boxes without classes."""
    encoder: str = "facebook/dinov2-small"
    """A DINOv2 checkpoint by hub name or folder."""
    size: Annotated[int, Field(ge=28, le=1400)] = 224
    """Photos are squeezed to a square of this side: a multiple of the encoder's patch, 14."""
    min_regions: Annotated[int, Field(ge=1, le=1024)] = 10
    """From the paper."""
    max_regions: Annotated[int, Field(ge=1, le=1024)] = 36
    """From the paper."""
    threshold: Share = 0.2
    """The class probability above which a box is kept (from the paper)."""

    @model_validator(mode="after")
    def _check_limits(self) -> "ExtractorSettings":
        if self.min_regions > self.max_regions:
            raise ValueError(f"min_regions is above max_regions ({self.max_regions})")
        return self


class _Proposals(NamedTuple):
    boxes: np.ndarray
    class_ids: np.ndarray | None = None
    class_probs: np.ndarray | None = None


class Extractor:
    """Each network is loaded when first needed. After `load`, threads may share an extractor."""

    def __init__(self, settings: ExtractorSettings | None = None) -> None:
        self.settings = settings or ExtractorSettings()
        self._encoder_files = Checkpoint.fetch(self.settings.encoder, "dinov2")
        self._detector_files = None
        if self.settings.detector.lower() != NO_DETECTOR:
            self._detector_files = Checkpoint.fetch(self.settings.detector, "detr")

    @classmethod
    def from_identity(cls, identity: FeatureIdentity, source: Path | None = None) -> "Extractor":
        """The extractor that made the features of a store or model, found at `source`."""
        stored = identity.extractor or {}
        if stored.get("method") != METHOD:
            raise InputError(
                "its features were not made by this version's `ernie-vil extract`",
                source,
                remedy="Give stored features from the same extractor in place of photos.",
            )
        values = {key: stored[key] for key in ExtractorSettings.model_fields if key in stored}
        extractor = cls(validate(ExtractorSettings, values | stored.get("names", {}), source))
        identity.require_compatible(extractor.identity, source)
        return extractor

    @cached_property
    def identity(self) -> FeatureIdentity:
        """All that decides the features. Boxes that the user gives are no part of it."""
        settings, detector = self.settings, self._detector_files
        extractor = {
            "method": METHOD,
            "names": {
                "detector": _lasting_name(settings.detector) if detector else NO_DETECTOR,
                "encoder": _lasting_name(settings.encoder),
            },
            "detector_sha256": detector.digest if detector else None,
            "encoder_sha256": self._encoder_files.digest,
            **settings.model_dump(exclude={"detector", "encoder"}),
        }
        feature_size = 2 * self._encoder_files.config.get("hidden_size", 768)
        if detector is None:
            return FeatureIdentity(extractor=extractor, feature_size=feature_size)
        # Transformers leaves its default of two unnamed classes out of config.json.
        names = detector.config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        return FeatureIdentity(
            extractor=extractor,
            feature_size=feature_size,
            class_size=len(names),
            class_target="distribution",
            class_names=tuple(names[index] for index in sorted(names, key=int)),
        )

    def load(self, *, detector: bool = True) -> None:
        _ = self._encoder, detector and self._detector

    @property
    def shrink_to(self) -> int:
        """For `decode_photo`: twice the working size, so every format ends on the same filter."""
        return 2 * self.settings.size

    def prepare(self, photo: np.ndarray | Photo) -> Photo:
        """The photo at the working size. It is small, so many can wait for a batch."""
        if isinstance(photo, np.ndarray):
            if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
                raise InputError(
                    f"a photo is a {photo.dtype} array of shape {list(photo.shape)}",
                    remedy="Give uint8 RGB values of shape [height, width, 3].",
                )
            photo = Photo(photo, photo.shape[1], photo.shape[0])
        square = (self.settings.size, self.settings.size)
        resized = Image.fromarray(photo.pixels).resize(square, Image.Resampling.BICUBIC)
        return photo._replace(pixels=np.asarray(resized))

    def describe(
        self, photos: Sequence[np.ndarray | Photo], boxes: Sequence[np.ndarray] | None = None
    ) -> list[Regions]:
        """Regions of each upright RGB photo, with its position in `photos` as `image_id`.

        `boxes` holds, for each photo, [N, 4] x1, y1, x2, y2 in its pixels. They take the place of
        the detector's, keep their order and get no classes.
        """
        if boxes is not None and len(boxes) != len(photos):
            problem = f"{len(photos)} photos came with {len(boxes)} lists of boxes"
            raise InputError(problem, remedy="Give one list of boxes for each photo.")
        described = []
        for start in range(0, len(photos), self.batch_size):
            batch = [self.prepare(photo) for photo in photos[start : start + self.batch_size]]
            pixels = (np.stack([photo.pixels for photo in batch]) - _MEAN) / _DEVIATION
            proposed = self._propose(pixels) if boxes is None else []
            for index, (photo, tokens) in enumerate(zip(batch, self._encoder(pixels), strict=True)):
                frame = np.array([photo.width, photo.height] * 2, np.float32)
                if boxes is None:
                    found = proposed[index]._replace(boxes=proposed[index].boxes * frame)
                else:
                    found = _Proposals(_checked(boxes[start + index]))
                pooled = geometry.pooling_shares(found.boxes / frame, self._encoder.side)
                # einsum keeps this small product away from NumPy's own pool of threads.
                pooled = np.einsum("bp,pw->bw", pooled, tokens[1:])
                described.append(
                    Regions(
                        image_id=str(start + index),
                        width=photo.width,
                        height=photo.height,
                        boxes=found.boxes.astype(np.float32),
                        features=np.hstack([pooled, np.broadcast_to(tokens[0], pooled.shape)]),
                        class_ids=found.class_ids,
                        class_probs=found.class_probs,
                    )
                )
        return described

    @cached_property
    def batch_size(self) -> int:
        """Enough rows for full-speed products: on a CPU, more would only spill the cache."""
        photos_at_224 = 4 if on_cpu() else 64
        return max(1, photos_at_224 * 224**2 // max(224, self.settings.size) ** 2)

    @cached_property
    def _encoder(self) -> Dinov2:
        return Dinov2(self._encoder_files, self.settings.size)

    @cached_property
    def _detector(self) -> Detr | None:
        return Detr(self._detector_files, self.settings.size) if self._detector_files else None

    def _propose(self, pixels: np.ndarray) -> list[_Proposals]:
        settings = self.settings
        if self._detector is None:
            return [_Proposals(geometry.grid(settings.min_regions))] * len(pixels)
        proposals = []
        for logits, centred in zip(*self._detector(pixels), strict=True):
            boxes = geometry.corners(centred)
            kept = geometry.choose(
                boxes,
                _softmax(logits)[:, :-1].max(axis=1),
                threshold=settings.threshold,
                fewest=settings.min_regions,
                most=settings.max_regions,
            )
            # Without "no object", which would be nearly all of a doubtful box's distribution.
            classes = largest_classes(_softmax(logits[kept, :-1]))
            proposals.append(_Proposals(boxes[kept], *classes))
        return proposals


def on_cpu() -> bool:
    """Paddle starts on a GPU whenever its build has one, and tensors follow it."""
    return paddle.get_device() == "cpu"


def _lasting_name(name: str) -> str:
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def _checked(given: np.ndarray) -> np.ndarray:
    boxes = np.asarray(given, np.float32)
    shaped = boxes.ndim == 2 and boxes.shape[1] == 4
    if not shaped or not np.isfinite(boxes).all() or (boxes[:, 2:] < boxes[:, :2]).any():
        remedy = "Give an [N, 4] array of x1, y1, x2, y2, with x1 <= x2 and y1 <= y2."
        raise InputError("a photo's boxes are not rows of two corners", remedy=remedy)
    return boxes


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
