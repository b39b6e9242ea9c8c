"""Pretraining on the score that is used for ranking, with all that the scene graphs give.

A caption's photo must outscore other photos, and the caption must outscore its false variants. A
masked copy of the pair has the paper's losses. Generated questions and phrases start the heads
for VQA and for referring expressions.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.corpus import Corpus
from ernie_vil.data.epochs import Draw
from ernie_vil.data.masking import drop_features
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.engine.task import Batch, Peers
from ernie_vil.formats.regions import Regions
from ernie_vil.model.encoder import Stream
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.sequences import Sequences
from ernie_vil.nn.upload import upload
from ernie_vil.tasks.captioned import contrast_loss
from ernie_vil.tasks.pretraining.masked import (
    REGION_LOSS,
    TOKEN_LOSSES,
    MaskedPairs,
    Pair,
    mask_pairs,
    masked_losses,
)
from ernie_vil.tasks.pretraining.recipe import PretrainingRecipe
from ernie_vil.tasks.pretraining.signal import Signal
from ernie_vil.tasks.pretraining.task import BasePretraining


@dataclass(frozen=True)
class GraphInputs:
    """Each table has rows of indices into `batch.pairs`, or into its texts and images."""

    batch: PackedBatch
    photos: np.ndarray
    ranked: np.ndarray
    """[captions, 1 + wrong photos]: the true pair comes first."""
    contrasted: np.ndarray
    """[false captions, 4]: the true and the false text with their photo, then with another."""
    questions: np.ndarray
    """[questions, 3]: the text, the image and the answer."""
    phrases: np.ndarray
    """[phrases, 3]: the text, the image and the box."""
    masked: MaskedPairs | None


@dataclass
class _Packer:
    """Numbers distinct texts and pairs as they come."""

    texts: dict[str, int] = field(default_factory=dict)
    pairs: dict[tuple[int, int], int] = field(default_factory=dict)

    def text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def pair(self, text: str, image: int) -> int:
        return self.pairs.setdefault((self.text(text), image), len(self.pairs))


class GraphPretrainingTask(BasePretraining[GraphInputs]):
    def __init__(
        self, model: ErnieVil, recipe: PretrainingRecipe, corpus: Corpus, signal: Signal
    ) -> None:
        super().__init__(model, recipe, corpus)
        self.signal = signal
        self.answer_ids = {answer: at for at, answer in enumerate(model.answers or ())}
        self.loss_names = (
            "match",
            *["contrast"] * self.shares_rows,
            *["false_caption", "blind"] * bool(signal.count("false")),
            *["answer"] * bool(signal.count("question")),
            *["box"] * bool(signal.count("phrase")),
            *[*TOKEN_LOSSES.values(), REGION_LOSS] * bool(self.settings.masked_weight),
        )

    def collate(self, examples: Sequence[Draw]) -> Batch[GraphInputs]:
        corpus, settings, packer = self.corpus, self.settings, _Packer()
        ranked, contrasted, questions, phrases = [], [], [], []
        shown: list[Regions] = []
        to_mask = []
        for example in examples:
            caption, draw, own = example.item, example.random(self.seed), len(shown)
            hard = [draw.random() < settings.hard_share for _ in range(settings.wrong_photos - 1)]
            # The last is drawn at random: with it, true and false captions must score alike.
            wrong = [self.negatives.other_photo(caption, draw, hard=x) for x in [*hard, False]]
            for position in corpus.positions[caption], *self.negatives.positions[wrong]:
                image = corpus.features.read(int(position))
                shown.append(drop_features(image, settings.feature_dropout, draw))
            ranked.append([packer.pair(corpus.text(caption), at) for at in range(own, len(shown))])
            contrasted += [
                [packer.pair(text, at) for at in (own, len(shown) - 1) for text in (true, false)]
                for false, true in self.signal.of("false", caption)
            ]
            questions += [
                [packer.text(text), own, self.answer_ids[answer]]
                for text, answer in self.signal.of("question", caption)
                if answer in self.answer_ids
            ]
            phrases += [
                [packer.text(text), own, int(box)]
                for text, box in self.signal.of("phrase", caption)
            ]
            to_mask.append(Pair(corpus.tokens(caption), corpus.nodes(caption), True, draw))

        data, tokenizer, masked = corpus.data, corpus.tokenizer, None
        batch = PackedBatch(
            Texts.pack([tokenizer.encode(text, data.max_length) for text in packer.texts]),
            Images.pack(shown, data.max_regions),
            np.array(list(packer.pairs)),
        )
        counts: dict[str, float] = {
            **dict.fromkeys(("match", "contrast"), len(examples)),
            **dict.fromkeys(("false_caption", "blind"), len(contrasted)),
            "answer": len(questions),
            "box": len(phrases),
        }
        if settings.masked_weight:
            own_images = shown[:: 1 + settings.wrong_photos]
            images, identity = Images.pack(own_images, data.max_regions), corpus.features.identity
            masked = mask_pairs(to_mask, own_images, images, tokenizer, identity, self.masking)
            counts |= masked.counts()
        photos = corpus.positions[[example.item for example in examples]]
        tables = map(np.array, (ranked, contrasted, questions, phrases))
        inputs = GraphInputs(batch, photos, *tables, masked)  # type: ignore[call-arg, arg-type]
        counts = {name: counts[name] for name in self.loss_names}
        return Batch(inputs, counts, len(batch.pairs))

    def losses(self, inputs: GraphInputs, peers: Peers) -> Mapping[str, Tensor]:
        model, settings = self.model, self.settings
        texts, images, rows = self._read(inputs)
        scores = model.pair_scores(texts, images, inputs.batch.pairs)
        losses = {"match": -F.log_softmax(_lookup(scores, inputs.ranked))[:, 0].sum()}
        if rows is not None:
            losses["contrast"] = contrast_loss(rows, peers, model.config.contrast_temperature)
        if len(inputs.contrasted):
            true, false, true_elsewhere, false_elsewhere = _lookup(scores, inputs.contrasted).T
            losses["false_caption"] = F.softplus(false - true).sum()
            # Otherwise the model learns which captions read oddly, and ignores the photo.
            gap = true_elsewhere - false_elsewhere
            doubt = (F.softplus(gap) + F.softplus(-gap)) / 2 - math.log(2)
            losses["blind"] = settings.blind_weight * doubt.sum()
        if len(inputs.questions):
            logits = model.answer_logits_of(texts, images, inputs.questions[:, :2])
            targets = F.one_hot(upload(inputs.questions[:, 2]), logits.shape[1])
            total = F.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
            losses["answer"] = settings.generated_weight * total
        if len(inputs.phrases):
            slots = Sequences.of(images.lengths[inputs.phrases[:, 1]])
            logits = model.slot_logits_of(texts, images, inputs.phrases[:, :2])
            boxes = (slots.pad(logits.unsqueeze(1)).squeeze(2) + slots.mask)[:, 1:]
            total = F.cross_entropy(boxes, upload(inputs.phrases[:, 2]), reduction="sum")
            losses["box"] = settings.generated_weight * total
        if inputs.masked:
            batch = inputs.masked.batch
            streams = model.encoder.read_texts(batch.texts), model.encoder.read_images(batch.images)
            for name, total in masked_losses(model, inputs.masked, *streams)[0].items():
                losses[name] = settings.masked_weight * total
        return losses

    def _read(self, inputs: GraphInputs) -> tuple[Stream, Stream, Tensor | None]:
        batch = inputs.batch
        return self.read_with_rows(batch, batch.pairs[inputs.ranked[:, 0]], inputs.photos)

    def share(self, inputs: GraphInputs) -> Tensor:
        return self._read(inputs)[2]


def _lookup(scores: Tensor, table: np.ndarray) -> Tensor:
    return paddle.gather(scores, upload(table.ravel())).reshape(table.shape)
