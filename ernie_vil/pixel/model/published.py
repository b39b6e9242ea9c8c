"""Checkpoints of the PIXEL authors and of Transformers' ViT-MAE, converted as they are read."""

import logging
from os import PathLike
from typing import Any

import numpy as np

from ernie_vil.core.settings import validate
from ernie_vil.formats.checkpoint import Checkpoint, label_names
from ernie_vil.formats.weights import Arrays, Weights
from ernie_vil.nn.pretrained import Pretrained, read_pretrained
from ernie_vil.pixel.config import Card, NetworkConfig
from ernie_vil.pixel.fonts import Font, find_fonts, saved_fonts
from ernie_vil.pixel.glyphs import PATCH

logger = logging.getLogger(__name__)

Saved = Pretrained[Card, list[Font]]

_BASELINE = 11
_GLUE_READS_PAIRS = dict.fromkeys(("mnli", "mrpc", "qnli", "qqp", "rte", "stsb", "wnli"), True)
_GLUE_READS_PAIRS |= {"cola": False, "sst2": False}
_LAYER = {
    "attention_norm": "layernorm_before",
    "attention.query": "attention.attention.query",
    "attention.key": "attention.attention.key",
    "attention.value": "attention.attention.value",
    "attention.output": "attention.output.dense",
    "ffn_norm": "layernorm_after",
    "up": "intermediate.dense",
    "down": "output.dense",
}


def read_model(name: str | PathLike) -> Saved:
    """Our model or run folder, a Transformers folder, or a name on the Hugging Face hub."""
    return read_pretrained(
        name, Card, lambda card, folder: saved_fonts(card.fonts, folder), _converted
    )


def _converted(name: str) -> Saved:
    checkpoint = Checkpoint.fetch(name, "pixel", "vit_mae")
    checkpoint.option("patch_size", PATCH)
    checkpoint.option("hidden_act", "gelu")
    checkpoint.option("qkv_bias", True)
    config, theirs = checkpoint.config, checkpoint.weights(strip="vit.")
    source = checkpoint.folder / "config.json"
    sizes = {key: value for key, value in config.items() if key in NetworkConfig.model_fields}
    sizes["positions"] = theirs["embeddings.position_embeddings"].shape[-2] - 1
    if config["model_type"] == "vit_mae":
        sizes["decoder_norm_eps"] = config.get("layer_norm_eps", 1e-12)
    network = validate(NetworkConfig, sizes, source)
    facts, head = _head(theirs, config, network)
    card = validate(Card, {**facts, "network": network, "look": {"baseline": _BASELINE}}, source)
    weights = {f"encoder.{name}": x for name, x in _encoder(theirs, network).items()}
    weights |= {f"head.{name}": x for name, x in head.items()}
    theirs.report_unused()
    logger.info("These weights name no fonts. Noto Sans is used, with pixels unlike the authors'.")
    return Saved(checkpoint.folder, card, find_fonts(), weights)


def _encoder(theirs: Weights, network: NetworkConfig) -> Arrays:
    kernel, bias = theirs.linear("embeddings.patch_embeddings.projection")
    matrix = kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel))
    return {
        # W pixels + b = -W ink + (b + the sum of W), since ink is 1 - pixels.
        "patches.weight": -matrix,
        "patches.bias": bias + matrix.sum(0, np.float64),
        "class_token": theirs["embeddings.cls_token"][0],
        "positions.weight": theirs["embeddings.position_embeddings"][0],
        **theirs.layers({"stack.norm": "layernorm"}),
        **theirs.layers(_block_names("encoder.layer", network.num_hidden_layers)),
    }


def _head(
    theirs: Weights, config: dict[str, Any], network: NetworkConfig
) -> tuple[dict[str, Any], Arrays]:
    """The card's facts about the head that the weights hold, and those weights."""
    if "decoder.mask_token" in theirs:
        renamed = any(".decoder_encoder." in name for name in theirs)  # by Transformers 5
        layers = "decoder.decoder_encoder.layer" if renamed else "decoder.decoder_layers"
        parts = {"narrow": "embed", "stack.norm": "norm", "pixels": "pred"}
        return {"task": "pretrain", "head": {"mask_rate": config.get("mask_ratio") or 0.25}}, {
            "mask_token": theirs["decoder.mask_token"][0],
            "positions.weight": theirs["decoder.decoder_pos_embed"][0],
            **theirs.layers({ours: f"decoder.decoder_{name}" for ours, name in parts.items()}),
            **theirs.layers(_block_names(layers, network.decoder_num_hidden_layers)),
        }
    if "qa_outputs.weight" in theirs:
        return {"task": "answer"}, theirs.layers({"bounds": "qa_outputs"})
    side = network.hidden_size + 1
    biaffine = {x.shape[2]: x for x in theirs.values() if x.ndim == 3 and x.shape[1] == side}
    if side in biaffine and side - 1 in biaffine:
        relations = biaffine[side]
        return {"task": "parse", "labels": label_names(config, len(relations))}, {
            "arcs": biaffine[side - 1][0],
            "relations": relations.transpose(1, 0, 2).reshape(side, -1),
            **theirs.layers({"root": "pooler.dense"}),
        }
    if "classifier.weight" not in theirs:
        return {"task": None}, {}
    labels = label_names(config, len(theirs["classifier.weight"]))
    parts = {"classifier": "classifier"}
    if "pooler.linear.weight" in theirs:
        parts, pooling = parts | {"transform": "pooler.linear", "norm": "pooler.ln"}, "mean"
    elif "SequenceClassification" in str(config.get("architectures")):
        parts, pooling = parts | {"transform": "pooler.dense"}, "class"
    else:
        return {"task": "tag", "labels": labels}, theirs.layers(parts)
    head = {"pooling": pooling, "regression": len(labels) == 1}
    facts = {"task": "classify", "head": head, "labels": labels if len(labels) > 1 else []}
    pairs = _GLUE_READS_PAIRS.get(str(config.get("finetuning_task")).lower())
    return facts | {"numbered": True, "pairs": pairs}, theirs.layers(parts)


def _block_names(prefix: str, depth: int) -> dict[str, str]:
    return {
        f"stack.blocks.{number}.{ours}": f"{prefix}.{number}.{theirs}"
        for number in range(depth)
        for ours, theirs in _LAYER.items()
    }
