"""Fitting the probability that a text describes a photo, where half of all pairs do."""

import random
import string
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import paddle

from ernie_vil.core.chunks import chunked
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.packing import PackedBatch, Texts
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.scoring import score_pairs
from ernie_vil.scene_graph.parser import parse_captions
from ernie_vil.supervision import graph_parts
from ernie_vil.tasks.caption_vectors import pack_images, photo_vectors

_CAPTIONS, _AT_ONCE, _TRIES = 512, 128, 20
_NONSENSE_SHARE = 0.2
_FLOOR_QUANTILE = 0.25  # chosen on Flickr8k dev and COCO


class _Trial(NamedTuple):
    """A text with two photos. It never describes the second."""

    text: str
    photos: tuple[int, int]
    describes_first: bool = True


@paddle.no_grad()
def calibrate(model: ErnieVil, corpus: Corpus) -> None:
    """Set what is measured on photos rather than trained: the hub floor, and the probabilities."""
    if model.config.towers and "reference" in model.heads:
        head, positions = model.heads["reference"], corpus.photos.positions
        some = positions[:: 1 + len(positions) // _CAPTIONS]
        vectors = photo_vectors(model, corpus, some, alone=True)[:, : model.config.vector_width]
        nearness = head.nearness(paddle.to_tensor(vectors)).numpy()
        head.floor.set_value(np.quantile(nearness, [_FLOOR_QUANTILE]).astype(np.float32))
    model.calibrations["match"] = _fit_probabilities(model, corpus)


def _fit_probabilities(model: ErnieVil, corpus: Corpus) -> Calibration:
    """On towers, the trials include what people type into a search: a few words, or nonsense.

    Both score far nearer to the average photo than a whole caption does, so a fit to captions
    alone would doubt "a beach" on a beach, and believe "asdf" anywhere.
    """
    draw = random.Random(0)
    captions = sorted(draw.sample(range(len(corpus)), min(_CAPTIONS, len(corpus))))
    trials = [
        _Trial(corpus.text(caption), (own, _other_photo(corpus, own, draw)))
        for caption in captions
        for own in [int(corpus.photos.of_caption[caption])]
    ]
    groups = [trials]
    if model.config.towers:
        groups += [list(_short_trials(trials, draw)), _nonsense_trials(model, corpus, trials, draw)]
    trials = [trial for group in groups for trial in group]
    scores, text_vectors, image_vectors = [], [], []
    for some in chunked(trials, _AT_ONCE):
        tokens = [model.tokenizer.encode(trial.text, corpus.data.max_length) for trial in some]
        shown = corpus.photos.positions[np.ravel([trial.photos for trial in some])]
        texts, images = Texts.pack(tokens), pack_images(corpus, shown)
        pairs = np.arange(len(shown))[:, None] // [2, 1]
        scores.append(score_pairs(model, PackedBatch(texts, images, pairs)))
        if model.config.towers:
            text_vectors.append(model.text_vectors(model.encoder.read_texts(texts)).numpy())
            image_vectors.append(model.image_vectors(model.encoder.read_images(images)).numpy())
    labels = np.ravel([(trial.describes_first, False) for trial in trials])
    if not text_vectors:
        return Calibration.fit(np.concatenate(scores), labels)
    width = model.config.vector_width
    vectors = np.concatenate(text_vectors)[:, :width]
    parts = np.split(vectors, np.cumsum(list(map(len, groups)))[:-1])
    landmarks = [x.mean(0) for x in (np.concatenate(image_vectors)[:, :width], *parts) if len(x)]
    return Calibration.fit(
        np.concatenate(scores), labels, vectors.repeat(2, 0), np.array(landmarks)
    )


def _other_photo(corpus: Corpus, photo: int, draw: random.Random) -> int:
    count = len(corpus.photos.positions)
    return (photo + draw.randrange(1, count)) % count


def _short_trials(whole: list[_Trial], draw: random.Random) -> Iterator[_Trial]:
    """One object of each caption, against a photo whose captions do not name it."""
    words: dict[int, set[str]] = {}
    for trial in whole:
        words.setdefault(trial.photos[0], set()).update(trial.text.lower().split())
    photos = list(words)
    for trial, graph in zip(whole, parse_captions(x.text for x in whole), strict=True):
        if objects := [part.text for part in graph_parts(graph) if part.kind == "object"]:
            text = draw.choice(objects)
            others = (draw.choice(photos) for _ in range(_TRIES))
            noun = text.lower().split()[-1]
            other = next((x for x in others if noun not in words[x] and x != trial.photos[0]), None)
            if other is not None:
                yield _Trial(text, (trial.photos[0], other))


def _nonsense_trials(
    model: ErnieVil, corpus: Corpus, whole: list[_Trial], draw: random.Random
) -> list[_Trial]:
    """Random letters, each with the two photos that a search for them would put first."""
    count = 1 + round(_NONSENSE_SHARE * len(whole))
    texts = [
        "".join(draw.choices(string.ascii_lowercase, k=draw.randint(4, 9))) for _ in range(count)
    ]
    packed = Texts.pack([model.tokenizer.encode(text, corpus.data.max_length) for text in texts])
    photos = np.unique([trial.photos for trial in whole])
    vectors = photo_vectors(model, corpus, corpus.photos.positions[photos], alone=True)
    cosines = model.text_vectors(model.encoder.read_texts(packed)).numpy() @ vectors.T
    nearest = photos[np.argsort(-cosines)[:, :2]].tolist()
    return [_Trial(text, (a, b), False) for text, (a, b) in zip(texts, nearest, strict=True)]
