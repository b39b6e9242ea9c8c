"""Record what Transformers' SigLIP computes, for tests/towers. It needs torch and transformers.

python tools/recorders/record_tower_reference.py tests/towers/reference
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers as hf
from PIL import Image

TEXTS = [
    "A red dog on a wooden bench.",
    "Zwei Hunde laufen über die Wiese, 两只狗 <eos> 😀",
    "a man " * 50,
]
REAL = ("google/siglip2-base-patch16-224", "google/siglip-base-patch16-224")
WORDS = """a the red green blue yellow wet small large dog cat man child horse bench ball on under
near left right of above below and is what there yes no square circle triangle"""


def photos() -> list[Image.Image]:
    """As `noise` of tests/vision/support.py draws them."""
    blocks = (np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8) for seed in (0, 1))
    return [Image.fromarray(block).resize((60, 40)) for block in blocks]


def write_tiny(folder: Path) -> None:
    pieces = ["<pad>", "<eos>", "<unk>", "▁", *(f"▁{word}" for word in WORDS.split())]
    pieces += list("abcdefghijklmnopqrstuvwxyz.,?")
    inner = tokenizers.Tokenizer(tokenizers.models.Unigram([(x, -1.0) for x in pieces], 2))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    inner.post_processor = tokenizers.processors.TemplateProcessing(
        "$A <eos>", special_tokens=[("<eos>", 1)]
    )
    special = {"pad_token": "<pad>", "eos_token": "<eos>", "unk_token": "<unk>"}
    hf.PreTrainedTokenizerFast(tokenizer_object=inner, **special).save_pretrained(folder)
    hf.SiglipImageProcessor(size={"height": 34, "width": 34}).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    sizes["num_hidden_layers"] = 2
    config = hf.SiglipConfig(
        text_config={**sizes, "vocab_size": len(pieces), "max_position_embeddings": 24},
        vision_config={**sizes, "image_size": 34, "patch_size": 8},  # with pixels left over
    )
    torch.manual_seed(0)
    model = hf.SiglipModel(config)
    for name, weight in model.named_parameters():
        is_gain = "norm" in name and name.endswith("weight")
        weight.data = torch.randn_like(weight) * 0.1 + is_gain
    model.logit_scale.data[:], model.logit_bias.data[:] = 3.0, -9.0
    model.save_pretrained(folder)


@torch.no_grad()
def record(name: str) -> dict[str, Any]:
    model = hf.AutoModel.from_pretrained(name).eval()
    length = model.config.text_config.max_position_embeddings
    options = {"padding": "max_length", "max_length": length, "truncation": True}
    tokenizer = hf.AutoTokenizer.from_pretrained(name, split_special_tokens=True)
    ids = tokenizer([text.lower() for text in TEXTS], return_tensors="pt", **options).input_ids
    pixels = hf.AutoImageProcessor.from_pretrained(name, backend="pil")(
        photos(), return_tensors="pt"
    )
    return {
        "text_vectors": model.text_model(input_ids=ids).pooler_output.numpy(),
        "photo_vectors": model.vision_model(**pixels).pooler_output.numpy(),
        "logits": model(input_ids=ids, **pixels).logits_per_text.numpy(),
    }


if __name__ == "__main__":
    out = Path(sys.argv[1])
    write_tiny(out / "siglip")
    (out / "texts.json").write_text(json.dumps(TEXTS, ensure_ascii=False) + "\n", encoding="utf-8")
    for model_name in (str(out / "siglip"), *REAL):
        np.savez(out / f"{Path(model_name).name}.npz", **record(model_name))
