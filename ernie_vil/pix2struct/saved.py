"""Model folders: ours, a run's, or a published checkpoint by folder or hub name."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import paddle

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import merged, validate
from ernie_vil.formats.checkpoint import Checkpoint, first_weight_file
from ernie_vil.formats.weights import Weights
from ernie_vil.nn.pretrained import Pretrained, read_pretrained, save_pretrained
from ernie_vil.nn.weights import check_weights, load_weights
from ernie_vil.pix2struct.config import ModelCard
from ernie_vil.pix2struct.header import Font
from ernie_vil.pix2struct.network import Network
from ernie_vil.pix2struct.patches import Patches, Request, prepare
from ernie_vil.pix2struct.published import PREPROCESSOR, published_card, published_weights
from ernie_vil.pix2struct.tokenizer import PIECES, ByteTokenizer, PieceTokenizer, Tokenizer

_FONT = "font.ttf"


@dataclass(frozen=True)
class Description:
    """All of a model but its weights."""

    card: ModelCard
    tokenizer: Tokenizer
    font: Font

    def patches(self, request: Request) -> Patches:
        return prepare(request, self.font, self.card.max_patches, self.card.network.positions)

    def changed(self, **values: Any) -> "Description":
        """With other values in its card. None leaves one as it is."""
        given = {key: value for key, value in values.items() if value is not None}
        return replace(self, card=validate(ModelCard, merged(self.card.model_dump(), given), None))

    def network(self, weights: Weights | None = None) -> Network:
        network = Network(self.card.network, self.card.vocabulary_size)
        if weights is not None:
            load_weights(network, weights, weights.path)
        return network


def save_model(description: Description, network: Network, folder: Path) -> None:
    save_pretrained(network, description.card, folder)
    (folder / _FONT).write_bytes(description.font.content)
    if isinstance(description.tokenizer, PieceTokenizer):
        (folder / PIECES).write_bytes(description.tokenizer.content)


def read_model(name: str | os.PathLike) -> tuple[Description, Weights]:
    saved = read_pretrained(name, ModelCard, _read_description, _converted)
    description = saved.processor
    weights = Weights(saved.weights, first_weight_file(saved.folder) or saved.folder)
    if description.tokenizer.size > description.card.vocabulary_size:
        problem = f"{PIECES} has more pieces than the network has rows"
        raise InputError(problem, str(name), remedy="Use the one that it was trained with.")
    with paddle.LazyGuard():  # only for its shapes
        check_weights(description.network(), weights, weights.path)
    return description, weights


def _read_description(card: ModelCard, folder: Path) -> Description:
    tokenizer = ByteTokenizer() if card.tokenizer == "bytes" else PieceTokenizer(folder / PIECES)
    return Description(card, tokenizer, Font(folder / _FONT))


def _converted(name: str) -> Pretrained[ModelCard, Description]:
    checkpoint = Checkpoint.fetch(name, "pix2struct")
    tokenizer = PieceTokenizer(hub.fetch(name, [PIECES, PREPROCESSOR]) / PIECES)
    card = published_card(checkpoint)
    weights = published_weights(checkpoint, card.network)
    return Pretrained(checkpoint.folder, card, Description(card, tokenizer, Font()), weights)
