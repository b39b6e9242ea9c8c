"""The first values of a VQA head."""

from collections.abc import Iterable

import numpy as np

from ernie_vil.formats.regions import Regions
from ernie_vil.model.network import ErnieVil
from ernie_vil.towers.inputs import unit

PHOTOS_TO_AVERAGE = 1000


def prepare_answer_head(model: ErnieVil, prior: np.ndarray, photos: Iterable[Regions]) -> None:
    """`prior` is each answer's mean score. A head that knows these answers is left alone."""
    head, towers = model.heads["vqa"], model.encoder.towers
    if head.answers.numpy().any() if towers else "vqa" in model.trained_heads:
        return
    # Else the first hundreds of steps only learn that nearly every answer is wrong.
    head.output.bias.set_value(np.log(prior / (1 - prior)).astype(np.float32))
    if towers:
        vectors = towers.text_vectors(model.answers or ())
        vectors = unit(vectors - vectors.mean(0))
        head.answers.set_value(vectors)
        head.usual_fit.set_value(vectors @ unit(np.array([p.vector for p in photos])).mean(0))
