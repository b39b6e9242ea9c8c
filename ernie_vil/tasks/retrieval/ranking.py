"""Every caption of a split against every photo: exactly, or by a shortlist that is reranked."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path
from ernie_vil.data.corpus import Corpus
from ernie_vil.engine.predicting import predict_in_shares
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.scoring import match_pairs, with_similarity
from ernie_vil.tasks.caption_vectors import caption_vectors, pack_images, pack_texts, photo_vectors

_ROWS_AT_ONCE = 128
_PHOTOS_IN_MEMORY = 1024
_CAPTIONS_IN_PIECE = 32
MAX_PAIRS = 500_000_000  # four times COCO's 5K test; the scores alone then take several GB


@dataclass(frozen=True)
class Ranking:
    scores: np.ndarray
    """[captions, photos], with the photos in the order of `Corpus.photos`."""
    shortlist_scores: np.ndarray | None
    """The contrastive heads' own, if the model has them."""
    matched_pairs: int
    """Pairs that went through the co-layers."""


def rank(
    model: ErnieVil, corpus: Corpus, shortlist: int | None, progress: Path | None = None
) -> Ranking:
    """`shortlist` is how many to rerank for each caption and each photo; None for all pairs.

    Finished pieces are kept in the folder `progress`, from which an interrupted call goes on.
    """
    shape = len(corpus), len(corpus.photos.positions)
    if shape[0] * shape[1] > MAX_PAIRS:
        problem = f"{shape[0]:,} captions by {shape[1]:,} photos is over {MAX_PAIRS:,} pairs"
        remedy = "Rank fewer photos, with the source's `first_images` or `images`."
        raise InputError(problem, corpus.place(0), remedy=remedy)
    if "contrast" not in model.heads:
        return Ranking(
            _match(model, corpus, np.ones(shape, bool), progress), None, shape[0] * shape[1]
        )
    cosines = caption_vectors(model, corpus) @ photo_vectors(model, corpus).T
    alone = with_similarity(model, cosines)
    if shortlist == 0 or not model.config.has_joint_part:
        return Ranking(alone, alone, 0)
    chosen = (
        np.ones(shape, bool)
        if shortlist is None
        else _best(cosines, shortlist) | _best(cosines.T, shortlist).T
    )
    scores = with_similarity(model, cosines, _match(model, corpus, chosen, progress))
    if not chosen.all():  # the rest keep their order, below every reranked pair
        scores[~chosen] += scores[chosen].min() - scores[~chosen].max() - 1
    return Ranking(scores, alone, int(chosen.sum()))


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """True for the highest `count` of each row."""
    chosen, count = np.zeros(scores.shape, bool), min(count, scores.shape[1])
    for start in range(0, len(scores), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        np.put_along_axis(
            chosen[rows], np.argpartition(-scores[rows], count - 1)[:, :count], True, 1
        )
    return chosen


def _match(
    model: ErnieVil, corpus: Corpus, chosen: np.ndarray, progress: Path | None
) -> np.ndarray:
    """Match logits where `chosen`, and 0 elsewhere."""

    def score_pieces(left: int, tops: Iterable[int]) -> Iterator[np.ndarray]:
        images = None
        for top in tops:
            pairs = np.argwhere(chosen[_piece(top, left)])
            # On another device, rounding may put other pairs on the shortlist.
            name = f"{top}_{left}_{zlib.crc32(pairs.tobytes()):08x}.npy"
            file = progress / name if progress else None
            if file and file.exists():
                yield np.load(file)
                continue
            positions = corpus.photos.positions[left : left + _PHOTOS_IN_MEMORY]
            images = images or model.encoder.read_images(pack_images(corpus, positions))
            captions = range(top, min(top + _CAPTIONS_IN_PIECE, len(corpus)))
            texts = model.encoder.read_texts(pack_texts(corpus, captions))
            values = match_pairs(model, texts, images, pairs)
            if file:
                with atomic_path(file) as unfinished, unfinished.open("wb") as out:
                    np.save(out, values)
            yield values

    logits = np.zeros(chosen.shape, np.float32)
    lefts = range(0, chosen.shape[1], _PHOTOS_IN_MEMORY)
    for part, left in enumerate(lefts, 1):
        every_top = range(0, len(chosen), _CAPTIONS_IN_PIECE)
        tops = [top for top in every_top if chosen[_piece(top, left)].any()]
        activity = f"Scoring part {part} of {len(lefts)}" if len(lefts) > 1 else "Scoring"
        pieces = predict_in_shares(tops, partial(score_pieces, left), activity)
        for top, values in zip(tops, pieces, strict=True):
            logits[_piece(top, left)][chosen[_piece(top, left)]] = values
    return logits


def _piece(top: int, left: int) -> tuple[slice, slice]:
    return slice(top, top + _CAPTIONS_IN_PIECE), slice(left, left + _PHOTOS_IN_MEMORY)
