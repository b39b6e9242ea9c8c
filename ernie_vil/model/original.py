"""The original's checkpoints: its tensor names, and its `params/` folders."""

import logging
import re
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.formats.fluid import read_tensor
from ernie_vil.model.config import NetworkConfig

logger = logging.getLogger(__name__)

_TRAINER_STATE = re.compile(r"_moment\d_\d|_beta\d_pow_acc|learning_rate|@|loss_scaling")
_BLOCK_LINEARS = {
    **{
        f"attention.{part}": f"multi_head_att_{part}_fc"
        for part in ("query", "key", "value", "output")
    },
    "up": "ffn_fc_0",
    "down": "ffn_fc_1",
}
_BLOCK_NORMS = {"attention_norm": "post_att", "ffn_norm": "post_ffn"}


def original_names(config: NetworkConfig) -> dict[str, str]:
    """Each of our parameter names that the original has, with its name there."""
    names = {
        "encoder.words.weight": "word_embedding",
        "encoder.positions.weight": "pos_embedding",
        "encoder.segments.weight": "sent_embedding",
        "heads.vqa.hidden.weight": "vqa_fc_w_0",
        "heads.vqa.hidden.bias": "vqa_fc_b_0",
        "heads.vqa.output.weight": "vqa_fc_w_1",
        "heads.vqa.output.bias": "vqa_fc_b_1",
        "heads.refcoco.weight": "cls_seq_label_vl_out_w",
        "heads.refcoco.bias": "cls_seq_label_vl_out_b",
    }
    linears = {
        "encoder.feature": "image_emb",
        "encoder.location": "image_loc",
        "encoder.text_pooler": "pooled_fc_text",
        "encoder.region_pooler": "pooled_fc_image",
        **{f"heads.{head}": f"{head}_fc" for head in ("match", "vcr_qa", "vcr_qar")},
    }
    norms = {"encoder.text_norm": "pre_encoder", "encoder.region_norm": "vl_pre_encoder"}
    for stack, pattern, count in (
        ("text_layers", "encoder_layer_{}", config.t_biattention_id[-1] + 1),
        ("region_layers", "encoder_vlayer_{}", config.v_biattention_id[-1] + 1),
        ("text_co_layers", "encoder_colayer_{}", len(config.t_biattention_id)),
        ("region_co_layers", "encoder_colayer_{}_vl", len(config.t_biattention_id)),
    ):
        for i in range(count):
            ours, theirs = f"encoder.{stack}.{i}", pattern.format(i)
            linears |= {f"{ours}.{a}": f"{theirs}_{b}" for a, b in _BLOCK_LINEARS.items()}
            norms |= {f"{ours}.{a}": f"{theirs}_{b}" for a, b in _BLOCK_NORMS.items()}
    for ours, theirs in linears.items():
        names |= {f"{ours}.weight": f"{theirs}.w_0", f"{ours}.bias": f"{theirs}.b_0"}
    for ours, theirs in norms.items():
        names[f"{ours}.weight"] = f"{theirs}_layer_norm_scale"
        names[f"{ours}.bias"] = f"{theirs}_layer_norm_bias"
    return names


def read_params(folder: Path, config: NetworkConfig) -> tuple[dict[str, np.ndarray], NetworkConfig]:
    """The weights under our names, and `config` with the sizes that only the weights give."""
    names, files = original_names(config), {file.name for file in folder.iterdir()}
    present = {_part(ours) for ours, theirs in names.items() if theirs in files} | {"encoder"}
    names = {ours: theirs for ours, theirs in names.items() if _part(ours) in present}
    if missing := [theirs for theirs in names.values() if theirs not in files]:
        remedy = "Unpack the checkpoint again, and check that the configuration is its own."
        raise InputError(f"missing weight files: {list_some(missing)}", folder, remedy=remedy)
    unused = sorted(name for name in files - set(names.values()) if not _TRAINER_STATE.search(name))
    if unused:
        logger.info(f"{folder}: tensors that are not used: {list_some(unused, 30)}")
    weights = {ours: read_tensor(folder / theirs) for ours, theirs in names.items()}
    sizes = {"feature_size": weights["encoder.feature.weight"].shape[0]}
    if "heads.vqa" in present:
        shape = weights["heads.vqa.output.weight"].shape
        sizes |= {"answer_hidden_size": shape[0], "answer_count": shape[-1]}
    return weights, config.changed(folder, **sizes)


def _part(name: str) -> str:
    """`encoder`, or `heads.NAME`: what is either whole or absent."""
    return ".".join(name.split(".")[:2]) if name.startswith("heads.") else "encoder"
