"""Decoding steps on the network itself, for a GPU. Shapes are those of `decoding`."""

from collections.abc import Sequence

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.engine.devices import autocast
from ernie_vil.engine.settings import Precision
from ernie_vil.nn.kernels import log_softmax
from ernie_vil.nn.sequences import MASKED, Sequences
from ernie_vil.pix2struct.decoding import Step
from ernie_vil.pix2struct.network import Network
from ernie_vil.pix2struct.patches import Patches


class PaddleBackend:
    def __init__(self, network: Network, precision: Precision = "float32") -> None:
        self.network, self.config, self.precision = network, network.config, precision
        network.eval()

    def zeros(self, shape: Sequence[int], like: Tensor | None = None) -> Tensor:
        return paddle.zeros(shape, "float32" if like is None else like.dtype)

    @paddle.no_grad()
    def read(self, patches: Patches, length: int) -> list[Tensor]:
        count = len(patches.pixels)
        memory = [paddle.where(paddle.arange(length) < count, 0.0, MASKED).reshape([1, 1, -1])]
        with autocast(self.precision):
            states = self.network.encode(patches, Sequences.of(np.array([count])))
            states = F.pad(states, [0, length - count, 0, 0])
            for block in self.network.decoder:
                for layer in (block.cross.key, block.cross.value):
                    memory.append(self._by_head(layer(states))[:, :, 0].transpose([1, 0, 2]))
        return [memory[0].astype("float32"), *memory[1:]]

    @paddle.no_grad()
    def step(
        self, tokens: np.ndarray, buckets: np.ndarray, past: list[Tensor], memory: list[Tensor]
    ) -> Step:
        network, (mask, *memory), present = self.network, memory, []
        offsets = F.embedding(paddle.to_tensor(buckets), network.offset_table())
        offsets = offsets.transpose([0, 2, 1]).unsqueeze(2)
        x = network.tokens(paddle.to_tensor(tokens))
        with autocast(self.precision):
            for index, block in enumerate(network.decoder):
                own, cross, pair = block.attention, block.cross, slice(2 * index, 2 * index + 2)
                normal = block.attention_norm(x)
                present += [
                    self._by_head(f(normal)).astype("float32") for f in (own.key, own.value)
                ]
                whole = map(_joined, past[pair], present[pair])
                x = x + own.output(self._attend(own.query(normal), offsets, *whole))
                query = cross.query(block.cross_norm(x))
                x = block.ffn(x + cross.output(self._attend(query, mask, *memory[pair])))
            logits = network.logits(network.decoder_norm(x))
        chances = log_softmax(logits.astype("float32"))
        return Step(chances.argmax(-1).numpy(), chances.max(-1).numpy(), present)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.reshape([0, self.config.heads, 1, -1])

    def _attend(self, query: Tensor, offsets: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        scores = paddle.matmul(self._by_head(query), keys, transpose_y=True)
        return paddle.matmul(F.softmax(scores.astype("float32") + offsets), values).flatten(1)


def _joined(past: Tensor, present: Tensor) -> Tensor:
    return paddle.concat([past, present], axis=2)
