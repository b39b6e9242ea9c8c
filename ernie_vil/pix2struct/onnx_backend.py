"""Decoding on ONNX Runtime, for a CPU. Shapes are those of `decoding`.

Its attention never writes out the encoder's N x N scores, and it keeps matrices packed, so that
a product with a few rows costs little more than reading the matrix.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ernie_vil.nn.sequences import MASKED
from ernie_vil.pix2struct.config import NetworkConfig
from ernie_vil.pix2struct.decoding import Step
from ernie_vil.pix2struct.onnx_graphs import Graph
from ernie_vil.pix2struct.onnx_int8 import Int8Graph
from ernie_vil.pix2struct.patches import Patches


class OnnxBackend:
    def __init__(
        self, config: NetworkConfig, weights: Mapping[str, np.ndarray], *, int8: bool
    ) -> None:
        self.config = config
        kind = Int8Graph if int8 else Graph
        self._read = kind(config, weights).reading().open()
        self._step = kind(config, weights).stepping().open()
        self._step_inputs = [slot.name for slot in self._step.get_inputs()]

    def zeros(self, shape: Sequence[int], like: np.ndarray | None = None) -> np.ndarray:
        return np.zeros(shape, np.float32 if like is None else like.dtype)

    def read(self, patches: Patches, length: int) -> list[np.ndarray]:
        count = len(patches.pixels)
        mask = np.where(np.arange(length) < count, 0, MASKED).astype(np.float32)
        padding = np.array([0, 0, length - count, 0], np.int64)
        return [
            mask[None, None],
            *self._read.run(None, {**patches._asdict(), "padding": padding}),
        ]

    def step(
        self,
        tokens: np.ndarray,
        buckets: np.ndarray,
        past: list[np.ndarray],
        memory: list[np.ndarray],
    ) -> Step:
        feed = dict(zip(self._step_inputs, [tokens, buckets, *past, *memory], strict=True))
        chosen, chances, *present = self._step.run(None, feed)
        return Step(chosen, chances, present)
