"""Tiny random networks that Transformers saved, and photos to run them on."""

from pathlib import Path

import numpy as np
from PIL import Image

REFERENCE = Path(__file__).parent / "reference"
TINY = {"detector": str(REFERENCE / "detr"), "encoder": str(REFERENCE / "dinov2"), "size": 126}
TINY_OPTIONS = [f"--{name}={value}" for name, value in TINY.items()]


def noise(seed, width=60, height=40):
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return np.asarray(Image.fromarray(blocks).resize((width, height)))


def save_photos(folder, names, first_seed=0):
    for seed, name in enumerate(names, first_seed):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(seed)).save(folder / name)
    return folder


def stored(path):
    from ernie_vil.data.features import open_features

    source = open_features([path])
    return {regions.image_id: regions for regions in map(source.read, range(len(source)))}
