"""Trace a function with Paddle, and write each operator of the trace as ONNX.

Paddle2ONNX does this for every operator, but it has no build for Python 3.13 and holds `onnx`
at 1.17. The network needs few operators, and one that is not here fails by name.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import paddle
from onnx import helper
from paddle.autograd.backward_utils import ValueDict

from ernie_vil.core.onnx_graph import GraphBuilder
from ernie_vil.model.export.graphs import Traceable
from ernie_vil.nn.weights import to_numpy

_RENAMED = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
    "less_than": "Less",
    "relu": "Relu",
    "shape64": "Shape",
    "reshape": "Reshape",
    "expand": "Expand",
    "squeeze": "Squeeze",
    "unsqueeze": "Unsqueeze",
}


def translate(name: str, graph: Traceable, weights: Mapping[str, paddle.Tensor]) -> GraphBuilder:
    """`weights` are the parameters that the function may use, by the names to give them."""
    with paddle.no_grad():
        static = paddle.jit.to_static(graph.function, input_spec=graph.inputs, full_graph=True)
        trace = static.concrete_program
    by_paddle_name = {weight.name: key for key, weight in weights.items()}
    builder, names = GraphBuilder(name), ValueDict()
    for op in trace.main_program.global_block().ops:
        kind, result = op.name().partition(".")[2], op.result(0)
        if kind == "data":
            names[result] = op.attrs()["name"]
            builder.inputs.append(_describe(names[result], result))
        elif kind == "parameter":
            key = by_paddle_name[op.attrs()["parameter_name"]]
            names[result] = builder.constant(to_numpy(weights[key]), key)
        else:
            operands = [names[value] for value in op.operands_source()]
            names[result] = _operator(builder, kind, op, operands)
    builder.outputs = [
        _describe(builder.node("Identity", names[value], output=key), value)
        for key, value in trace.outputs[0].items()
    ]
    return builder


def _operator(graph: GraphBuilder, kind: str, op: Any, x: list[Any]) -> Any:
    node, given = graph.node, op.attrs()

    def scalar(name: str) -> str | np.ndarray:
        """Paddle passes numbers as tensors of one element, not always of the result's type."""
        if name in graph.constants:
            return graph.constants[name].reshape(()).astype(_dtype(op.result(0)))
        return node("Reshape", name, [])

    match kind:
        case "combine":
            return x
        case "full":
            return graph.constant(np.full(given["shape"], given["value"], _dtype(op.result(0))))
        case "full_int_array":
            return graph.constant(given["value"])
        case "cast":
            return node("Cast", x[0], to=_onnx_type(op.result(0)))
        case "scale" if given["bias_after_scale"]:
            scaled, bias = node("Mul", x[0], scalar(x[1])), given["bias"]
            return node("Add", scaled, _dtype(op.result(0)).type(bias)) if bias else scaled
        case "arange":
            return node("Range", *map(scalar, x))
        case "stack" if given["axis"] == 0:
            return node("Concat", *(node("Unsqueeze", part, [0]) for part in x[0]), axis=0)
        case "slice":
            part, dropped = node("Slice", *x, given["axes"]), given["decrease_axis"]
            return node("Squeeze", part, dropped) if dropped else part
        case "flatten":
            before = node("Shape", x[0], end=given["start_axis"])
            last = given["stop_axis"] % len(op.operand_source(0).shape)
            after = node("Shape", x[0], start=last + 1)
            return node("Reshape", x[0], node("Concat", before, [-1], after, axis=0))
        case "embedding":
            return node("Gather", x[1], x[0])
        case "gather":
            return node("Gather", x[0], x[1], axis=int(graph.constants[x[2]].item()))
        case "nonzero":
            return node("Transpose", node("NonZero", x[0]))
        case "cumsum":
            return node("CumSum", x[0], scalar(x[1]))
        case "max":
            return node("ReduceMax", *x, keepdims=int(given["keepdim"]))
        case "mean":
            return node("ReduceMean", *x, keepdims=int(given["keepdim"]))
        case "topk" if given["largest"]:
            count = graph.constants[x[1]].astype(np.int64).reshape(1)
            values = node("TopK", x[0], count, axis=given["axis"])
            graph.nodes[-1].output.append(f"{values}_places")  # unused, but required
            return values
        case "concat":
            return node("Concat", *x[0], axis=int(graph.constants[x[1]].item()))
        case "p_norm" if given["porder"] == 2:
            return node("ReduceL2", x[0], [given["axis"]], keepdims=int(given["keepdim"]))
        case "matmul" if not given["transpose_x"]:
            if given["transpose_y"]:
                *batch, rows, columns = range(len(op.operand_source(1).shape))
                x[1] = node("Transpose", x[1], perm=[*batch, columns, rows])
            return node("MatMul", *x)
        case "softmax":
            return node("Softmax", x[0], axis=given["axis"])
        case "gelu" if not given["approximate"]:
            return node("Gelu", x[0])
        case "layer_norm":
            axis = given["begin_norm_axis"]
            return node("LayerNormalization", *x, axis=axis, epsilon=given["epsilon"])
    if kind not in _RENAMED:
        raise NotImplementedError(f"no ONNX form of this use of Paddle's {kind}")
    return node(_RENAMED[kind], *x)


def _dtype(value: paddle.pir.Value) -> np.dtype:
    return np.dtype(value.dtype.name.lower())


def _onnx_type(value: paddle.pir.Value) -> int:
    return helper.np_dtype_to_tensor_dtype(_dtype(value))


def _describe(name: str, value: paddle.pir.Value) -> onnx.ValueInfoProto:
    shape = [None if size < 0 else size for size in value.shape]
    return helper.make_tensor_value_info(name, _onnx_type(value), shape)
