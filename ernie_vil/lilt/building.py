"""Loading a model, joining a layout stream to a text model, and starting a model to train."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import new_folder
from ernie_vil.core.model_folder import find_model, is_ours
from ernie_vil.core.settings import DropoutRate, Settings, validate
from ernie_vil.lilt import published
from ernie_vil.lilt.config import Card, Heads, InputSettings, LiltConfig
from ernie_vil.lilt.initialisation import layout_start
from ernie_vil.lilt.network import Lilt
from ernie_vil.lilt.published import Saved, StreamWeights, TextModel
from ernie_vil.lilt.tagging import plain_tags
from ernie_vil.lilt.tokenizer import Tokenizer
from ernie_vil.nn.pretrained import read_pretrained
from ernie_vil.nn.weights import initialise, load_weights

logger = logging.getLogger(__name__)

_SHRINK = 4  # the published ratio of the two streams' widths
_LAYOUT_SIZES = {"positions", "layers", "heads", "layout_width", "layout_ffn_width", "box_width"}
_LAYOUT_SIZES |= {"coordinates", "neighbours"}


class ModelSettings(Settings):
    init: str | None = None
    """A LiLT model to start from: a model folder, a run's folder or a name on the hub."""
    text_encoder: str | None = None
    """Without `init`, a BERT, RoBERTa or XLM-R model that gets a new layout stream."""
    layers: PositiveInt | None = None
    """Use only the first N layers of `text_encoder`."""
    neighbours: bool = True
    """Tell a new layout stream where the tokens before and after lie. The original does not."""
    dropout: DropoutRate | None = None
    """Dropout on hidden states. By default, the model's own."""
    attention_dropout: DropoutRate | None = None
    """Dropout on attention weights. By default, the model's own."""
    frozen_words: bool = False
    """Leave the word embeddings as they are, which saves time and keeps languages aligned."""
    layout_rate: NonNegativeFloat = 1
    """Multiplies the learning rate of the layout stream."""
    head_rate: NonNegativeFloat = 1
    """Multiplies the learning rate of the heads."""
    link_rate: NonNegativeFloat = 30
    """Multiplies the learning rate of the relation head's layers that read box positions."""


def read_model(name: str | PathLike) -> Saved:
    return read_pretrained(name, Card, _own_tokenizer, published.read_published)


def load_network(name: str | PathLike) -> Lilt:
    saved = read_model(name)
    return saved.load_into(Lilt(saved.card, saved.processor))


def join(layout: str, text: str, out: Path, layers: int | None = None) -> None:
    """Write a model with the layout stream of `layout` and the text stream of `text`."""
    inputs = InputSettings()
    if not Path(layout).is_file() and is_ours(find_model(layout)):
        saved = read_model(layout)
        sizes, inputs = saved.card.network.model_dump(include=_LAYOUT_SIZES), saved.card.inputs
        own = {name: array for name, array in saved.weights.items() if is_layout(name)}
        stream = StreamWeights(layout, sizes, own)
    else:
        stream = published.read_layout_model(layout)
    words = published.read_text_model(text)
    config = _joined_config(stream, words, layers)
    weights = words.weights | stream.weights
    for table in ("encoder.text.positions.weight", "encoder.layout.positions.weight"):
        weights[table] = weights[table][: config.positions]
    network = Lilt(Card(network=config, inputs=inputs), words.tokenizer)
    load_weights(network, weights, layout, may_skip=("encoder.layers.",))
    with new_folder(out) as partial:
        network.save(partial)


