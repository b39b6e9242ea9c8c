"""Retrieval fine-tuning: each caption's photo must outscore its negatives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import paddle.nn.functional as F
from paddle import Tensor
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from ernie_vil.core.settings import DropoutRate, OneOrMore, Settings, Share
from ernie_vil.data.array_cache import key_of
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.epochs import Draw
from ernie_vil.data.masking import drop_features
from ernie_vil.data.negatives import Negatives
from ernie_vil.data.packing import Images, PackedBatch, distinct
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.formats.regions import Regions
from ernie_vil.metrics.recall import recall
from ernie_vil.model.encoder import Stream
from ernie_vil.model.network import ErnieVil
from ernie_vil.tasks.caption_vectors import pack_texts
from ernie_vil.tasks.captioned import (
    REFERENCE_CAPTIONS,
    CaptionTask,
    contrast_loss,
    held_out,
)
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.retrieval.mining import hard_pool
from ernie_vil.tasks.retrieval.ranking import rank


class RetrievalSettings(Settings):
    negatives: OneOrMore[Literal["ei", "ec", "hi", "hc"]] = Field(
        default=("ei",) * 20, min_length=1
    )
    """Each caption's negatives: easy or hard, then image or caption."""
    hard_negatives: Path | None = None
    """A pool from `ernie-vil mine` or the original. Without one, it is mined before training."""
    pool_size: PositiveInt = 100
    """Photos that are mined for each photo."""
    loss: Literal["circle", "softmax"] = "circle"
    """The paper's circle loss, or cross-entropy over a caption's pairs."""
    margin: Share = 0.3
    """Margin of the circle loss."""
    scale: PositiveFloat = 32.0
    """Scale of the circle loss."""
    feature_dropout: DropoutRate = 0.0
    """Dropout on the features, with one mask for all of a photo's regions. It helps small sets."""
    contrast: bool = False
    """Add contrastive heads. A model that has them keeps training them in any case."""
    reference_captions: NonNegativeInt = REFERENCE_CAPTIONS
    """The most training captions whose vectors the model keeps, for the hub penalty."""
    shortlist: NonNegativeInt | None = 16
    """How many candidates evaluation reranks, given contrastive heads. null means all."""


class RetrievalRecipe(Recipe):
    retrieval: RetrievalSettings = Field(default_factory=RetrievalSettings)


@dataclass(frozen=True)
class RetrievalInputs:
    batch: PackedBatch
    """For each example, the true pair and then its negatives."""
    photos: np.ndarray
    """Each example's true photo."""


class RetrievalTask(CaptionTask[RetrievalInputs]):
    def __init__(self, model: ErnieVil, recipe: RetrievalRecipe, corpus: Corpus) -> None:
        self.settings = settings = recipe.retrieval
        super().__init__(model, recipe, corpus)
        self.shares_rows = "contrast" in model.heads
        self.loss_names = ("match", "contrast") if self.shares_rows else ("match",)
        split = recipe.data.validation
        self.held_out = held_out(model, recipe, split) if split else None
        pool = None
        if any(kind[0] == "h" for kind in settings.negatives):
            pool = hard_pool(settings.hard_negatives, model, corpus, settings.pool_size)
            if settings.hard_negatives:
                self.data_key = key_of(corpus.key, pool.tolist())
        self.negatives = Negatives(corpus, pool)

    def collate(self, examples: Sequence[Draw]) -> Batch[RetrievalInputs]:
        pairs = np.array([pair for example in examples for pair in self.pairs_of(example)])
        (captions, text_of), (photos, image_of) = distinct(pairs[:, 0]), distinct(pairs[:, 1])
        images = [self._shown(photo, examples[0].epoch) for photo in photos]
        batch = PackedBatch(
            pack_texts(self.corpus, captions),
            Images.pack(images, self.corpus.data.max_regions),
            np.column_stack([text_of, image_of]),
        )
        inputs = RetrievalInputs(batch, pairs[:: len(pairs) // len(examples), 1])
        return Batch(inputs, dict.fromkeys(self.loss_names, len(examples)), len(pairs))

    def pairs_of(self, example: Draw) -> list[tuple[int, int]]:
        """(caption, photo): the true pair, then its negatives."""
        caption, draw, negatives = example.item, example.random(self.seed), self.negatives
        photo = negatives.photo_of[caption]
        return [(caption, photo)] + [
            (caption, negatives.other_photo(caption, draw, hard=level == "h"))
            if side == "i"
            else (negatives.other_caption(caption, draw, hard=level == "h"), photo)
            for level, side in map(tuple, self.settings.negatives)
        ]

    def losses(self, inputs: RetrievalInputs, peers: Peers) -> Mapping[str, Tensor]:
        texts, images, rows = self._read(inputs)
        if towers := self.model.encoder.towers:  # the co-layers learn only what the towers miss
            logits = self.model.pair_scores(texts, images, inputs.batch.pairs)
            logits += towers.towers.calibration.offset
        else:
            logits = self.model.match_logits(texts, images, inputs.batch.pairs)
        logits = logits.reshape([len(inputs.photos), -1])
        if self.settings.loss == "circle":
            losses = {"match": circle_loss(logits, self.settings.margin, self.settings.scale)}
        else:
            losses = {"match": -F.log_softmax(logits)[:, 0].sum()}
        if rows is not None:
            losses["contrast"] = contrast_loss(rows, peers, self.model.config.contrast_temperature)
        return losses

    def share(self, inputs: RetrievalInputs) -> Tensor:
        return self._read(inputs)[2]

    def validate(self) -> Validation | None:
        if self.held_out is None:
            return None
        return validate_recall(self.model, self.held_out, self.settings.shortlist)

    def _shown(self, photo: int, epoch: int) -> Regions:
        """Examples share a photo, so its mask is drawn from the photo's number and not theirs."""
        image = self.corpus.features.read(int(self.negatives.positions[photo]))
        draw = Draw(epoch, -1 - photo).random(self.seed)
        return drop_features(image, self.settings.feature_dropout, draw)

    def _read(self, inputs: RetrievalInputs) -> tuple[Stream, Stream, Tensor | None]:
        pairs = inputs.batch.pairs
        return self.read_with_rows(
            inputs.batch, pairs[:: len(pairs) // len(inputs.photos)], inputs.photos
        )


def validate_recall(model: ErnieVil, corpus: Corpus, shortlist: int | None) -> Validation:
    metrics = recall(rank(model, corpus, shortlist).scores, corpus.photos.of_caption)
    recalls = [way[at] for way in metrics.values() for at in ("r1", "r5", "r10")]
    return Validation(sum(recalls) / len(recalls), metrics)


def circle_loss(logits: Tensor, margin: float, scale: float) -> Tensor:
    """Summed over rows of [true pair, negatives...]; the mean of each half of the negatives."""
    scores = F.sigmoid(logits)
    true, wrong = scores[:, :1], scores[:, 1:]
    pull = -scale * F.relu(1 + margin - true).detach() * (true - 1 + margin)
    push = scale * F.relu(wrong + margin).detach() * (wrong - margin)
    middle = wrong.shape[1] // 2
    halves = [push[:, :middle], push[:, middle:]] if middle else [push]
    return sum(F.softplus(half.logsumexp(1, keepdim=True) + pull).sum() for half in halves) / len(
        halves
    )
