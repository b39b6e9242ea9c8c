"""DETR's ResNet backbone, with batch norms folded in and convolutions as matrix products.

A feature map is [photos * side * side, channels]. A convolution gathers the rows under each
window and multiplies once, which on a CPU is far quicker than Paddle's own.
"""

import itertools
import re
from functools import lru_cache
from typing import Any

import numpy as np
import paddle
import paddle.nn.functional as F

from ernie_vil.core.errors import InputError
from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.formats.weights import Weights
from ernie_vil.vision.networks.layers import Linear, constant

_PREFIX = re.compile(r"model\.backbone\.(conv_encoder\.)?model\.")
_BATCH_NORM_EPSILON = 1e-5


class ResNet:
    def __init__(self, checkpoint: Checkpoint, detector_weights: Weights, size: int) -> None:
        arrays = {
            _timm_name(name[prefix.end() :]): array
            for name, array in detector_weights.items()
            if (prefix := _PREFIX.match(name))
        }
        weights = Weights(arrays, detector_weights.path)
        config = checkpoint.config
        backbone = config.get("backbone_config") or {}
        _require_plain_resnet(checkpoint, backbone, weights)
        # As in Transformers, a backbone's own configuration overrides the older setting.
        dilated = backbone.get("output_stride") == 16 if backbone else config.get("dilation")
        self.stem = _Convolution(weights, "conv1", "bn1", size, stride=2)
        side = _halved(self.stem.side_out)
        self.blocks: list[_Block] = []
        for stage in range(1, 5):
            keeps_size = stage == 1 or (stage == 4 and dilated)
            for index in itertools.count():
                if f"layer{stage}.{index}.conv1.weight" not in weights:
                    break
                stride = 1 if index or keeps_size else 2
                dilation = 2 if stage == 4 and dilated else 1
                self.blocks.append(_Block(weights, stage, index, side, stride, dilation))
                side = self.blocks[-1].side_out
        self.side = side
        weights.report_unused()

    def __call__(self, pixels: np.ndarray) -> paddle.Tensor:
        """Normalised [photos, size, size, 3] -> [photos, side * side, channels]."""
        x = F.relu_(self.stem(constant(pixels.reshape(-1, 3))))
        x = _max_pool(x, self.stem.side_out)
        for block in self.blocks:
            x = block(x)
        return x.reshape([len(pixels), self.side**2, -1])


class _Block:
    def __init__(
        self, weights: Weights, stage: int, index: int, side: int, stride: int, dilation: int
    ) -> None:
        name = f"layer{stage}.{index}"
        self.shortcut = None
        if f"{name}.downsample.0.weight" in weights:
            self.shortcut = _Convolution(
                weights, f"{name}.downsample.0", f"{name}.downsample.1", side, stride=stride
            )
        depth = 3 if f"{name}.conv3.weight" in weights else 2
        self.path = []
        for step in range(1, depth + 1):
            first_window = step == depth - 1
            convolution = _Convolution(
                weights,
                f"{name}.conv{step}",
                f"{name}.bn{step}",
                side,
                stride=stride if first_window else 1,
                # The window that would have had the stride still reads an undilated map.
                dilation=1 if first_window and index == 0 else dilation,
            )
            self.path.append(convolution)
            side = convolution.side_out
        self.side_out = side

    def __call__(self, x: paddle.Tensor) -> paddle.Tensor:
        y = x
        for convolution in self.path[:-1]:
            y = F.relu_(convolution(y))
        return F.relu_(self.path[-1](y).add_(self.shortcut(x) if self.shortcut else x))


