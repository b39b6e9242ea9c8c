"""From a folder of photos and a caption file to a model, its held-out recall, and an index."""

import logging
import math
import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.app.api import load
from ernie_vil.app.indexing import update_index
from ernie_vil.app.photo_splits import STORE, has_begun, held_out_count, write_splits
from ernie_vil.core.errors import InputError, list_some, suggest
from ernie_vil.core.files import atomic_path
from ernie_vil.core.model_folder import find_model
from ernie_vil.core.settings import merged, read_yaml, validate, with_overrides
from ernie_vil.core.shipped import shipped_or_local
from ernie_vil.data.features import FeatureSource, open_features
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import encode
from ernie_vil.data.store_reader import Store
from ernie_vil.engine import processes
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.photos import find_photos
from ernie_vil.model.building import ModelSettings, load_model, read_tokenizer, start_model
from ernie_vil.model.saved import save_model
from ernie_vil.tasks import workflows
from ernie_vil.tasks.base import Metrics
from ernie_vil.tasks.captioned import held_out as open_split
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.retrieval.among_all import true_ranks
from ernie_vil.towers.reference import is_towers
from ernie_vil.towers.siglip import DEFAULT
from ernie_vil.towers.tokenizer import TowerTokenizer
from ernie_vil.vision.collection import extract_photos
from ernie_vil.vision.extractor import ExtractorSettings, tower_cells

logger = logging.getLogger(__name__)

STAGES = ("align", "pretrain", "retrieval")
_MAX_MISSING = 0.05
# A small corpus gets smaller batches, or its epochs would be over in a few updates.
_STEPS_IN_EPOCH, _SMALLEST_BATCH = 50, 16
_OWN_KEYS = ("model.init", "train.output", "data.root", "data.features", "data.splits")
_TOPS = (1, 5, 10)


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
    if init and is_towers(init):
        init, overrides = None, [f"extract:encoder={init}", *overrides]
    stages = STAGES[1:] if init else STAGES
    settings = _by_stage(overrides, stages if init else ("extract", *stages))
    counts = Counter(caption.image for caption in read_captions(captions))
    names, towers = list(counts), None if init else _towers(settings, out)
    if towers:
        settings["align"].append(f"model.towers={towers}")
    on_towers = bool(towers) or (init is not None and _is_on_towers(init))
    # A run that 0.1.0 began set no photos aside to choose with.
    choose = bool(towers or init) and ((out / "choose.jsonl").exists() or not has_begun(out))
    recipes, start = {}, init
    for stage in stages:
        source = Path("conf/photos" if on_towers else "conf/photos/bert", f"{stage}.yaml")
        recipes[stage] = _recipe(source, captions, counts.total(), out, start, settings[stage])
        start = out / stage
    last = recipes[STAGES[-1]]

    with processes.main_first():
        if processes.rank() == 0:
            files = find_photos(photos)
            index = NameIndex(lambda: (encode(file.id) for file in files))
            found = index.find(names, lambda position: files[position].id)
            _require_photos(names, found, last, captions, photos)
            held_out_count(len(set(found[found >= 0])), held_out, captions)
            logger.info(f"Describing the {len(files):,} photos of {photos}")
            extractor = load(init).reader.extractor if init else _extractor(towers, settings)
            if skipped := extract_photos(photos, out / STORE, extractor).skipped:
                reasons = list_some(f"{name} ({why})" for name, why in skipped.items())
                logger.warning(f"Skipped {len(skipped):,} photos: {reasons}")
            found = FeatureSource([Store(out / STORE)]).find(names)
            if missing := _require_photos(names, found, last, captions, photos):
                logger.warning(f"{captions}: left out {missing}")
            write_splits(names, found, out, captions, held_out=held_out, init=init, choose=choose)
            if choose:
                _keep_start(init, recipes[stages[0]], out / "start")

    models = {"start": out / "start"} if choose else {}
    for number, (stage, recipe) in enumerate(recipes.items(), 1):
        logger.info(f"Training, stage {number} of {len(recipes)}: {stage}")
        models[stage] = workflows.train(recipe)
    with processes.main_first():
        found_here = _conclude(last, models, photos, captions) if processes.rank() == 0 else {}
    metrics = workflows.evaluate(last, last.train.output, "dev")
    metrics["image_retrieval_among_held_out"] = metrics["image_retrieval"]
    return {**metrics, **found_here, "model": str(last.train.output)}


