"""The network as two ONNX graphs: one reads an image, and one takes a step of `decoding`."""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import helper

from ernie_vil.core.onnx_graph import RUNTIME, GraphBuilder
from ernie_vil.nn.sequences import MASKED
from ernie_vil.pix2struct.config import NetworkConfig


class Graph(GraphBuilder):
    """In float32. Methods take and return the names of values."""

    memory_types: tuple[type, ...] = (np.float32, np.float32)
    """Of what `remember` returns."""

    def __init__(self, config: NetworkConfig, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__("pix2struct")
        self.config, self.weights = config, weights

    def reading(self) -> "Graph":
        node = self.node
        x = self.product(self._input(np.float32, 2, "pixels"), "projection")
        x = node("Add", x, self.weights["projection.bias"])
        for table in ("rows", "columns"):
            ids = self._input(np.int64, 1, table)
            x = node("Add", x, node("Gather", self.weights[f"{table}.weight"], ids))
        for number in range(self.config.encoder_layers):
            name = f"encoder.{number}.attention"
            parts = (node("Unsqueeze", part, [0]) for part in self._project(x, name))
            heads = self.config.heads
            attended = node(
                "MultiHeadAttention", *parts, num_heads=heads, scale=1.0, domain=RUNTIME
            )
            x = self._feed_forward(self._add_attended(x, attended, name), f"encoder.{number}.ffn")
        padding = self._input(np.int64, 1, "padding")
        x = node("Pad", self.norm(x, "encoder_norm"), padding, mode="edge")
        for number in range(self.config.decoder_layers):
            parts = (self.product(x, f"decoder.{number}.cross.{part}") for part in ("key", "value"))
            self._output(*self.remember(*parts))
        return self

    def stepping(self) -> "Graph":
        node, layers = self.node, range(self.config.decoder_layers)
        x = node("Gather", self.weights["tokens.weight"], self._input(np.int64, 1))
        table = np.pad(self.weights["distances.weight"], [(0, 1), (0, 0)], constant_values=MASKED)
        offsets = node("Transpose", node("Gather", table, self._input(np.int64, 2)), perm=[0, 2, 1])
        offsets = node("Unsqueeze", offsets, [2])
        past = [[self._input(np.float32, 4) for _ in range(2)] for _ in layers]
        mask = self._input(np.float32, 4)
        memory = [[self._input(kind, 4) for kind in self.memory_types] for _ in layers]
        present: list[str] = []
        for number in layers:
            own, cross = f"decoder.{number}.attention", f"decoder.{number}.cross"
            query, *new = map(self._by_head, self._project(x, own))
            x = self._add_attended(x, self._attend_to_text(query, offsets, past[number], new), own)
            query = self._by_head(self.product(self.norm(x, f"{cross}_norm"), f"{cross}.query"))
            x = self._add_attended(x, self.attend_to_image(query, mask, memory[number]), cross)
            x = self._feed_forward(x, f"decoder.{number}.ffn")
            present += new
        chances = node("LogSoftmax", self.logits(self.norm(x, "decoder_norm")))
        best = node("ReduceMax", chances, [1], keepdims=0)
        self._output(node("ArgMax", chances, axis=1, keepdims=0), best, *present)
        return self

    def product(self, x: str, name: str) -> str:
        matrix = self.weights[f"{name}.weight"]
        if matrix.flags.c_contiguous:
            return self.node("Gemm", x, matrix)
        return self.node("Gemm", x, matrix.T, transB=1)

    def logits(self, x: str) -> str:
        return self.product(x, "logits")

    def norm(self, x: str, name: str) -> str:
        weight = self.weights[f"{name}.weight"]
        return self.node("SimplifiedLayerNormalization", x, weight, epsilon=self.config.epsilon)

    def remember(self, keys: str, values: str) -> Sequence[str]:
        """[N, HD] twice, to keys [H, D, N] and values [H, N, D], which steps read row by row."""
        shape = [0, self.config.heads, -1]
        return (
            self.node("Transpose", self.node("Reshape", keys, shape), perm=[1, 2, 0]),
            self.node("Transpose", self.node("Reshape", values, shape), perm=[1, 0, 2]),
        )

    def attend_to_image(self, query: str, mask: str, memory: Sequence[str]) -> str:
        node, (keys, values) = self.node, memory
        shares = node("Softmax", node("Add", node("MatMul", query, keys), mask))
        return node("MatMul", shares, values)

    def _attend_to_text(
        self, query: str, offsets: str, past: Sequence[str], new: Sequence[str]
    ) -> str:
        """The past and the new token are kept apart, since joining them would copy the past."""
        node = self.node
        scores = (node("FusedMatMul", query, x[0], transB=1, domain=RUNTIME) for x in (past, new))
        shares = node("Softmax", node("Add", node("Concat", *scores, axis=3), offsets))
        earlier = node("MatMul", node("Slice", shares, [0], [-1], [3]), past[1])
        return node("Add", earlier, node("Mul", node("Gather", shares, [-1], axis=3), new[1]))

    def _project(self, x: str, name: str) -> list[str]:
        normal = self.norm(x, f"{name}_norm")
        return [self.product(normal, f"{name}.{part}") for part in ("query", "key", "value")]

    def _add_attended(self, x: str, attended: str, name: str) -> str:
        rows = self.node("Reshape", attended, [-1, self.config.heads * self.config.head_size])
        return self.node("Add", x, self.product(rows, f"{name}.output"))

    def _feed_forward(self, x: str, name: str) -> str:
        node, normal = self.node, self.norm(x, f"{name}.norm")
        gate = node("FastGelu", self.product(normal, f"{name}.gate"), domain=RUNTIME)
        gated = node("Mul", gate, self.product(normal, f"{name}.up"))
        return node("Add", x, self.product(gated, f"{name}.down"))

    def _by_head(self, x: str) -> str:
        return self.node("Reshape", x, [0, self.config.heads, 1, -1])

    def _input(self, dtype: type, rank: int, name: str = "") -> str:
        name = name or f"input_{len(self.inputs)}"
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, [None] * rank))
        return name

    def _output(self, *names: str) -> None:
        self.outputs += map(helper.make_empty_tensor_value_info, names)
