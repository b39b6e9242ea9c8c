"""Any head on the one trainer."""

import logging
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from paddle import Tensor

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.data.array_cache import content_digest
from ernie_vil.data.epochs import Draw
from ernie_vil.data.training_record import TrainingRecord
from ernie_vil.engine.epoch_task import EpochTask
from ernie_vil.engine.recipes import Training
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.pixel.model import building
from ernie_vil.pixel.model.heads import HEADS
from ernie_vil.pixel.model.heads.base import Item
from ernie_vil.pixel.model.network import Pixel
from ernie_vil.pixel.model.predicting import check_fonts, predict_shared, text_digests
from ernie_vil.pixel.model.published import read_model
from ernie_vil.pixel.model.recipe import Recipe

logger = logging.getLogger(__name__)

_HELD_OUT_RUN = 20  # neighbours share a document, and so its rare words


class _Joined(Sequence[Any]):
    """Some of the examples of several files, without a copy."""

    def __init__(self, files: Sequence[Sequence[Any]], chosen: np.ndarray) -> None:
        self.files, self.chosen = files, chosen
        self.starts = list(accumulate(map(len, files), initial=0))

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, item: Any) -> Any:
        file, place = self.locate(item)
        return self.files[file][place]

    def locate(self, item: int) -> tuple[int, int]:
        place = int(self.chosen[item])
        file = bisect_right(self.starts, place) - 1
        return file, place - self.starts[file]


class PixelTask(EpochTask[Draw, list[Item[Any]]]):
    model: Pixel
    movable = (
        "init", "render.fonts", "data.root", "data.train", "data.validation", "data.max_missing"
    )  # fmt: skip

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, data, kind = recipe, recipe.data, HEADS[recipe.task]
        start = read_model(recipe.init) if recipe.init else None
        card, renderer = building.first_card(recipe, start), building.first_renderer(recipe, start)

        def read(path: Path) -> Sequence[Any]:
            examples = kind.read(path, card, renderer, labelled=True)
            check_fonts(kind, examples, renderer, path, data.max_missing)
            return examples

        self.paths = [data.root / path for path in data.train]
        files = list(map(read, self.paths))
        held = _held_out(sum(map(len, files)), 0 if data.validation else data.held_out)
        card = kind.suited(card, _Joined(files, np.arange(len(held))))
        self.examples = _Joined(files, np.flatnonzero(~held))
        self.held_out: Sequence[Any] = _Joined(files, np.flatnonzero(held))
        if data.validation:
            self.paths.append(data.root / data.validation)
            self.held_out = read(self.paths[-1])
        self.model = building.first_network(card, renderer, start, recipe.train.seed)
        assert self.model.head is not None
        self.head, self.loss_names = self.model.head, kind.loss_names
        if data.metric and data.metric not in self.head.metrics:
            problem = f"data.metric is {data.metric}, which this model is not scored by"
            raise InputError(problem, remedy=suggest(data.metric, self.head.metrics))
        self.head.report_cuts(self.examples, renderer)
        self.shuffle(len(self.examples), recipe.train)
        own = text_digests(self.model, self.examples)
        self.trained_on = TrainingRecord.read(recipe.init).adding(own)
        logger.info(
            "%d examples to train on, %d to validate", len(self.examples), len(self.held_out)
        )

    def collate(self, examples: Sequence[Draw]) -> Batch[list[Item[Any]]]:
        renderer, seed = self.model.renderer, self.recipe.train.seed
        items = [
            self.head.prepare(self.examples[x.item], renderer, x.random(seed)) for x in examples
        ]
        counts = dict.fromkeys(self.loss_names, sum(item.count for item in items))
        return Batch(items, counts, len(items))

    def losses(self, inputs: list[Item[Any]], peers: Peers) -> Mapping[str, Tensor]:
        return self.head.losses(self.model.encoder, inputs)

    def validate(self) -> Validation | None:
        if not self.held_out:
            return None
        results = predict_shared(self.model, self.held_out, self.recipe.train.precision)
        scores = self.head.score(self.held_out, results)
        name = self.recipe.data.metric or self.head.metrics[0]
        lower_is_better = name in ("loss", "mean_absolute_error")
        return Validation(-scores[name] if lower_is_better else scores.get(name, 0), scores)

    def describe(self, example: Draw) -> str:
        file, place = self.examples.locate(example.item)
        return f"example {place + 1} of {self.paths[file]}"

    def identity(self) -> Mapping[str, Any]:
        card = self.model.card.model_copy(update={"pairs": None})  # older checkpoints lack it
        return {"data": list(map(content_digest, self.paths)), "model": card}


TRAINING = Training(Recipe, PixelTask)


def _held_out(count: int, share: float) -> np.ndarray:
    """[count] of bool: the last part of each stretch of examples."""
    if not share:
        return np.zeros(count, bool)
    if count < 2:
        raise InputError("one example cannot be divided", remedy="Set data.held_out=0.")
    stretch = count / max(1, round(count * share / _HELD_OUT_RUN))
    return np.arange(count) % stretch >= stretch - max(1, stretch * share)
