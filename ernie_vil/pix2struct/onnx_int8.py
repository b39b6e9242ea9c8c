"""The graphs with 8-bit integers where those barely change the result.

That is each image's keys and values, which are most of what a step reads, and a first pass over
the vocabulary. The layers' matrices stay in float32: in 8 bits they move DePlot's logits by 0.1
or more, which changes a third of its tables.
"""

import math
from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from ernie_vil.core.onnx_graph import RUNTIME
from ernie_vil.pix2struct.onnx_graphs import Graph

_LIMIT, _LEAST_PEAK, _ONE = np.float32(127), np.float32(1e-20), np.float32(1)
_BLOCK, _LEAST_BLOCK = 128, 16
_CANDIDATES = 16


class Int8Graph(Graph):
    memory_types = (np.int8, np.float32, np.float32, np.int8, np.float32, np.float32)

    def remember(self, keys: str, values: str) -> Sequence[str]:
        """Each channel has its own mean and scale. The keys' mean cancels in the softmax."""
        node, by_head = self.node, [self.config.heads, 1, -1]
        keys, key_scales, _ = self._channels(keys)
        values, value_scales, means = self._channels(values)
        sums = node("ReduceSum", node("Cast", keys, to=TensorProto.FLOAT), [2])
        return (
            node("Transpose", keys, perm=[1, 2, 0]),
            node("Reshape", key_scales, by_head),
            node("Transpose", sums, perm=[1, 2, 0]),
            node("Transpose", values, perm=[1, 0, 2]),
            node("Reshape", value_scales, by_head),
            node("Reshape", means, by_head),
        )

    def attend_to_image(self, query: str, mask: str, memory: Sequence[str]) -> str:
        node, (keys, key_scales, key_sums, values, value_scales, means) = self.node, memory
        query = node("Mul", query, key_scales)
        least = node("ReduceMin", query, [3])
        offsets = node("Add", node("Mul", least, key_sums), mask)
        scores = node("Add", self._times(node("Sub", query, least), keys), offsets)
        attended = self._times(node("Softmax", scores), values)
        return node("Add", node("Mul", attended, value_scales), means)

    def logits(self, x: str) -> str:
        """Rough ones for all tokens, and exact ones for the best of those."""
        node, table = self.node, self.weights["logits.weight"].T
        (count, width), block = table.shape, math.gcd(table.shape[1], _BLOCK)
        if block < _LEAST_BLOCK:
            return super().logits(x)
        blocks = table.reshape(count, -1, block)
        scales = np.maximum(np.abs(blocks).max(2, keepdims=True), _LEAST_PEAK) / _LIMIT
        levels = (blocks / scales + np.float32(128.5)).astype(np.uint8, order="C")
        rough = node(
            "MatMulNBits", x, levels, scales.ravel(), domain=RUNTIME,
            K=width, N=count, bits=8, block_size=block, accuracy_level=4,
        )  # fmt: skip
        node("TopK", rough, [_CANDIDATES])
        self.nodes[-1].output.append(best := "candidates")
        exact = node("MatMul", node("Gather", table, best), node("Unsqueeze", x, [2]))
        return node("ScatterElements", rough, best, node("Squeeze", exact, [2]), axis=1)

    def _channels(self, rows: str) -> tuple[str, str, str]:
        """[N, HD] to levels [N, H, D], and each channel's scale and mean."""
        node = self.node
        centred = node("Sub", rows, means := node("ReduceMean", rows, [0]))
        scales = self._scales(node("Abs", centred), 0)
        levels = node("QuantizeLinear", node("Div", centred, scales), _ONE, np.int8(0))
        return node("Reshape", levels, [0, self.config.heads, -1]), scales, means

    def _times(self, x: str, levels: str) -> str:
        """[B, H, 1, K], none negative, times [B, H, K, N].

        `x` goes in as two digits, since one would lose the small shares. They have 7 bits, which
        cannot overflow on x86 without VNNI. Single rows with no zero point have a quick kernel.
        """
        node = self.node
        scaled = node("Div", x, scales := self._scales(x, 3))
        coarse = node("Floor", scaled)
        fine = node("Mul", node("Sub", scaled, coarse), _LIMIT)
        digits = node("QuantizeLinear", node("Concat", coarse, fine, axis=2), _ONE, np.uint8(0))
        sums = node("MatMulInteger", node("Unsqueeze", digits, [3]), node("Unsqueeze", levels, [2]))
        sums = node("Cast", node("Squeeze", sums, [3]), to=TensorProto.FLOAT)
        return node("MatMul", node("Mul", scales, np.array([_ONE, _ONE / _LIMIT])), sums)

    def _scales(self, magnitudes: str, axis: int) -> str:
        peaks = self.node("Max", self.node("ReduceMax", magnitudes, [axis]), _LEAST_PEAK)
        return self.node("Div", peaks, _LIMIT)
