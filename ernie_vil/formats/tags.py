"""Tags such as `B-ANSWER`, one for each word, and the entities that they mark."""

from collections.abc import Sequence
from typing import NamedTuple

OUTSIDE = "O"
_PREFIXES = {"B-": "B", "I-": "I", "E-": "E", "S-": "S", "L-": "E", "U-": "S"}


class Span(NamedTuple):
    """An entity over the words [start, end)."""

    kind: str
    start: int
    end: int


def plain_tag(tag: str) -> str:
    """With its kind in lower case, as pages have it. A bare kind stands for a run of words."""
    prefix = _PREFIXES.get(tag[:2].upper())
    kind = (tag[2:] if prefix else tag).lower()
    return OUTSIDE if kind in ("", "o", "other") else f"{prefix or 'I'}-{kind}"


def spans_of(tags: Sequence[str]) -> list[Span]:
    """Read IOB1, IOB2 or IOBES tags. An I- tag that continues nothing opens an entity."""
    spans: list[Span] = []
    open_kind = None
    for place, tag in enumerate(tags):
        if tag == OUTSIDE:
            open_kind = None
            continue
        prefix, _, kind = tag.partition("-")
        if prefix in ("I", "E") and kind == open_kind:
            spans[-1] = spans[-1]._replace(end=place + 1)
        else:
            spans.append(Span(kind, place, place + 1))
        open_kind = None if prefix in ("E", "S") else kind
    return spans
