"""Start the text stream from BERT or ERNIE, as Transformers or PaddleNLP saves them."""

import importlib.util
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from filelock import FileLock

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, cache_folder
from ernie_vil.data.tokenizer import SPECIAL_TOKENS, WordPiece
from ernie_vil.formats.bert import block_names, plain_name
from ernie_vil.formats.checkpoint import Checkpoint, read_options
from ernie_vil.formats.weights import Arrays
from ernie_vil.model.config import NetworkConfig

_CONFIGS = ("config.json", "model_config.json")
_VOCABULARIES = ("vocab.txt", "tokenizer.json")
_SMALL_FILES = (*_CONFIGS, *_VOCABULARIES, "tokenizer_config.json")
_WEIGHTS = ("model.safetensors", "model_state.pdparams", "pytorch_model.bin")
_PADDLENLP = "paddlenlp:"
_SAVE_WITH_PADDLENLP = """
import sys
from paddlenlp.transformers import AutoModel, AutoTokenizer
for kind in (AutoModel, AutoTokenizer):
    kind.from_pretrained(sys.argv[1]).save_pretrained(sys.argv[2])
"""

_TABLES = {
    "encoder.words": "embeddings.word_embeddings",
    "encoder.positions": "embeddings.position_embeddings",
    "encoder.segments": "embeddings.token_type_embeddings",
}
# Transformers' name, then PaddleNLP's.
_EMBEDDING_NORM = ("embeddings.LayerNorm", "embeddings.layer_norm")
_WORD_HEAD = {
    "heads.words.transform": ("cls.predictions.transform.dense", "cls.predictions.transform"),
    "heads.words.norm": ("cls.predictions.transform.LayerNorm", "cls.predictions.layer_norm"),
}
_WORD_BIASES = ("bias", "decoder_bias", "decoder.bias")
_TASKS = "embeddings.task_type_embeddings.weight"


@dataclass(frozen=True)
class TextModel:
    folder: Path
    settings: dict[str, Any]
    """Its config.json."""
    tokenizer: WordPiece
    weights: dict[str, np.ndarray]
    """Under our names, with matrices as [inputs, outputs]."""


def read_text_model(name: str) -> TextModel:
    """A folder, a name on the Hugging Face hub, or `paddlenlp:` and a name that PaddleNLP knows."""
    checkpoint = Checkpoint.fetch_any(_source(name), _read_settings, _SMALL_FILES, _WEIGHTS)
    folder, weights = checkpoint.folder, _converted(checkpoint)
    return TextModel(folder, checkpoint.config, _read_tokenizer(folder), weights)


def read_text_tokenizer(name: str) -> WordPiece:
    """A text model's vocabulary, without reading its weights or fetching them from the hub."""
    folder = hub.fetch(_source(name), _SMALL_FILES)
    _read_settings(folder)
    return _read_tokenizer(folder)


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


def _source(name: str) -> str:
    """A folder or a hub name."""
    known = name.removeprefix(_PADDLENLP)
    return name if known == name else str(_fetch_with_paddlenlp(known))


def _fetch_with_paddlenlp(name: str) -> Path:
    """PaddleNLP runs in a process of its own, since importing it patches Paddle."""
    folder = cache_folder("text_models") / quote(name, safe="")
    with FileLock(f"{folder}.lock"):
        if folder.exists():
            return folder
        if not importlib.util.find_spec("paddlenlp"):
            remedy = "In the project's folder, run pip install '.[paddlenlp]', or give a folder."
            raise InputError("fetching this name needs PaddleNLP", name, remedy=remedy)
        with atomic_path(folder) as partial:
            command = [sys.executable, "-c", _SAVE_WITH_PADDLENLP, name, str(partial)]
            if subprocess.run(command, stdout=sys.__stderr__).returncode:
                remedy = "Check the name and the connection, or give the model's folder."
                raise InputError("PaddleNLP could not fetch it", name, remedy=remedy)
    return folder


def _first_of(folder: Path, names: tuple[str, ...]) -> Path:
    if found := next((folder / name for name in names if (folder / name).exists()), None):
        return found
    remedy = "Give a folder where save_pretrained wrote both the model and its tokenizer."
    raise InputError(f"holds neither {' nor '.join(names)}", folder, remedy=remedy)


def _read_settings(folder: Path) -> dict[str, Any]:
    settings = read_options(path := _first_of(folder, _CONFIGS))
    # PaddleNLP before 2.5 saved the constructor's call, with the encoder's inside a task's.
    for inner in (*settings.get("init_args", ()), settings.get("ernie"), settings.get("bert")):
        if isinstance(inner, dict):
            settings = inner
    kind = settings.get("model_type") or settings.get("init_class")
    if kind not in ("bert", "ernie", "BertModel", "ErnieModel"):
        problem = f"a model of type {kind!r} cannot start the text stream"
        raise InputError(problem, path, remedy="Give a BERT or ERNIE model.")
    if settings.get("position_embedding_type", "absolute") != "absolute":
        remedy = "Give a model with absolute positions."
        raise InputError("the text stream has no relative positions", path, remedy=remedy)
    return settings


def _read_tokenizer(folder: Path) -> WordPiece:
    lower_case = read_options(folder / "tokenizer_config.json").get("do_lower_case", True)
    path = _first_of(folder, _VOCABULARIES)
    if path.suffix == ".txt":
        return WordPiece.read(path, lower_case=lower_case)
    model = read_options(path).get("model", {})  # Transformers 5 saves no vocab.txt
    if model.get("type") != "WordPiece" or set(SPECIAL_TOKENS) - set(model["vocab"]):
        raise InputError("not BERT's WordPiece", path, remedy="Put the model's vocab.txt there.")
    return WordPiece(model["vocab"], lower_case=lower_case)


def _converted(checkpoint: Checkpoint) -> Arrays:
    theirs, settings = checkpoint.weights().renamed(plain_name), checkpoint.config
    by_paddle = "embeddings.layer_norm.weight" in theirs
    weights = {f"{ours}.weight": theirs[f"{name}.weight"] for ours, name in _TABLES.items()}
    names = {"encoder.text_norm": _EMBEDDING_NORM[by_paddle]} | {
        f"encoder.text_layers.{number}.{ours}": name
        for number in range(settings.get("num_hidden_layers", 12))
        for ours, name in block_names(number, paddlenlp=by_paddle).items()
    }
    if bias := next((b for b in _WORD_BIASES if f"cls.predictions.{b}" in theirs), None):
        weights["heads.words.bias"] = theirs[f"cls.predictions.{bias}"]
        names |= {ours: name[by_paddle] for ours, name in _WORD_HEAD.items()}
    weights |= theirs.layers(names, transposed=not by_paddle)
    if settings.get("use_task_id"):  # every token gets the same task row, and one segment row
        task = theirs[_TASKS][settings.get("task_id", 0)]
        weights["encoder.segments.weight"] = weights["encoder.segments.weight"] + task
    theirs.report_unused("pooler.*", "cls.seq_relationship.*", "cls.predictions.decoder*")
    return weights
