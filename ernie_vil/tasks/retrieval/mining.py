"""Hard negatives: for each training photo, the photos that are most easily taken for it."""

from pathlib import Path

import numpy as np

from ernie_vil.core.progress import progress_bar
from ernie_vil.data.array_cache import cached_arrays, key_of
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.negatives import read_pool
from ernie_vil.data.neighbours import nearest_others
from ernie_vil.engine import processes
from ernie_vil.formats.hard_negatives import HardNegatives, write_hard_negatives
from ernie_vil.model.building import load_model, read_tokenizer, require_features
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.weights import weights_digest
from ernie_vil.tasks.caption_vectors import caption_vectors, photo_vectors
from ernie_vil.tasks.recipe import Recipe


def hard_pool(path: Path | None, model: ErnieVil, corpus: Corpus, size: int) -> np.ndarray:
    """The pool in `path`, or else one mined with the model as it is, once."""
    if path:
        return read_pool(path, corpus)
    key = key_of(
        corpus.key, corpus.data.max_length, corpus.data.max_regions, weights_digest(model), size
    )

    # Process 0 mines alone, so that the pool does not depend on the number of processes.
    own = None
    if processes.rank() == 0:
        own = np.array(
            cached_arrays("pools", key, lambda: [{"pool": mine(model, corpus, size)}])["pool"]
        )
    return processes.gather_objects(own)[0]  # type: ignore[return-value]


def mine(model: ErnieVil | None, corpus: Corpus, size: int) -> np.ndarray:
    """[photos, size], nearest first.

    With contrastive heads: the photos that best fit the mean of a photo's captions. Without: those
    with the nearest mean region feature, as in ViLBERT.
    """
    positions, _, photo_of = corpus.photos
    if model is not None and "contrast" in model.trained_heads:
        model.eval()
        photos = photo_vectors(model, corpus, alone=True)
        queries = np.zeros_like(photos)
        np.add.at(queries, photo_of, caption_vectors(model, corpus, alone=True))
    else:
        reading = progress_bar(positions.tolist(), "Reading features")
        photos = np.stack([corpus.features.read(at).features.sum(0, np.float32) for at in reading])
        queries = photos = photos / np.linalg.norm(photos, axis=1, keepdims=True).clip(1e-12)
    return nearest_others(queries, photos, size)


def mine_to_file(recipe: Recipe, model_path: Path | None, size: int, out: Path) -> None:
    data = recipe.data
    model = load_model(model_path, ["contrast"]) if model_path else None
    tokenizer = model.tokenizer if model else read_tokenizer(recipe.model)
    corpus = Corpus(data, data.train, tokenizer, training=True)
    if model:
        require_features(
            model, corpus.features.identity, data.feature_paths(data.sources(*data.train))[0]
        )
    pool = mine(model, corpus, size)
    names = [corpus.image_name(caption) for caption in corpus.photos.first_captions]
    write_hard_negatives(out, HardNegatives(names, np.column_stack([np.arange(len(pool)), pool])))
