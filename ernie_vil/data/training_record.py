"""What a model was trained on, by digests of content, so that renaming or copying hides nothing.

A record is a sorted set of 64-bit digests for each kind of example:
    photos      every photo that any stage saw
    captions    the photos whose captions it learned from
    questions, expressions, vcr     a photo together with the text about it
    pages, texts, pairs             the labelled examples of LiLT, PIXEL and Pix2Struct
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.model_folder import find_model, require_format

FILE = "trained_on.safetensors"
FORMAT_VERSION = 1
PHOTOS, CAPTIONS = "photos", "captions"
TOLERATED_SHARE = 0.005
"""Public data sets repeat a few photos across their splits. So few are counted, not refused."""

Digests = Mapping[str, np.ndarray]
"""By kind, a uint64 for each example of a split."""


def digest_of(*parts: bytes | str | int) -> int:
    digest = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else str(part).encode(errors="surrogatepass")
        digest.update(len(content).to_bytes(8, "little") + content)
    return int.from_bytes(digest.digest()[:8], "little")


def as_digests(values: Iterable[int]) -> np.ndarray:
    return np.fromiter(values, np.uint64)


@dataclass(frozen=True)
class Overlap:
    """How much of a split a model has been trained on."""

    examples: int
    total: int
    photos: int = 0
    """The split's photos that training saw, perhaps with other texts or for another task."""

    @property
    def flatters(self) -> bool:
        return self.examples > TOLERATED_SHARE * self.total

    def refuse(self, split: object, model: Path | None, remedy: str) -> None:
        if self.flatters:
            problem = (
                f"{self.examples:,} of the {self.total:,} examples of {split} are also in the "
                "model's training data, so a score on them would flatter it"
            )
            raise InputError(problem, model, remedy=remedy)

    def marks(self) -> dict[str, object]:
        """What to add to a figure."""
        found: dict[str, object] = {}
        if self.examples:
            found["trained_on"] = f"{self.examples:,} of these {self.total:,} examples"
        if self.photos:
            found["photos_seen_in_training"] = self.photos
        return found


@dataclass(frozen=True)
class TrainingRecord:
    kinds: Digests = field(default_factory=dict)

    @classmethod
    def read(cls, model: str | os.PathLike | None) -> "TrainingRecord":
        """That of a folder or hub name. It is empty, and false, for a model that keeps none."""
        if not model or not (os.path.isdir(model) or hub.is_name(os.fspath(model))):
            return cls()
        if not (path := find_model(model) / FILE).exists():
            return cls()
        try:
            with safetensors.safe_open(path, "numpy") as file:
                values = {"format_version": int((file.metadata() or {})["format_version"])}
                require_format(values, path, "training record", FORMAT_VERSION)
                return cls({kind: file.get_tensor(kind) for kind in file.keys()})  # noqa: SIM118
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"damaged ({error})", path, remedy="Copy the model again.") from None

    def write(self, folder: Path) -> None:
        if self:
            header = {"format_version": str(FORMAT_VERSION)}
            (folder / FILE).write_bytes(safetensors.numpy.save(dict(self.kinds), header))

    def __bool__(self) -> bool:
        return bool(self.kinds)

    def adding(self, digests: Digests) -> "TrainingRecord":
        joined = {kind: np.union1d(self._of(kind), new) for kind, new in digests.items()}
        return TrainingRecord({**self.kinds, **joined})

    def has(self, kind: str, digests: np.ndarray) -> np.ndarray:
        """For each digest, whether the model was trained on it."""
        return np.isin(digests, self._of(kind))

    def overlap(self, digests: Digests) -> Overlap:
        seen = [self.has(kind, values) for kind, values in digests.items() if kind != PHOTOS]
        photos = self.has(PHOTOS, np.unique(digests.get(PHOTOS, as_digests(()))))
        return Overlap(sum(int(x.sum()) for x in seen), sum(map(len, seen)), int(photos.sum()))

    def _of(self, kind: str) -> np.ndarray:
        return self.kinds.get(kind, as_digests(()))
