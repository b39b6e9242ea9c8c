"""Transformers' side of benchmark_pixel.py, which starts it. Prints the seconds of a step.

ViT-MAE at PIXEL's base size and dropout, in float32 with SDPA, clipping and fused AdamW.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf

sys.path.append(str(Path(__file__).parents[1] / "recorders"))
from record_pixel_reference import folded, masked_loss


def tagging_loss(model: Any, patches: torch.Tensor, real: torch.Tensor, tags: torch.Tensor) -> Any:
    """The encoder on a strip that is padded only to the longest of the batch."""
    length, embeddings = int(real.sum(1).max()), model.embeddings
    strip = patches[:, :length].transpose(1, 2).flatten(2)[:, None].expand(-1, 3, -1, -1)
    x = torch.cat(
        [embeddings.cls_token.expand(len(strip), -1, -1), embeddings.patch_embeddings(strip)], 1
    )
    x = x + embeddings.position_embeddings[:, : length + 1]
    visible = torch.nn.functional.pad(real[:, :length], (1, 0), value=True)[:, None, None]
    for layer in model.layers:
        x = layer(x, visible)
    logits = model.classifier(model.layernorm(x)[:, 1:])
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), tags[:, :length].flatten())


def main(workload: str, path: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    arrays = {name: torch.tensor(values) for name, values in np.load(path).items()}
    config = hf.ViTMAEConfig(
        image_size=23 * 16, mask_ratio=0.25, norm_pix_loss=True,
        hidden_dropout_prob=0.1, attention_probs_dropout_prob=0.1,
    )  # fmt: skip
    if workload == "pretrain":
        model = hf.ViTMAEForPreTraining(config)
    else:
        model = hf.ViTMAEModel(config)
        model.classifier = torch.nn.Linear(config.hidden_size, int(arrays["labels"].max()) + 1)
    optimizer, times = torch.optim.AdamW(model.train().parameters(), 1e-4, fused=True), []
    for patches, real, labels in zip(
        arrays["patches"] / 255, arrays["real"], arrays["labels"], strict=True
    ):
        start = time.perf_counter()
        if workload == "pretrain":
            loss = masked_loss(model, folded(patches), real, labels.bool())[0]
        else:
            loss = tagging_loss(model, patches, real, labels)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        times.append(time.perf_counter() - start)
    print(np.mean(times[1:]))


if __name__ == "__main__":
    main(*sys.argv[1:])
