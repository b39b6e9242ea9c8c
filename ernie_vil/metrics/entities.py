"""Entities from IOB tags, and micro-averaged F1 as seqeval's default mode computes it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, Protocol

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.formats.tags import OUTSIDE, Span, spans_of


class Kinded(Hashable, Protocol):
    """Any hashable entity."""

    @property
    def kind(self) -> str: ...


def tags_of(spans: Iterable[Span], length: int) -> list[str]:
    """IOB2 tags for spans that do not overlap."""
    tags = [OUTSIDE] * length
    for kind, start, end in spans:
        tags[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
    return tags


def require_known_labels(given: Collection[str], known: Collection[str]) -> None:
    """Labels of another kind would score 0, and look like a bad model."""
    if given and set(given).isdisjoint(known):
        problem = f"the model has none of the labels {list_some(sorted(given))}"
        remedy = f"Check the file, or rename them. The model has {list_some(sorted(known))}."
        raise InputError(problem, remedy=remedy)


def set_scores(gold: Collection[Hashable], predicted: Collection[Hashable]) -> dict[str, float]:
    """Precision, recall and F1 in percent, all 0 without a hit, and the number of gold items."""
    wanted, given = set(gold), set(predicted)
    hits = len(wanted & given)
    return {
        "precision": 100 * hits / max(len(given), 1),
        "recall": 100 * hits / max(len(wanted), 1),
        "f1": 200 * hits / max(len(wanted) + len(given), 1),
        "support": len(wanted),
    }


def span_scores(
    gold: Iterable[Iterable[Kinded]], predicted: Iterable[Iterable[Kinded]]
) -> dict[str, Any]:
    """`set_scores` over all texts together, and under `by_kind` for each kind of entity."""
    by_kind: dict[str, tuple[set[Hashable], set[Hashable]]] = defaultdict(lambda: (set(), set()))
    for text, sides in enumerate(zip(gold, predicted, strict=True)):
        for side, spans in enumerate(sides):
            for span in spans:
                by_kind[span.kind][side].add((text, span))
    wanted, given = ([x for sides in by_kind.values() for x in sides[side]] for side in (0, 1))
    return {
        **set_scores(wanted, given),
        "by_kind": {kind: set_scores(*by_kind[kind]) for kind in sorted(by_kind)},
    }


def entity_scores(
    gold: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]
) -> dict[str, Any]:
    """`span_scores` for one list of tags a text. A hit has the same kind, start and end."""
    if [len(tags) for tags in gold] != [len(tags) for tags in predicted]:
        raise ValueError("the gold and predicted tags differ in length")
    return span_scores(map(spans_of, gold), map(spans_of, predicted))
