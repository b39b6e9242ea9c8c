"""Heads over rows of the encoder's states: [rows, width] in, logits out."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.lilt import links
from ernie_vil.lilt.config import LiltConfig
from ernie_vil.nn import kernels
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.layers import Linear, MaskedWordHead
from ernie_vil.nn.upload import upload

CELLS = 7
"""Key points are located in a grid of so many cells a side."""
_PLACE_WIDTH = 128


class Perceptron(paddle.nn.Layer):
    def __init__(
        self, inputs: int, hidden: int, outputs: int, activation: str, rate: float
    ) -> None:
        super().__init__()
        self.rate, self.activation = rate, getattr(F, activation)
        self.hidden, self.output = Linear(inputs, hidden), Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        rate = self.rate if self.training else 0
        return self.output(dropout(self.activation(self.hidden(x)), rate))


class LinkHead(paddle.nn.Layer):
    """The original's biaffine score of two entities' first tokens, plus a score of their places.

    Its two logits are one here, their difference, and its embedding of the entity's kind, which
    is the same for all of a side, is the bias.
    """

    def __init__(self, width: int, config: LiltConfig) -> None:
        super().__init__()
        half = config.width // 2
        self.question = Perceptron(width, config.width, half, "relu", config.dropout)
        self.answer = Perceptron(width, config.width, half, "relu", config.dropout)
        self.bilinear, self.linear = Linear(half, half), Linear(half, 1)
        self.place = Linear(links.FEATURES, _PLACE_WIDTH)
        self.place_score = Perceptron(_PLACE_WIDTH, _PLACE_WIDTH, 1, "relu", 0)

    def sides(self, entities: Tensor) -> tuple[Tensor, Tensor]:
        """[entities, width] to two [entities, n], whose products are the biaffine scores."""
        question, answer = F.relu(self.question(entities)), F.relu(self.answer(entities))
        own = self.linear(question)
        scaled = self.bilinear(question) * question.shape[1] ** -0.5
        return paddle.concat([scaled, own], 1), paddle.concat([answer, paddle.ones_like(own)], 1)

    def forward(
        self,
        sides: tuple[Tensor, Tensor],
        questions: np.ndarray,
        answers: np.ndarray,
        features: np.ndarray,
    ) -> Tensor:
        """[P] logits."""
        question = kernels.take_rows(sides[0], upload(questions))
        answer = kernels.take_rows(sides[1], upload(answers))
        place = self.place_score(F.relu(self.place(upload(features))))
        return paddle.dot(question, answer).astype("float32") + place.flatten().astype("float32")


class PretrainingHeads(MaskedWordHead):
    """Calling it predicts words."""

    def __init__(self, width: int, config: LiltConfig) -> None:
        super().__init__(width, config.width, config.vocab_size, config.epsilon)
        self.points, self.alignment = Linear(width, 3 * CELLS**2), Linear(width, 2)
