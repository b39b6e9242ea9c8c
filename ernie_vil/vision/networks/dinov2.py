"""DINOv2 (Oquab et al. 2023), which describes a photo and each of its 14-pixel patches."""

import cv2
import numpy as np
import paddle
import paddle.nn.functional as F

from ernie_vil.core.errors import InputError
from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.formats.weights import Weights
from ernie_vil.vision.networks.layers import Attention, Linear, Norm, constant, scaled


class Dinov2:
    def __init__(self, checkpoint: Checkpoint, size: int) -> None:
        config = checkpoint.config
        checkpoint.option("hidden_act", "gelu")
        checkpoint.option("use_swiglu_ffn", False)
        self.patch = config.get("patch_size", 14)
        self.side, left_over = divmod(size, self.patch)
        if left_over:
            raise InputError(
                f"the size {size} is not a whole number of {self.patch}-pixel patches",
                remedy=f"Use a size such as {size - left_over + self.patch}.",
            )
        weights = checkpoint.weights(strip="dinov2.")
        kernel, bias = weights.linear("embeddings.patch_embeddings.projection")
        self.width = len(kernel)
        self.embed = Linear((kernel.transpose(0, 2, 3, 1).reshape(self.width, -1), bias))
        positions = weights["embeddings.position_embeddings"][0]
        self.class_token = constant(weights["embeddings.cls_token"] + positions[0])
        self.positions = constant(_resized(positions[1:], self.side))
        epsilon = config.get("layer_norm_eps", 1e-6)
        heads, tokens = config.get("num_attention_heads", 12), self.side**2 + 1
        qkv_bias = config.get("qkv_bias", True)
        self.blocks = [
            _Block(weights, f"encoder.layer.{index}", heads, tokens, epsilon, qkv_bias)
            for index in range(config.get("num_hidden_layers", 12))
        ]
        self.norm = Norm(weights.linear("layernorm"), epsilon)
        weights.report_unused("embeddings.mask_token")

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Normalised [photos, size, size, 3] -> [photos, 1 + side * side, width], class first."""
        photos = len(pixels)
        patches = pixels.reshape(photos, self.side, self.patch, self.side, -1).swapaxes(2, 3)
        x = self.embed(constant(patches.reshape(photos, self.side**2, -1))).add_(self.positions)
        x = paddle.concat([self.class_token.tile([photos, 1, 1]), x], axis=1)
        for block in self.blocks:
            x = block(x)
        return self.norm(x).astype("float32").numpy()


class _Block:
    def __init__(
        self, weights: Weights, name: str, heads: int, tokens: int, epsilon: float, qkv_bias: bool
    ):
        query, key, value = (
            weights.linear(f"{name}.attention.attention.{part}", bias=qkv_bias)
            for part in ("query", "key", "value")
        )
        output = weights.linear(f"{name}.attention.output.dense")
        output = scaled(output, weights[f"{name}.layer_scale1.lambda1"])
        self.attention = Attention(query, key, value, output, heads=heads, tokens=tokens)
        self.widen = Linear(weights.linear(f"{name}.mlp.fc1"))
        self.narrow = Linear(
            scaled(weights.linear(f"{name}.mlp.fc2"), weights[f"{name}.layer_scale2.lambda1"])
        )
        self.attention_norm = Norm(weights.linear(f"{name}.norm1"), epsilon)
        self.mlp_norm = Norm(weights.linear(f"{name}.norm2"), epsilon)

    def __call__(self, x: paddle.Tensor) -> paddle.Tensor:
        normed = self.attention_norm(x)
        x = self.attention(normed, normed, normed).add_(x)
        return self.narrow(F.gelu(self.widen(self.mlp_norm(x)))).add_(x)


def _resized(positions: np.ndarray, side: int) -> np.ndarray:
    """Position embeddings for another grid. OpenCV's bicubic kernel is the same as PyTorch's."""
    trained_side = round(len(positions) ** 0.5)
    planes = positions.T.reshape(-1, trained_side, trained_side)
    resized = [cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.stack(resized, axis=-1).reshape(side * side, -1)
