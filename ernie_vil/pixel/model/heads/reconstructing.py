"""Pretraining: the encoder sees the patches that are not masked, and a decoder draws the rest."""

import random
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from paddle.nn.initializer import Constant

from ernie_vil.core.errors import InputError
from ernie_vil.data.ragged import positions_of
from ernie_vil.nn.layers import Embedding, Linear
from ernie_vil.nn.upload import upload
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.corpus import read_rows
from ernie_vil.pixel.glyphs import PATCH
from ernie_vil.pixel.masking import span_mask
from ernie_vil.pixel.model.encoder import Encoder, ink_of, sizes_of
from ernie_vil.pixel.model.heads import base
from ernie_vil.pixel.model.heads.base import Head, Item, Scores
from ernie_vil.pixel.model.stack import Stack, take
from ernie_vil.pixel.render import Renderer, Strip
from ernie_vil.pixel.results import Reconstruction

Masked = Item[np.ndarray]
"""One row, and for each of its patches whether it is masked."""


class Reconstructor(Head[str, np.ndarray, Reconstruction]):
    loss_names = ("pixels",)
    metrics = ("loss",)

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        config, width = card.network, card.network.decoder_hidden_size
        self.narrow = Linear(config.hidden_size, width)
        self.mask_token = self.create_parameter([1, width], default_initializer=Constant(0))
        self.positions = Embedding(config.positions + 1, width)
        self.positions.weight.stop_gradient = True
        self.stack = Stack(config, decoder=True)
        self.pixels = Linear(width, PATCH * PATCH * config.num_channels)

    @staticmethod
    def read(path: Path, card: Card, renderer: Renderer, *, labelled: bool) -> Sequence[str]:
        return read_rows(path, renderer, card.max_patches)

    @staticmethod
    def texts(example: str) -> Iterable[str]:
        return [example]

    @staticmethod
    def respelled(example: str, change: Callable[[str], str]) -> str:
        return change(example)

    def prepare(
        self, example: str, renderer: Renderer, chance: random.Random | None = None
    ) -> Masked:
        """Outside training a text always gets the same mask, so that losses can be compared."""
        strip = renderer.render(renderer.beginning(example, self.card.max_patches))
        chance = chance or random.Random(example.encode(errors="replace"))
        return self.masked(strip, span_mask(len(strip), self.card.head.mask_rate, chance))

    @staticmethod
    def masked(strip: Strip, mask: np.ndarray) -> Masked:
        return Item([strip.patches], np.flatnonzero(mask) + 1, int(mask.sum()), strip.missing, mask)

    def forward(self, encoder: Encoder, items: Sequence[Masked]) -> Tensor:
        """[masked patches, 256 x channels]."""
        sizes = sizes_of([item.rows[0] for item in items])
        masked = np.concatenate([part for item in items for part in ([False], item.details)])
        positions, visible = positions_of(sizes), [item.rows[0][~item.details] for item in items]
        x = self.narrow(encoder.read(visible, positions[~masked], np.arange((~masked).sum())))
        x = take(paddle.concat([self.mask_token.astype(x.dtype), x]), np.cumsum(~masked) * ~masked)
        x = x + self.positions(upload(positions))
        return self.pixels(self.stack(x, sizes, np.flatnonzero(masked))).astype("float32")

    def losses(self, encoder: Encoder, items: Sequence[Masked]) -> dict[str, Tensor]:
        targets = self._targets(items)[0]
        errors = self(encoder, items) - upload(targets)
        return {"pixels": errors.square().sum() / targets.shape[1]}

    def predict(self, encoder: Encoder, items: Sequence[Masked]) -> list[Reconstruction]:
        drawn, (targets, mean, deviation) = self(encoder, items).numpy(), self._targets(items)
        values = (drawn * deviation + mean).clip(0, 1).reshape(len(drawn), PATCH, PATCH, -1)
        if items[0].rows[0].shape[-1] == 1:
            values = values.mean(-1, keepdims=True)
        counts, results = [item.count for item in items], []
        errors = base.by_item(np.square(drawn - targets).mean(1), counts)
        for item, own, error in zip(items, base.by_item(values, counts), errors, strict=True):
            patches, mask, predicted = item.rows[0], item.details, item.rows[0].copy()
            predicted[mask] = (own * 255).round()
            results.append(
                Reconstruction(patches, mask, predicted, float(error.mean()), item.missing)
            )
        return results

    def brief(self, result: Reconstruction) -> tuple[float, int]:
        return result.loss, int(result.mask.sum())

    def score(self, examples: Sequence[str], results: Sequence[Any]) -> Scores:
        losses, counts = np.array(results).T
        return {"loss": float(np.average(losses, weights=counts)), "patches": int(counts.sum())}

    def write(self, source: Path, out: Path, examples: object, results: object) -> None:
        remedy = "Leave out --out. `ernie-vil pixel reconstruct` draws a picture."
        raise InputError("a pretraining model has no result file", remedy=remedy)

    def _targets(self, items: Sequence[Masked]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The masked patches as they are to be predicted, with their means and deviations."""
        patches = np.concatenate([item.rows[0][item.details] for item in items])
        values = 1 - ink_of(patches, self.card.network.num_channels)
        if not self.card.network.norm_pix_loss:
            return values, np.zeros(1), np.ones(1)
        mean = values.mean(1, keepdims=True)
        deviation = np.sqrt(values.var(1, ddof=1, keepdims=True) + 1e-6)
        return (values - mean) / deviation, mean, deviation
