"""Writing an ONNX graph one call at a time."""

import itertools
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ernie_vil import __version__
from ernie_vil.core.errors import InputError

OPSET, IR_VERSION = 20, 9  # the first with Gelu

# A value's name, or an array that becomes a constant.
Operand = str | np.ndarray | np.generic | list[int]


class GraphBuilder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self._numbers = itertools.count()

    def node(self, kind: str, *inputs: Operand, output: str = "", **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output = output or f"{kind}_{next(self._numbers)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, value: np.ndarray | np.generic | list[int], name: str = "") -> str:
        name = name or f"constant_{next(self._numbers)}"
        self.constants[name] = np.asarray(value, np.int64 if isinstance(value, list) else None)
        return name

    def serialise(self) -> bytes:
        """The file's content, without whatever the outputs do not need."""
        needed, nodes = {output.name for output in self.outputs}, []
        for node in reversed(self.nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        constants = {name: array for name, array in self.constants.items() if name in needed}
        if sum(array.nbytes for array in constants.values()) > onnx.checker.MAXIMUM_PROTOBUF:
            problem = f"the {self.name} graph is over ONNX's limit of 2 GB"
            raise InputError(problem, remedy="Export with --int8, or a smaller network.")
        model = helper.make_model(
            helper.make_graph(nodes[::-1], self.name, self.inputs, self.outputs),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="ernie-vil",
            producer_version=__version__,
        )
        model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in constants.items())
        return model.SerializeToString()
