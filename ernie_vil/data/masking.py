"""What pretraining hides: scene-graph nodes, other words, and regions."""

import random
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

import numpy as np

from ernie_vil.core.settings import Settings, Share
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.formats.regions import Regions
from ernie_vil.scene_graph.graph import SceneGraph

MASK_SHARE, RANDOM_SHARE = 0.8, 0.1  # of what is picked; the rest stays as it is (BERT)
ZEROED_REGION_SHARE = 0.9  # ViLBERT
NODE_COLUMNS = 7


class Kind(IntEnum):
    """Why a token is predicted."""

    NONE = 0
    OBJECT = 1
    ATTRIBUTE = 2
    RELATION = 3
    WORD = 4


class MaskingSettings(Settings):
    strategy: Literal["scene_graph", "random"] = "scene_graph"
    """`random` hides as many tokens as `scene_graph` would, chosen with no regard to the graph."""
    node_rate: Share = 0.30
    """Scene-graph nodes picked for prediction (from the paper)."""
    word_rate: Share = 0.15
    """Tokens picked for the masked language model (from the paper)."""
    region_rate: Share = 0.15
    """Regions picked for prediction (from the paper)."""
    mismatch_rate: Share = 0.5
    """Captions paired with another image (our choice)."""


@dataclass(frozen=True)
class MaskedText:
    tokens: np.ndarray
    """What the model sees."""
    kinds: np.ndarray
    """For each token, the `Kind` of its prediction."""


def locate_nodes(graph: SceneGraph, pieces: Sequence[tuple[int, int]]) -> list[tuple[int, ...]]:
    """Each node that words express, as a row of `NODE_COLUMNS` integers.

    A row is the node's kind, its tokens [start, end), and two more ranges: the objects that stay
    visible when it is picked. Tokens count from [CLS]; an absent range is (0, 0).
    """
    starts, ends = [start for start, _ in pieces], [end for _, end in pieces]

    def tokens(span: tuple[int, int] | None) -> tuple[int, int]:
        if span is None:
            return 0, 0
        first, last = bisect_right(ends, span[0]), bisect_left(starts, span[1])
        return (first + 1, last + 1) if first < last else (0, 0)

    objects = [tokens(node.span) for node in graph.objects]
    rows = [
        *((Kind.OBJECT, *span, 0, 0, 0, 0) for span in objects),
        *((Kind.ATTRIBUTE, *tokens(a.span), *objects[a.object], 0, 0) for a in graph.attributes),
        *(
            (Kind.RELATION, *tokens(r.span), *objects[r.subject], *objects[r.object])
            for r in graph.relations
        ),
    ]
    return [row for row in rows if row[2]]


def mask_text(
    tokens: np.ndarray,
    nodes: np.ndarray,
    tokenizer: Tokenizer,
    settings: MaskingSettings,
    draw: random.Random,
) -> MaskedText:
    """Mask a framed text, given its `locate_nodes` rows. [CLS] and [SEP] are never picked."""
    words = [
        i for i, token in enumerate(tokens.tolist()) if token not in (tokenizer.cls, tokenizer.sep)
    ]
    picks, reserved = _pick_nodes(nodes, len(tokens) - 1, settings.node_rate, draw)
    free = [i for i in words if not reserved >> i & 1]
    count = min(len(free), _round(settings.word_rate * len(words), draw))
    if settings.strategy == "random":
        count, free, picks = count + sum(end - start for _, start, end in picks), words, []
    picks += [(Kind.WORD, i, i + 1) for i in draw.sample(free, count)]

    seen, kinds = tokens.copy(), np.zeros(len(tokens), np.int8)
    for kind, start, end in picks:
        kinds[start:end] = kind
        fate = draw.random()
        if fate < MASK_SHARE:
            seen[start:end] = tokenizer.mask
        elif fate < MASK_SHARE + RANDOM_SHARE:
            seen[start:end] = draw.choices(tokenizer.ordinary_ids, k=end - start)  # type: ignore[arg-type]
    return MaskedText(seen, kinds)


def mask_regions(features: np.ndarray, rate: float, draw: random.Random) -> list[int]:
    """Mask one image's packed rows in place, and return the picked slots in order."""
    slots = range(1, len(features))
    picked = sorted(draw.sample(slots, _round(rate * len(slots), draw)))
    if picked:
        features[[slot for slot in picked if draw.random() < ZEROED_REGION_SHARE]] = 0
        # With a picked region in the mean, subtracting the others would give it back.
        others = np.delete(features, [0, *picked], axis=0)
        features[0] = others.mean(0) if len(others) else 0
    return picked


def drop_features(image: Regions, rate: float, draw: random.Random) -> Regions:
    """Dropout with one mask for all of an image's regions, so that pooling cannot undo it."""
    if not rate:
        return image
    levels = np.frombuffer(draw.randbytes(2 * image.features.shape[1]), np.uint16)
    return replace(
        image, features=image.features * ((levels >= rate * 2**16) / np.float32(1 - rate))
    )


def _pick_nodes(
    nodes: np.ndarray, length: int, rate: float, draw: random.Random
) -> tuple[list[tuple[int, int, int]], int]:
    """The picked (kind, start, end), and the bit set of tokens that they hide or keep visible."""
    # Words that several nodes share, as "red" in "red cars and buses", are picked as one.
    needs: dict[tuple[int, int, int], int] = {}
    for kind, start, end, *context in nodes.tolist():
        if max(end, *context) <= length:  # else the caption was cut within it
            visible = _bits(*context[:2]) | _bits(*context[2:])
            needs[kind, start, end] = needs.get((kind, start, end), 0) | visible
    wanted = _round(rate * len(needs), draw)
    picks: list[tuple[int, int, int]] = []
    hidden = kept = 0
    for node in draw.sample(list(needs), len(needs)):
        own, visible = _bits(*node[1:]), needs[node]
        if len(picks) < wanted and not own & (hidden | kept | visible) and not visible & hidden:
            picks.append(node)
            hidden, kept = hidden | own, kept | visible
    return picks, hidden | kept


def _bits(start: int, end: int) -> int:
    return (1 << end) - (1 << start)


def _round(value: float, draw: random.Random) -> int:
    """Round up or down by chance, so that short captions keep the rate on average."""
    return int(value + draw.random())
