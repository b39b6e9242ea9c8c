"""The index that `serve` is given, or the one that it keeps in the cache for a folder of photos."""

import logging
from pathlib import Path

from ernie_vil.app.api import Model, load
from ernie_vil.app.index import Index
from ernie_vil.app.index_file import FILE
from ernie_vil.app.indexing import update_index
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import cache_folder
from ernie_vil.data.array_cache import key_of
from ernie_vil.formats.photos import photos_and_shards

logger = logging.getLogger(__name__)


def is_index(folder: Path) -> bool:
    """Otherwise it holds photos."""
    if (folder / FILE).exists():
        return True
    if not photos_and_shards(folder):
        remedy = "Give a folder of photos, or the one that `ernie-vil index` wrote."
        raise InputError("holds neither photos nor an index", folder, remedy=remedy)
    return False


def index_in_cache(photos: Path, model: Model | None) -> Index:
    """Only new and changed photos are read again. Nothing is written among the photos."""
    folder = cache_folder("indexes") / key_of(photos.resolve(), model and model.digest)
    logger.info(f"Indexing {photos} into {folder}. The next start does only what has changed.")
    model = model or load()
    # No photo is lost by pruning here: the folder's own path is the index's key.
    update = update_index(folder, photos.resolve(), model, prune=True)
    if update.skipped:
        reasons = list_some(f"{name} ({why})" for name, why in update.skipped.items())
        logger.warning(f"Skipped {len(update.skipped):,} photos: {reasons}")
    logger.info(f"Indexed {update.photos:,} photos, of which {update.encoded:,} were new.")
    return Index(folder, model)
