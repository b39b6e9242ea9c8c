"""What evaluating a run found, in a form that is the same for every task."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ernie_vil.app.pictures.boxes import Frame, Mark
from ernie_vil.formats.regions import Regions
from ernie_vil.tasks.base import Metrics

T = TypeVar("T")


@dataclass(frozen=True)
class Figure:
    photo: str | None
    """None for the original's rows, which do not name their photos."""
    frame: Frame
    label: str = ""
    marks: Sequence[Mark] = ()

    @classmethod
    def of(cls, regions: Regions, label: str = "") -> "Figure":
        return cls(regions.image_id, (regions.width, regions.height), label)


@dataclass(frozen=True)
class Mistake:
    text: str
    facts: dict[str, str]
    figures: Sequence[Figure]
    place: str = ""
    """The file and line of the example."""


@dataclass(frozen=True)
class Mistakes:
    title: str
    order: str
    """Says what makes one worse than another."""
    worst: Sequence[Mistake]


@dataclass(frozen=True)
class Findings:
    metrics: Metrics
    mistakes: Sequence[Mistakes] = field(default_factory=list)


def one_a_photo(ranked: Iterable[tuple[T, Hashable]], count: int) -> list[T]:
    """The first `count` of (item, photo), so that one odd photo does not fill the page."""
    first: dict[Hashable, T] = {}
    for item, photo in ranked:
        if len(first) == count:
            break
        first.setdefault(photo, item)
    return list(first.values())
