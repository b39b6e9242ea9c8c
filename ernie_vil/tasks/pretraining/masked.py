"""The masked losses: hide words and regions of packed pairs, and predict them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.masking import Kind, MaskingSettings, mask_regions, mask_text
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.data.ragged import positions_of, starts_of
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.formats.regions import Regions
from ernie_vil.model.encoder import Encoded, Stream
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.kernels import log_softmax, take_rows
from ernie_vil.nn.upload import upload

TOKEN_LOSSES = {
    Kind.OBJECT: "object",
    Kind.ATTRIBUTE: "attribute",
    Kind.RELATION: "relation",
    Kind.WORD: "word",
}
REGION_LOSS = "region"


@dataclass(frozen=True)
class Pair:
    """One pair before masking."""

    tokens: np.ndarray
    nodes: np.ndarray
    matches: bool
    """A wrong pair is masked like the rest, or the masks would give it away, but not predicted."""
    draw: random.Random


@dataclass(frozen=True)
class MaskedPairs:
    """Pair p is text p with image p. Images beyond the pairs are left as they are."""

    batch: PackedBatch
    token_kinds: np.ndarray
    """For each of the pairs' tokens, the `Kind` of its prediction."""
    token_targets: np.ndarray
    """The true token at each predicted place, in order."""
    region_picked: np.ndarray
    """For each of the pairs' region slots, whether it is predicted."""
    region_targets: np.ndarray
    """[picked, class_size]: class distributions, or the features themselves."""
    regress: bool

    def counts(self) -> dict[str, float]:
        counts = {
            name: float((self.token_kinds == kind).sum()) for kind, name in TOKEN_LOSSES.items()
        }
        return {**counts, REGION_LOSS: len(self.region_targets)}


def mask_pairs(
    pairs: Sequence[Pair],
    regions: Sequence[Regions],
    images: Images,
    tokenizer: Tokenizer,
    identity: FeatureIdentity,
    settings: MaskingSettings,
    segments: Sequence[np.ndarray] | None = None,
) -> MaskedPairs:
    """`images` is `regions` packed, and is masked in place."""
    texts = [mask_text(pair.tokens, pair.nodes, tokenizer, settings, pair.draw) for pair in pairs]
    kinds = np.concatenate(
        [text.kinds * pair.matches for text, pair in zip(texts, pairs, strict=True)]
    )
    picked = np.zeros(images.lengths[: len(pairs)].sum(), bool)
    targets = [np.empty((0, identity.class_size or identity.feature_size), np.float32)]
    for pair, image, start, length in zip(
        pairs, regions, starts_of(images.lengths), images.lengths, strict=False
    ):
        slots = np.array(
            mask_regions(images.features[start : start + length], settings.region_rate, pair.draw),
            int,
        )
        if pair.matches:
            picked[start + slots] = True
            targets.append(_region_targets(image, slots - 1, identity))
    packed = Texts.pack([text.tokens for text in texts], segments)
    return MaskedPairs(
        PackedBatch.one_to_one(replace(packed, masked=True), images),
        kinds,
        np.concatenate([pair.tokens for pair in pairs])[kinds > 0],
        picked,
        np.concatenate(targets),
        regress=identity.class_target == "none",
    )


def masked_losses(
    model: ErnieVil, masked: MaskedPairs, texts: Stream, images: Stream
) -> tuple[dict[str, Tensor], Encoded]:
    """The sums of the losses, and each pair's slot 0."""
    pairs = masked.batch.pairs
    predicted = masked.token_kinds > 0
    first_tokens = positions_of(texts.lengths) == 0
    first_regions = positions_of(images.lengths[: len(pairs)]) == 0
    text_slots, region_slots = first_tokens | predicted, first_regions | masked.region_picked
    states = model.encoder.join(texts, images, pairs, text_slots, region_slots)

    losses = {}
    if predicted.any():
        logits = model.word_logits(_where(states.text, predicted[text_slots]))
        each = F.cross_entropy(
            logits, upload(model.word_columns(masked.token_targets)), reduction="none"
        ).flatten()
        for kind, name in TOKEN_LOSSES.items():
            of_kind = masked.token_kinds[predicted] == kind
            losses[name] = (each * upload(of_kind.astype(np.float32))).sum()
    if masked.region_picked.any():
        outputs = model.heads["regions"](_where(states.regions, masked.region_picked[region_slots]))
        losses[REGION_LOSS] = _region_loss(outputs.astype("float32"), masked)
    firsts = (
        _where(states.text, first_tokens[text_slots]),
        _where(states.regions, first_regions[region_slots]),
    )
    return losses, Encoded(*firsts)


def _where(states: Tensor, wanted: np.ndarray) -> Tensor:
    return take_rows(states, upload(np.flatnonzero(wanted)))


def _region_targets(image: Regions, rows: np.ndarray, identity: FeatureIdentity) -> np.ndarray:
    if identity.class_target == "none" or image.class_ids is None:
        return image.features[rows].astype(np.float32)
    targets = np.zeros((len(rows), identity.class_size), np.float32)
    probabilities = 1 if image.class_probs is None else image.class_probs[rows]
    np.put_along_axis(targets, image.class_ids[rows].astype(np.int64), probabilities, 1)
    return targets / targets.sum(1, keepdims=True).clip(1e-12)  # a store keeps only the largest


def _region_loss(outputs: Tensor, masked: MaskedPairs) -> Tensor:
    """KL divergence, which for a top class alone is cross-entropy; else the mean squared error."""
    targets = masked.region_targets
    if masked.regress:
        return (outputs - upload(targets)).square().sum() / targets.shape[1]
    entropy = -float((targets * np.log(targets.clip(1e-30))).sum())
    return -(log_softmax(outputs) * upload(targets)).sum() - entropy
