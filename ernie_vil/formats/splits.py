"""Picking one split from a file that holds several, and telling whether it can be scored."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ernie_vil.core.errors import InputError
from ernie_vil.formats.tables import Row

logger = logging.getLogger(__name__)

_SAME_AS = {"dev": "val", "valid": "val", "validation": "val", "training": "train"}


class SplitFilter:
    """`dev` is `val`, `test_A` is `testA`, and `train` takes in Karpathy's `restval`."""

    def __init__(self, split: str | None, path: Path) -> None:
        self._split, self._path = split, path
        self._verdicts: dict[str, bool] = {}

    def keeps(self, row: Row) -> bool:
        """Rows of a file without a `split` column are all kept."""
        if self._split is None or "split" not in row.values:
            return True
        label = row.text("split")
        if label not in self._verdicts:
            wanted, found = _plain(self._split), _plain(label)
            self._verdicts[label] = found == wanted or (wanted, found) == ("train", "restval")
        return self._verdicts[label]

    def require_some(self) -> None:
        """Call after the last row."""
        if self._verdicts and not any(self._verdicts.values()):
            remedy = f"Choose from: {', '.join(sorted(self._verdicts))}."
            raise InputError(f"has no split {self._split}", self._path, remedy=remedy)


class Example(Protocol):
    @property
    def is_labelled(self) -> bool: ...

    @property
    def line(self) -> int: ...


def has_labels(examples: Sequence[Example], path: Path) -> bool:
    """Whether accuracy can be computed. A split with labels on only some examples is an error."""
    unlabelled = [example for example in examples if not example.is_labelled]
    if len(unlabelled) == len(examples):
        logger.info(f"{path} has no labels, so there is no accuracy to report")
        return False
    if unlabelled:
        problem = f"{len(unlabelled):,} of {len(examples):,} examples have no label, as this one"
        raise InputError(problem, path, unlabelled[0].line, "Label them, or remove them.")
    return True


def _plain(split: str) -> str:
    name = re.sub(r"[\s_-]", "", split).casefold()
    return _SAME_AS.get(name, name)
