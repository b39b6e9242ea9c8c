"""An encoder, at most one head and the renderer that they were trained with."""

from pathlib import Path
from typing import Any

import paddle

from ernie_vil.core.errors import InputError
from ernie_vil.nn.pretrained import save_pretrained
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.fonts import save_fonts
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
        save_pretrained(self, self.card, folder)
        save_fonts(self.renderer.fonts, folder)
