import numpy as np
import paddle
import pytest

from ernie_vil.tasks.parser.lstm import Lstm


def plain_lstm(steps, recurrent, backward):
    output = cell = paddle.zeros([steps.shape[1], recurrent.shape[0]])
    order, outputs = slice(None, None, -1 if backward else 1), []
    for step in steps.unbind(0)[order]:
        write, keep, show, content = (step + output @ recurrent).chunk(4, 1)
        cell = keep.sigmoid() * cell + write.sigmoid() * content.tanh()
        output = show.sigmoid() * cell.tanh()
        outputs.append(output)
    return paddle.stack(outputs[order])


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("length", [1, 5])
def test_outputs_and_gradients_are_those_of_the_plain_equations(length, backward):
    random = np.random.default_rng(0)
    shapes = (length, 2, 12), (3, 12), (length, 2, 3)
    *inputs, above = (random.normal(size=shape).astype(np.float32) for shape in shapes)

    def results(lstm):
        tensors = [paddle.to_tensor(array, stop_gradient=False) for array in inputs]
        outputs = lstm(*tensors, backward)
        (outputs * paddle.to_tensor(above)).sum().backward()
        return [outputs.numpy(), *(tensor.grad.numpy() for tensor in tensors)]

    for ours, plain in zip(results(Lstm.apply), results(plain_lstm), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-5)
