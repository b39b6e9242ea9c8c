"""Where a search puts each caption's photo, among every photo that has features."""

import numpy as np
import paddle

from ernie_vil.data.corpus import Corpus
from ernie_vil.data.packing import PackedBatch, distinct
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.scoring import score_pairs
from ernie_vil.tasks.caption_vectors import caption_vectors, pack_images, pack_texts, photo_vectors

SHORTLIST = 16
_PAIRS_AT_ONCE = 1024


@paddle.no_grad()
def true_ranks(model: ErnieVil, corpus: Corpus) -> np.ndarray:
    """From 1. A copy of the right photo is right too, and a tie counts against it."""
    everything = np.arange(len(corpus.features))
    digests = corpus.features.photo_digests(everything)
    has_vectors = "contrast" in model.heads
    if has_vectors:
        texts = caption_vectors(model, corpus, alone=True)
        photos = photo_vectors(model, corpus, everything, alone=True)
    count = min(SHORTLIST, len(everything)) if has_vectors else len(everything)
    ranks, step = [], max(1, _PAIRS_AT_ONCE // count)
    for start in range(0, len(corpus), step):
        captions = np.arange(start, min(start + step, len(corpus)))
        scores = texts[captions] @ photos.T if has_vectors else np.zeros((len(captions), count))
        if "match" in model.heads:
            best = np.argpartition(-scores, count - 1)[:, :count]
            images, image_of = distinct(best.ravel())
            pairs = np.column_stack([np.arange(len(captions)).repeat(count), image_of])
            batch = PackedBatch(pack_texts(corpus, captions), pack_images(corpus, images), pairs)
            reranked = score_pairs(model, batch).reshape(best.shape)
            np.put_along_axis(scores, best, reranked - reranked.min() + scores.max() + 1, 1)
        is_right = digests == digests[corpus.positions[captions], None]
        own = scores.max(1, where=is_right, initial=-np.inf, keepdims=True)
        ranks.append(1 + ((scores >= own) & ~is_right).sum(1))
    return np.concatenate(ranks)
