"""LiLT and text models as Transformers or the original saves them, converted to our names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import validate
from ernie_vil.formats.bert import block_names, plain_name
from ernie_vil.formats.checkpoint import Checkpoint, label_names, read_options, read_weight_file
from ernie_vil.formats.weights import Arrays, Weights
from ernie_vil.lilt.config import Card, Heads, LiltConfig
from ernie_vil.lilt.tokenizer import PUBLISHED_FILES, Tokenizer
from ernie_vil.nn.pretrained import Pretrained

LILT_TYPES = ("lilt", "liltrobertalike")
_FROM_ZERO = ("bert",)  # the others count positions from the padding's id + 1
_TEXT_TYPES = ("roberta", "xlm-roberta", "camembert", *_FROM_ZERO)


Saved = Pretrained[Card, Tokenizer]


@dataclass(frozen=True)
class StreamWeights:
    source: str
    sizes: dict[str, Any]
    """The stream's part of a `LiltConfig`. A bare file of weights does not give `heads`."""
    weights: Arrays


@dataclass(frozen=True)
class TextModel(StreamWeights):
    tokenizer: Tokenizer


def read_text_model(name: str) -> TextModel:
    checkpoint = Checkpoint.fetch(name, *_TEXT_TYPES, *LILT_TYPES)
    saved = checkpoint.weights().renamed(plain_name)
    text = _text_model(name, checkpoint, saved)
    saved.report_unused("pooler.*", "lm_head.*", "cls.*", "*layout_*")
    return text


def read_layout_model(name: str) -> StreamWeights:
    """A whole LiLT, or the original's `lilt-only-base`: its folder, or its file of weights."""
    if Path(name).is_file():
        config = read_options(Path(name).with_name("config.json"))
        weights = Weights(read_weight_file(Path(name)), Path(name))
        return _layout_model(name, config, weights.renamed(plain_name))
    checkpoint = Checkpoint.fetch(name, *LILT_TYPES)
    return _layout_model(name, checkpoint.config, checkpoint.weights().renamed(plain_name))


def read_published(name: str) -> Saved:
    checkpoint = Checkpoint.fetch(name, *LILT_TYPES)
    saved = checkpoint.weights().renamed(plain_name)
    if "embeddings.word_embeddings.weight" not in saved:
        remedy = "Give it a text model with `ernie-vil lilt join`."
        raise InputError("holds only a layout stream", name, remedy=remedy)
    text = _text_model(name, checkpoint, saved)
    layout = _layout_model(name, checkpoint.config, saved)
    network = validate(LiltConfig, text.sizes | layout.sizes, name)
    heads, head_weights = _heads(checkpoint.config, saved, network)
    weights = text.weights | layout.weights | head_weights
    saved.report_unused()
    return Saved(Path(name), Card(network=network, heads=heads), text.tokenizer, weights)


def _text_model(name: str, checkpoint: Checkpoint, saved: Weights) -> TextModel:
    config = checkpoint.config
    checkpoint.option("position_embedding_type", "absolute")
    words = saved["embeddings.word_embeddings.weight"]
    positions = saved["embeddings.position_embeddings.weight"][_first_position(config) :]
    kind = saved["embeddings.token_type_embeddings.weight"][0]
    layers = config.get("num_hidden_layers", 12)
    weights = {
        "encoder.text.words.weight": words,
        "encoder.text.positions.weight": positions + kind,
        **saved.layers({"encoder.text.norm": "embeddings.LayerNorm"}),
        **_stream(saved, "text", layers),
    }
    sizes = {
        "vocab_size": len(words),
        "positions": len(positions),
        "layers": layers,
        "heads": config.get("num_attention_heads", 12),
        "width": words.shape[1],
        "ffn_width": len(saved["encoder.layer.0.intermediate.dense.weight"]),
        "activation": checkpoint.option("hidden_act", "gelu", "relu"),
        "epsilon": config.get("layer_norm_eps", 1e-12),
        "dropout": config.get("hidden_dropout_prob", 0.1),
        "attention_dropout": config.get("attention_probs_dropout_prob", 0.1),
    }
    tokenizer = Tokenizer.read(hub.fetch(name, PUBLISHED_FILES))
    if not 0.9 * len(words) <= tokenizer.size <= len(words):  # tables are often rounded up
        problem = f"its tokenizer has {tokenizer.size:,} tokens, its weights {len(words):,}"
        raise InputError(problem, name, remedy="Put the text model's own tokenizer beside them.")
    return TextModel(name, sizes, weights, tokenizer)


def _layout_model(name: str, config: dict[str, Any], saved: Weights) -> StreamWeights:
    tables = {
        axis: saved[f"layout_embeddings.{axis}_position_embeddings.weight"] for axis in "xyhw"
    }
    positions = saved["layout_embeddings.box_position_embeddings.weight"][_first_position(config) :]
    layers = sum(key.endswith("layout_query.weight") for key in saved)
    weights = {
        **{f"encoder.layout.{axis}.weight": table for axis, table in tables.items()},
        "encoder.layout.positions.weight": positions,
        **saved.layers({"encoder.layout.project": "layout_embeddings.box_linear_embeddings"}),
        **saved.layers({"encoder.layout.norm": "layout_embeddings.LayerNorm"}),
        **_stream(saved, "layout", layers),
    }
    sizes = {
        "positions": len(positions),
        "layers": layers,
        "layout_width": positions.shape[1],
        "layout_ffn_width": len(saved["encoder.layer.0.layout_intermediate.dense.weight"]),
        "box_width": tables["x"].shape[1],
        "coordinates": len(tables["x"]),
    }
    if "num_attention_heads" in config:
        sizes["heads"] = config["num_attention_heads"]
    return StreamWeights(name, sizes, weights)


def _heads(config: dict[str, Any], saved: Weights, network: LiltConfig) -> tuple[Heads, Arrays]:
    """Both forms of the tagger are called `classifier`, so only their shapes tell them apart."""
    if "classifier.weight" in saved:
        count, width = saved["classifier.weight"].shape
        heads = Heads(tags=label_names(config, count, "LABEL_"), read_layout=width > network.width)
        return heads, saved.layers({"tags": "classifier"})
    if "classifier.out_proj.weight" in saved:
        classes = label_names(config, len(saved["classifier.out_proj.weight"]), "LABEL_")
        weights = saved.layers({"classes.hidden": "classifier.dense"})
        weights |= saved.layers({"classes.output": "classifier.out_proj"})
        return Heads(classes=classes, read_layout=False), weights
    return Heads(), {}


def _first_position(config: dict[str, Any]) -> int:
    default = 0 if config.get("model_type") == "lilt" else 1
    return 0 if config.get("model_type") in _FROM_ZERO else config.get("pad_token_id", default) + 1


def _stream(saved: Weights, stream: str, layers: int) -> Arrays:
    names = {
        f"encoder.layers.{number}.{stream}.{ours.removeprefix('attention.')}": theirs
        for number in range(layers)
        for ours, theirs in block_names(number, stream="layout_" * (stream == "layout")).items()
    }
    return saved.layers(names)
