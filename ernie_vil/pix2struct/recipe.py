"""The settings of a Pix2Struct run, and the model that they start from."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import (
    DropoutRate,
    Settings,
    validate,
)
from ernie_vil.engine.settings import TrainPlan
from ernie_vil.pix2struct.config import MAX_TOKENS, SIZES, ModelCard, NetworkConfig, PatchCount
from ernie_vil.pix2struct.header import Font
from ernie_vil.pix2struct.network import Network
from ernie_vil.pix2struct.saved import Description, read_model
from ernie_vil.pix2struct.tokenizer import PIECES, ByteTokenizer, PieceTokenizer, Tokenizer


class ModelSettings(Settings):
    start: str | None = None
    """A hub name, a model's folder or a run's. Without one, the weights are random."""
    size: Literal["tiny", "base", "large"] | None = None
    """The size of a model without `start`. By default, `base`."""
    network: dict[str, int | float] = Field(default_factory=dict)
    """Replaces values of the network's configuration."""
    tokenizer: str | None = None
    """Of a model without `start`: a `spiece.model`, or a hub name or folder with one. By default,
    `bytes`."""
    max_patches: PatchCount | None = None
    """Patches of 16 x 16 that each image is scaled to fill. By default the start's, or 2048."""
    max_tokens: Annotated[int, Field(ge=1, le=MAX_TOKENS)] = 512
    """Longer targets are cut to this many tokens, with a warning."""
    table_prompt: str | None = None
    """The header of tables that have no prompt, and of `chart table`. By default, DePlot's."""
    font: Path | None = None
    """The font of prompts, saved with the model. By default that of `start`, or Arimo."""
    dropout: DropoutRate = 0
    """The dropout rate. The original uses none."""
    z_loss: NonNegativeFloat = 1e-4
    """The weight of the z-loss, as in T5 (from the original)."""


class Source(Settings):
    train: Path
    """A file or folder of pairs."""
    val: Path | None = None
    """Held-out pairs. Their loss picks the best checkpoint."""
    images: Path | None = None
    """The folder of the images, if they are not beside those files."""
    weight: PositiveFloat = 1
    """Examples are drawn from the sources in proportion to this, whatever their sizes."""


class Recipe(Settings):
    model: ModelSettings = Field(default_factory=ModelSettings)
    data: Annotated[dict[str, Source], Field(min_length=1)]
    train: TrainPlan


def start_model(settings: ModelSettings, seed: int) -> tuple[Description, Network]:
    if settings.start and (settings.size or settings.network or settings.tokenizer):
        problem = "model.start has its own size, network and tokenizer"
        raise InputError(problem, remedy="Remove those settings, or set model.start=null.")
    description, weights = read_model(settings.start) if settings.start else (_new(settings), None)
    font = Font(settings.font) if settings.font else description.font
    description = Description(description.card, description.tokenizer, font).changed(
        max_patches=settings.max_patches,
        table_prompt=settings.table_prompt,
        network={"dropout": settings.dropout},
    )
    network = description.network(weights)
    if weights is None:
        network.draw_weights(seed)
    return description, network


def _new(settings: ModelSettings) -> Description:
    sizes = {**SIZES[settings.size or "base"], **settings.network}
    network, name = validate(NetworkConfig, sizes, "model.network"), settings.tokenizer or "bytes"
    tokenizer: Tokenizer = ByteTokenizer()
    if name != "bytes":
        is_file = Path(name).is_file() or name.endswith(".model")
        tokenizer = PieceTokenizer(Path(name) if is_file else hub.fetch(name, [PIECES]) / PIECES)
    card = ModelCard(
        network=network,
        vocabulary_size=tokenizer.size,
        tokenizer="bytes" if name == "bytes" else "sentencepiece",
    )
    return Description(card, tokenizer, Font())
