"""Writing an ONNX graph one call at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ernie_vil import __version__

OPSET, IR_VERSION = 20, 9  # the first with Gelu

# A value's name, or an array that becomes a constant.
Operand = str | np.ndarray | np.generic | list[int]


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}

    def node(self, kind: str, *inputs: Operand, output: str = "", **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output = output or f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, value: np.ndarray | np.generic | list[int], name: str = "") -> str:
        name = name or f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(value, np.int64 if isinstance(value, list) else None)
        return name

    def matmul(self, x: str, y: str) -> str:
        return self.node("MatMul", x, y)

    def finish(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
    ) -> onnx.ModelProto:
        """The model, without whatever its outputs do not need."""
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self.nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        model = helper.make_model(
            helper.make_graph(nodes[::-1], name, inputs, outputs),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="ernie-vil",
            producer_version=__version__,
        )
        model.graph.initializer.extend(
            numpy_helper.from_array(array, key)
            for key, array in self.constants.items()
            if key in needed
        )
        return model
