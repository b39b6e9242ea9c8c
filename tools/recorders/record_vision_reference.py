"""Record what Transformers' DETR and DINOv2 compute, for the tests to compare with.

    python tools/recorders/record_vision_reference.py tests/vision/reference

Run it where torch, transformers and timm are installed. It saves tiny random models, one for each
form of checkpoint, and their outputs and the two default models' on a generated picture.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import timm
import torch
import transformers as hf
from PIL import Image, ImageDraw

TINY_SIZE = 126
TINY_DETR = {
    "d_model": 16,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 20,
    "num_queries": 40,
    "id2label": dict(enumerate(["ball", "box", "tree", "dog", "car"])),
}


def picture() -> Image.Image:
    image = Image.new("RGB", (224, 224), "skyblue")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 150, 224, 224), "forestgreen")
    draw.ellipse((30, 110, 100, 180), "orange", "black", 2)
    draw.polygon([(160, 20), (195, 60), (160, 115), (125, 60)], "red", "white", 2)
    draw.line((160, 115, 130, 200), "black", 2)
    return image


def outputs(model: Any, image: Image.Image) -> dict[str, np.ndarray]:
    values = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        result = model.eval()(torch.tensor(values, dtype=torch.float32).permute(2, 0, 1)[None])
    if "logits" in result:
        return {"logits": result.logits[0].numpy(), "boxes": result.pred_boxes[0].numpy()}
    return {"tokens": result.last_hidden_state[0].numpy()}


def randomised(model: Any) -> Any:
    """Fresh models have zero biases and unit norms, which would hide mistakes in using them."""
    for name, values in model.state_dict().items():
        if "embedding" in name and values.ndim < 4:
            values.normal_()
        elif values.ndim > 1:
            values.normal_(std=values[0].numel() ** -0.5)
        elif name.endswith(("bias", "running_mean")):
            values.normal_(std=0.1)
        elif values.ndim:
            values.uniform_(0.5, 1.5)
    return model


def tiny_models() -> dict[str, Any]:
    narrow = partial(timm.create_model, layers=(1, 2, 1, 2), channels=(2, 2, 4, 4))
    with mock.patch.object(timm, "create_model", narrow):
        dilated = hf.DetrForObjectDetection(hf.DetrConfig(dilation=True, **TINY_DETR))

    def on_own_resnet(layer_type: str, **options: object) -> Any:
        backbone = hf.ResNetConfig(
            embedding_size=4,
            hidden_sizes=[8, 8, 16, 16],
            depths=[1, 2, 1, 1],
            layer_type=layer_type,
            out_features=["stage4"],
        )
        config = hf.DetrConfig(backbone_config=backbone, **TINY_DETR, **options)
        return hf.DetrForObjectDetection(config)

    dinov2 = hf.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=70, patch_size=14
    )
    return {
        "detr": on_own_resnet("bottleneck"),
        "detr-basic-learned": on_own_resnet("basic", position_embedding_type="learned"),
        "detr-timm-dilated": dilated,
        "dinov2": hf.Dinov2Model(dinov2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    image = picture()
    image.save(folder / "picture.png")
    small = image.resize((TINY_SIZE, TINY_SIZE), Image.Resampling.BICUBIC)
    for name, model in tiny_models().items():
        randomised(model).save_pretrained(folder / name)
        np.savez(folder / f"{name}.npz", allow_pickle=False, **outputs(model, small))
    detr = hf.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    np.savez(folder / "detr-resnet-50.npz", allow_pickle=False, **outputs(detr, image))
    tokens = outputs(hf.Dinov2Model.from_pretrained("facebook/dinov2-small"), image)["tokens"]
    np.savez(folder / "dinov2-small.npz", every_ninth_token=tokens[::9])


if __name__ == "__main__":
    main()