def _conclude(last: Recipe, models: Mapping[str, Path], photos: Path, captions: Path) -> Metrics:
    """Choose the model, rank the held-out photos among all of them, and make the index."""
    run, chosen, found = last.train.output, STAGES[-1], dict[str, Any]()

    def ranks(name: str, split: str) -> tuple[np.ndarray, np.ndarray]:
        model = load_model(models[name])
        corpus = open_split(model, last, split)
        return true_ranks(model, corpus), corpus.photos.of_caption

    def recall(name: str) -> dict[str, float]:
        places = ranks(name, "dev")[0]
        return {f"r{top}": round(100 * float((places <= top).mean()), 2) for top in _TOPS}

    if "start" in models:
        logger.info("Choosing among the stages and the model that they started from")
        chosen = clearly_best({name: ranks(name, "choose") for name in models})
        (run / "best").unlink(missing_ok=True)
        (run / "best").symlink_to(os.path.relpath(models[chosen].resolve(), run.resolve()))
        found["image_retrieval_before"] = recall("start")
    model = load(run)
    if towers := model.encoder.towers:
        towers.remember = True  # training has read these captions already
    store, index = run.parent / STORE, run.parent / "index"
    count = update_index(index, store, model, photos=photos, captions=captions, rebuild=True).photos
    chance = {f"r{top}": round(100 * min(1, top / count), 2) for top in _TOPS}
    return found | {
        "image_retrieval": recall(chosen),
        "image_retrieval_by_chance": chance,
        "ranked_among": count,
        "chosen": chosen,
        "index": str(index),
    }


def clearly_best(ranks: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """The model whose gain over `start` is surest, or `start` if no gain stands out from noise.

    Each model has every caption's rank and photo. A gain is in reciprocal rank, by photo.
    """
    (first, photo_of), bounds = ranks["start"], {}
    for name, (own, _) in ranks.items():
        gains = np.bincount(photo_of, 1 / own - 1 / first) / np.bincount(photo_of)
        bounds[name] = gains.mean() - 1.645 * gains.std(ddof=1) / math.sqrt(len(gains))
    return max(bounds, key=bounds.__getitem__)


def _towers(settings: Mapping[str, Sequence[str]], out: Path) -> str | None:
    """The towers to start from. None where the settings, or earlier features, ask for BERT."""
    model = with_overrides({}, settings["align"]).get("model", {})
    encoder = with_overrides({}, settings["extract"]).get("encoder")
    if (
        model.get("text_encoder")
        or model.get("vocab")
        or (encoder and not is_towers(Path(encoder)))
    ):
        return None
    if (out / STORE).exists() and not open_features([out / STORE]).identity.from_tower:
        return None
    return model.get("towers") or encoder or DEFAULT


def _is_on_towers(init: Path) -> bool:
    return isinstance(read_tokenizer(ModelSettings(init=init)), TowerTokenizer)


def _extractor(towers: str | None, settings: Mapping[str, Sequence[str]]) -> ExtractorSettings:
    defaults = tower_cells(towers).model_dump() if towers else {}
    return validate(ExtractorSettings, with_overrides(defaults, settings["extract"]), None)


def _keep_start(init: Path | None, first: Recipe, folder: Path) -> None:
    """Save the model that training starts from, since it may be the one to hand back."""
    if folder.exists():
        return
    with atomic_path(folder) as partial:
        if init:
            shutil.copytree(
                find_model(init),
                partial,
                ignore=shutil.ignore_patterns("optimizer_*", "trainer.json"),
            )
            return
        partial.mkdir()
        store = folder.parent / STORE
        model = start_model(first.model, ["match"], Store(store).identity, store, first.train.seed)
        assert model.encoder.towers
        model.calibrations["match"] = model.encoder.towers.towers.calibration
        save_model(model, partial)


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
    source: Path,
    captions: Path,
    count: int,
    out: Path,
    start: Path | None,
    overrides: Sequence[str],
) -> Recipe:
    stage, source = source.stem, shipped_or_local(source)
    values = read_yaml(source)
    splits = {
        split: {"path": captions.absolute(), "images": (out / f"{split}.jsonl").absolute()}
        for split in ("train", "choose", "dev")
    }
    # No validation split: a checkpoint chosen on the held-out photos would flatter their recall.
    values["data"] = {
        **values.get("data", {}),
        "features": (out / STORE).absolute(),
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
