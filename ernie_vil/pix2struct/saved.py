"""Model folders: ours, a run's, or a published checkpoint by folder or hub name."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import paddle

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.model_folder import WEIGHTS, find_model, is_ours
from ernie_vil.core.settings import merged, validate
from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.formats.weights import Weights, map_safetensors
from ernie_vil.nn.weights import check_weights, load_weights, write_safetensors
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
    write_safetensors(network, folder / WEIGHTS)
    (folder / _FONT).write_bytes(description.font.content)
    if isinstance(description.tokenizer, PieceTokenizer):
        (folder / PIECES).write_bytes(description.tokenizer.content)
    description.card.write(folder)


def read_model(name: str | os.PathLike) -> tuple[Description, Weights]:
    folder = find_model(name)
    description, weights = _read_ours(folder) if is_ours(folder) else _read_published(str(name))
    if description.tokenizer.size > description.card.vocabulary_size:
        problem = f"{PIECES} has more pieces than the network has rows"
        raise InputError(problem, str(name), remedy="Use the one that it was trained with.")
    with paddle.LazyGuard():  # only for its shapes
        check_weights(description.network(), weights, weights.path)
    return description, weights


def _read_ours(folder: Path) -> tuple[Description, Weights]:
    card = ModelCard.read(folder)
    tokenizer = ByteTokenizer() if card.tokenizer == "bytes" else PieceTokenizer(folder / PIECES)
    weights = Weights(map_safetensors(folder / WEIGHTS), folder / WEIGHTS)
    return Description(card, tokenizer, Font(folder / _FONT)), weights


def _read_published(name: str) -> tuple[Description, Weights]:
    checkpoint = Checkpoint.fetch(name, "pix2struct")
    tokenizer = PieceTokenizer(hub.fetch(name, [PIECES, PREPROCESSOR]) / PIECES)
    card = published_card(checkpoint)
    return Description(card, tokenizer, Font()), published_weights(checkpoint, card.network)
