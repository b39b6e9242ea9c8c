"""Checkpoints as Transformers saves them, in this package's terms."""

from collections.abc import Iterator
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import validate
from ernie_vil.formats.checkpoint import Checkpoint, read_options
from ernie_vil.formats.weights import Arrays
from ernie_vil.pix2struct.config import ModelCard, NetworkConfig

PREPROCESSOR = "preprocessor_config.json"

# Our name -> its keys in `text_config` and in `vision_config`.
_SIZES = {
    "width": ("hidden_size", "hidden_size"),
    "heads": ("num_heads", "num_attention_heads"),
    "head_size": ("d_kv", "d_kv"),
    "ffn_width": ("d_ff", "d_ff"),
    "epsilon": ("layer_norm_epsilon", "layer_norm_eps"),
    "encoder_layers": ("", "num_hidden_layers"),
    "decoder_layers": ("num_layers", ""),
    "positions": ("", "seq_len"),
    "buckets": ("relative_attention_num_buckets", ""),
    "max_distance": ("relative_attention_max_distance", ""),
}
_VOCABULARY_SIZE = 50244


def published_card(checkpoint: Checkpoint) -> ModelCard:
    """Transformers leaves out values that are its defaults, which are those of the base size."""
    path = checkpoint.folder / "config.json"
    text, vision = (_group(checkpoint.config.get(f"{x}_config")) for x in ("text", "vision"))
    sizes = {}
    for name, keys in _SIZES.items():
        default = NetworkConfig.model_fields[name].default
        found = [x.get(key, default) for x, key in zip((text, vision), keys, strict=True) if key]
        if found[0] != found[-1]:
            problem = f"the encoder and the decoder differ in {keys[0]}"
            raise InputError(problem, path, remedy="Choose a checkpoint in which they agree.")
        sizes[name] = found[0]
    for group in (text, vision):
        Checkpoint(checkpoint.folder, group).option("dense_act_fn", "gelu_new")
    card = {"network": sizes, "vocabulary_size": text.get("vocab_size", _VOCABULARY_SIZE)}
    card["max_patches"] = read_options(checkpoint.folder / PREPROCESSOR).get("max_patches", 2048)
    return validate(ModelCard, card, path)


def published_weights(checkpoint: Checkpoint, config: NetworkConfig) -> Arrays:
    """Matrices are views of PyTorch's, which lie transposed."""
    theirs = checkpoint.weights()
    ours = {"projection.bias": theirs["encoder.embeddings.patch_projection.bias"]}
    for name, their_name in _names(config):
        array = theirs[f"{their_name}.weight"]
        is_table = name in ("rows", "columns", "tokens", "distances")
        ours[f"{name}.weight"] = array if is_table else array.T
    theirs.report_unused()
    return ours


def _group(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _names(config: NetworkConfig) -> Iterator[tuple[str, str]]:
    def attention(ours: str, theirs: str, norm: str) -> Iterator[tuple[str, str]]:
        yield f"{ours}_norm", norm
        for part in ("query", "key", "value", "output"):
            yield f"{ours}.{part}", f"{theirs}.attention.{part}"

    def ffn(ours: str, theirs: str, norm: str) -> Iterator[tuple[str, str]]:
        yield f"{ours}.ffn.norm", norm
        for part, their_part in (("gate", "wi_0"), ("up", "wi_1"), ("down", "wo")):
            yield f"{ours}.ffn.{part}", f"{theirs}.{their_part}"

    yield "projection", "encoder.embeddings.patch_projection"
    yield "rows", "encoder.embeddings.row_embedder"
    yield "columns", "encoder.embeddings.column_embedder"
    yield "encoder_norm", "encoder.layernorm"
    yield "tokens", "decoder.embed_tokens"
    yield "distances", "decoder.layer.0.self_attention.attention.relative_attention_bias"
    yield "decoder_norm", "decoder.final_layer_norm"
    yield "logits", "decoder.lm_head"
    for number in range(config.encoder_layers):
        ours, layer = f"encoder.{number}", f"encoder.encoder.layer.{number}"
        yield from attention(f"{ours}.attention", layer, f"{layer}.pre_attention_layer_norm")
        yield from ffn(ours, f"{layer}.mlp", f"{layer}.pre_mlp_layer_norm")
    for number in range(config.decoder_layers):
        ours, layer = f"decoder.{number}", f"decoder.layer.{number}"
        for part, theirs in (("attention", "self"), ("cross", "encoder_decoder")):
            theirs = f"{layer}.{theirs}_attention"
            yield from attention(f"{ours}.{part}", theirs, f"{theirs}.layer_norm")
        yield from ffn(ours, f"{layer}.mlp.DenseReluDense", f"{layer}.mlp.layer_norm")
