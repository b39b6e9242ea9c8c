"""Photos in, regions out: a detector or a grid gives boxes, and an encoder describes them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import Settings, Share, validate
from ernie_vil.data.identity import TOWER_METHOD, FeatureIdentity
from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.formats.photos import Photo
from ernie_vil.formats.region_tsv import largest_classes
from ernie_vil.formats.regions import Regions
from ernie_vil.towers import siglip
from ernie_vil.vision import geometry
from ernie_vil.vision.box_encoders import (
    DINOV2_METHOD,
    BoxEncoder,
    Dinov2Boxes,
    TowerBoxes,
    normalised,
)

if TYPE_CHECKING:
    from ernie_vil.vision.networks.detr import Detr

METHODS = (DINOV2_METHOD, TOWER_METHOD)
NO_DETECTOR = "none"


class ExtractorSettings(Settings):
    detector: str = "facebook/detr-resnet-50"
    """A DETR checkpoint by hub name or folder, or `none` for a grid of boxes without classes."""
    encoder: str = "facebook/dinov2-small"
    """A DINOv2, SigLIP or SigLIP 2 checkpoint by hub name or folder."""
    size: Annotated[int, Field(ge=28, le=1400)] = 224
    """The side of the square that the detector and DINOv2 read. SigLIP has its own."""
    min_regions: Annotated[int, Field(ge=1, le=1024)] = 10
    """From the paper."""
    max_regions: Annotated[int, Field(ge=1, le=1024)] = 36
    """From the paper."""
    threshold: Share = 0.2
    """The class probability above which a box is kept (from the paper)."""
    crops: bool = False
    """With SigLIP, embed each box as a photo of its own. It is slower, and better for pointing."""

    @model_validator(mode="after")
    def _check_limits(self) -> "ExtractorSettings":
        if self.min_regions > self.max_regions:
            raise ValueError(f"min_regions is above max_regions ({self.max_regions})")
        return self


def settings_of(identity: FeatureIdentity, source: Path | None) -> ExtractorSettings:
    """The settings that made the features of a store or model, found at `source`."""
    stored = identity.extractor or {}
    if stored.get("method") not in METHODS:
        raise InputError(
            "its features were not made by this version's `ernie-vil extract`",
            source,
            remedy="Give stored features from the same extractor in place of photos.",
        )
    values = {key: stored[key] for key in ExtractorSettings.model_fields if key in stored}
    return validate(ExtractorSettings, values | stored.get("names", {}), source)


def tower_cells(towers: str) -> ExtractorSettings:
    """A 4 x 4 grid: what search and scoring read."""
    return ExtractorSettings(encoder=towers, detector=NO_DETECTOR, min_regions=16)


def tower_crops(towers: str) -> ExtractorSettings:
    """Detected objects, each embedded alone: what pointing reads."""
    return ExtractorSettings(encoder=towers, size=448, min_regions=4, max_regions=12, crops=True)


class _Proposals(NamedTuple):
    boxes: np.ndarray
    class_ids: np.ndarray | None = None
    class_probs: np.ndarray | None = None


class Extractor:
    """Each network is loaded when first needed. After `load`, threads may share an extractor."""

    def __init__(self, settings: ExtractorSettings | None = None) -> None:
        self.settings = settings or ExtractorSettings()
        files = Checkpoint.fetch(self.settings.encoder, "dinov2", siglip.MODEL_TYPE)
        self.encoder: BoxEncoder
        if files.config["model_type"] == siglip.MODEL_TYPE:
            self.encoder = TowerBoxes(siglip.open_towers(self.settings.encoder))
        elif self.settings.crops:
            raise InputError("crops need a SigLIP encoder", remedy="Leave crops out.")
        else:
            self.encoder = Dinov2Boxes(files, self.settings.size)
        self._detector_files = None
        if self.settings.detector.lower() != NO_DETECTOR:
            self._detector_files = Checkpoint.fetch(self.settings.detector, "detr")

    @classmethod
    def from_identity(cls, identity: FeatureIdentity, source: Path | None = None) -> "Extractor":
        """The extractor that made the features of a store or model, found at `source`."""
        extractor = cls(settings_of(identity, source))
        identity.require_compatible(extractor.identity, source)
        return extractor

    @cached_property
    def identity(self) -> FeatureIdentity:
        """All that decides the features. Boxes that the user gives are no part of it."""
        settings, detector = self.settings, self._detector_files
        extractor = {
            "method": self.encoder.method,
            "names": {
                "detector": _lasting_name(settings.detector) if detector else NO_DETECTOR,
                "encoder": _lasting_name(settings.encoder),
            },
            "detector_sha256": detector.digest if detector else None,
            "encoder_sha256": self.encoder.digest,
            **settings.model_dump(exclude={"detector", "encoder", "crops"}),
            **({"crops": True} if settings.crops else {}),
        }
        feature_size = self.encoder.feature_size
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
        self.encoder.load()
        _ = detector and self._detector

    @property
    def shrink_to(self) -> int:
        """For `decode_photo`."""
        return self.encoder.shrink_to

    def prepare(self, photo: np.ndarray | Photo) -> Photo:
        """The photo at the working size. It is small, so many can wait for a batch."""
        if isinstance(photo, np.ndarray):
            if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
                raise InputError(
                    f"a photo is a {photo.dtype} array of shape {list(photo.shape)}",
                    remedy="Give uint8 RGB values of shape [height, width, 3].",
                )
            photo = Photo(photo, photo.shape[1], photo.shape[0])
        return photo._replace(pixels=self.encoder.prepare(photo.pixels))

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
        described: list[Regions] = []
        for start in range(0, len(photos), self.batch_size):
            batch = [self.prepare(photo) for photo in photos[start : start + self.batch_size]]
            pixels = [photo.pixels for photo in batch]
            frames = [np.array([photo.width, photo.height] * 2, np.float32) for photo in batch]
            if boxes is None:
                found = [
                    each._replace(boxes=each.boxes * frame)
                    for each, frame in zip(self._propose(pixels), frames, strict=True)
                ]
            else:
                found = [_Proposals(_checked(own)) for own in boxes[start : start + len(batch)]]
            shares = [each.boxes / frame for each, frame in zip(found, frames, strict=True)]
            encoded = self.encoder.describe(pixels, shares, crops=self.settings.crops)
            for photo, each, (features, vector) in zip(batch, found, encoded, strict=True):
                described.append(
                    Regions(
                        image_id=str(len(described)),
                        width=photo.width,
                        height=photo.height,
                        boxes=each.boxes.astype(np.float32),
                        features=features,
                        vector=vector,
                        class_ids=each.class_ids,
                        class_probs=each.class_probs,
                    )
                )
        return described

    @cached_property
    def batch_size(self) -> int:
        """Enough rows for full-speed products: on a CPU, more would only spill the cache."""
        if self.encoder.method == TOWER_METHOD and not self.encoder.on_gpu:
            return 1
        photos_at_224 = 64 if self.encoder.on_gpu else 4
        return max(1, photos_at_224 * 224**2 // max(224, self.settings.size) ** 2)

    @property
    def uses_paddle(self) -> bool:
        on_onnx = self.encoder.method == TOWER_METHOD and not self.encoder.on_gpu
        return not on_onnx or self._detector_files is not None

    @cached_property
    def _detector(self) -> "Detr | None":
        if self._detector_files is None:
            return None
        from ernie_vil.vision.networks.detr import Detr

        return Detr(self._detector_files, self.settings.size)

    def _propose(self, pixels: Sequence[np.ndarray]) -> list[_Proposals]:
        settings = self.settings
        if self._detector is None:
            return [_Proposals(geometry.grid(settings.min_regions))] * len(pixels)
        proposals = []
        for logits, centred in zip(*self._detector(normalised(pixels, settings.size)), strict=True):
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
