"""The best dependency tree for a table of arc scores (Chu and Liu 1965, Edmonds 1967)."""

import numpy as np


def best_tree(arcs: np.ndarray) -> np.ndarray:
    """[words, 1 + words] scores of each word's heads, the root first, to [words] heads.

    Exactly one word gets the root: a toll on its arcs makes a second one never pay.
    """
    scores = np.pad(arcs.astype(np.float64), [(1, 0), (0, 0)])
    scores[:, 0] -= len(scores) * np.ptp(scores) + 1
    contractions = []
    while True:
        np.fill_diagonal(scores, -np.inf)
        heads = scores.argmax(1)
        if not (cycle := _find_cycle(heads.tolist())):
            break
        outside = np.ones(len(scores), bool)
        outside[cycle] = False
        rest, ring = np.flatnonzero(outside), np.array(cycle)
        # The cycle becomes one last node. A word of it that looks outside gives up its own arc.
        leaving = scores[ring][:, rest] - scores[ring, heads[ring]][:, None]
        entering = scores[:, ring][rest]
        contractions.append((heads, rest, ring[leaving.argmax(0)], ring[entering.argmax(1)]))
        scores = np.block([[scores[rest][:, rest], entering.max(1)[:, None]], [leaving.max(0), 0]])
    for before, rest, leaver, entered in reversed(contractions):
        inner = heads[:-1] == len(rest)
        before[rest] = np.where(inner, entered, rest[np.where(inner, 0, heads[:-1])])
        before[leaver[heads[-1]]] = rest[heads[-1]]
        heads = before
    return heads[1:]


def _find_cycle(heads: list[int]) -> list[int]:
    walk_of = [0] * len(heads)
    for start in range(1, len(heads)):
        node, path = start, []
        while node and not walk_of[node]:
            walk_of[node] = start
            path.append(node)
            node = heads[node]
        if node and walk_of[node] == start:
            return path[path.index(node) :]
    return []
