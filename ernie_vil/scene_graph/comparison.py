"""SPICE-style scores: the facts that a caption shares with others (Anderson et al., 2016)."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from ernie_vil.scene_graph.graph import Fact, SceneGraph


class Agreement(NamedTuple):
    """Shares from 0 to 1. One whose divisor is zero is 0, as in SPICE."""

    precision: float
    recall: float
    f1: float


def agreement(found: Set[Fact], expected: Set[Fact]) -> Agreement:
    shared = len(found & expected)
    if not shared:
        return Agreement(0.0, 0.0, 0.0)
    sizes = len(found), len(expected)
    return Agreement(shared / sizes[0], shared / sizes[1], 2 * shared / sum(sizes))


def compare_graphs(graph: SceneGraph, references: Iterable[SceneGraph]) -> Agreement:
    """A caption's tuples against those of all its references together."""
    return agreement(graph.tuples(), {fact for each in references for fact in each.tuples()})
