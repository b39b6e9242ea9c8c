"""Record what Transformers' Pix2Struct computes, for the tests to compare with.

    python tools/recorders/record_pix2struct_reference.py tests/pix2struct/reference

Run it where torch, transformers and sentencepiece are installed. It saves a tiny random model with
a vocabulary of its own, and for two pictures their patches, logits, greedy tokens and gradients.
"""

import argparse
import io
from functools import partial
from pathlib import Path

import numpy as np
import sentencepiece
import torch
import transformers as hf
from PIL import Image, ImageDraw, ImageFont

FONT = Path(__file__).parents[2] / "ernie_vil/pix2struct/fonts/Arimo-Regular.ttf"
PROMPTS = ["Which bar is the tallest?", "A question that is long enough to be wrapped, " * 2]
SHARED = {"hidden_size": 16, "d_kv": 8, "d_ff": 24, "dropout_rate": 0.0}
VOCABULARY_SIZE, PATCHES, TOKENS = 300, 24, 40
GRADIENTS = {
    "distances": "decoder.layer.0.self_attention.attention.relative_attention_bias",
    "rows": "encoder.embeddings.row_embedder",
    "encoder.0.attention_norm": "encoder.encoder.layer.0.pre_attention_layer_norm",
}


def picture(width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), "ivory")
    for number, colour in enumerate(["navy", "tomato", "olive"], 1):
        box = number * width // 5, height // (number + 1), (number + 1) * width // 5, height
        ImageDraw.Draw(image).rectangle(box, colour)
    return image


def vocabulary() -> bytes:
    model, words = io.BytesIO(), "TITLE Year Share | true false red green blue 2019 12.5 43 the bar"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([words] * 9), model_writer=model, vocab_size=VOCABULARY_SIZE,
        hard_vocab_limit=False, pad_id=0, eos_id=1, bos_id=2, unk_id=3, byte_fallback=True,
        normalization_rule_name="identity", remove_extra_whitespaces=False, minloglevel=2,
    )  # fmt: skip
    return model.getvalue()


def tiny_model() -> hf.Pix2StructForConditionalGeneration:
    torch.manual_seed(0)
    config = hf.Pix2StructConfig(
        text_config={**SHARED, "num_heads": 2, "num_layers": 2, "vocab_size": VOCABULARY_SIZE},
        vision_config={**SHARED, "num_attention_heads": 2, "num_hidden_layers": 3, "seq_len": 32},
        tie_word_embeddings=False,
    )
    model = hf.Pix2StructForConditionalGeneration(config).eval()
    for weight in model.parameters():  # as first drawn, norms are all ones and much is near zero
        spread = 0.3 if weight.ndim == 1 else 1.5 * weight.shape[1] ** -0.5
        weight.data = torch.randn_like(weight) * spread + (weight.ndim == 1)
    return model


def record(folder: Path) -> None:
    model = tiny_model()
    model.save_pretrained(folder / "tiny")
    (folder / "tiny/spiece.model").write_bytes(vocabulary())
    processor = hf.Pix2StructImageProcessorPil(max_patches=PATCHES)
    processor.save_pretrained(folder / "tiny")
    pictures = [picture(700, 300), picture(200, 330)]
    for number, image in enumerate(pictures):
        image.save(folder / f"{number}.png")
    # Pillow would lay text out with a system library, where there is one.
    ImageFont.truetype = partial(ImageFont.truetype, layout_engine=ImageFont.Layout.BASIC)
    headed = [
        processor.render_header(np.asarray(image).transpose(2, 0, 1), prompt, FONT.read_bytes())
        for image, prompt in zip(pictures, PROMPTS, strict=True)
    ]
    inputs = processor(headed, return_tensors="pt")
    labels = torch.randint(2, VOCABULARY_SIZE, (2, TOKENS))
    labels[1, TOKENS // 2 :] = -100
    result = model(**inputs, labels=labels, decoder_attention_mask=(labels >= 0).float())
    result.loss.backward()
    weights = dict(model.named_parameters())
    np.savez_compressed(
        folder / "outputs.npz",
        prompts=PROMPTS,
        patches=inputs["flattened_patches"],
        labels=labels,
        logits=result.logits.detach(),
        loss=result.loss.detach(),
        greedy=model.generate(**inputs, max_new_tokens=TOKENS, use_cache=False)[:, 1:],
        **{ours: weights[f"{theirs}.weight"].grad for ours, theirs in GRADIENTS.items()},
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    record(parser.parse_args().folder)
