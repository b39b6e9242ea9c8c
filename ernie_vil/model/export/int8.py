"""Products with weight matrices in 8-bit integers, with no calibration data.

Weights have a scale for each output channel. Inputs have one for each row, found as the graph
runs, so no scale depends on the rest of the batch.

A few channels of a pretrained text model are many times larger than the rest, and would leave
those only a few levels. They stay in float32 (Dettmers et al., LLM.int8(), 2022). They are large
whatever the input, so generated inputs find them.
"""

import copy
from collections.abc import Mapping

import numpy as np
import onnx
import paddle
from onnx import TensorProto, helper

from ernie_vil.core.onnx_graph import GraphBuilder
from ernie_vil.core.onnx_session import open_session
from ernie_vil.data.packing import Images, Texts
from ernie_vil.model.network import TrainableModel

# Without VNNI, x86 adds two u8 * s8 products in 16 bits: 2 * 255 * 64 is the most that fits.
_WEIGHT_LIMIT = 64
_INPUT_LIMIT, _INPUT_ZERO = 127, np.uint8(128)
_LEAST_PEAK = np.float32(1e-20)  # for rows and channels that are all zero
# An outlier peaks at this many times the peak that this share of the channels stays under.
_OUTLIER_FACTOR, _ORDINARY_SHARE = 1.5, 0.97
_SAMPLE_PAIRS, _SAMPLE_LENGTH = 8, 16


def quantise_join(graph: GraphBuilder, model: TrainableModel) -> None:
    """Replace each product with a weight matrix."""

    def has_weights(node: onnx.NodeProto) -> bool:
        return node.op_type == "MatMul" and node.input[1] in graph.constants

    products = list(filter(has_weights, graph.nodes))
    outliers = _find_outliers(graph, products, _sample(model))
    nodes, graph.nodes, quantised = graph.nodes, [], {}
    for node in nodes:
        if not has_weights(node):
            graph.nodes.append(node)
            continue
        x, weight = node.input[0], graph.constants[node.input[1]]
        if x not in quantised:  # once for all the products that read it
            quantised[x] = _quantise_rows(graph, x, outliers[x])
        result = _integer_product(graph, *quantised[x], weight * ~outliers[x][:, None])
        if outliers[x].any():
            columns = graph.node("Gather", x, np.flatnonzero(outliers[x]), axis=1)
            result = graph.node("Gemm", columns, weight[outliers[x]], result)
        graph.node("Identity", result, output=node.output[0])


def _quantise_rows(graph: GraphBuilder, x: str, outliers: np.ndarray) -> tuple[str, str]:
    """Levels and a scale for each row, with the outliers set to zero."""
    node = graph.node
    if outliers.any():
        x = node("Mul", x, (~outliers).astype(np.float32))
    peaks = node("Max", node("ReduceMax", node("Abs", x), [1]), _LEAST_PEAK)
    scales = node("Div", peaks, np.float32(_INPUT_LIMIT))
    return node("QuantizeLinear", node("Div", x, scales), np.float32(1), _INPUT_ZERO), scales


def _integer_product(graph: GraphBuilder, rows: str, row_scales: str, weight: np.ndarray) -> str:
    node = graph.node
    scales = np.maximum(np.abs(weight).max(0), _LEAST_PEAK) / np.float32(_WEIGHT_LIMIT)
    sums = node("MatMulInteger", rows, np.rint(weight / scales).astype(np.int8), _INPUT_ZERO)
    return node("Mul", node("Mul", node("Cast", sums, to=TensorProto.FLOAT), scales), row_scales)


def _find_outliers(
    graph: GraphBuilder, products: list[onnx.NodeProto], sample: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """For each value that `products` read, a boolean for each channel."""

    def describe(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])

    probe, watched = copy.copy(graph), list(dict.fromkeys(node.input[0] for node in products))
    # Matrices that are fed as inputs need no copy.
    matrices = {node.input[1]: graph.constants[node.input[1]] for node in products}
    probe.constants = {name: x for name, x in graph.constants.items() if name not in matrices}
    probe.inputs = [*graph.inputs, *map(describe, matrices)]
    probe.outputs = list(map(describe, watched))
    values = open_session(probe.serialise()).run(watched, {**sample, **matrices})
    peaks = {name: np.abs(rows).max(0) for name, rows in zip(watched, values, strict=True)}
    return {n: x > _OUTLIER_FACTOR * np.quantile(x, _ORDINARY_SHARE) for n, x in peaks.items()}


@paddle.no_grad()
def _sample(model: TrainableModel) -> dict[str, np.ndarray]:
    """Inputs of the join graph, from random words and random features."""
    random, tokenizer = np.random.default_rng(0), model.tokenizer
    length = min(_SAMPLE_LENGTH, model.config.max_position_embeddings)
    ids = tokenizer.ordinary_ids if len(tokenizer.ordinary_ids) else np.arange(tokenizer.size - 2)
    texts = Texts.pack(
        [tokenizer.frame(x, length) for x in random.choice(ids, (_SAMPLE_PAIRS, length))]
    )
    features = random.standard_normal((len(texts.tokens), model.config.feature_size), np.float32)
    images = Images(features, random.random((len(features), 5), np.float32), texts.lengths)
    streams = model.encoder.read_texts(texts), model.encoder.read_images(images)
    pairs = np.arange(_SAMPLE_PAIRS).repeat(2).reshape(-1, 2)
    hints = model.encoder.hints(*streams, pairs)
    return {
        "text_states": streams[0].states.numpy(),
        "image_states": streams[1].states.numpy(),
        **dict(zip(("text_hints", "image_hints"), hints, strict=False)),
        "pairs": pairs,
        **dict.fromkeys(("text_lengths", "image_lengths"), texts.lengths),
        **dict.fromkeys(("text_slots", "image_slots"), np.array(length)),
    }