def start_network(settings: ModelSettings, inputs: InputSettings, heads: Heads, seed: int) -> Lilt:
    """A model to train. It keeps those heads of `settings.init` that have the same outputs."""
    if (settings.init is None) == (settings.text_encoder is None):
        remedy = "Set one, and the other to null. `ernie-vil lilt join` swaps a text model."
        raise InputError("give either model.init or model.text_encoder", remedy=remedy)
    if settings.init and settings.layers:
        raise InputError("model.layers needs model.text_encoder", remedy="Set it to null.")
    saved = read_model(settings.init) if settings.init else _with_new_layout(settings)
    before = saved.card.heads
    if set(plain_tags(before.tags)) == set(heads.tags) and set(before.classes) == set(
        heads.classes
    ):
        heads = heads.model_copy(
            update=before.model_dump(include={"tags", "classes", "read_layout"})
        )
    rates = settings.model_dump(include={"dropout", "attention_dropout"}, exclude_none=True)
    card = Card(
        network=saved.card.network.model_copy(update=rates),
        inputs=saved.card.inputs.model_copy(update=inputs.model_dump(exclude_unset=True)),
        heads=heads,
    )
    changed = tuple(
        f"{head}."
        for head in ("tags", "links", "classes")
        if getattr(before, head) != getattr(heads, head)
    )
    weights = {name: x for name, x in saved.weights.items() if not name.startswith(changed)}
    network = Lilt(card, saved.processor)
    names = [name for name, _ in network.named_parameters()]
    may_be_new = [
        name
        for name in names
        if not name.startswith("encoder.") or (is_layout(name) and not settings.init)
    ]
    others = {name.split(".")[0] for name in weights} - {"encoder"}
    may_skip = (*others, *(() if settings.init else ("encoder.layers.",)))
    initialise(network, 0.02, seed, skip=weights)
    _widen_new_weights(network, weights)
    load_weights(network, weights, saved.folder, optional=may_be_new, may_skip=may_skip)
    network.encoder.text.words.weight.stop_gradient = settings.frozen_words
    return network


def rate_scales(network: Lilt, settings: ModelSettings) -> dict[str, float]:
    def scale(name: str) -> float:
        if name.startswith("encoder."):
            return settings.layout_rate if is_layout(name) else 1
        return settings.link_rate if name.startswith("links.place") else settings.head_rate

    return {name: scale(name) for name, _ in network.named_parameters()}


def is_layout(name: str) -> bool:
    return ".layout." in name


def _own_tokenizer(card: Card, folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.read(folder)
    if tokenizer.digest != card.tokenizer:
        remedy = "Put the model's own tokenizer.json back. `ernie-vil lilt join` changes language."
        raise InputError("the tokenizer is not the one it was trained with", folder, None, remedy)
    return tokenizer


def _widen_new_weights(network: Lilt, loaded: dict[str, Any]) -> None:
    """Layers that read a few numbers of geometry would pass on next to nothing at 0.02."""
    for name, weight in network.named_parameters():
        reads_geometry = "neighbours" in name or "links.place" in name
        if reads_geometry and weight.ndim == 2 and name not in loaded:
            weight.set_value(weight * (weight.shape[0] ** -0.5 / 0.02))


def _with_new_layout(settings: ModelSettings) -> Saved:
    text = published.read_text_model(str(settings.text_encoder))
    sizes = text.sizes | {"layers": _depth(text, settings.layers)}
    width, heads = sizes["width"], sizes["heads"]
    sizes |= {
        "layout_width": max(1, width // heads // _SHRINK) * heads,
        "layout_ffn_width": sizes["ffn_width"] // _SHRINK,
        "box_width": width // 6,
        "neighbours": settings.neighbours,
    }
    config = validate(LiltConfig, sizes, text.source)
    weights = text.weights | layout_start(config)
    return Saved(Path(text.source), Card(network=config), text.tokenizer, weights)


def _depth(text: TextModel, layers: int | None) -> int:
    depth = text.sizes["layers"]
    if layers and layers > depth:
        problem = f"has {depth} layers, not {layers}"
        raise InputError(problem, text.source, remedy="Ask for fewer, or choose a deeper model.")
    return layers or depth


def _joined_config(layout: StreamWeights, text: TextModel, layers: int | None) -> LiltConfig:
    sizes = text.sizes | {"layers": _depth(text, layers)}
    if "heads" not in layout.sizes:
        logger.warning("warning: no config.json gives the number of heads of %s", layout.source)
    for key, unit in (("heads", "attention heads"), ("layers", "layers")):
        if (wanted := layout.sizes.get(key, sizes[key])) != sizes[key]:
            remedy = f"Choose a text model with {wanted} {unit}."
            if key == "layers" and wanted <= text.sizes[key]:
                remedy += f" To use only the first {wanted} of this one, add --layers {wanted}."
            problem = f"has {sizes[key]} {unit}, and the layout stream of {layout.source} {wanted}"
            raise InputError(problem, text.source, remedy=remedy)
    positions = min(sizes["positions"], layout.sizes["positions"])
    return validate(LiltConfig, sizes | layout.sizes | {"positions": positions}, layout.source)
