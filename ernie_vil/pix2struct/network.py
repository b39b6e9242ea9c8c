"""Pix2Struct: a pre-norm encoder over patches, and a decoder that writes text.

Rows are packed: N patches and T tokens for S examples, with no padding.
    memory   [N, width]        the encoder's result
    logits   [T, vocabulary]   for the token that follows each of the decoder's inputs
"""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.nn.attention import Attention
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.kernels import repeat_row, take_rows
from ernie_vil.nn.layers import Embedding, Linear, RMSNorm
from ernie_vil.nn.recompute import Recomputable
from ernie_vil.nn.sequences import MASKED, Sequences
from ernie_vil.nn.upload import upload
from ernie_vil.nn.weights import initialise
from ernie_vil.pix2struct.config import NetworkConfig
from ernie_vil.pix2struct.patches import PATCH_VALUES, Patches


class FeedForward(paddle.nn.Layer):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.rate = config.dropout
        self.norm = RMSNorm(config.width, config.epsilon)
        self.gate = Linear(config.width, config.ffn_width, bias=False)
        self.up = Linear(config.width, config.ffn_width, bias=False)
        self.down = Linear(config.ffn_width, config.width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        normal, rate = self.norm(x), self.rate * self.training
        gated = F.gelu(self.gate(normal), approximate=True) * self.up(normal)
        return x + dropout(self.down(dropout(gated, rate)), rate)


class EncoderBlock(Recomputable):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.rate = config.dropout
        self.attention_norm, self.attention = _normed_attention(config)
        self.ffn = FeedForward(config)

    def compute(self, x: Tensor, images: Sequences) -> Tensor:
        normal = self.attention_norm(x)
        attended = self.attention(normal, images, normal, images)
        return self.ffn(x + dropout(attended, self.rate * self.training))


class DecoderBlock(Recomputable):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.rate = config.dropout
        self.attention_norm, self.attention = _normed_attention(config)
        self.cross_norm, self.cross = _normed_attention(config)
        self.ffn = FeedForward(config)

    def compute(
        self, x: Tensor, texts: Sequences, offsets: Tensor, memory: Tensor, images: Sequences
    ) -> Tensor:
        normal, rate = self.attention_norm(x), self.rate * self.training
        x = x + dropout(self.attention.plain(normal, texts, normal, texts, offsets), rate)
        return self.ffn(x + dropout(self.cross(self.cross_norm(x), texts, memory, images), rate))


class Network(paddle.nn.Layer):
    def __init__(self, config: NetworkConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.projection = Linear(PATCH_VALUES, width)
        self.rows = Embedding(config.positions, width)
        self.columns = Embedding(config.positions, width)
        self.encoder = paddle.nn.LayerList(
            EncoderBlock(config) for _ in range(config.encoder_layers)
        )
        self.encoder_norm = RMSNorm(width, config.epsilon)
        self.tokens = Embedding(vocabulary_size, width)
        self.distances = Embedding(config.buckets, config.heads)
        self.decoder = paddle.nn.LayerList(
            DecoderBlock(config) for _ in range(config.decoder_layers)
        )
        self.decoder_norm = RMSNorm(width, config.epsilon)
        self.logits = Linear(width, vocabulary_size, bias=False)

    def draw_weights(self, seed: int) -> None:
        """As in T5: each product keeps the variance, and queries start with attention's scale."""
        initialise(self, 1, seed)
        for name, layer in self.named_sublayers():
            if isinstance(layer, Linear):
                shrink = self.config.head_size if name.endswith("query") else 1
                layer.weight.set_value(layer.weight * (layer.weight.shape[0] * shrink) ** -0.5)

    def encode(self, patches: Patches, images: Sequences) -> Tensor:
        pixels, rows, columns = map(upload, patches)
        x = self.projection(pixels) + self.rows(rows) + self.columns(columns)
        x = dropout(x, self.config.dropout * self.training)
        for block in self.encoder:
            x = block(x, images)
        return self.encoder_norm(x)

    def decode(
        self, tokens: np.ndarray, texts: Sequences, memory: Tensor, images: Sequences
    ) -> Tensor:
        rate, offsets = self.config.dropout * self.training, self._offsets(*texts.rows.shape)
        x = dropout(self.tokens(upload(tokens)), rate)
        for block in self.decoder:
            x = block(x, texts, offsets, memory, images)
        return self.logits(dropout(self.decoder_norm(x), rate))

    def offset_table(self) -> Tensor:
        """[buckets + 1, heads]: the bias of each class of distance, and one class that hides."""
        return paddle.concat([self.distances.weight, paddle.full([1, self.config.heads], MASKED)])

    def _offsets(self, count: int, length: int) -> Tensor:
        """[S, heads, L, L]: a bias by distance. It hides later tokens, and so all padding."""
        distances = np.subtract.outer(np.arange(length), np.arange(length))
        classes = np.where(distances < 0, self.config.buckets, self.config.buckets_of(distances))
        one = take_rows(self.offset_table(), upload(classes.ravel())).T.flatten()
        return repeat_row(one, count).reshape([count, -1, length, length])


def _normed_attention(config: NetworkConfig) -> tuple[RMSNorm, Attention]:
    width, inner = config.width, config.heads * config.head_size
    attention = Attention(
        width, width, inner, config.heads, config.dropout, bias=False, scaled=False
    )
    return RMSNorm(width, config.epsilon), attention