class _Convolution:
    def __init__(
        self, weights: Weights, name: str, norm: str, side: int, *, stride: int, dilation: int = 1
    ) -> None:
        scale = weights[f"{norm}.weight"] / np.sqrt(
            weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON
        )
        kernel = weights[f"{name}.weight"] * scale[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        self.linear = Linear((kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1), bias))
        self.side, self.window, self.stride, self.dilation = (
            side,
            kernel.shape[-1],
            stride,
            dilation,
        )
        self.side_out = _halved(side) if stride == 2 else side

    def __call__(self, x: paddle.Tensor) -> paddle.Tensor:
        if self.window == self.stride == 1:
            return self.linear(x)
        photos = x.shape[0] // self.side**2
        rows = _window_rows(photos, self.side, self.window, self.stride, self.dilation)
        windows = paddle.gather(_with_zero_row(x) if self.window > 1 else x, rows.flatten())
        return self.linear(windows.reshape([rows.shape[0], -1]))


def _max_pool(x: paddle.Tensor, side: int) -> paddle.Tensor:
    """3 x 3 with stride 2. The input is never negative, so zeros serve as padding."""
    padded = _with_zero_row(x)
    first, *others = _window_rows(x.shape[0] // side**2, side, 3, 2, 1).unbind(axis=1)
    largest = paddle.gather(padded, first)
    for rows in others:
        largest = paddle.maximum(largest, paddle.gather(padded, rows))
    return largest


def _with_zero_row(x: paddle.Tensor) -> paddle.Tensor:
    return paddle.concat([x, paddle.zeros([1, x.shape[1]], x.dtype)])


@lru_cache(maxsize=64)
def _window_rows(photos: int, side: int, window: int, stride: int, dilation: int) -> paddle.Tensor:
    """[outputs, window * window]: the rows that each output reads. Padding reads the zero row."""
    count, margin = photos * side * side, window // 2 * dilation
    rows = np.arange(count, dtype=np.int32).reshape(photos, side, side)
    rows = np.pad(rows, [(0, 0), (margin, margin), (margin, margin)], constant_values=count)
    windows = np.lib.stride_tricks.sliding_window_view(rows, (2 * margin + 1,) * 2, axis=(1, 2))
    picked = windows[:, ::stride, ::stride, ::dilation, ::dilation]
    return paddle.to_tensor(np.ascontiguousarray(picked.reshape(-1, window * window)))


def _halved(side: int) -> int:
    return (side + 1) // 2


def _timm_name(name: str) -> str:
    """Checkpoints hold timm's ResNet or Transformers' own, which differ only in their names."""
    name = name.replace("embedder.embedder.convolution", "conv1")
    name = name.replace("embedder.embedder.normalization", "bn1")
    name = name.replace("shortcut.convolution", "downsample.0")
    name = name.replace("shortcut.normalization", "downsample.1")
    name = re.sub(r"encoder\.stages\.(\d)\.layers", lambda m: f"layer{int(m[1]) + 1}", name)
    name = re.sub(r"layer\.(\d)\.convolution", lambda m: f"conv{int(m[1]) + 1}", name)
    return re.sub(r"layer\.(\d)\.normalization", lambda m: f"bn{int(m[1]) + 1}", name)


def _require_plain_resnet(
    checkpoint: Checkpoint, backbone: dict[str, Any], weights: Weights
) -> None:
    """Variants keep the weights' names but not their meaning, so they must be refused by name."""
    if backbone.get("model_type") == "resnet":
        kind: Any = "a modified ResNet"
        moved_stride = ("downsample_in_bottleneck", "downsample_in_first_stage")
        plain = backbone.get("hidden_act", "relu") == "relu"
        plain = plain and not any(backbone.get(key) for key in moved_stride)
    else:
        kind = backbone.get("backbone") or backbone.get("model_type")
        kind = kind or checkpoint.config.get("backbone") or "resnet50"
        plain = bool(re.fullmatch(r"(timm/)?resnet\d+(\..*)?", kind))
    if not plain or "conv1.weight" not in weights:
        remedy = "Choose a DETR on a plain ResNet, such as facebook/detr-resnet-101."
        raise InputError(
            f"its backbone, {kind}, is not supported", checkpoint.folder, remedy=remedy
        )
