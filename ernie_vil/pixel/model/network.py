"""An encoder, at most one head and the renderer that they were trained with, and their folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from ernie_vil.core.errors import InputError
from ernie_vil.core.model_folder import WEIGHTS
from ernie_vil.formats.weights import read_safetensors
from ernie_vil.nn.weights import load_weights, write_safetensors
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.fonts import Font, save_fonts, saved_fonts
from ernie_vil.pixel.model.encoder import Encoder
from ernie_vil.pixel.model.heads import HEADS
from ernie_vil.pixel.model.heads.base import Head
from ernie_vil.pixel.render import Renderer


class Pixel(paddle.nn.Layer):
    def __init__(self, card: Card, renderer: Renderer) -> None:
        super().__init__()
        if renderer.channels > card.network.num_channels:
            remedy = "Set render.color=false, or start a network with num_channels=3."
            raise InputError("a network with one channel cannot read colour", remedy=remedy)
        fonts = tuple(font.record for font in renderer.fonts)
        self.card = card.model_copy(update={"look": renderer.look, "fonts": fonts})
        self.renderer = renderer
        self.encoder = Encoder(card.network)
        self.encoder.positions.weight.stop_gradient = card.task == "pretrain"
        self.head: Head[Any, Any, Any] | None = HEADS[card.task](self.card) if card.task else None

    def save(self, folder: Path) -> None:
        write_safetensors(self, folder / WEIGHTS)
        save_fonts(self.renderer.fonts, folder)
        self.card.write(folder)


@dataclass(frozen=True)
class Saved:
    """A model as it was read, under our names."""

    folder: Path
    card: Card
    fonts: Sequence[Font]
    weights: Mapping[str, np.ndarray]

    def with_fallbacks(self, fonts: Sequence[Font]) -> "Saved":
        return replace(self, fonts=[*self.fonts, *fonts])

    def build(self) -> Pixel:
        network = Pixel(self.card, Renderer(self.fonts, self.card.look))
        load_weights(network, self.weights, self.folder)
        network.eval()
        return network


def read_folder(folder: Path) -> Saved:
    card = Card.read(folder)
    return Saved(folder, card, saved_fonts(card.fonts, folder), read_safetensors(folder / WEIGHTS))
