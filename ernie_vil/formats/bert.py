"""What Transformers and PaddleNLP call the layers of BERT and its relatives."""

import re

# A part of `nn.block.Block`: its name in Transformers, and in PaddleNLP. Transformers' LiLT puts
# "layout_" at the {} for its second stream.
_BLOCK = {
    "attention.query": ("attention.self.{}query", "self_attn.q_proj"),
    "attention.key": ("attention.self.{}key", "self_attn.k_proj"),
    "attention.value": ("attention.self.{}value", "self_attn.v_proj"),
    "attention.output": ("attention.{}output.dense", "self_attn.out_proj"),
    "attention_norm": ("attention.{}output.LayerNorm", "norm1"),
    "up": ("{}intermediate.dense", "linear1"),
    "down": ("{}output.dense", "linear2"),
    "ffn_norm": ("{}output.LayerNorm", "norm2"),
}


def block_names(number: int, *, paddlenlp: bool = False, stream: str = "") -> dict[str, str]:
    """{our part: their full name} for one layer."""
    layer = f"encoder.{'layers' if paddlenlp else 'layer'}.{number}"
    return {ours: f"{layer}.{theirs[paddlenlp].format(stream)}" for ours, theirs in _BLOCK.items()}


def plain_name(name: str) -> str:
    """Without the prefix that a task's head adds, and with today's words for a norm's weights."""
    name = re.sub(r"^(bert|ernie|roberta|lilt)\.", "", name)
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace(".beta", ".bias")
