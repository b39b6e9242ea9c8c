"""Making an index, and bringing one up to date. Only what is new or changed is computed."""

import logging
import os
import shutil
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ernie_vil.app import ready
from ernie_vil.app.index_file import FILE, OWN_STORE, Contents, IndexCard, read_index, write_index
from ernie_vil.app.pairing import blocks
from ernie_vil.app.scorer import BLOCK, Scorer
from ernie_vil.app.tower_scorer import open_scorer
from ernie_vil.core import hub
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import atomic_path, require_file
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.features import FeatureSource
from ernie_vil.data.shard import decode
from ernie_vil.data.store_reader import Store, is_store, shard_folder
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.photos import find_photos
from ernie_vil.vision.collection import extract_photos
from ernie_vil.vision.extractor import METHODS

logger = logging.getLogger(__name__)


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
    model: Scorer | Path | None = None,
    *,
    photos: Path | None = None,
    captions: Path | None = None,
    drop_captions: bool = False,
    rebuild: bool = False,
    prune: bool = False,
) -> Update:
    """`source` is a folder of photos or a feature store, whose photos may be named by `photos`.

    What is left out stays as it was, and a new index gets the ready model.
    `rebuild` moves the index to another model, and `prune`
    allows most of its photos to be gone.
    """
    if not (folder / FILE).exists() and source is None:
        remedy = "To make one, give a folder of photos or their store."
        raise InputError("holds no index to update", folder, remedy=remedy)
    # Mistakes in paths are reported before any network is loaded.
    located = _locate(source) if source else {}
    if photos:
        find_photos(photos)
    if captions and not captions.exists():
        raise InputError("no such caption file", captions, remedy="Check the path.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".index.lock").acquire(timeout=0)
    except Timeout:
        raise InputError("is being updated", folder, remedy="Wait for that to end.") from None
    with lock:
        old = read_index(folder) if (folder / FILE).exists() else None
        known = old.card.model_dump() if old else {}
        scorer = open_model(model, known.get("model"), folder)
        if "contrast" not in scorer.heads:
            scorer.require("match")
        known |= {"model": _remembered(scorer), "model_digest": scorer.digest} | located
        if old and not rebuild and not is_new_ready_model(old.card, scorer):
            require_same_model(old.card, scorer, folder)
        if photos:
            if located.get("store") == OWN_STORE:
                problem = "is made from photos, not from a store, so --photos has no use"
                raise InputError(problem, folder, remedy="Give the folder of photos as SOURCE.")
            known["photos"] = _full(photos)
        if captions or drop_captions:
            known["captions"] = captions and _full(captions)
        same_model = old is not None and not rebuild and old.card.model_digest == scorer.digest
        return _update(folder, IndexCard(**known), scorer, old if same_model else None, prune)


def open_model(given: Scorer | Path | None, remembered: Path | None, folder: Path) -> Scorer:
    if isinstance(given, Scorer):
        return given
    if given is None and remembered and not (remembered.exists() or hub.is_name(str(remembered))):
        problem = f"was made with the model {remembered}, which is no longer there"
        raise InputError(problem, folder, remedy="Give its new place with --model.")
    return open_scorer(given or remembered)


def is_new_ready_model(card: IndexCard, scorer: Scorer) -> bool:
    """A later release may bring a better joint part. It reads the same stored features."""
    is_ready = card.model is None and _remembered(scorer) is None
    return is_ready and card.model_digest != scorer.digest


def require_same_model(card: IndexCard, scorer: Scorer, folder: Path) -> None:
    if scorer.digest != card.model_digest:
        problem = f"was made with another model than the one now in {scorer.folder}"
        own = f"the one that was in {card.model}" if card.model else "the ready model"
        remedy = (
            f"Use {own}, or run `ernie-vil index --out {folder} --model {scorer.folder} --rebuild`."
        )
        raise InputError(problem, folder, remedy=remedy)


def open_store(path: Path, scorer: Scorer) -> tuple[Store, np.ndarray]:
    """The store, and the checksums of its photos."""
    store = Store(require_file(path, "Give its new place to `ernie-vil index`."))
    scorer.reader.require_readable(store.identity, path)
    return store, np.concatenate([np.empty(0, np.uint64), *store.checksums()])


def embed_all(
    store: Store, captions: list[str], scorer: Scorer, old: Contents | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """The photos' and the captions' vectors, and how many photos were not in `old`."""
    nothing = np.empty((0, scorer.vector_size if "contrast" in scorer.heads else 0), np.float32)
    photo_vectors, encoded = _vectors(
        [checksum for some in store.checksums() for checksum in some.tolist()],
        old.checksums.tolist() if old else [],
        old.photo_vectors if old else nothing,
        lambda rows: scorer.embed_images([store.read(row) for row in rows]),
        "Encoding photos",
    )
    caption_vectors, _ = _vectors(
        captions,
        old.captions if old else [],
        old.caption_vectors if old else nothing,
        lambda rows: scorer.embed_texts([captions[row] for row in rows]),
        "Encoding captions",
    )
    return photo_vectors, caption_vectors, encoded


def _full(path: Path) -> Path:
    """An absolute path that is fit to print. A link is kept, since its target may change."""
    return path.resolve() if ".." in path.parts else path.absolute()


def _remembered(scorer: Scorer) -> Path | None:
    if scorer.folder == ready.FOLDER:
        return None
    return _full(scorer.folder) if scorer.folder.exists() else scorer.folder


def _locate(source: Path) -> dict[str, Path]:
    if not source.exists():
        raise InputError("no such folder or store", source, remedy="Check the path.")
    if is_store(source):
        return {"store": _full(source)}
    try:
        find_photos(source)
    except InputError as error:
        remedy = f"{error.remedy} For TSV or LMDB, run `ernie-vil import-features` first."
        raise InputError(error.problem, error.path, remedy=remedy) from None
    return {"store": OWN_STORE, "photos": _full(source)}


def _update(
    folder: Path, card: IndexCard, scorer: Scorer, old: Contents | None, prune: bool
) -> Update:
    described: dict[str, str] = {}
    for caption in read_captions(card.captions) if card.captions else ():
        described.setdefault(caption.text, caption.image)
    texts, skipped = list(described), {}
    if card.store != OWN_STORE and card.photos and _adopt(card.store, card.photos, folder, scorer):
        card = card.model_copy(update={"store": OWN_STORE})
    if card.store == OWN_STORE and card.photos:
        extractor = scorer.reader.extractor
        skipped = extract_photos(card.photos, folder / OWN_STORE, extractor, prune=prune).skipped
    store, checksums = open_store(folder / card.store, scorer)
    if not len(store):
        raise InputError("holds no images", store.path, remedy="Check the path.")

    photo_vectors, caption_vectors, encoded = embed_all(store, texts, scorer, old)
    names = list(described.values())
    write_index(folder, Contents(card, checksums, photo_vectors, texts, names, caption_vectors))
    removed = len(old.checksums) - (len(store) - encoded) if old else 0
    return Update(len(store), len(texts), encoded, removed, skipped)


def _adopt(path: Path, photos: Path, folder: Path, scorer: Scorer) -> bool:
    """Take a copy of a store, to follow its photos with. Imported features cannot be added to."""
    store, files = open_store(path, scorer)[0], [file.id for file in find_photos(photos)]
    identity, trained_on = store.identity, scorer.reader.identity
    if (
        (identity.extractor or {}).get("method") in METHODS
        and trained_on is not None
        and (identity.unnamed(), store.layout.dtype) == (trained_on.unnamed(), "float16")
        and not set(files).isdisjoint(map(decode, store.ids()))
    ):
        own = folder / OWN_STORE
        for part in store.shards:
            if part.path != path:
                _link(part.path, shard_folder(own) / part.path.name)
        _link(path, own)
        return True
    found = FeatureSource([store]).find(files)
    if absent := [name for name, at in zip(files, found, strict=True) if at < 0]:
        logger.warning(
            f"warning: {len(absent):,} photos of {photos} cannot be found by a search, because "
            f"{path} lacks them: {list_some(absent)}. Add their features to it, and index again."
        )
    return False


def _link(source: Path, target: Path) -> None:
    """A store's files are replaced and never changed, so two stores may share them."""
    with atomic_path(target) as partial:
        try:
            os.link(source.resolve(), partial)
        except OSError:  # another disk, or one without hard links
            shutil.copyfile(source, partial)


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
        for rows in progress_bar(list(blocks(new, BLOCK)), activity):
            vectors[list(rows)] = embed(rows)
    return vectors, len(new)
