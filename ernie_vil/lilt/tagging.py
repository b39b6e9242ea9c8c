"""Entities to one tag for each word as it is read, and tags' scores back to entities."""

from collections.abc import Iterable, Sequence

import numpy as np

from ernie_vil.formats.tags import OUTSIDE, plain_tag, spans_of
from ernie_vil.lilt.formats.pages import Mention
from ernie_vil.lilt.windows import Tokens


def tag_set(kinds: Iterable[str]) -> tuple[str, ...]:
    return (OUTSIDE, *(f"{prefix}-{kind}" for kind in sorted(set(kinds)) for prefix in "BI"))


def plain_tags(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(plain_tag, tags))


def gold_tags(entities: Sequence[Mention], page: Tokens, tags: Sequence[str]) -> np.ndarray:
    """For each word that leads a token. An entity that the reading order splits begins twice."""
    owner = np.full(len(page.order), -1)
    for number, entity in enumerate(entities):
        owner[list(entity.words)] = number
    read = owner[page.order][page.leads]
    continues = np.diff(read, prepend=-1) == 0
    names = [
        OUTSIDE if number < 0 else f"{'BI'[inside]}-{entities[number].kind}"
        for number, inside in zip(read.tolist(), continues.tolist(), strict=True)
    ]
    return np.array([tags.index(name) for name in names], np.int64)


def find_entities(
    scores: np.ndarray, page: Tokens, tags: Sequence[str]
) -> list[tuple[Mention, float]]:
    """From [leading words, tags] log-probabilities. A score is the mean chance of its tags."""
    path = best_path(scores, tags)
    chances = np.exp(scores[np.arange(len(path)), path])
    edges = [*np.flatnonzero(page.leads), len(page.order)]
    return [
        (
            Mention(kind, tuple(page.order[edges[start] : edges[end]].tolist())),
            float(chances[start:end].mean()),
        )
        for kind, start, end in spans_of([tags[number] for number in path])
    ]


def best_path(scores: np.ndarray, tags: Sequence[str]) -> list[int]:
    """The likeliest tags among those in which nothing continues what has not begun."""

    def may_follow(before: str, tag: str) -> bool:
        continues = tag[0] in "IE" and f"B{tag[1:]}" in tags
        return not continues or before in (f"B{tag[1:]}", f"I{tag[1:]}")

    if not len(scores):
        return []
    allowed = [[may_follow(before, tag) for tag in tags] for before in (OUTSIDE, *tags)]
    penalties = np.where(allowed, 0, -np.inf)
    total, choices = scores[0] + penalties[0], []
    for row in scores[1:]:
        options = total[:, None] + penalties[1:]
        choices.append(options.argmax(0))
        total = options.max(0) + row
    path = [int(total.argmax())]
    for choice in reversed(choices):
        path.append(int(choice[path[-1]]))
    return path[::-1]
