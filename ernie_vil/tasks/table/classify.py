"""`task: classify`: one label for a text and its photos, as in Hateful Memes, SNLI-VE or NLVR2."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import paddle.nn.functional as F
from paddle import Tensor
from scipy.special import softmax

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.formats.tables import Columns, Row
from ernie_vil.metrics.auroc import macro_auroc
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.tasks.table.task import TableTask

MAX_LABELS = 10_000


class Classify(TableTask):
    """Labels match in any letter case, since spreadsheets turn True into TRUE."""

    labels: ClassVar[Columns] = {"label": ("gold_label", "class", "category")}
    head = "classify"

    def outputs(self, rows: Iterable[Row]) -> Sequence[str]:
        spellings: dict[str, str] = {}
        for row in rows:
            spellings.setdefault(row.id("label").casefold(), row.id("label"))
        if not 2 <= len(spellings) <= MAX_LABELS:
            problem = f"the training rows have the labels {list_some(spellings.values())}"
            remedy = f"Give 2 to {MAX_LABELS:,} labels, or name their column in table.columns."
            raise InputError(problem, row.path, remedy=remedy)
        return [spellings[key] for key in sorted(spellings)]

    def target(self, row: Row) -> int:
        if (label := row.id("label")).casefold() not in self._numbers:
            remedy = f"Correct it to one of {list_some(self.names, 20)}, or remove the row."
            raise row.error(f"the label {label} is not among the training labels", remedy)
        return self._numbers[label.casefold()]

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(logits, targets, reduction="none")

    def metrics(
        self, logits: np.ndarray, targets: np.ndarray, photos: Sequence[str]
    ) -> Mapping[str, Any]:
        metrics = percent_report(logits.argmax(1) == targets, photos)
        if len(set(targets.tolist())) > 1:
            probabilities = softmax(logits.astype(np.float64), 1)
            metrics["auroc"] = round(100 * macro_auroc(probabilities, targets), 2)
        metrics["majority_accuracy"] = round(100 * np.bincount(targets).max() / len(targets), 2)
        return metrics

    def prediction(self, logits: np.ndarray) -> Mapping[str, Any]:
        chances = zip(self.names, softmax(logits).tolist(), strict=True)
        probabilities = {f"probability_{name}": round(chance, 6) for name, chance in chances}
        return {"prediction": self.names[int(logits.argmax())], **probabilities}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name.casefold(): number for number, name in enumerate(self.names)}
