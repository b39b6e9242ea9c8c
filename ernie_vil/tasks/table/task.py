"""The interface of a task over a table. `ernie_vil.TableTask` is its public name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from paddle import Tensor
from pydantic import Field

from ernie_vil.core.settings import OneOrMore, Settings
from ernie_vil.formats.tables import Columns, Row
from ernie_vil.tasks.recipe import Recipe


class TableSettings(Settings):
    photos: OneOrMore[str] = Field(default=("image",), min_length=1, max_length=8)
    """The column that names a row's photo, or several columns if a text is about several."""
    photo_suffixes: OneOrMore[str] = ()
    """For NLVR2, `[-img0.png, -img1.png]`: each replaces the last `-part` of one photo column."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The table's own names for `text`, `id` and the label columns, such as `{text: claim}`."""
    best_metric: str | None = None
    """The metric that picks the best checkpoint. By default, the task's first."""
    control: Literal["text_only", "shuffled_photos"] | None = None
    """Hide the photos, or give each row another row's, to see how much they matter."""

    @property
    def photo_count(self) -> int:
        return len(self.photo_suffixes or self.photos)


class TableRecipe(Recipe):
    table: TableSettings = Field(default_factory=TableSettings)


class TableTask(ABC):
    """Trains a small head, and the encoder under it, on rows of a photo, a text and labels.

    The head has one output for each name that `outputs` returns. A model folder describes it
    fully, so loading or exporting a trained model never imports the task's code.
    """

    labels: ClassVar[Sequence[str] | Columns] = ("label",)
    """The label columns. A mapping also gives other names that each may have."""
    lower_is_better: ClassVar[Sequence[str]] = ()
    """Those of the metrics that are errors."""
    Options: ClassVar[type[Settings]] = Settings
    """The task's own settings, which a recipe gives under `options`."""
    head: ClassVar[Literal["table", "classify"]] = "table"
    """`classify` promises that a softmax of the outputs is the probability of each label."""

    options: Any
    """The recipe's `Options`."""
    names: Sequence[str]
    """What `outputs` returned. It is set before the methods below `outputs` are called."""

    @abstractmethod
    def outputs(self, rows: Iterable[Row]) -> Sequence[str]:
        """The names of the head's outputs, given the training rows."""

    @abstractmethod
    def target(self, row: Row) -> Any:
        """A row's label, as a number or a list of numbers. Floats become float32."""

    @abstractmethod
    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Each row's loss, from logits [rows, outputs]. Further dimensions are summed."""

    @abstractmethod
    def metrics(
        self, logits: np.ndarray, targets: np.ndarray, photos: Sequence[str]
    ) -> Mapping[str, Any]:
        """The figures of a whole split. `photos` names each row's first, for resampling."""

    def prediction(self, logits: np.ndarray) -> Mapping[str, Any]:
        """One row's columns in the result file, from its logits [outputs]."""
        return dict(zip(self.names, logits.tolist(), strict=True))
