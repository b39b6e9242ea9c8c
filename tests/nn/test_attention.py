import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from ernie_vil.nn import folding, kernels
from ernie_vil.nn.attention import Attention
from ernie_vil.nn.block import Block
from ernie_vil.nn.dropout import dropout, seed_dropout
from ernie_vil.nn.recompute import enable_recompute
from ernie_vil.nn.sequences import Sequences

FORMS = {"fused": Attention.fused, "queries": folding.into_queries, "keys": folding.into_keys}


def variable(random, *shape):
    return paddle.to_tensor(random.standard_normal(shape, np.float32), stop_gradient=False)


def randomised(layer, random):
    for parameter in layer.parameters():
        parameter.set_value(0.4 * random.standard_normal(parameter.shape, np.float32))
    return layer


def value_and_gradients(result, inputs):
    weights = paddle.to_tensor(np.random.default_rng(1).standard_normal(result.shape, np.float32))
    (result * weights).sum().backward()
    gradients = [np.zeros(x.shape) if x.grad is None else x.grad.numpy() for x in inputs]
    for x in inputs:
        x.clear_gradient(set_to_zero=False)
    return [result.numpy(), *gradients]


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-4, rtol=1e-4)


def shared_and_empty_sequences(random):
    queries = Sequences.of(np.array([3, 0, 5]), np.array([2, 0, 1, 2]))
    keys = Sequences.of(np.array([4, 1, 7]), np.array([0, 2, 2, 1]))
    return variable(random, 8, 10), queries, variable(random, 12, 6), keys


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_plain_values_and_gradients(form):
    random = np.random.default_rng(0)
    attention = randomised(Attention(10, 6, 12, 3, 0.0), random)
    arguments = shared_and_empty_sequences(random)
    inputs = [arguments[0], arguments[2], *attention.parameters()]
    expected = value_and_gradients(attention.plain(*arguments), inputs)
    assert_same(value_and_gradients(FORMS[form](attention, *arguments), inputs), expected)


def test_fused_self_attention_is_the_plain_one():
    random = np.random.default_rng(0)
    attention = randomised(Attention(10, 10, 12, 3, 0.0), random)
    x, sequences = variable(random, 8, 10), Sequences.of(np.array([3, 5]))
    results = [form(x, sequences, x, sequences) for form in (attention.plain, attention.fused)]
    assert_same(*(value_and_gradients(result, [x, *attention.parameters()]) for result in results))


def test_folding_weights_the_value_bias_under_dropout():
    random = np.random.default_rng(0)
    attention = randomised(Attention(10, 6, 12, 3, 0.5), random)
    arguments, results = shared_and_empty_sequences(random), []
    for form in (Attention.plain, folding.into_queries):
        seed_dropout(3)
        results.append(form(attention, *arguments).numpy())
    np.testing.assert_allclose(*results, atol=1e-4)


def test_only_lopsided_attention_is_folded():
    attention = Attention(512, 512, 512, 4, 0.0)
    few, many = Sequences.of(np.full(16, 8)), Sequences.of(np.full(16, 100))
    short, long = paddle.zeros([128, 512]), paddle.zeros([1600, 512])
    assert folding.cheapest(attention, short, few, long, many) is folding.into_queries
    assert folding.cheapest(attention, long, many, short, few) is folding.into_keys
    assert folding.cheapest(attention, long, many, long, many) is None


def test_cpu_kernels_have_the_gradients_of_the_stock_ones():
    random = np.random.default_rng(0)
    inputs = x, matrix, scale, bias = [variable(random, *s) for s in [(9, 5), (5, 7), (7,), (7,)]]
    ours = kernels.layer_norm(kernels.linear(x, matrix, bias), scale, bias, 1e-5)
    stock = F.layer_norm(F.linear(x, matrix, bias), 7, scale, bias, 1e-5)
    assert_same(value_and_gradients(ours, inputs), value_and_gradients(stock, inputs))


def test_dropout_keeps_its_rate_and_mean_and_follows_the_seed():
    ones, masks = paddle.ones([500, 400]), []
    for seed in (1, 1, 2):
        seed_dropout(seed, 7)
        masks.append(dropout(ones, 0.1).numpy())
    assert (masks[0] == 0).mean() == pytest.approx(0.1, abs=0.003)
    assert masks[0].mean() == pytest.approx(1, abs=0.003)
    assert (masks[0] == masks[1]).all()
    assert (masks[0] != masks[2]).any()


def test_recomputation_replays_the_dropout_masks():
    random = np.random.default_rng(0)
    block = randomised(Block(Attention(8, 8, 8, 2, 0.3), 16, 0.3), random)
    x, sequences, results = variable(random, 8, 8), Sequences.of(np.array([3, 5])), []
    for _ in range(2):
        seed_dropout(5)
        y = block(x, sequences, x, sequences)
        results.append(
            value_and_gradients(block(y, sequences, y, sequences), [x, *block.parameters()])
        )
        enable_recompute(block)
    assert_same(*results)
