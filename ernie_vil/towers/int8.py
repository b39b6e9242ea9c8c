"""The towers as ONNX graphs with 8-bit products, made with no calibration data.

A few channels of a trained transformer are far larger than the rest, and would leave those only a
few levels. So the residual stream is first turned by a random rotation, which changes no result
but spreads every channel over all of them (Ashkboos et al., QuaRot, 2024). A normalised row then
looks Gaussian, and one fixed scale fits it. The other inputs get a scale for each row. No scale
depends on the rest of the batch.
"""

from dataclasses import replace

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from ernie_vil.core.onnx_graph import RUNTIME, GraphBuilder
from ernie_vil.towers.network import Affine, Block, Tower, text_tower, vision_tower

_NORMED_SCALE, _MIDDLE = np.float32(4.2 / 127), np.uint8(128)
_GELU_FLOOR, _GELU_ZERO = 0.17, np.uint8(16)
_TINY = np.float32(1e-20)


def text_graph(tower: Tower) -> GraphBuilder:
    graph = GraphBuilder("text")
    graph.inputs = [_value("embedded", 3)]
    return _finished(graph, text_tower(_Int8(graph), _rotated(tower), "embedded"))


def vision_graph(tower: Tower) -> GraphBuilder:
    graph = GraphBuilder("vision")
    graph.inputs = [_value("patches", 3), _value("box_masks", 4), _value("focus", 3)]
    names = [value.name for value in graph.inputs]
    return _finished(graph, vision_tower(_Int8(graph), _rotated(tower), *names))


class _Int8:
    def __init__(self, graph: GraphBuilder) -> None:
        self.node = graph.node

    def add(self, x: str, y: str | np.ndarray) -> str:
        return self.node("Add", x, y)

    def norm(self, x: str, width: int, epsilon: float) -> str:
        return self.node("LayerNormalization", x, np.ones(width, np.float32), epsilon=epsilon)

    def linear(self, x: str, layer: Affine) -> str:
        return self.node("Add", self.node("MatMul", x, layer.matrix), layer.bias)

    def project(self, normed: str, *layers: Affine) -> list[str]:
        if layers[0].rounding == "none":
            return [self.linear(normed, layer) for layer in layers]
        levels = self.node("QuantizeLinear", normed, _NORMED_SCALE, _MIDDLE)
        return [self._product(levels, _NORMED_SCALE, _MIDDLE, x, x.bias) for x in layers]

    def attend(self, query: str, key: str, value: str, heads: int, mask: str | None = None) -> str:
        inputs = [query, key, value, *(["", "", mask] if mask else [])]
        return self.node("MultiHeadAttention", *inputs, num_heads=heads, domain=RUNTIME)

    def merge_heads(self, attended: str, layer: Affine) -> str:
        peaks = self.node("ReduceMax", self.node("Abs", attended), [2])
        return self._by_rows(attended, peaks, _TINY, _MIDDLE, layer)

    def gelu_then(self, x: str, layer: Affine) -> str:
        x = self.node("FastGelu", x, domain=RUNTIME)
        # GELU never falls far below zero, so most levels go to positive values.
        least = np.float32(_GELU_FLOOR / _GELU_ZERO)
        return self._by_rows(x, self.node("ReduceMax", x, [2]), least, _GELU_ZERO, layer)

    def _by_rows(self, x: str, peaks: str, least: np.float32, zero: np.uint8, layer: Affine) -> str:
        if layer.rounding == "none":
            return self.linear(x, layer)
        node, one = self.node, np.float32(1)
        scales = node("Max", node("Div", peaks, np.float32(255 - zero)), least)
        levels = node("QuantizeLinear", node("Mul", x, node("Reciprocal", scales)), one, zero)
        return node("Add", node("Mul", self._product(levels, one, zero, layer), scales), layer.bias)

    def _product(
        self, levels: str, scale: np.float32, zero: np.uint8, layer: Affine, *bias: np.ndarray
    ) -> str:
        matrix = layer.matrix
        # Without VNNI, x86 adds the products of rows 2i and 2i + 1 in 16 bits. They fit, on any
        # input, if the two weights together stay within 128, which rounding may fill by one.
        pairs = np.abs(matrix[0:-1:2] + matrix[1::2]).max(0)
        scales = np.maximum(np.maximum(np.abs(matrix).max(0), pairs), _TINY) / np.float32(127)
        weights = np.rint(matrix / scales).astype(np.int8)
        inputs = levels, weights, scale, scales, zero, "", *bias
        result = self.node("MatMulIntegerToFloat", *inputs, domain=RUNTIME)
        if layer.rounding == "8 bits":
            return result
        rounded_off = Affine(matrix - weights * scales, layer.bias)
        return self.add(result, self._product(levels, scale, zero, rounded_off))


def _rotated(tower: Tower) -> Tower:
    """The same function, with the residual stream and each head's values in another basis."""
    width = tower.positions.shape[1]
    stream = _rotation(width)
    values = np.kron(np.eye(tower.heads, dtype=np.float32), _rotation(width // tower.heads))
    blocks = [
        Block(
            block.query.reading(stream),
            block.key.reading(stream),
            block.value.reading(stream).writing(values),
            block.output.reading(values).writing(stream),
            block.up.reading(stream),
            block.down.writing(stream),
        )
        for block in tower.blocks
    ]
    # Most of the error would come from the first block, above all in the vision tower.
    if tower.embed:
        blocks[0] = Block(*(replace(layer, rounding="none") for layer in blocks[0]))
    else:
        up, down = (replace(x, rounding="16 bits") for x in (blocks[0].up, blocks[0].down))
        blocks[0] = blocks[0]._replace(up=up, down=down)
    head = tower.head
    if isinstance(head, Block):
        head = head._replace(key=head.key.reading(stream), value=head.value.reading(stream))
    else:
        head = head.reading(stream)
    embed = tower.embed.writing(stream) if tower.embed else Affine(stream, np.zeros_like(stream[0]))
    return replace(tower, embed=embed, positions=tower.positions @ stream, blocks=blocks, head=head)


def _rotation(size: int) -> np.ndarray:
    """A random orthogonal matrix that leaves the mean alone, so that LayerNorm commutes with it."""
    random = np.random.default_rng(0)
    first, second = (
        np.linalg.qr(np.column_stack([np.ones(size), random.standard_normal((size, size - 1))]))[0]
        for _ in range(2)
    )
    return (first @ second.T).astype(np.float32)


def _value(name: str, dimensions: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * dimensions)


def _finished(graph: GraphBuilder, result: str) -> GraphBuilder:
    graph.outputs = [_value(result, 3)]
    return graph
