"""What sits on the encoder. A model holds only the heads that were trained with it."""

from collections.abc import Callable

import paddle
import paddle.nn.functional as F
from paddle import Tensor
from paddle.nn.initializer import Constant

from ernie_vil.model.config import NetworkConfig
from ernie_vil.nn import kernels
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.layers import LayerNorm, Linear
from ernie_vil.nn.sequences import Sequences


class WordHead(paddle.nn.Layer):
    """Text states [N, H] to logits over the vocabulary, through the encoder's own word table."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.transform = Linear(config.hidden_size, config.hidden_size)
        self.norm = LayerNorm(config.hidden_size, config.text_norm_epsilon)
        self.bias = self.create_parameter([config.vocab_size], is_bias=True)

    def forward(self, states: Tensor, table: Tensor) -> Tensor:
        hidden = self.norm(F.gelu(self.transform(states)))
        return kernels.linear(hidden, table, self.bias, transposed=True)


class RegionHead(paddle.nn.Layer):
    """Region states [N, V] to the detector's classes, or to the feature itself."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.transform = Linear(config.v_hidden_size, config.v_hidden_size)
        self.norm = LayerNorm(config.v_hidden_size)
        self.output = Linear(config.v_hidden_size, config.class_size)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.norm(F.gelu(self.transform(states))))


class AnswerHead(paddle.nn.Layer):
    """Fused vectors [P, C] to logits over the answer list."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        # The original's rates. A network without dropout has none here either.
        self.input_rate = config.attention_probs_dropout_prob
        self.hidden_rate = 0.5 if config.hidden_dropout_prob else 0.0
        self.hidden = Linear(config.co_hidden_size, config.answer_hidden_size)
        self.output = Linear(config.answer_hidden_size, config.answer_count)

    def forward(self, fused: Tensor) -> Tensor:
        hidden = F.relu(self.hidden(dropout(fused, self.input_rate * self.training)))
        return self.output(dropout(hidden, self.hidden_rate * self.training))


class Summary(paddle.nn.Layer):
    """One stream's states before the first co-layer to a unit vector for each text or image."""

    def __init__(self, width: int, config: NetworkConfig) -> None:
        super().__init__()
        self.rate, inner = 2 * config.hidden_dropout_prob, 2 * config.contrast_size
        self.hidden = Linear(width, inner)
        self.importance = Linear(inner, 1)
        self.output = Linear(inner, config.contrast_size)
        self.shortcut = Linear(width, config.contrast_size)

    def forward(self, states: Tensor, sequences: Sequences) -> Tensor:
        hidden = F.gelu(self.hidden(states))
        importance = sequences.pad(self.importance(hidden)).squeeze(2).astype("float32")
        weights = F.softmax(importance + sequences.hidden).unsqueeze(1)
        pooled = paddle.matmul(weights, sequences.pad(hidden)).squeeze(1)
        vectors = self.output(dropout(pooled, min(self.rate, 0.5) * self.training))
        evenly = F.softmax(sequences.hidden).unsqueeze(1)
        vectors = vectors + self.shortcut(paddle.matmul(evenly, sequences.pad(states)).squeeze(1))
        return F.normalize(vectors.astype("float32"))


class ContrastHeads(paddle.nn.Layer):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.text = Summary(config.hidden_size, config)
        self.image = Summary(config.v_hidden_size, config)


class ReferenceCaptions(paddle.nn.Layer):
    """Vectors of training captions. A photo that is near many of them is near any query.

    Such hubs crowd out the right photo, so part of that nearness is taken off every score. One
    more column on each side makes this a plain dot product, for any index to search.
    """

    NEIGHBOUR_SHARE, PENALTY = 1 / 128, 0.75  # chosen on Flickr8k dev

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        shape = [config.reference_captions, config.contrast_size]
        self.vectors = self.create_parameter(shape, default_initializer=Constant(0))
        self.vectors.stop_gradient = True
        self.neighbours = max(1, round(config.reference_captions * self.NEIGHBOUR_SHARE))

    def text(self, vectors: Tensor) -> Tensor:
        return paddle.concat([vectors, vectors[:, :1] * 0 + 1], axis=1)

    def image(self, vectors: Tensor) -> Tensor:
        cosines = paddle.matmul(vectors, self.vectors, transpose_y=True).astype("float32")
        nearness = cosines.topk(self.neighbours, axis=1)[0].mean(1, keepdim=True)
        return paddle.concat([vectors, nearness * -self.PENALTY], axis=1)


def _on_fused(config: NetworkConfig) -> Linear:
    return Linear(config.co_hidden_size, 1)


HEADS: dict[str, Callable[[NetworkConfig], paddle.nn.Layer]] = {
    "words": WordHead,
    "regions": RegionHead,
    "contrast": ContrastHeads,
    "reference": ReferenceCaptions,
    "match": _on_fused,
    "vcr_qa": _on_fused,
    "vcr_qar": _on_fused,
    "vqa": AnswerHead,
    "refcoco": lambda config: Linear(config.v_hidden_size, 1),
}
