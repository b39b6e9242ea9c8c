"""Scores of caption-photo pairs, with all that depends on one side only computed once."""

import numpy as np
import paddle

from ernie_vil.data.packing import PackedBatch, distinct
from ernie_vil.model.encoder import Stream
from ernie_vil.model.network import ErnieVil

_TEXTS_IN_BLOCK = 8
_CPU_BLOCK_PAIRS, _GPU_BLOCK_PAIRS = 128, 1024


@paddle.no_grad()
def match_pairs(model: ErnieVil, texts: Stream, images: Stream, pairs: np.ndarray) -> np.ndarray:
    """float32 [P], the match logits, computed in blocks of bounded size."""
    if not model.config.has_joint_part:
        return np.zeros(len(pairs), np.float32)
    size = _CPU_BLOCK_PAIRS if texts.states.place.is_cpu_place() else _GPU_BLOCK_PAIRS
    # A block of few texts by few images shares the first co-layer's projections best.
    order = np.lexsort((pairs[:, 1], pairs[:, 0] // _TEXTS_IN_BLOCK))
    logits = []
    for start in range(0, len(pairs), size):
        block = pairs[order[start : start + size]]
        (some_texts, text_of), (some_images, image_of) = (
            distinct(block[:, 0]),
            distinct(block[:, 1]),
        )
        logits.append(
            model.match_logits(
                texts.choose(np.array(some_texts)),
                images.choose(np.array(some_images)),
                np.column_stack([text_of, image_of]),
            )
        )
    scores = np.empty(len(pairs), np.float32)
    scores[order] = paddle.concat(logits).numpy()
    return scores


@paddle.no_grad()
def score_pairs(model: ErnieVil, batch: PackedBatch) -> np.ndarray:
    """float32 [P]: the score that ranks pairs."""
    texts, images = model.encoder.read_texts(batch.texts), model.encoder.read_images(batch.images)
    logits = match_pairs(model, texts, images, batch.pairs) if "match" in model.heads else 0.0
    if "contrast" not in model.heads:
        return np.asarray(logits)
    vectors = model.text_vectors(texts).numpy(), model.image_vectors(images).numpy()
    cosines = np.einsum("pw,pw->p", vectors[0][batch.pairs[:, 0]], vectors[1][batch.pairs[:, 1]])
    return with_similarity(model, cosines, logits)


def with_similarity(
    model: ErnieVil, cosines: np.ndarray, logits: np.ndarray | float = 0.0
) -> np.ndarray:
    """The score of a model that has contrastive heads."""
    config = model.config
    added = np.minimum(config.match_weight * logits, config.match_limit or np.inf)
    return cosines / config.contrast_temperature + added.astype(cosines.dtype)
