"""From a folder of photos and a caption file to a trained model and its held-out recall.

The stages and their settings are those of conf/flickr8k, on other data.
"""

import json
import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.app.api import load
from ernie_vil.core.errors import InputError, list_some, suggest
from ernie_vil.core.files import write_text
from ernie_vil.core.settings import merged, read_yaml, validate, with_overrides
from ernie_vil.core.shipped import shipped_or_local
from ernie_vil.data.features import FeatureSource
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import encode
from ernie_vil.data.store_reader import Store
from ernie_vil.engine import processes
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.photos import find_photos
from ernie_vil.tasks import workflows
from ernie_vil.tasks.base import Metrics
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.vision.collection import extract_photos
from ernie_vil.vision.extractor import ExtractorSettings

logger = logging.getLogger(__name__)

STAGES = ("align", "pretrain", "retrieval")
FEWEST_PHOTOS = 10
_STORE = "features.h5"
_MAX_MISSING = 0.05
# A small corpus gets smaller batches, or its epochs would be over in a few updates.
_STEPS_IN_EPOCH, _SMALLEST_BATCH = 50, 16
_OWN_KEYS = ("model.init", "train.output", "data.root", "data.features", "data.splits")


def train_on_photos(
    photos: Path,
    captions: Path,
    out: Path,
    overrides: Sequence[str] = (),
    *,
    init: Path | None = None,
    held_out: int | None = None,
) -> Metrics:
    """Each stage goes on from where it stopped. Every process calls it.

    `overrides` are `key=value` for every training stage, or `stage:key=value` for one stage or
    for `extract`. `init` is a trained model to go on from, in place of the first stage.
    """
    stages = STAGES[1:] if init else STAGES
    settings = _by_stage(overrides, stages if init else ("extract", *stages))
    counts = Counter(caption.image for caption in read_captions(captions))
    names, recipes, start = list(counts), {}, init
    for stage in stages:
        recipes[stage] = _recipe(stage, captions, counts.total(), out, start, settings[stage])
        start = out / stage
    last = recipes[STAGES[-1]]

    with processes.main_first():
        if processes.rank() == 0:
            files = find_photos(photos)
            index = NameIndex(lambda: (encode(file.id) for file in files))
            found = index.find(names, lambda position: files[position].id)
            _require_photos(names, found, last, captions, photos)
            _held_out_count(len(set(found[found >= 0])), held_out, captions)
            logger.info(f"Describing the {len(files):,} photos of {photos}")
            extractor = (
                load(init).reader.extractor
                if init
                else validate(ExtractorSettings, with_overrides({}, settings["extract"]), None)
            )
            if skipped := extract_photos(photos, out / _STORE, extractor).skipped:
                reasons = list_some(f"{name} ({why})" for name, why in skipped.items())
                logger.warning(f"Skipped {len(skipped):,} photos: {reasons}")
            store = Store(out / _STORE)
            found = FeatureSource([store]).find(names)
            if missing := _require_photos(names, found, last, captions, photos):
                logger.warning(f"{captions}: left out {missing}")
            _write_split(names, found, store, held_out, captions, out)

    for number, (stage, recipe) in enumerate(recipes.items(), 1):
        logger.info(f"Training, stage {number} of {len(recipes)}: {stage}")
        workflows.train(recipe)
    metrics = workflows.evaluate(last, last.train.output, "dev")
    chance = {f"r{top}": round(100 * min(1, top / metrics["photos"]), 2) for top in (1, 5, 10)}
    return {**metrics, "image_retrieval_by_chance": chance, "model": str(last.train.output)}


def _by_stage(overrides: Sequence[str], stages: Sequence[str]) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {stage: [] for stage in stages}
    for override in overrides:
        stage, colon, key = override.partition("=")[0].rpartition(":")
        if colon and stage not in stages:
            raise InputError(f"this run has no stage {stage}", remedy=suggest(stage, stages))
        if key.startswith(_OWN_KEYS):
            remedy = "Use PHOTOS, CAPTIONS, --out and --init."
            raise InputError(f"{key} is set by this command", remedy=remedy)
        for name in [stage] if colon else [name for name in stages if name in STAGES]:
            settings[name].append(override[len(stage + colon) :])
    return settings


