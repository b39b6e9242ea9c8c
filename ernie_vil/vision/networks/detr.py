"""DETR (Carion et al. 2020), which proposes boxes with a class distribution for each."""

from typing import NamedTuple

import numpy as np
import paddle
import paddle.nn.functional as F

from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.formats.weights import Weights
from ernie_vil.vision.networks.layers import Attention, Linear, Norm, constant
from ernie_vil.vision.networks.resnet import ResNet


class Detections(NamedTuple):
    logits: np.ndarray
    """[photos, queries, classes + 1]. The last class is "no object"."""
    boxes: np.ndarray
    """[photos, queries, 4]: centre x, centre y, width, height, as shares of the photo."""


class Detr:
    def __init__(self, checkpoint: Checkpoint, size: int) -> None:
        config = checkpoint.config
        checkpoint.option("activation_function", "relu")
        learned = checkpoint.option("position_embedding_type", "sine", "learned") == "learned"
        weights = checkpoint.weights(strip="detr.")
        self.backbone = ResNet(checkpoint, weights, size)
        side = self.backbone.side
        kernel, bias = weights.linear("model.input_projection")
        self.project = Linear((kernel[:, :, 0, 0], bias))
        self.positions = constant(
            _learned_positions(weights, side) if learned else _sine_positions(side, len(kernel))
        )
        self.queries = constant(weights["model.query_position_embeddings.weight"])

        def attending(name: str, stack: str, tokens: int) -> _Attending:
            heads = config.get(f"{stack}_attention_heads", 8)
            return _Attending(weights, f"model.{stack}.layers.{name}", heads, tokens)

        self.encoder = [
            (
                attending(f"{index}.self_attn", "encoder", side * side),
                _FeedForward(weights, f"model.encoder.layers.{index}"),
            )
            for index in range(config.get("encoder_layers", 6))
        ]
        self.decoder = [
            (
                attending(f"{index}.self_attn", "decoder", self.queries.shape[0]),
                attending(f"{index}.encoder_attn", "decoder", self.queries.shape[0]),
                _FeedForward(weights, f"model.decoder.layers.{index}"),
            )
            for index in range(config.get("decoder_layers", 6))
        ]
        self.norm = Norm(weights.linear("model.decoder.layernorm"))
        self.classify = Linear(weights.linear("class_labels_classifier"))
        self.locate = [Linear(weights.linear(f"bbox_predictor.layers.{i}")) for i in range(3)]
        weights.report_unused("model.backbone.conv_encoder.*", "model.backbone.model.*")

    def __call__(self, pixels: np.ndarray) -> Detections:
        """Detect in normalised [photos, size, size, 3]."""
        cells = self.project(self.backbone(pixels))
        for among_cells, feed_forward in self.encoder:
            placed = cells + self.positions
            cells = feed_forward(among_cells(cells, placed, placed, cells))
        placed_cells = cells + self.positions
        x = paddle.zeros([len(pixels), *self.queries.shape], cells.dtype)
        for among_queries, to_cells, feed_forward in self.decoder:
            placed = x + self.queries
            x = among_queries(x, placed, placed, x)
            x = feed_forward(to_cells(x, x + self.queries, placed_cells, cells))
        x = self.norm(x)
        first, second, last = self.locate
        boxes = F.sigmoid(last(F.relu_(second(F.relu_(first(x))))).astype("float32"))
        return Detections(self.classify(x).astype("float32").numpy(), boxes.numpy())


class _Attending:
    def __init__(self, weights: Weights, name: str, heads: int, tokens: int) -> None:
        query, key, value, output = (
            weights.linear(f"{name}.{part}_proj") for part in ("q", "k", "v", "out")
        )
        self.attention = Attention(query, key, value, output, heads=heads, tokens=tokens)
        self.norm = Norm(weights.linear(f"{name}_layer_norm"))

    def __call__(
        self, x: paddle.Tensor, queries: paddle.Tensor, keys: paddle.Tensor, values: paddle.Tensor
    ) -> paddle.Tensor:
        return self.norm(self.attention(queries, keys, values).add_(x))


class _FeedForward:
    def __init__(self, weights: Weights, name: str) -> None:
        self.widen = Linear(weights.linear(f"{name}.fc1"))
        self.narrow = Linear(weights.linear(f"{name}.fc2"))
        self.norm = Norm(weights.linear(f"{name}.final_layer_norm"))

    def __call__(self, x: paddle.Tensor) -> paddle.Tensor:
        return self.norm(self.narrow(F.relu_(self.widen(x))).add_(x))


def _sine_positions(side: int, width: int) -> np.ndarray:
    pairs = np.arange(width // 2) // 2
    angles = 2 * np.pi * np.arange(1, side + 1)[:, None] / side / 10000 ** (4 * pairs / width)
    waves = np.where(np.arange(width // 2) % 2, np.cos(angles), np.sin(angles))
    return np.hstack([np.repeat(waves, side, axis=0), np.tile(waves, (side, 1))])


def _learned_positions(weights: Weights, side: int) -> np.ndarray:
    name = "model.position_embedding"
    if f"{name}.row_embeddings.weight" not in weights:
        name = "model.backbone.position_embedding"  # before Transformers 5
    rows, columns = (weights[f"{name}.{axis}_embeddings.weight"] for axis in ("row", "column"))
    return np.hstack([np.tile(columns[:side], (side, 1)), np.repeat(rows[:side], side, axis=0)])
