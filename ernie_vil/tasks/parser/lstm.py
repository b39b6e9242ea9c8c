"""The gradient of the parser's LSTM. Paddle's own, one small operation at a time, is far slower."""

import numpy as np
import paddle
from paddle import Tensor
from paddle.autograd import PyLayer, PyLayerContext

from ernie_vil.nn.weights import to_numpy
from ernie_vil.scene_graph.network import run_lstm


class Lstm(PyLayer):
    @staticmethod
    def forward(ctx: PyLayerContext, steps: Tensor, recurrent: Tensor, backward: bool) -> Tensor:
        gates = to_numpy(steps).copy()
        outputs, cells = run_lstm(gates, to_numpy(recurrent), backward)
        ctx.order = slice(None, None, -1 if backward else 1)
        ctx.arrays = gates, outputs, cells
        ctx.save_for_backward(recurrent)
        return paddle.to_tensor(outputs)

    @staticmethod
    def backward(ctx: PyLayerContext, grad: Tensor) -> tuple[Tensor, Tensor]:
        transposed = np.ascontiguousarray(to_numpy(ctx.saved_tensor()[0]).T)
        result = np.empty_like(ctx.arrays[0])
        # From here on, steps are in the order in which they were taken.
        gates, outputs, cells, above, gate_grads = (
            array[ctx.order] for array in (*ctx.arrays, to_numpy(grad), result)
        )
        length, count, hidden = outputs.shape
        later_output = later_cell = np.zeros((count, hidden), np.float32)
        for step in reversed(range(length)):
            write, keep, show, content = gates[step].reshape(count, 4, hidden).swapaxes(0, 1)
            output_grad, squashed = above[step] + later_output, np.tanh(cells[step])
            cell_grad = output_grad * show * (1 - squashed * squashed) + later_cell
            later_cell, written = cell_grad * keep, cell_grad * write
            parts = gate_grads[step].reshape(count, 4, hidden)
            parts[:, 0] = written * content * (1 - write)
            parts[:, 1] = later_cell * cells[step - 1] * (1 - keep) if step else 0
            parts[:, 2] = output_grad * outputs[step] * (1 - show)
            parts[:, 3] = written * (1 - content * content)
            if step:
                later_output = gate_grads[step] @ transposed
        recurrent_grad = outputs[:-1].reshape(-1, hidden).T @ gate_grads[1:].reshape(-1, 4 * hidden)
        return paddle.to_tensor(result), paddle.to_tensor(recurrent_grad)
