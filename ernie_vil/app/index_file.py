"""An index on disk: one file, replaced whole, with its card in the header."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, parse_json
from ernie_vil.core.model_folder import require_format
from ernie_vil.core.settings import Settings, validate
from ernie_vil.data.array_cache import Ragged, strings
from ernie_vil.formats.weights import map_safetensors

FORMAT_VERSION = 2  # 2 adds `folder`, and the ready model
FILE = "index.safetensors"
OWN_STORE = Path("index_features.h5")
"""The features of an index that was made from photos, inside its folder."""


class IndexCard(Settings):
    format_version: int = FORMAT_VERSION
    model: Path | None
    """An absolute path or a hub name. None is the ready model."""
    model_digest: str
    store: Path
    """`OWN_STORE`, or the absolute path of a store that the index only reads."""
    photos: Path | None = None
    captions: Path | None = None
    folder: Path | None = None
    """Where the index was when these paths were written."""

    def seen_from(self, folder: Path) -> "IndexCard":
        """After a project is copied or moved, its index uses the files that came along with it."""
        if self.folder is None or (now := folder.resolve()) == self.folder:
            return self
        paths = {name: getattr(self, name) for name in ("model", "store", "photos", "captions")}
        moved = {
            name: Path(os.path.normpath(now / os.path.relpath(path.resolve(), self.folder)))
            for name, path in paths.items()
            if path and path.is_absolute()
        }
        return self.model_copy(update={name: x for name, x in moved.items() if x.exists()})


@dataclass(frozen=True)
class Contents:
    """Without contrastive heads, vectors have no columns."""

    card: IndexCard
    checksums: np.ndarray
    """uint64 [photos]: the store's, in its order. Each covers a photo's id and features."""
    photo_vectors: np.ndarray
    captions: list[str]
    caption_photos: list[str]
    caption_vectors: np.ndarray


def write_index(folder: Path, contents: Contents) -> None:
    arrays = {
        "checksums": contents.checksums,
        "photo_vectors": contents.photo_vectors,
        "caption_vectors": contents.caption_vectors,
        **strings("captions", contents.captions),
        **strings("caption_photos", contents.caption_photos),
    }
    card = contents.card.model_copy(
        update={"format_version": FORMAT_VERSION, "folder": folder.resolve()}
    )
    with atomic_path(folder / FILE) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # safetensors would keep the file from other users
        try:
            safetensors.numpy.save_file(arrays, partial, {"card": card.model_dump_json()})
        except safetensors.SafetensorError as error:  # it hides a full disk behind its own type
            raise OSError(None, str(error), str(folder / FILE)) from None
        partial.chmod(mode)


def read_index(folder: Path) -> Contents:
    path = folder / FILE
    if not path.is_file():
        remedy = f"Make one with `ernie-vil index PHOTOS --out {folder}`."
        raise InputError("holds no index", folder, remedy=remedy)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            card = _read_card((file.metadata() or {})["card"], path)
        arrays = map_safetensors(path)
        return Contents(
            card.seen_from(folder),
            arrays["checksums"],
            arrays["photo_vectors"],
            Ragged(arrays, "captions").texts(),
            Ragged(arrays, "caption_photos").texts(),
            arrays["caption_vectors"],
        )
    except (safetensors.SafetensorError, KeyError) as error:
        remedy = "Delete this file and run `ernie-vil index` again, which keeps the features."
        raise InputError(f"damaged index ({error})", path, remedy=remedy) from None


def _read_card(text: str, path: Path) -> IndexCard:
    values = require_format(parse_json(text, path), path, "index", FORMAT_VERSION)
    return validate(IndexCard, values, path)
