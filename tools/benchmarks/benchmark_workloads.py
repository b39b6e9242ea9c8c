"""Seeded batches with the shapes of the real data sets, written out as a user's files would be.

The sizes and random draws are those of the PyTorch baseline's workloads, so both sides time the
same texts, images and pairs.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.store import StoreWriter
from ernie_vil.data.tokenizer import SPECIAL_TOKENS
from ernie_vil.formats.regions import Regions

FEATURE_SIZE, CLASSES, SIDE = 2048, 1601, 500

# Count, mean, least and most: first of the tokens in a text, then of the slots in an image.
SHAPES: dict[str, tuple[tuple[int, float, int, int], ...]] = {
    "pretrain": ((32, 14, 5, 36), (32, 28, 11, 37)),
    "vqa": ((16, 9.5, 5, 16), (16, 101, 101, 101)),
    "vcr": ((16, 34, 12, 80), (4, 45, 15, 100)),
    "refcoco": ((32, 6, 3, 20), (32, 22, 5, 60)),
    "retrieval": ((2, 17, 6, 48), (42, 30, 11, 37)),
    "score": ((8, 17, 6, 48), (16, 30, 11, 37)),
}


@dataclass(frozen=True)
class Step:
    texts: list[list[str]]
    """Words of one piece each. [CLS] and [SEP] make up the rest of the drawn length."""
    images: list[Regions]


def draw_step(workload: str, seed: int) -> Step:
    random = np.random.default_rng(seed)
    tokens, slots = (
        np.full(count, most)
        if least == most
        else random.gamma(9, mean / 9, count).round().clip(least, most).astype(int)
        for count, mean, least, most in SHAPES[workload]
    )
    texts = [[f"w{id}" for id in random.integers(1000, 30000, (n,))[2:]] for n in tokens.tolist()]
    return Step(texts, [_image(f"{seed}-{i}", n - 1, random) for i, n in enumerate(slots)])


def write_vocabulary(path: Path, size: int) -> None:
    path.write_text(
        "\n".join([*SPECIAL_TOKENS, *(f"w{id}" for id in range(len(SPECIAL_TOKENS), size))])
    )


def write_store(path: Path, images: list[Regions]) -> None:
    identity = FeatureIdentity(
        feature_size=FEATURE_SIZE, class_size=CLASSES, class_target="distribution"
    )
    with StoreWriter(path, identity) as store:
        for image in images:
            store.add(image)


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def graph_of(words: list[str]) -> dict[str, Any]:
    """Every four words are a filler, an attribute, an object, and its relation to the next."""
    ends = np.cumsum([len(word) + 1 for word in words]).tolist()
    nodes = [
        {"name": w, "span": [end - len(w) - 1, end - 1]} for w, end in zip(words, ends, strict=True)
    ]
    objects = nodes[2::4]
    return {
        "text": " ".join(words),
        "objects": objects,
        "attributes": [{"object": i, **nodes[4 * i + 1]} for i in range(len(objects))],
        "relations": [
            {"subject": i, "object": i + 1, **nodes[4 * i + 3]} for i in range(len(objects) - 1)
        ],
    }


def _image(name: str, count: int, random: np.random.Generator) -> Regions:
    corners = np.sort(random.uniform(0, SIDE, (count, 2, 2)), axis=1).reshape(count, 4)
    return Regions(
        image_id=name,
        width=SIDE,
        height=SIDE,
        boxes=corners.astype(np.float32),
        features=random.standard_normal((count, FEATURE_SIZE), np.float32).clip(0),
        class_ids=random.integers(0, CLASSES - 4, (count, 1)) + np.arange(4),
        class_probs=np.tile(np.array([0.4, 0.3, 0.2, 0.1], np.float32), (count, 1)),
    )
