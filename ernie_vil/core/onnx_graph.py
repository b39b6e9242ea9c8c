"""Writing an ONNX graph one call at a time."""

import itertools
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ernie_vil.core.errors import InputError
from ernie_vil.core.onnx_session import open_session

OPSET, IR_VERSION = 20, 9  # the first with Gelu
RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators
_INLINE_BYTES = _PAGE = 1 << 12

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
        model, constants = self._pruned()
        if sum(array.nbytes for array in constants.values()) > onnx.checker.MAXIMUM_PROTOBUF:
            problem = f"the {self.name} graph is over ONNX's limit of 2 GB"
            raise InputError(problem, remedy="Export with --int8, or a smaller network.")
        model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in constants.items())
        return model.SerializeToString()

    def open(self) -> Any:
        """A session without a file in between, and so with no limit of size."""
        model, constants = self._pruned()
        large = {name: x for name, x in constants.items() if x.nbytes > _INLINE_BYTES}
        for name, array in constants.items():
            describe = _external if name in large else numpy_helper.from_array
            model.graph.initializer.append(describe(array, name))
        return open_session(model.SerializeToString(), large)

    def write(self, path: Path) -> None:
        """Write the graph, with its large constants in a second file, so that no limit applies."""
        model, constants = self._pruned()
        with path.with_suffix(".weights").open("wb") as file:
            for name, array in constants.items():
                if array.nbytes <= _INLINE_BYTES:
                    model.graph.initializer.append(numpy_helper.from_array(array, name))
                    continue
                file.seek(-(-file.tell() // _PAGE) * _PAGE)  # whole pages can be mapped
                place = {"offset": file.tell(), "length": array.nbytes}
                model.graph.initializer.append(
                    _external(array, name, Path(file.name).name, **place)
                )
                file.write(np.ascontiguousarray(array).data)
        path.write_bytes(model.SerializeToString())

    def _pruned(self) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
        needed, nodes = {output.name for output in self.outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        versions = {"": OPSET} | {node.domain: 1 for node in nodes if node.domain}
        model = helper.make_model(
            helper.make_graph(nodes[::-1], self.name, self.inputs, self.outputs),
            opset_imports=[helper.make_opsetid(*version) for version in versions.items()],
            ir_version=IR_VERSION,
            producer_name="ernie-vil",
            producer_version=metadata.version("ernie-vil"),
        )
        return model, {name: array for name, array in self.constants.items() if name in needed}


def _external(array: np.ndarray, name: str, file: str = "", **place: int) -> onnx.TensorProto:
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = onnx.TensorProto(name=name, data_type=kind, dims=array.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": file or name, **place}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor
