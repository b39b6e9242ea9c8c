"""Caption pairs as the commands see them."""

import logging
from collections import Counter
from pathlib import Path
from typing import NoReturn

import numpy as np
from pydantic import Field, field_validator

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import Settings
from ernie_vil.data.annotations import Annotations, Reader
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.data.sources import DataSettings
from ernie_vil.data.training_record import CAPTIONS, PHOTOS, Digests
from ernie_vil.engine import processes
from ernie_vil.engine.predicting import predict_all
from ernie_vil.engine.settings import TrainPlan
from ernie_vil.formats.caption_pairs import (
    CaptionPair,
    pair_files,
    read_caption_pairs,
    read_pair_results,
    write_pair_results,
)
from ernie_vil.metrics.caption_pairs import kind_differences, kind_report, pair_hits, wrong_photos
from ernie_vil.model.building import load_model, read_tokenizer, require_heads
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.scoring import score_pairs
from ernie_vil.tasks.annotated import require_readable
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.recipe import Recipe

logger = logging.getLogger(__name__)

_READER = Reader(
    noun="pairs",
    layout=None,
    read=lambda source: read_caption_pairs(source.path, source.split),
    depends_on=lambda source, _: source.path.name,  # it may be the kind
    restore=lambda fields: CaptionPair(**fields),
)


class CaptionPairSettings(Settings):
    against: Path | None = None
    """Another model's `--out` file for the same pairs, to report the paired difference from it."""


class CaptionPairRecipe(Recipe):
    train: TrainPlan = Field(default_factory=lambda: TrainPlan(output=Path("runs/caption_pairs")))
    caption_pairs: CaptionPairSettings = Field(default_factory=CaptionPairSettings)

    @field_validator("data")
    @classmethod
    def _without_training_splits(cls, data: DataSettings) -> DataSettings:
        return data.model_copy(update={"train": ()})


def evaluate(recipe: CaptionPairRecipe, path: Path, split: str, out: Path | None) -> Metrics:
    rows = _read(recipe, split)
    pairs, photos = list(rows), rows.photos()
    against = recipe.caption_pairs.against
    other_hits = read_pair_results(against, pairs) if against else None
    model = load_model(path, [], recipe.model)
    if "contrast" not in model.heads:
        require_heads(list(model.heads), ["match"], path)
    require_readable(model, rows)
    controlled = len(set(photos)) > 1
    shown = [np.arange(len(pairs)), *([wrong_photos(photos)] if controlled else [])]
    scores = _score(model, rows, pairs, np.column_stack(shown))
    hits = pair_hits(scores[..., 0], scores[..., 2], scores[..., 1])
    kinds = [pair.kind for pair in pairs]
    metrics = kind_report(hits[:, 0], kinds, photos)
    if controlled:
        metrics["wrong_photo"] = kind_report(hits[:, 1], kinds, photos)
    if other_hits is not None:
        metrics["against"] = kind_differences(hits[:, 0], other_hits, kinds, photos)
    if ties := int((scores[:, 0, :2] == scores[:, 0, 2:]).any(1).sum()):
        metrics["ties"] = ties
        logger.warning(
            f"warning: {ties:,} false captions score the same as a true one, and count as misses. "
            "They may differ only beyond data.max_length, or in words that the model does not know."
        )
    if out and processes.rank() == 0:
        write_pair_results(out, pairs, scores[:, 0], hits[:, 0])
    features = rows.identity.model_dump(exclude={"class_names"})
    return metrics | {"pairs": len(pairs), "photos": len(set(photos)), "features": features}


def check(recipe: CaptionPairRecipe, split: str) -> Metrics:
    rows = _read(recipe, split)
    return rows.summary(read_tokenizer(recipe.model)) | {
        "kinds": dict(Counter(p.kind for p in rows))
    }


def digests(recipe: CaptionPairRecipe, split: str, training: bool) -> Digests:
    """A model has seen a pair if it was trained on any caption of its photo."""
    photos = _read(recipe, split).digests()[PHOTOS]
    return {PHOTOS: photos, CAPTIONS: photos}


def _read(recipe: CaptionPairRecipe, split: str) -> Annotations[CaptionPair]:
    """Each of a folder's files becomes a source, so that errors name the file."""
    data = recipe.data
    sources = tuple(
        given if file == source.path else given.model_copy(update={"path": given.path / file.name})
        for source, given in zip(data.sources(split), data.splits[split], strict=True)
        for file in pair_files(source.path)
    )
    data = data.model_copy(update={"splits": {split: sources}})
    return Annotations(_READER, data, [split], training=False)


def _score(
    model: ErnieVil, rows: Annotations[CaptionPair], pairs: list[CaptionPair], shown: np.ndarray
) -> np.ndarray:
    """[pairs, photos, 3]: the true, second and false caption with the photo of each row `shown`."""
    data = rows.data

    def collate(items: range) -> tuple[PackedBatch, np.ndarray]:
        # Texts with the same tokens share a score, so that rounding cannot break their tie.
        texts: dict[tuple[int, ...], int] = {}
        wanted = np.full((len(items), shown.shape[1], 3, 2), -1)
        for place, item in enumerate(items):
            pair = pairs[item]
            for column, text in enumerate((pair.text, pair.second_text, pair.false_text)):
                if text:
                    tokens = tuple(model.tokenizer.encode(text, data.max_length).tolist())
                    wanted[place, :, column, 0] = texts.setdefault(tokens, len(texts))
        images, image_of = np.unique(shown[items], return_inverse=True)
        wanted[..., 1] = image_of.reshape(len(items), -1, 1)
        given = wanted[..., 0] >= 0
        distinct, score_of = np.unique(wanted[given], axis=0, return_inverse=True)
        places = np.full(given.shape, -1)
        places[given] = score_of.ravel()
        regions = [rows.regions(item) for item in images.tolist()]
        packed = Texts.pack(list(map(np.array, texts))), Images.pack(regions, data.max_regions)
        return PackedBatch(*packed, distinct), places

    def predict(collated: tuple[PackedBatch, np.ndarray]) -> np.ndarray:
        batch, places = collated
        return np.append(score_pairs(model, batch), np.nan)[places]

    return np.stack(predict_all(len(pairs), collate, predict, batch_size=32))


def _refuse_training(_: CaptionPairRecipe) -> NoReturn:
    remedy = "Use `ernie-vil evaluate`. Pretraining makes its own false captions."
    raise InputError("caption pairs are only for evaluation", remedy=remedy)


WORKFLOW = Workflow(
    recipe=CaptionPairRecipe,
    build=_refuse_training,
    evaluate=evaluate,
    check=check,
    digests=digests,
)
