"""What VQA, referring expressions and table tasks share: an example is a text about a photo."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.annotations import Annotations
from ernie_vil.data.epochs import Draw
from ernie_vil.data.packing import Images, PackedBatch, Texts, distinct
from ernie_vil.engine.task import Validation
from ernie_vil.formats.regions import Regions
from ernie_vil.model.building import require_features
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.upload import upload
from ernie_vil.tasks.base import TwoStreamTask, require_length
from ernie_vil.tasks.recipe import Recipe


@dataclass(frozen=True)
class Example:
    tokens: np.ndarray
    """With [CLS] and [SEP]."""
    regions: Regions
    targets: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    """From 0 to 1: one for each answer, or for the whole image and then each region."""
    more_photos: Sequence[Regions] = ()


@dataclass(frozen=True)
class Examples:
    """Examples by index, made when they are asked for."""

    count: int
    load: Callable[[int], Example]
    describe: Callable[[int], str] = str
    key: str = ""
    """A digest of their content."""


@dataclass(frozen=True)
class Inputs:
    batch: PackedBatch
    targets: np.ndarray
    """float32, in the shape of the logits."""


class AnnotatedTask(TwoStreamTask[Draw, Inputs]):
    def __init__(
        self,
        model: ErnieVil,
        recipe: Recipe,
        examples: Examples,
        validate: Callable[[], Validation] | None = None,
    ) -> None:
        super().__init__(model, recipe)
        self.examples, self.data_key, self._validate = examples, examples.key, validate
        self.max_regions = recipe.data.max_regions
        self.shuffle(examples.count, recipe.train)

    def describe(self, example: Draw) -> str:
        return self.examples.describe(example.item)

    def validate(self) -> Validation | None:
        return self._validate() if self._validate else None


def pack(examples: Sequence[Example], max_regions: int) -> PackedBatch:
    """A pair for each photo of each example. Pairs with one `Regions` object share its work."""
    pairs = [
        (text, photo)
        for text, example in enumerate(examples)
        for photo in (example.regions, *example.more_photos)
    ]
    regions = {id(photo): photo for _, photo in pairs}
    images, image_of = distinct([id(photo) for _, photo in pairs])
    return PackedBatch(
        Texts.pack([example.tokens for example in examples]),
        Images.pack([regions[image] for image in images], max_regions),
        np.column_stack([[text for text, _ in pairs], image_of]),
    )


def summed_cross_entropy(logits: Tensor, targets: np.ndarray) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, upload(targets), reduction="sum")


def require_readable(model: ErnieVil, rows: Annotations[Any]) -> None:
    require_length(model, rows.data.max_length)
    require_features(model, rows.identity, rows.features_path)
    rows.report_cuts(model.tokenizer)


def describe_place(rows: Annotations[Any], item: int) -> str:
    return "{}:{}".format(*rows.place(item))
