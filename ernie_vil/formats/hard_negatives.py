"""The original's pool of hard negatives: for each training image, the images most like it."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path
from ernie_vil.formats.id_lists import as_stored_id
from ernie_vil.formats.safe_pickle import load_pickle

_REMEDY = "Give a pickle with train_image_list and train_hard_pool, or mine the pool again."


@dataclass(frozen=True)
class HardNegatives:
    images: list[str]
    pool: np.ndarray
    """Integer [N, K]: indices into `images`, nearest first. Column 0 is the image itself."""


def read_hard_negatives(path: Path) -> HardNegatives:
    content = load_pickle(path)
    try:
        images = [
            image.decode() if isinstance(image, bytes) else str(image)
            for image in content["train_image_list"]
        ]
        pool = np.asarray(content["train_hard_pool"], dtype=np.float64)  # ViLBERT saves floats
    except (KeyError, IndexError, TypeError, ValueError):
        raise InputError("not a pool of hard negatives", path, remedy=_REMEDY) from None
    if pool.ndim != 2 or len(pool) != len(images) or pool.shape[1] < 2:
        problem = f"train_hard_pool has shape {pool.shape}, expected ({len(images)}, 2 or more)"
        raise InputError(problem, path, remedy=_REMEDY)
    valid = ((pool >= 0) & (pool < len(images)) & (pool == np.floor(pool))).all(axis=1)
    if not valid.all():
        problem = f"row {valid.argmin()} of train_hard_pool is not indices into train_image_list"
        raise InputError(problem, path, remedy=_REMEDY)
    return HardNegatives(images, _itself_first(pool.astype(np.int64)))


def write_hard_negatives(path: Path, negatives: HardNegatives) -> None:
    """Plain lists in protocol 2, with numeric ids as integers, so that the original can read it."""
    images = [as_stored_id(image) for image in negatives.images]
    content = {"train_image_list": images, "train_hard_pool": negatives.pool.tolist()}
    with atomic_path(path) as partial:
        partial.write_bytes(pickle.dumps(content, protocol=2))


def _itself_first(pool: np.ndarray) -> np.ndarray:
    """A duplicate photo can outrank the image itself, which must never be its own negative."""
    itself = np.arange(len(pool))[:, None]
    others = np.take_along_axis(pool, np.argsort(pool == itself, axis=1, kind="stable"), axis=1)
    return np.hstack([itself, others[:, :-1]])