def _recipe(
    stage: str, captions: Path, count: int, out: Path, start: Path | None, overrides: Sequence[str]
) -> Recipe:
    source = shipped_or_local(Path(f"conf/flickr8k/{stage}.yaml"))
    values = read_yaml(source)
    splits = {
        split: {"path": captions.absolute(), "images": (out / f"{split}.jsonl").absolute()}
        for split in ("train", "dev")
    }
    # No validation split: a checkpoint chosen on the held-out photos would flatter their recall.
    values["data"] = {
        "features": (out / _STORE).absolute(),
        "splits": splits,
        "max_missing": _MAX_MISSING,
    }
    train = values["train"]
    batch_size = min(train["batch_size"], max(_SMALLEST_BATCH, count // _STEPS_IN_EPOCH))
    own: Mapping[str, Any] = {
        "model": {"init": start},
        "train": {
            "output": out / stage,
            "batch_size": batch_size,
            "learning_rate": train["learning_rate"] * math.sqrt(batch_size / train["batch_size"]),
        },
    }
    return workflows.make_recipe(merged(values, own), overrides, source)


def _require_photos(
    names: Sequence[str], found: np.ndarray, recipe: Recipe, captions: Path, photos: Path
) -> str | None:
    """Says which photos are missing, or refuses if they are too many."""
    missing = [names[at] for at in np.flatnonzero(found < 0).tolist()]
    if not missing:
        return None
    problem = (
        f"{len(missing):,} of its {len(names):,} photos that are missing from {photos} "
        f"or unreadable: {list_some(missing)}"
    )
    if len(missing) > recipe.data.max_missing * len(names):
        remedy = (
            "Name each photo by its path in that folder, or add data.max_missing=1 to skip them."
        )
        raise InputError(f"names {problem}", captions, remedy=remedy)
    return problem


def _held_out_count(photos: int, asked: int | None, captions: Path) -> int:
    """A fifth of a small corpus, then 100 photos, then a tenth, up to Flickr's 1,000."""
    if photos < FEWEST_PHOTOS:
        problem = f"describes only {photos} different photos"
        raise InputError(problem, captions, remedy=f"Caption at least {FEWEST_PHOTOS}.")
    if asked and asked > photos - 2:
        problem = f"describes {photos:,} different photos, too few to hold out {asked:,}"
        raise InputError(problem, captions, remedy="Lower --held-out.")
    return asked or min(photos // 5, max(100, photos // 10), 1000)


def _write_split(
    names: Sequence[str],
    found: np.ndarray,
    store: Store,
    held_out: int | None,
    captions: Path,
    out: Path,
) -> None:
    """The order of the files' digests is a fixed shuffle, which keeps a photo's copies together."""
    digests = list(store.texts("source_digests"))
    digest_of = {name: digests[at] for name, at in zip(names, found, strict=True) if at >= 0}
    different = sorted(set(digest_of.values()))
    dev = set(different[: _held_out_count(len(different), held_out, captions)])
    rows: dict[str, list[str]] = {"train": [], "dev": []}
    for name, digest in digest_of.items():
        rows["dev" if digest in dev else "train"].append(json.dumps({"image": name}) + "\n")
    for split, lines in rows.items():
        path, text = out / f"{split}.jsonl", "".join(lines)
        if any(out.glob("*/step_*")) and path.exists() and path.read_text() != text:
            problem = "holds a run on other photos, or with others held out"
            remedy = f"Give a new --out. Copy {_STORE} there first to keep the features."
            raise InputError(problem, out, remedy=remedy)
    for split, lines in rows.items():
        write_text(out / f"{split}.jsonl", "".join(lines))
    logger.info(f"Training on {len(rows['train']):,} photos, and holding out {len(rows['dev']):,}")
