"""What sits on the encoder. A model holds only the heads that were trained with it."""

from collections.abc import Callable

import paddle
import paddle.nn.functional as F
from paddle import Tensor
from paddle.nn.initializer import Constant

from ernie_vil.model.config import NetworkConfig
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.layers import LayerNorm, Linear, MaskedWordHead, Scores
from ernie_vil.nn.sequences import Sequences


class WordHead(MaskedWordHead):
    def __init__(self, config: NetworkConfig) -> None:
        width = config.hidden_size
        super().__init__(width, width, config.vocab_size, config.text_norm_epsilon)


class CorpusWordHead(paddle.nn.Layer):
    """On towers: logits over `config.words`, and a last one for every other piece."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.transform = Linear(config.hidden_size, config.hidden_size)
        self.norm = LayerNorm(config.hidden_size)
        self.output = Linear(config.hidden_size, len(config.words) + 1)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.norm(F.gelu(self.transform(states))))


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
        self.output = Scores(config.answer_hidden_size, config.answer_count)

    def forward(self, fused: Tensor) -> Tensor:
        hidden = F.relu(self.hidden(dropout(fused, self.input_rate * self.training)))
        return self.output(dropout(hidden, self.hidden_rate * self.training))


class TableHead(paddle.nn.Layer):
    """Fused vectors [rows * photos_per_text, C], a row's next to each other, to [rows, outputs]."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.width = config.photos_per_text * config.co_hidden_size
        self.rate = config.hidden_dropout_prob
        self.hidden = Linear(self.width, config.co_hidden_size)
        self.norm = LayerNorm(config.co_hidden_size)
        self.output = Scores(config.co_hidden_size, config.answer_count)

    def forward(self, fused: Tensor) -> Tensor:
        hidden = F.gelu(self.norm(self.hidden(fused.reshape([-1, self.width]))))
        return self.output(dropout(hidden, self.rate * self.training))


class TowerAnswerHead(AnswerHead):
    """Also asks the towers how well each answer fits the photo, and learns when to listen.

    Its input is the fused vector, then the question's tower vector, then the photo's.
    """

    FIT_SCALE = 30.0

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        assert config.towers
        self.sizes = config.co_hidden_size, config.towers.width
        self.question = Linear(config.towers.width, config.answer_hidden_size)
        self.trust = Linear(config.answer_hidden_size, 1)
        self.topic = Linear(config.answer_hidden_size, config.towers.width)
        self.answers = _frozen(self, [config.answer_count, config.towers.width])
        self.usual_fit = _frozen(self, [config.answer_count])

    def forward(self, inputs: Tensor) -> Tensor:
        (shared, width), rate = self.sizes, self.hidden_rate * self.training
        fused, question, photo = (
            inputs[:, :shared],
            inputs[:, shared : shared + width],
            inputs[:, shared + width : shared + 2 * width],
        )
        hidden = dropout(F.relu(self.hidden(fused) + self.question(question * 10.0)), rate)
        fit = paddle.matmul(photo, self.answers, transpose_y=True) - self.usual_fit
        # Through the answers' own vectors, what is learned of one answer carries to its kind.
        of_topic = paddle.matmul(self.topic(hidden), self.answers, transpose_y=True)
        return self.output(hidden) + of_topic + (self.trust(hidden) + 1.0) * fit * self.FIT_SCALE


class Adapter(paddle.nn.Layer):
    """A tower's unit vector plus a low-rank correction, which starts at zero."""

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.down, self.up = Linear(width, rank), Linear(rank, width)

    def forward(self, vectors: Tensor) -> Tensor:
        return F.normalize((vectors + self.up(self.down(vectors)) * 0.1).astype("float32"))


class TowerHeads(paddle.nn.Layer):
    """The contrastive heads of a model on towers. The towers alone have no weights here."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        assert config.towers
        self.text, self.image = (
            Adapter(config.towers.width, config.contrast_size)
            if config.has_joint_part
            else paddle.nn.Identity()
            for _ in range(2)
        )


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
        weights = F.softmax(importance + sequences.mask).unsqueeze(1)
        pooled = paddle.matmul(weights, sequences.pad(hidden)).squeeze(1)
        vectors = self.output(dropout(pooled, min(self.rate, 0.5) * self.training))
        evenly = F.softmax(sequences.mask).unsqueeze(1)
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

    # The share of the captions that count as near, and the penalty. Chosen on Flickr8k dev.
    ON_BERT, ON_TOWERS = (1 / 128, 0.75), (1 / 512, 0.45)

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.vectors = _frozen(self, [config.reference_captions, config.vector_width])
        share, self.penalty = self.ON_TOWERS if config.towers else self.ON_BERT
        self.neighbours = max(1, round(config.reference_captions * share))
        self.floor = _frozen(self, [1]) if config.towers else None
        """The least nearness that counts. Photos of a kind that the captions never describe are
        far from all of them, and would otherwise be favoured for every query."""

    def text(self, vectors: Tensor) -> Tensor:
        return paddle.concat([vectors, vectors[:, :1] * 0 + 1], axis=1)

    def image(self, vectors: Tensor) -> Tensor:
        nearness = self.nearness(vectors)
        if self.floor is not None:
            nearness = paddle.maximum(nearness, self.floor)
        return paddle.concat([vectors, nearness * -self.penalty], axis=1)

    def nearness(self, vectors: Tensor) -> Tensor:
        cosines = paddle.matmul(vectors, self.vectors, transpose_y=True).astype("float32")
        return cosines.topk(self.neighbours, axis=1)[0].mean(1, keepdim=True)


def _frozen(layer: paddle.nn.Layer, shape: list[int]) -> Tensor:
    """Values that are saved with the weights, but derived rather than trained."""
    values = layer.create_parameter(shape, default_initializer=Constant(0))
    values.stop_gradient = True
    return values


def _on_fused(config: NetworkConfig) -> Linear:
    return Scores(config.co_hidden_size, 1)


HEADS: dict[str, Callable[[NetworkConfig], paddle.nn.Layer]] = {
    "words": lambda config: (CorpusWordHead if config.towers else WordHead)(config),
    "regions": RegionHead,
    "contrast": lambda config: (TowerHeads if config.towers else ContrastHeads)(config),
    "reference": ReferenceCaptions,
    "match": _on_fused,
    "vcr_qa": _on_fused,
    "vcr_qar": _on_fused,
    "vqa": lambda config: (TowerAnswerHead if config.towers else AnswerHead)(config),
    "classify": TableHead,
    "table": TableHead,
    "refcoco": lambda config: Scores(config.v_hidden_size, 1),
}
# On towers these start at zero, so that before training a model gives the towers' own results.
RESIDUAL_WEIGHTS = (
    "heads.contrast.text.up.weight",
    "heads.contrast.image.up.weight",
    "heads.match.weight",
    "heads.refcoco.weight",
    "heads.vqa.output.weight",
    "heads.vqa.topic.weight",
    "heads.vqa.trust.weight",
)
