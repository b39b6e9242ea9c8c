"""The graphs with their products in 8-bit integers. No calibration data is needed.

Both factors are unsigned, since x86 without VNNI can overflow on unsigned times signed.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from onnx import TensorProto

from ernie_vil.nn.onnx_graph import RUNTIME
from ernie_vil.pix2struct.config import NetworkConfig
from ernie_vil.pix2struct.onnx_graphs import Graph

_LIMIT, _ZERO = np.float32(127), np.uint8(128)
_ONE, _LEAST_PEAK = np.float32(1), np.float32(1e-20)
_BLOCK, _LEAST_BLOCK = 128, 16


class Int8Reading(Graph):
    """Thousands of rows at once, so arithmetic is the cost: one scale a row, and one a column.

    A few channels are far larger than the rest, and would leave those only a few levels. So both
    factors are first rotated by a Hadamard matrix, which keeps their product and evens out the
    channels (Ashkboos et al., QuaRot, 2024).
    """

    def __init__(self, config: NetworkConfig, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__(config, weights)
        self._rows: dict[str, tuple[str, str]] = {}

    def product(self, x: str, name: str) -> str:
        if name == "projection":
            return super().product(x, name)
        node, matrix = self.node, self.weights[f"{name}.weight"]
        rotation = _hadamard(math.gcd(len(matrix), _BLOCK))
        if x not in self._rows:  # once for all the products that read it
            blocks = node("MatMul", node("Reshape", x, [-1, len(rotation)]), rotation)
            self._rows[x] = _levels(self, node("Reshape", blocks, [-1, len(matrix)]), 1)
        rows, row_scales = self._rows[x]
        rotated = rotation @ matrix.reshape(-1, len(rotation), matrix.shape[1])
        levels, scales = _quantised(rotated.reshape(matrix.shape), 0)
        factors = rows, levels, _ONE, scales.ravel(), _ZERO, _ZERO
        return node("Mul", node("MatMulIntegerToFloat", *factors, domain=RUNTIME), row_scales)

    def remember(self, keys: str, values: str) -> Sequence[str]:
        """Each channel has its own middle and scale. The keys' middle cancels in the softmax."""
        node, (keys, values) = self.node, super().remember(keys, values)
        key_levels, key_scales = _levels(self, node("Sub", keys, node("ReduceMean", keys, [2])), 2)
        middle = node("ReduceMean", values, [1])
        value_levels, value_scales = _levels(self, node("Sub", values, middle), 1)
        key_scales = node("Transpose", key_scales, perm=[0, 2, 1])
        return key_levels, key_scales, value_levels, value_scales, middle


class Int8Stepping(Graph):
    """Few rows, so memory traffic is the cost, and each block of a row can have its own scale."""

    memory_types = (np.uint8, np.float32, np.uint8, np.float32, np.float32)

    def product(self, x: str, name: str) -> str:
        matrix = self.weights[f"{name}.weight"]
        (inputs, outputs), block = matrix.shape, math.gcd(len(matrix), _BLOCK)
        if block < _LEAST_BLOCK:
            return super().product(x, name)
        levels, scales = _quantised(matrix.T.reshape(outputs, -1, block), 2)
        return self.node(
            "MatMulNBits", x, levels, scales.ravel(), domain=RUNTIME,
            K=inputs, N=outputs, bits=8, block_size=block, accuracy_level=4,
        )  # fmt: skip

    def attend_to_image(self, query: str, hidden: str, memory: Sequence[str]) -> str:
        node, (keys, key_scales, values, value_scales, middle) = self.node, memory
        scores = self._times(node("Mul", query, key_scales), keys)
        shares = node("Softmax", node("Add", scores, hidden))
        # Shares that round to nothing count for the middle.
        return node("Add", node("Mul", self._times(shares, values), value_scales), middle)

    def _times(self, x: str, levels: str) -> str:
        rows, scales = _levels(self, x, 3)
        sums = self.node("MatMulInteger", rows, levels, _ZERO, _ZERO)
        return self.node("Mul", self.node("Cast", sums, to=TensorProto.FLOAT), scales)


def _levels(graph: Graph, x: str, axis: int) -> tuple[str, str]:
    """`_quantised`, as the graph runs."""
    node = graph.node
    lowest, highest = (node(kind, x, [axis]) for kind in ("ReduceMin", "ReduceMax"))
    scales = node("Div", node("Max", highest, node("Neg", lowest), _LEAST_PEAK), _LIMIT)
    return node("QuantizeLinear", node("Div", x, scales), _ONE, _ZERO), scales


def _quantised(values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Levels around 128, and one scale along `axis`."""
    scales = np.maximum(np.abs(values).max(axis, keepdims=True), _LEAST_PEAK) / _LIMIT
    levels = values / scales
    levels += np.float32(_ZERO + 0.5)
    return levels.astype(np.uint8, order="C"), scales


def _hadamard(size: int) -> np.ndarray:
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return matrix / np.float32(math.sqrt(size))
