"""The parser's network, written once: NumPy runs it, and Paddle trains it through `Operations`.

A bidirectional LSTM reads B passages of T words each, so nothing is padded. Word t of passage b
is row t * B + b. A phrase is known by its last word. Then, each on the last one's choices:
    roles     [T * B, 4]   what each word is
    marks     [N], [N, K]  for N words: is what it says denied, and which `Kind` of thing is it?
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


class Kind(IntEnum):
    """What sort of thing an object is, which decides the pronouns that may stand for it."""

    THING = 0
    MAN = 1
    WOMAN = 2
    PERSON = 3
    ANIMAL = 4
    VEHICLE = 5
    BUILDING = 6


@np.errstate(over="ignore")  # an infinite exp gives a gate of 0, which is right
def run_lstm(
    gates: np.ndarray, recurrent: np.ndarray, backward: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Outputs and cells [T, B, H], from what the inputs add to the gates [T, B, 4 * H].

    `gates` is overwritten with their values: input, forget, output, and the cell's new content.
    """
    length, count, hidden = *gates.shape[:2], len(recurrent)
    outputs, cells = np.empty((2, length, count, hidden), np.float32)
    # tanh(x) is 2 * sigmoid(2 * x) - 1, so one exp serves all four, in half the time of np.tanh.
    scale = np.repeat(np.array([1, 1, 1, 2], np.float32), hidden)
    before = None
    for step in range(length)[:: -1 if backward else 1]:
        now = gates[step]
        if before is not None:
            now += outputs[before] @ recurrent
        now *= -scale
        np.exp(now, out=now)
        now += 1
        np.divide(scale, now, out=now)
        write, keep, show, content = now.reshape(count, 4, hidden).swapaxes(0, 1)
        content -= 1
        cell = np.multiply(write, content, out=cells[step])
        if before is not None:
            cell += keep * cells[before]
        np.multiply(show, np.tanh(cell), out=outputs[step])
        before = step
    return outputs, cells


def _linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    product = x @ weight
    product += bias
    return product


@dataclass(frozen=True)
class Operations:
    """What the two libraries spell differently. The defaults are NumPy's."""

    linear: Callable[[Array, Array, Array], Array] = _linear
    take: Callable[[Array, np.ndarray], Array] = lambda x, rows: x.take(rows, 0)
    tanh: Callable[[Array], Array] = np.tanh
    lstm: Callable[[Array, Array, bool], Array] = lambda *inputs: run_lstm(*inputs)[0]
    relu: Callable[[Array], Array] = lambda x: np.maximum(x, 0)
    concat: Callable[[Sequence[Array], int], Array] = np.concatenate
    dropout: Callable[[Array], Array] = lambda x: x


def weight_shapes(
    word_width: int, hidden: int, layers: int, verbs: int, links: int
) -> dict[str, tuple[int, ...]]:
    state, distances = 2 * hidden, 2 * _REACH + 1
    linear = {
        "role.hidden": (state, _POINTER_WIDTH),
        "role": (_POINTER_WIDTH, len(Role)),
        "mark.hidden": (state + word_width, _POINTER_WIDTH),
        "mark": (_POINTER_WIDTH, 1 + len(Kind)),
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
        "case": (3, word_width),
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
        self,
        weights: Mapping[str, Array],
        ops: Operations,
        table: Array,
        pieces: np.ndarray,
        cases: np.ndarray,
    ) -> None:
        """`pieces` [T, B, 3] are rows of `table`, and `cases` [T, B] are letter cases."""
        self._weights, self._ops = weights, ops
        self._length, self._count = pieces.shape[:2]
        # Words repeat, so all that comes before the first recurrence is done once for each.
        words = np.column_stack([pieces.reshape(-1, 3), cases.ravel()])
        keys = np.ravel_multi_index(tuple(words.T), tuple(words.max(0) + 1))
        _, firsts, self._word_of = np.unique(keys, return_index=True, return_inverse=True)
        *piece_rows, case_rows = words[firsts].T
        first, middle, last = (ops.take(table, rows) for rows in piece_rows)
        self._words = ops.dropout((first + middle + last) / 3)
        states = self._words + ops.take(weights["case"], case_rows)
        for layer in range(sum(name.endswith("forward.recurrent") for name in weights)):
            both = [self._lstm(states, layer, way) for way in ("forward", "backward")]
            states = ops.dropout(ops.concat(both, 1))
        self._states = states

    def roles(self) -> Array:
        return self._linear("role", self._ops.relu(self._linear("role.hidden", self._states)))

    def marks(self, rows: np.ndarray) -> tuple[Array, Array]:
        """A relation is denied on its link, or on its verb if it has no link."""
        ops = self._ops
        inputs = ops.concat([ops.take(self._states, rows), self._vectors(rows)], 1)
        scores = self._linear("mark", ops.relu(self._linear("mark.hidden", inputs)))
        return scores[:, 0], scores[:, 1:]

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
        # The word before a link's last is the "top" of "on top of".
        before_links = np.where(links < self._count, links, links - self._count)
        parts += map(self._vectors, (verbs, before_links, links))
        hidden = ops.dropout(ops.relu(self._linear("name", ops.concat(parts, 1))))
        return self._linear("name.verb", hidden), self._linear("name.link", hidden)

    def _lstm(self, inputs: Array, layer: int, way: str) -> Array:
        name = f"lstm.{layer}.{way}"
        steps = self._linear(name, inputs)
        steps = steps if layer else self._ops.take(steps, self._word_of)
        steps = steps.reshape([self._length, self._count, -1])
        outputs = self._ops.lstm(steps, self._weights[f"{name}.recurrent"], way == "backward")
        return outputs.reshape([self._length * self._count, -1])

    def _vectors(self, rows: np.ndarray) -> Array:
        return self._ops.take(self._words, self._word_of[rows])

    def _linear(self, name: str, x: Array) -> Array:
        return self._ops.linear(x, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _project(self, name: str, rows: np.ndarray) -> Array:
        distinct, places = np.unique(rows, return_inverse=True)
        return self._ops.take(self._linear(name, self._ops.take(self._states, distinct)), places)

    def _distance(self, name: str, start: np.ndarray, end: np.ndarray) -> Array:
        words = np.clip((end - start) // self._count, -_REACH, _REACH)
        return self._ops.take(self._weights[name], words + _REACH)
