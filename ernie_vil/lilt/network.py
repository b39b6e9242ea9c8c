"""The encoder with its tokenizer and heads, and the folder that holds them."""

from pathlib import Path

import numpy as np
import paddle
from paddle import Tensor

from ernie_vil.data.ragged import starts_of
from ernie_vil.lilt.config import Card
from ernie_vil.lilt.encoder import Encoder, States
from ernie_vil.lilt.heads import LinkHead, Perceptron, PretrainingHeads
from ernie_vil.lilt.tokenizer import Tokenizer
from ernie_vil.lilt.windows import Windows
from ernie_vil.nn import kernels
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.layers import Linear
from ernie_vil.nn.pretrained import save_pretrained
from ernie_vil.nn.upload import upload

_ROWS_AT_ONCE = 2048


class Lilt(paddle.nn.Layer):
    def __init__(self, card: Card, tokenizer: Tokenizer) -> None:
        super().__init__()
        config, heads = card.network, card.heads
        self.card, self.tokenizer = card, tokenizer
        self.inputs = card.inputs.model_copy(
            update={"window": min(card.inputs.window, config.positions)}
        )
        self.encoder = Encoder(config)
        both = config.width + config.layout_width
        width = both if heads.read_layout else config.width
        if heads.tags:
            self.tags = Linear(width, len(heads.tags))
        if heads.links:
            self.links = LinkHead(both, config)
        if heads.classes:
            self.classes = Perceptron(
                width, config.width, len(heads.classes), "tanh", config.dropout
            )
        if heads.pretraining:
            self.pretraining = PretrainingHeads(both, config)

    def forward(self, batch: Windows, *, detach: bool = False) -> States:
        if paddle.is_grad_enabled():
            return self.encoder(batch.ids, batch.boxes, batch.lengths, detach=detach)
        starts = starts_of(batch.lengths)  # a few windows at a time, however long the page
        cuts = np.flatnonzero(np.diff(starts // _ROWS_AT_ONCE)) + 1
        rows = (np.split(array, starts[cuts]) for array in (batch.ids, batch.boxes))
        parts = map(self.encoder, *rows, np.split(batch.lengths, cuts))
        return States(*(paddle.concat(stream) for stream in zip(*parts, strict=True)))

    def read(self, states: States, rows: np.ndarray, *, layout: bool = True) -> Tensor:
        """What a head sees of these rows."""
        index = upload(rows)
        streams = states if layout else states[:1]
        x = paddle.concat([kernels.take_rows(stream, index) for stream in streams], axis=1)
        return dropout(x, self.card.network.dropout if self.training else 0)

    def tag_logits(self, states: States, rows: np.ndarray) -> Tensor:
        return self.tags(self.read(states, rows, layout=self.card.heads.read_layout))

    def class_logits(self, states: States, batch: Windows) -> Tensor:
        """[pages, classes]: the mean over a page's windows, each read at its first token."""
        x = self.read(states, starts_of(batch.lengths), layout=self.card.heads.read_layout)
        owned = batch.owners == np.arange(len(batch.rows))[:, None]
        shares = upload(np.asarray(owned / owned.sum(1, keepdims=True), np.float32))
        return paddle.matmul(shares, self.classes(x).astype("float32"))

    def save(self, folder: Path) -> None:
        card = self.card.model_copy(update={"tokenizer": self.tokenizer.digest})
        save_pretrained(self, card, folder)
        self.tokenizer.save(folder)
