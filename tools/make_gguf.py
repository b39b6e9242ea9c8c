"""Convert a SmolLM2 model for llama.cpp, without PyTorch."""

from pathlib import Path

import click
import gguf
import ml_dtypes
import numpy as np
from safetensors import deserialize

from ernie_vil.cli.main import run
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, read_json
from ernie_vil.core.hub import fetch

_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def convert(name: str, out: Path) -> None:
    folder = fetch(name, _FILES)
    config, tokenizer, chat = (read_json(folder / file) for file in _FILES[:3])
    if (config["model_type"], config["vocab_size"]) != ("llama", 49152):
        raise InputError("not a SmolLM2 model", name, remedy="Use llama.cpp's own converter.")
    with atomic_path(out) as partial:
        writer = gguf.GGUFWriter(partial, "llama")
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(config["num_attention_heads"])
        writer.add_head_count_kv(config["num_key_value_heads"])
        writer.add_rope_freq_base(config["rope_theta"])
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        _add_tokenizer(writer, tokenizer)
        writer.add_bos_token_id(config["bos_token_id"])
        writer.add_eos_token_id(config["eos_token_id"])
        writer.add_chat_template(chat["chat_template"])
        _add_weights(writer, folder / "model.safetensors", config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, path: Path, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, stored in deserialize(path.read_bytes()):
        shape = stored["shape"]
        weights = np.frombuffer(stored["data"], ml_dtypes.bfloat16).astype("float32").reshape(shape)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring values, where Transformers rotates a head's two halves.
            weights = weights.reshape(-1, 2, half_head, shape[1]).swapaxes(1, 2).reshape(shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        new_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(str(new_name), gguf.quantize(weights, kind), raw_dtype=kind)


@click.command()
@click.argument("name")
@click.argument("out", type=Path)
def make_gguf(name: str, out: Path) -> None:
    """Write the hub's model NAME as the 8-bit GGUF file OUT. Needs `pip install gguf`."""
    convert(name, out)


if __name__ == "__main__":
    run(make_gguf)
