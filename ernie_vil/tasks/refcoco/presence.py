"""Calibrating whether a box shows what a phrase says at all. Ranking boxes cannot tell that."""

import random

import numpy as np

from ernie_vil.metrics.boxes import HIT_IOU
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.tasks.refcoco.expressions import Candidates
from ernie_vil.towers.inputs import TowerInputs, unit

_EXPRESSIONS, _TRIES = 2000, 20
_SURE_CLASS = 0.9


def calibrate_presence(towers: TowerInputs, candidates: Candidates) -> Calibration | None:
    """From the towers' cosine of a phrase with its photo's best box, for present and absent things.

    The phrases are the expressions, and the names of the detector's classes. One counts as absent
    from a photo in which the detector saw nothing of its class.
    """
    if (names := candidates.identity.class_names) is None:
        return None
    draw, photos, phrases = random.Random(0), [], []
    count = len(candidates.rows)
    for item in draw.sample(range(count), min(count, _EXPRESSIONS)):
        expression = candidates.rows[item]
        regions, overlaps = candidates.rows.regions(item), candidates.of(item)[2]
        if regions.class_ids is None or regions.class_probs is None:
            return None
        classes, overlaps = regions.class_ids[:, 0], overlaps[: len(regions.boxes)]
        if overlaps.max() >= HIT_IOU:
            photos.append((unit(regions.features), set(classes.tolist())))
            phrases.append((expression.text, int(classes[overlaps.argmax()]), len(photos) - 1))
            if len(sure := classes[regions.class_probs[:, 0] >= _SURE_CLASS]):
                named = int(draw.choice(sure))
                article = "an" if names[named][:1] in "aeiou" else "a"
                phrases.append((f"{article} {names[named]}", named, len(photos) - 1))
    rows = []
    for at, (_, named, own) in enumerate(phrases):
        others = (draw.randrange(len(photos)) for _ in range(_TRIES))
        if (other := next((x for x in others if named not in photos[x][1]), None)) is not None:
            rows += [(at, own, 1), (at, other, 0)]
    if not rows:
        return None
    vectors = towers.text_vectors([text for text, _, _ in phrases])
    cosines = np.array([(photos[photo][0] @ vectors[at]).max() for at, photo, _ in rows])
    texts, _, labels = np.array(rows).T
    mean_box = np.concatenate([boxes for boxes, _ in photos]).mean(0)
    return Calibration.fit(cosines * towers.towers.scale, labels, vectors[texts], mean_box[None])
