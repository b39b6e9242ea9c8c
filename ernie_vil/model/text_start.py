"""Start the text stream from a BERT-shaped model."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.model.config import NetworkConfig
from ernie_vil.nn.weights import read_safetensors

_FILES = ("config.json", "vocab.txt", "tokenizer_config.json", "model.safetensors")
_EMBEDDINGS = {
    "word_embeddings": "words",
    "position_embeddings": "positions",
    "token_type_embeddings": "segments",
    "LayerNorm": "text_norm",
}
_LAYER_PARTS = {
    **{f"attention.self.{part}": f"attention.{part}" for part in ("query", "key", "value")},
    "attention.output.dense": "attention.output",
    "attention.output.LayerNorm": "attention_norm",
    "intermediate.dense": "up",
    "output.dense": "down",
    "output.LayerNorm": "ffn_norm",
}
_WORD_HEAD = {"": "", ".transform.dense": ".transform", ".transform.LayerNorm": ".norm"}


@dataclass(frozen=True)
class TextModel:
    folder: Path
    settings: dict[str, Any]
    """Its config.json."""
    tokenizer: Tokenizer
    weights: dict[str, np.ndarray]
    """Under our names, with matrices as [inputs, outputs]."""


def read_text_model(name: str) -> TextModel:
    """A folder, or a name on the Hugging Face hub."""
    folder = hub.fetch(name, _FILES)
    settings = read_json(folder / "config.json")
    if settings.get("model_type") not in ("bert", "ernie"):
        problem = f"a model of type {settings.get('model_type')!r} cannot start the text stream"
        raise InputError(problem, name, remedy="Give a BERT or ERNIE model.")
    options = folder / "tokenizer_config.json"
    lower_case = read_json(options).get("do_lower_case", True) if options.exists() else True
    tokenizer = Tokenizer.read(folder / "vocab.txt", lower_case=lower_case)
    weights = _from_transformers(read_safetensors(folder / "model.safetensors"))
    return TextModel(folder, settings, tokenizer, weights)


def fit_text_model(
    text: TextModel, config: NetworkConfig
) -> tuple[dict[str, np.ndarray], NetworkConfig]:
    """The weights that this network takes, and its configuration with the text model's habits."""
    for key in ("hidden_size", "num_attention_heads"):
        if text.settings.get(key) != getattr(config, key):
            raise InputError(
                f"its {key} is {text.settings.get(key)}, the network's {getattr(config, key)}",
                text.folder,
                remedy="Use all-MiniLM-L6-v2 with small, BERT base with base, large with large.",
            )
    layers = min(text.settings["num_hidden_layers"], config.t_biattention_id[-1] + 1)
    expected = [f"encoder.{name}.weight" for name in _EMBEDDINGS.values()] + [
        f"encoder.text_layers.{i}.{part}.{kind}"
        for i in range(layers)
        for part in _LAYER_PARTS.values()
        for kind in ("weight", "bias")
    ]
    if missing := next((name for name in expected if name not in text.weights), None):
        raise InputError(f"no weights for {missing}", text.folder, remedy="Download it again.")
    weights = dict(text.weights)
    segments = weights["encoder.segments.weight"]
    weights["encoder.segments.weight"] = segments[
        np.arange(config.sent_type_vocab_size) % len(segments)
    ]
    return weights, config.changed(
        text.folder,
        vocab_size=len(weights["encoder.words.weight"]),
        max_position_embeddings=len(weights["encoder.positions.weight"]),
        hidden_act=text.settings.get("hidden_act", "gelu"),
        text_norm_epsilon=text.settings.get("layer_norm_eps", 1e-12),
        lower_case=text.tokenizer.lower_case,
    )


def _from_transformers(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    weights = {}
    for name, array in arrays.items():
        path, _, kind = re.sub(r"^(bert|ernie)\.", "", name).rpartition(".")
        kind = {"gamma": "weight", "beta": "bias"}.get(kind, kind)
        layer = re.fullmatch(r"encoder\.layer\.(\d+)\.(.+)", path)
        if layer and layer[2] in _LAYER_PARTS:
            weights[f"encoder.text_layers.{layer[1]}.{_LAYER_PARTS[layer[2]]}.{kind}"] = array.T
        elif (table := path.removeprefix("embeddings.")) in _EMBEDDINGS:
            weights[f"encoder.{_EMBEDDINGS[table]}.{kind}"] = array
        elif (part := path.removeprefix("cls.predictions")) in _WORD_HEAD:
            weights[f"heads.words{_WORD_HEAD[part]}.{kind}"] = array.T
    return weights
