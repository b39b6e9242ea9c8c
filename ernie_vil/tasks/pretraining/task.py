"""Pretraining: three scene-graph losses, masked words, masked regions and image-text matching."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.array_cache import key_of
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.epochs import Draw
from ernie_vil.data.masking import drop_features
from ernie_vil.data.negatives import Negatives
from ernie_vil.data.packing import Images
from ernie_vil.engine.task import Batch, Inputs, Peers, Validation
from ernie_vil.model.encoder import Stream
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.upload import upload
from ernie_vil.tasks.captioned import CaptionTask, contrast_loss
from ernie_vil.tasks.pretraining.masked import (
    REGION_LOSS,
    TOKEN_LOSSES,
    MaskedPairs,
    Pair,
    mask_pairs,
    masked_losses,
)
from ernie_vil.tasks.pretraining.recipe import PretrainingRecipe
from ernie_vil.tasks.retrieval.mining import hard_pool


@dataclass(frozen=True)
class PretrainingInputs:
    masked: MaskedPairs
    matches: np.ndarray
    photos: np.ndarray
    """Each caption's own photo."""
    own_images: np.ndarray
    """With contrastive heads, where that photo is among the batch's images."""


class BasePretraining(CaptionTask[Inputs]):
    """What both ways of pretraining share."""

    def __init__(self, model: ErnieVil, recipe: PretrainingRecipe, corpus: Corpus) -> None:
        super().__init__(model, recipe, corpus)
        self.masking, self.settings = recipe.masking, recipe.pretraining
        self.shares_rows = "contrast" in model.heads
        self.validation: BasePretraining[Any] | None = None
        """The same task on the held-out captions."""
        pool, settings = None, self.settings
        if settings.hard_share:
            pool = hard_pool(settings.hard_negatives, model, corpus, settings.pool_size)
            if settings.hard_negatives:
                self.data_key = key_of(corpus.key, pool.tolist())
        self.negatives = Negatives(corpus, pool)

    def validate(self) -> Validation | None:
        if self.validation is None:
            return None
        losses = self.validation.mean_losses()
        return Validation(-losses["loss"], losses)


class PretrainingTask(BasePretraining[PretrainingInputs]):
    def __init__(self, model: ErnieVil, recipe: PretrainingRecipe, corpus: Corpus) -> None:
        super().__init__(model, recipe, corpus)
        contrast = ["contrast"] * self.shares_rows
        self.loss_names = (*TOKEN_LOSSES.values(), REGION_LOSS, "match", *contrast)

    def collate(self, examples: Sequence[Draw]) -> Batch[PretrainingInputs]:
        corpus, pairs, shown = self.corpus, [], []
        for example in examples:
            caption, draw = example.item, example.random(self.seed)
            matches, position = (
                draw.random() >= self.masking.mismatch_rate,
                corpus.positions[caption],
            )
            if not matches:
                photo = self.negatives.other_photo(
                    caption, draw, hard=draw.random() < self.settings.hard_share
                )
                position = self.negatives.positions[photo]
            pairs.append(Pair(corpus.tokens(caption), corpus.nodes(caption), matches, draw))
            shown.append(position)
        matching = np.array([pair.matches for pair in pairs])
        photos, own_images = (
            corpus.positions[[example.item for example in examples]],
            np.arange(len(pairs)),
        )
        if self.shares_rows:  # a mismatched caption's own photo goes only as far as those heads
            own_images[~matching] = len(pairs) + np.arange((~matching).sum())
            shown += photos[~matching].tolist()
        regions = [corpus.features.read(int(position)) for position in shown]
        draws = [pair.draw for pair in pairs] + [pair.draw for pair in pairs if not pair.matches]
        images = Images.pack(
            [
                drop_features(image, self.settings.feature_dropout, draw)
                for image, draw in zip(regions, draws, strict=False)
            ],
            corpus.data.max_regions,
        )
        masked = mask_pairs(
            pairs, regions, images, corpus.tokenizer, corpus.features.identity, self.masking
        )
        counts = {**dict.fromkeys(self.loss_names, len(pairs)), **masked.counts()}
        return Batch(PretrainingInputs(masked, matching, photos, own_images), counts, len(pairs))

    def losses(self, inputs: PretrainingInputs, peers: Peers) -> Mapping[str, Tensor]:
        model = self.model
        texts, images, rows = self._read(inputs)
        losses, first_slots = masked_losses(model, inputs.masked, texts, images)
        logits = model.heads["match"](model.encoder.fuse(first_slots)).squeeze(1).astype("float32")
        labels = upload(inputs.matches.astype(np.float32))
        losses["match"] = F.binary_cross_entropy_with_logits(logits, labels, reduction="sum")
        if rows is not None:
            losses["contrast"] = contrast_loss(rows, peers, model.config.contrast_temperature)
        return losses

    def share(self, inputs: PretrainingInputs) -> Tensor:
        return self._read(inputs)[2]

    def _read(self, inputs: PretrainingInputs) -> tuple[Stream, Stream, Tensor | None]:
        own = np.column_stack([np.arange(len(inputs.photos)), inputs.own_images])
        return self.read_with_rows(inputs.masked.batch, own, inputs.photos)
