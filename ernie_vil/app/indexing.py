"""Making an index, and bringing one up to date. Only what is new or changed is computed."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from tqdm import tqdm

from ernie_vil.app.api import BLOCK, Model, load
from ernie_vil.app.index_file import FILE, OWN_STORE, Contents, IndexCard, read_index, write_index
from ernie_vil.app.pairing import blocks
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import require_file
from ernie_vil.data.array_cache import key_of
from ernie_vil.data.store_reader import Store, is_store
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.photos import find_photos
from ernie_vil.model.building import require_features
from ernie_vil.nn.weights import weights_digest
from ernie_vil.vision.collection import extract_photos


@dataclass
class Update:
    photos: int
    captions: int
    encoded: int
    """Photos that are new or changed."""
    removed: int
    """Photos that are gone or changed."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each unreadable photo was left out, by id."""


def update_index(
    folder: Path,
    source: Path | None = None,
    model: Model | Path | None = None,
    *,
    photos: Path | None = None,
    captions: Path | None = None,
    drop_captions: bool = False,
    rebuild: bool = False,
    prune: bool = False,
) -> Update:
    """`source` is a folder of photos or a feature store, whose photos may be named by `photos`.

    What is left out stays as it was. `rebuild` moves the index to another model, and `prune`
    allows most of its photos to be gone.
    """
    if not (folder / FILE).exists() and (source is None or model is None):
        remedy = "To make one, give the photos or their store, and --model."
        raise InputError("holds no index to update", folder, remedy=remedy)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".index.lock").acquire(timeout=0)
    except Timeout:
        raise InputError("is being updated", folder, remedy="Wait for that to end.") from None
    with lock:
        old = read_index(folder) if (folder / FILE).exists() else None
        known = old.card.model_dump() if old else {}
        model = open_model(model, known.get("model"), folder)
        if "contrast" not in model.heads:
            model.require("match")
        known |= {"model": model.folder.absolute(), "model_digest": model_digest(model)}
        if old and not rebuild:
            require_same_model(old.card, known["model_digest"], model, folder)
        if source:
            known |= _locate(source)
        if photos:
            if known["store"] == OWN_STORE:
                problem = "is made from photos, not from a store, so --photos has no use"
                raise InputError(problem, folder, remedy="Give the folder of photos as SOURCE.")
            find_photos(photos)
            known["photos"] = photos.absolute()
        if captions or drop_captions:
            known["captions"] = captions and captions.absolute()
        return _update(folder, IndexCard(**known), model, None if rebuild else old, prune)


def open_model(given: Model | Path | None, remembered: Path | None, folder: Path) -> Model:
    if isinstance(given, Model):
        return given
    if given is None and not (remembered and remembered.exists()):
        problem = f"was made with the model {remembered}, which is no longer there"
        raise InputError(problem, folder, remedy="Give its new place with --model.")
    return load(given or remembered or "")


def model_digest(model: Model) -> str:
    return key_of(weights_digest(model.network), model.tokenizer.digest)


def require_same_model(card: IndexCard, digest: str, model: Model, folder: Path) -> None:
    if digest != card.model_digest:
        problem = f"was made with another model than the one now in {model.folder}"
        remedy = (
            f"Use the one that was in {card.model}, or run "
            f"`ernie-vil index --out {folder} --model {model.folder} --rebuild`."
        )
        raise InputError(problem, folder, remedy=remedy)


def open_store(path: Path, model: Model) -> tuple[Store, np.ndarray]:
    """The store, and the checksums of its photos."""
    store = Store(require_file(path, "Give its new place to `ernie-vil index`."))
    require_features(model.network, store.identity, path)
    return store, np.concatenate([np.empty(0, np.uint64), *store.checksums()])


def _locate(source: Path) -> dict[str, Path]:
    if not source.exists():
        raise InputError("no such folder or store", source, remedy="Check the path.")
    if is_store(source):
        return {"store": source.absolute()}
    try:
        find_photos(source)
    except InputError as error:
        remedy = f"{error.remedy} For TSV or LMDB, run `ernie-vil import-features` first."
        raise InputError(error.problem, error.path, remedy=remedy) from None
    return {"store": OWN_STORE, "photos": source.absolute()}


def _update(
    folder: Path, card: IndexCard, model: Model, old: Contents | None, prune: bool
) -> Update:
    described: dict[str, str] = {}
    for caption in read_captions(card.captions) if card.captions else ():
        described.setdefault(caption.text, caption.image)
    texts, skipped = list(described), {}
    if card.store == OWN_STORE and card.photos:
        extractor = model.reader.extractor
        skipped = extract_photos(card.photos, folder / OWN_STORE, extractor, prune=prune).skipped
    store, checksums = open_store(folder / card.store, model)
    if not len(store):
        raise InputError("holds no images", store.path, remedy="Check the path.")

    width = model.network.vector_size if "contrast" in model.heads else 0
    nothing = np.empty((0, width), np.float32)
    old = old or Contents(card, checksums[:0], nothing, [], [], nothing)
    photo_vectors, encoded = _vectors(
        checksums.tolist(),
        old.checksums.tolist(),
        old.photo_vectors,
        lambda rows: model.embed_images([store.read(row) for row in rows]),
        "Encoding photos",
    )
    caption_vectors, _ = _vectors(
        texts,
        old.captions,
        old.caption_vectors,
        lambda rows: model.embed_texts([texts[row] for row in rows]),
        "Encoding captions",
    )
    names = list(described.values())
    write_index(folder, Contents(card, checksums, photo_vectors, texts, names, caption_vectors))
    removed = len(old.checksums) - (len(store) - encoded)
    return Update(len(store), len(texts), encoded, removed, skipped)


def _vectors(
    keys: Sequence[Hashable],
    old_keys: Sequence[Hashable],
    old_vectors: np.ndarray,
    embed: Callable[[Sequence[int]], np.ndarray],
    activity: str,
) -> tuple[np.ndarray, int]:
    """A vector for each key, and how many of the keys are new."""
    old_vector = dict(zip(old_keys, old_vectors, strict=True))
    vectors, new = np.empty((len(keys), old_vectors.shape[1]), np.float32), []
    for row, key in enumerate(keys):
        if key in old_vector:
            vectors[row] = old_vector[key]
        else:
            new.append(row)
    if vectors.size:
        for rows in tqdm(list(blocks(new, BLOCK)), activity, leave=False, disable=None, delay=2):
            vectors[list(rows)] = embed(rows)
    return vectors, len(new)
