"""Which of a user's photos train, which choose the model, and which are held out to report on."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import write_text
from ernie_vil.data.features import FeatureSource, open_features
from ernie_vil.data.store_reader import Store
from ernie_vil.data.training_record import PHOTOS, TrainingRecord
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.id_lists import read_ids
from ernie_vil.towers.inputs import unit

logger = logging.getLogger(__name__)

STORE = "features.h5"
FEWEST_PHOTOS = 10
_NEAR_COPY = 0.97  # the cosine of two photos' vectors


def held_out_count(photos: int, asked: int | None, captions: Path) -> int:
    """A fifth of a small corpus, then 100 photos, then a tenth, up to Flickr's 1,000."""
    if photos < FEWEST_PHOTOS:
        problem = f"describes only {photos} different photos"
        raise InputError(problem, captions, remedy=f"Caption at least {FEWEST_PHOTOS}.")
    if asked and asked > photos - 4:
        problem = f"describes {photos:,} different photos, too few to hold out {asked:,}"
        raise InputError(problem, captions, remedy="Lower --held-out.")
    return asked or min(photos // 5, max(100, photos // 10), 1000)


def write_splits(
    names: Sequence[str],
    found: np.ndarray,
    out: Path,
    captions: Path,
    *,
    held_out: int | None,
    init: Path | None,
    choose: bool,
) -> None:
    """Write `train.jsonl`, `dev.jsonl` and, to `choose` a model with, `choose.jsonl`.

    The order of the files' digests is a fixed shuffle, which keeps a photo's copies together.
    """
    store = Store(out / STORE)
    digests = list(store.texts("source_digests"))
    digest_of = {name: digests[at] for name, at in zip(names, found, strict=True) if at >= 0}
    photos = FeatureSource([store]).photo_digests(np.arange(len(store)))
    seen = {digests[at] for at in np.flatnonzero(_training_record(init).has(PHOTOS, photos))}
    different = set(digest_of.values())
    unseen, count = sorted(different - seen), held_out_count(len(different), held_out, captions)
    if len(unseen) < (held_out or 2) + 2 * choose:
        problem = f"was trained on all but {len(unseen):,} of the photos that {captions} describes"
        remedy = (
            "Caption more photos that it has not seen, or start from the towers with no --init."
        )
        raise InputError(problem, init, remedy=remedy)
    marked = {digest_of[name] for name in _not_for_training(captions) if name in digest_of}
    trained = read_ids(out / "train.jsonl") if has_begun(out) else ()
    if marked.intersection(map(digest_of.get, trained)):
        marked = set()  # the run was begun by 0.1.0, which ignored the column
    crowded = _with_near_copies(store, digests, unseen[: 4 * count])
    unseen.sort(key=lambda digest: (digest not in marked, digest in crowded))
    count = min(count, held_out or len(unseen) // (1 + choose))
    choosing = max(2, min(count, (len(different) - count) // 6)) * choose
    split_of = dict.fromkeys(unseen[:count], "dev")
    split_of |= dict.fromkeys(unseen[count : count + choosing], "choose")
    rows: dict[str, list[str]] = {split: [] for split in ("dev", "train", "choose")[: 2 + choose]}
    for name, digest in digest_of.items():
        if digest in marked and digest not in split_of:
            continue
        rows[split_of.get(digest, "train")].append(json.dumps({"image": name}) + "\n")
    for split, lines in rows.items():
        path = out / f"{split}.jsonl"
        if has_begun(out) and path.exists() and path.read_text() != "".join(lines):
            problem = "holds a run on other photos, or with others held out"
            remedy = f"Give a new --out. Copy {STORE} there first to keep the features."
            raise InputError(problem, out, remedy=remedy)
    for split, lines in rows.items():
        write_text(out / f"{split}.jsonl", "".join(lines))
    counts = (len(rows.get(split, ())) for split in ("train", "choose", "dev"))
    logger.info("Photos: {:,} to train on, {:,} to choose with, {:,} held out".format(*counts))


def has_begun(out: Path) -> bool:
    return any(out.glob("*/step_*"))


def _not_for_training(captions: Path) -> set[str]:
    """Photos that a `split` column sets aside. They are held out first, and never trained on."""
    try:
        training = {caption.image for caption in read_captions(captions, "train")}
    except InputError:  # there is no such column, or nothing in it is called train
        return set()
    return {caption.image for caption in read_captions(captions)} - training


def _with_near_copies(store: Store, digests: list[bytes], some: list[bytes]) -> set[bytes]:
    """Those that look almost like another photo, as in a burst. They are held out last."""
    if not store.identity.from_tower:
        return set()
    rows = list({digest: row for row, digest in enumerate(digests)}.values())
    vectors = unit(np.array([store.read(row).vector for row in rows]))
    place = {digests[row]: at for at, row in enumerate(rows)}
    return {x for x in some if (vectors @ vectors[place[x]] > _NEAR_COPY).sum() > 1}


def _training_record(model: Path | None) -> TrainingRecord:
    """Release 0.1.0 kept none, but its `train-photos` left the list of photos beside the model."""
    if (record := TrainingRecord.read(model)) or model is None:
        return record
    for run in model.resolve().parents[:2]:
        if (run / "train.jsonl").is_file() and (run / STORE).is_file():
            features = open_features([run / STORE])
            positions = features.find(list(read_ids(run / "train.jsonl")))
            return TrainingRecord({PHOTOS: features.photo_digests(positions[positions >= 0])})
    return record
