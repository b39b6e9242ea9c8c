"""Products with weight matrices in 8-bit integers, with no calibration data.

Weights have a scale for each output channel. Inputs have one for each row, found as the graph
runs: a token with outliers then costs only itself precision, and no scale depends on the batch.
"""

import numpy as np
from onnx import TensorProto

from ernie_vil.model.export.builder import GraphBuilder

# Without VNNI, x86 adds two u8 * s8 products in 16 bits: 2 * 255 * 64 is the most that fits.
_WEIGHT_LIMIT = 64
_INPUT_LIMIT, _INPUT_ZERO = 127, np.uint8(128)
_LEAST_PEAK = np.float32(1e-20)  # for rows and channels that are all zero


class Int8Builder(GraphBuilder):
    def __init__(self) -> None:
        super().__init__()
        self._quantised: dict[str, tuple[str, str]] = {}

    def matmul(self, x: str, y: str) -> str:
        if (weight := self.constants.get(y)) is None:
            return super().matmul(x, y)
        channel_scales = np.maximum(np.abs(weight).max(0), _LEAST_PEAK) / np.float32(_WEIGHT_LIMIT)
        levels = np.rint(weight / channel_scales).astype(np.int8)
        rows, row_scales = self._quantise(x)
        sums = self.node("MatMulInteger", rows, levels, _INPUT_ZERO)
        product = self.node("Mul", self.node("Cast", sums, to=TensorProto.FLOAT), channel_scales)
        return self.node("Mul", product, row_scales)

    def _quantise(self, x: str) -> tuple[str, str]:
        """Once for all the products that read `x`."""
        if x not in self._quantised:
            peaks = self.node("Max", self.node("ReduceMax", self.node("Abs", x), [-1]), _LEAST_PEAK)
            scales = self.node("Div", peaks, np.float32(_INPUT_LIMIT))
            scaled = self.node("Div", x, scales)
            rows = self.node("QuantizeLinear", scaled, np.float32(1), _INPUT_ZERO)
            self._quantised[x] = rows, scales
        return self._quantised[x]
