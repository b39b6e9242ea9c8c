"""Record what Transformers' ViT-MAE computes on rendered text, for the tests to compare with.

    ernie-vil pixel render --out strip.png \\
        "Pixels need no vocabulary: Привет, नमस्ते, مرحبا and γεια σας!"
    python tools/recorders/record_pixel_reference.py strip.png tests/pixel/reference

Run it where torch and transformers are installed. PIXEL is ViT-MAE with a padding mask in both
stacks. ViT-MAE wants a square image, so the strip is folded into one, which keeps its patches and
their positions; a hook gives its decoder the mask.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from PIL import Image

SIDE, SHORT = 5, 14
MASKED = [[2, 3, 4, 10, 17, 18, 24], [0, 5, 6, 13, 20, 21, 22]]


def folded(patches: torch.Tensor) -> torch.Tensor:
    """[rows, side x side, 16, 16] from 0 to 1, to square images of three channels."""
    side = round(patches.shape[1] ** 0.5)
    grid = patches.reshape(-1, side, side, 16, 16).permute(0, 1, 3, 2, 4)
    return grid.reshape(-1, 1, side * 16, side * 16).expand(-1, 3, -1, -1)


def masked_loss(
    model: Any, images: torch.Tensor, real: torch.Tensor, masked: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """PIXEL's loss, and the predictions. `real` and `masked` are [rows, patches] of bool."""
    noise = masked + torch.arange(masked.shape[1]) / masked.shape[1]
    with_class = partial(torch.nn.functional.pad, pad=(1, 0), value=True)
    hidden = with_class(real)[:, None, None, :]
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: (inputs[0], hidden))
        for layer in model.decoder.decoder_layers
    ]
    visible = with_class(real[~masked].reshape(len(real), -1))
    logits = model(images, noise=noise, attention_mask=visible).logits
    for hook in hooks:
        hook.remove()
    target = model.patchify(images)
    target = (target - target.mean(-1, keepdim=True)) / (target.var(-1, keepdim=True) + 1e-6).sqrt()
    return (logits - target)[masked & real].square().mean(), logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strip", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    config = hf.ViTMAEConfig(
        image_size=16 * SIDE, hidden_size=16, num_hidden_layers=2, num_attention_heads=2,
        intermediate_size=24, decoder_hidden_size=12, decoder_num_hidden_layers=2,
        decoder_num_attention_heads=3, decoder_intermediate_size=20, norm_pix_loss=True,
        mask_ratio=0.25,
    )  # fmt: skip
    model = hf.ViTMAEForPreTraining(config).eval()
    model.decoder.initialize_weights(SIDE**2)
    sinusoids = model.decoder.decoder_pos_embed[0].numpy().copy()
    for (
        name,
        values,
    ) in model.state_dict().items():  # zero biases and unit norms would hide mistakes
        spread = values[0].numel() ** -0.5 if values.ndim in (2, 4) else 0.3
        values.normal_("norm" in name and name.endswith("weight"), spread)
    model.save_pretrained(arguments.folder / "vit-mae")

    strip = np.asarray(Image.open(arguments.strip).convert("L")).reshape(16, -1, 16).swapaxes(0, 1)
    patches = np.full((2, SIDE**2, 16, 16), 255, np.uint8)
    patches[0], patches[1, :SHORT] = strip[: SIDE**2], strip[-SHORT:]
    images = folded(torch.tensor(patches) / 255)
    real = torch.arange(SIDE**2) < torch.tensor([[SIDE**2], [SHORT]])
    masked = torch.zeros_like(real).scatter(1, torch.tensor(MASKED), True)
    loss, logits = masked_loss(model, images, real, masked)
    loss.backward()
    with torch.no_grad():
        own_loss = model(images[:1], noise=masked[:1].float()).loss
        config.mask_ratio, in_order = 0.0, torch.arange(SIDE**2).expand(2, -1)
        visible = torch.nn.functional.pad(real, (1, 0), value=True)
        states = model.vit(images, noise=in_order, attention_mask=visible).last_hidden_state
    tensors = {
        "real": real,
        "masked": masked,
        "states": states[visible],
        "logits": logits[masked & real],
        "loss": loss,
        "first_row_loss": own_loss,
        "class_token_gradient": model.vit.embeddings.cls_token.grad[0],
        "mask_token_gradient": model.decoder.mask_token.grad[0],
        "query_gradient": model.vit.layers[0].attention.q_proj.weight.grad.T,
    }
    arrays = {name: tensor.detach().numpy() for name, tensor in tensors.items()}
    path = arguments.folder / "vit-mae.npz"
    np.savez_compressed(path, allow_pickle=False, patches=patches, sinusoids=sinusoids, **arrays)


if __name__ == "__main__":
    main()
