"""The parser's network, written once: NumPy runs it, and Paddle trains it through `Operations`.

A bidirectional LSTM reads B passages of T words each, so nothing is padded. Word t of passage b
is row t * B + b. A phrase is known by its last word. Then, each on the last one's choices:
    roles     [T * B, 4]   what each word is
    edges     [P, 2]       for P pairs of phrases: a relation? an attribute?
    pointers  [R, T, 2]    for R relations: which word is the verb, and which ends the link
                           ("on", "in front of", "'s"). Pointing at the subject means none.
    names     [R, V], [R, L]   what the verb and the link are called in the relation's name
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

Array = Any
"""A NumPy array or a Paddle tensor. Indices are always NumPy."""

_REACH = 12  # distances beyond this many words look alike
_PAIR_WIDTH = 192
_POINTER_WIDTH = 64


class Role(IntEnum):
    OTHER = 0
    OBJECT = 1
    ATTRIBUTE = 2
    CONTINUES = 3
    """Part of a phrase that goes on with the next word."""


@dataclass(frozen=True)
class Operations:
    """What the two libraries spell differently. The defaults are NumPy's."""

    linear: Callable[[Array, Array, Array], Array] = lambda x, weight, bias: x @ weight + bias
    take: Callable[[Array, np.ndarray], Array] = lambda x, rows: x[rows]
    tanh: Callable[[Array], Array] = np.tanh
    sigmoid: Callable[[Array], Array] = lambda x: 0.5 + 0.5 * np.tanh(0.5 * x)
    relu: Callable[[Array], Array] = lambda x: np.maximum(x, 0)
    concat: Callable[[Sequence[Array], int], Array] = np.concatenate
    unstack: Callable[[Array, int], Sequence[Array]] = lambda x, axis: list(x.swapaxes(0, axis))
    dropout: Callable[[Array], Array] = lambda x: x


def weight_shapes(
    word_width: int, hidden: int, layers: int, verbs: int, links: int
) -> dict[str, tuple[int, ...]]:
    state, distances = 2 * hidden, 2 * _REACH + 1
    linear = {
        "role.hidden": (state, _POINTER_WIDTH),
        "role": (_POINTER_WIDTH, len(Role)),
        "pair.first": (state, _PAIR_WIDTH),
        "pair.second": (state, _PAIR_WIDTH),
        "pair": (2 * _PAIR_WIDTH, _PAIR_WIDTH),
        "edge": (_PAIR_WIDTH, 2),
        "pointer.query": (_PAIR_WIDTH, _POINTER_WIDTH),
        "pointer.key": (state, _POINTER_WIDTH),
        "pointer": (_POINTER_WIDTH, 2),
        "name": (_PAIR_WIDTH + 2 * state + 3 * word_width, _PAIR_WIDTH),
        "name.verb": (_PAIR_WIDTH, verbs),
        "name.link": (_PAIR_WIDTH, links),
    }
    shapes: dict[str, tuple[int, ...]] = {
        "pair.distance": (distances, _PAIR_WIDTH),
        "pointer.from_subject": (distances, _POINTER_WIDTH),
        "pointer.from_object": (distances, _POINTER_WIDTH),
    }
    for layer in range(layers):
        for name in (f"lstm.{layer}.forward", f"lstm.{layer}.backward"):
            linear[name] = (state if layer else word_width, 4 * hidden)
            shapes[f"{name}.recurrent"] = (hidden, 4 * hidden)
    for name, shape in linear.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[1:]}
    return shapes


class Reading:
    """The network's states for passages of one length, and the scores that follow from them."""

    def __init__(
        self, weights: Mapping[str, Array], ops: Operations, table: Array, pieces: np.ndarray
    ) -> None:
        """`pieces` [T, B, 3] are rows of `table`."""
        self._weights, self._ops = weights, ops
        self._length, self._count = pieces.shape[:2]
        first, middle, last = (ops.take(table, rows) for rows in pieces.reshape(-1, 3).T)
        states = self._words = ops.dropout((first + middle + last) / 3)
        for layer in range(sum(name.endswith("forward.recurrent") for name in weights)):
            both = [self._lstm(states, layer, way) for way in ("forward", "backward")]
            states = ops.dropout(ops.concat(both, 1))
        self._states = states

    def roles(self) -> Array:
        return self._linear("role", self._ops.relu(self._linear("role.hidden", self._states)))

    def pairs(self, first: np.ndarray, second: np.ndarray) -> Array:
        """A vector for each pair of rows, which the methods below take."""
        ops = self._ops
        left, right = self._project("pair.first", first), self._project("pair.second", second)
        mixed = ops.relu(left + right + self._distance("pair.distance", first, second))
        return ops.relu(self._linear("pair", ops.concat([mixed, left * right], 1)))

    def edges(self, pairs: Array) -> Array:
        return self._linear("edge", pairs)

    def pointers(self, pairs: Array, subjects: np.ndarray, objects: np.ndarray) -> Array:
        relation = np.arange(len(subjects)).repeat(self._length)
        words = (subjects[:, None] % self._count + np.arange(self._length) * self._count).ravel()
        hidden = (
            self._ops.take(self._linear("pointer.query", pairs), relation)
            + self._ops.take(self._linear("pointer.key", self._states), words)
            + self._distance("pointer.from_subject", subjects[relation], words)
            + self._distance("pointer.from_object", objects[relation], words)
        )
        return self._linear("pointer", self._ops.tanh(hidden)).reshape([-1, self._length, 2])

    def names(self, pairs: Array, verbs: np.ndarray, links: np.ndarray) -> tuple[Array, Array]:
        ops = self._ops
        parts = [pairs, ops.take(self._states, verbs), ops.take(self._states, links)]
        before_links = np.where(
            links < self._count, links, links - self._count
        )  # "top" of "on top of"
        parts += [ops.take(self._words, rows) for rows in (verbs, before_links, links)]
        hidden = ops.dropout(ops.relu(self._linear("name", ops.concat(parts, 1))))
        return self._linear("name.verb", hidden), self._linear("name.link", hidden)

    def _lstm(self, inputs: Array, layer: int, way: str) -> Array:
        ops, name = self._ops, f"lstm.{layer}.{way}"
        order = slice(None, None, 1 if way == "forward" else -1)
        steps = self._linear(name, inputs).reshape([self._length, self._count, -1])
        outputs: list[Array] = []
        for step in ops.unstack(steps, 0)[order]:
            gates = step + outputs[-1] @ self._weights[f"{name}.recurrent"] if outputs else step
            write, keep, show, content = ops.unstack(gates.reshape([self._count, 4, -1]), 1)
            news = ops.sigmoid(write) * ops.tanh(content)
            cell: Array = ops.sigmoid(keep) * cell + news if outputs else news  # noqa: F821
            outputs.append(ops.sigmoid(show) * ops.tanh(cell))
        return ops.concat(outputs[order], 0)

    def _linear(self, name: str, x: Array) -> Array:
        return self._ops.linear(x, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _project(self, name: str, rows: np.ndarray) -> Array:
        distinct, places = np.unique(rows, return_inverse=True)
        return self._ops.take(self._linear(name, self._ops.take(self._states, distinct)), places)

    def _distance(self, name: str, start: np.ndarray, end: np.ndarray) -> Array:
        words = np.clip((end - start) // self._count, -_REACH, _REACH)
        return self._ops.take(self._weights[name], words + _REACH)
