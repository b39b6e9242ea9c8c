"""Picking one split from a file that holds several, and telling whether it can be scored."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.formats.tables import Row

logger = logging.getLogger(__name__)

_SAME_AS = {"dev": "val", "valid": "val", "validation": "val", "training": "train"}


class NoSplitsError(InputError):
    """A split was asked of a file that does not say which split its rows are in."""


class SplitFilter:
    """`dev` is `val`, `test_A` is `testA`, and `train` takes in Karpathy's `restval`."""

    def __init__(self, split: str | None, path: Path) -> None:
        self._split, self._path = split, path
        self._verdicts: dict[str, bool] = {}
        self._counts: Counter[str] = Counter()
        self._unlabelled: Row | None = None

    def keeps(self, row: Row) -> bool:
        if self._split is None:
            return True
        if "split" not in row.values:
            self._unlabelled = self._unlabelled or row
            return True
        label = row.text("split")
        if label not in self._verdicts:
            wanted, found = _plain(self._split), _plain(label)
            self._verdicts[label] = found == wanted or (wanted, found) == ("train", "restval")
        self._counts[label] += 1
        return self._verdicts[label]

    def finish(self) -> None:
        """Call after the last row. A whole file taken as each split would train on the test."""
        if self._split is None:
            return
        if not self._verdicts:
            problem = f"has no column split, so its {self._split} rows cannot be picked"
            remedy = (
                "Add that column, or ask for no split. A recipe's `images` can list the photos."
            )
            raise NoSplitsError(problem, self._path, remedy=remedy)
        if self._unlabelled:
            raise self._unlabelled.error("no split, though other rows have one", "Add it.")
        if not any(self._verdicts.values()):
            remedy = f"Choose from: {', '.join(sorted(self._verdicts))}."
            raise InputError(f"has no split {self._split}", self._path, remedy=remedy)
        # The rarest first, since a mistyped label is in no split at all.
        counts = [f"{label} {count:,}" for label, count in reversed(self._counts.most_common())]
        logger.info(f"{self._path}: took {self._split}. Rows by split: {list_some(counts, 8)}")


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
    name = re.sub(r"[\s_-]|\.\s*$", "", unicodedata.normalize("NFKC", split)).casefold()
    return _SAME_AS.get(name, name)
