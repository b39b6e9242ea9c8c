"""A quick start for small corpora: fit the contrastive heads to a frozen text stream.

Each caption goes through the text layers once, and its states are kept in the cache folder, so
an epoch costs a tenth of one of pretraining. Only the heads and the region input learn.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import paddle
from paddle import Tensor
from pydantic import Field

from ernie_vil.core.progress import progress_bar
from ernie_vil.core.settings import DropoutRate, Settings, Share
from ernie_vil.data.array_cache import Arrays, Ragged, cached_arrays, key_of, ragged
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.epochs import Draw
from ernie_vil.data.masking import drop_features
from ernie_vil.data.packing import Images
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.model.encoder import Stream
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.upload import upload
from ernie_vil.nn.weights import weights_digest
from ernie_vil.tasks.base import Workflow
from ernie_vil.tasks.caption_vectors import pack_texts
from ernie_vil.tasks.captioned import (
    CaptionTask,
    caption_digests,
    check_captions,
    contrast_loss,
    contrast_rows,
    held_out,
    start_on_corpus,
    training_corpus,
)
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.retrieval.task import validate_recall
from ernie_vil.tasks.retrieval.workflow import evaluate_recall
from ernie_vil.towers.inputs import unit
from ernie_vil.towers.tokenizer import TowerTokenizer

_ENCODED_AT_ONCE = 128


class AlignSettings(Settings):
    word_share: Share = 0.9
    """The share of a caption's tokens that is kept, drawn anew each time."""
    region_share: Share = 0.4
    """The share of a photo's regions that is kept. Fewer means less work and overfitting."""
    feature_dropout: DropoutRate = 0.4
    """Dropout on the features, with one mask for all of a photo's regions."""


class AlignRecipe(Recipe):
    align: AlignSettings = Field(default_factory=AlignSettings)


@dataclass(frozen=True)
class AlignInputs:
    text_states: np.ndarray
    text_lengths: np.ndarray
    images: Images
    photos: np.ndarray


class AlignTask(CaptionTask[AlignInputs]):
    loss_names = ("contrast",)
    shares_rows = True

    def __init__(self, model: ErnieVil, recipe: AlignRecipe, corpus: Corpus) -> None:
        super().__init__(model, recipe, corpus)
        self.settings = recipe.align
        split = recipe.data.validation
        self.held_out = held_out(model, recipe, split) if split else None
        text = paddle.nn.LayerList(model.encoder.text_prefix_layers())
        key = key_of(
            corpus.key,
            recipe.data.max_length,
            weights_digest(text),
            model.config.hidden_act,
            model.config.text_norm_epsilon,
        )
        self.states = Ragged(cached_arrays("text_states", key, self._read_captions), "states")

    def collate(self, examples: Sequence[Draw]) -> Batch[AlignInputs]:
        photos = self.corpus.positions[[example.item for example in examples]]
        texts, images = [], []
        for example, photo in zip(examples, photos.tolist(), strict=True):
            draw, image = example.random(self.seed), self.corpus.features.read(photo)
            states = self.states[example.item]
            texts.append(states[_some(len(states), self.settings.word_share, draw)])
            kept = _some(len(image.boxes), self.settings.region_share, draw)
            image = replace(image, boxes=image.boxes[kept], features=image.features[kept])
            images.append(drop_features(image, self.settings.feature_dropout, draw))
        inputs = AlignInputs(
            np.concatenate(texts, dtype=np.float32),
            np.array([len(text) for text in texts]),
            Images.pack(images, self.corpus.data.max_regions),
            photos,
        )
        return Batch(inputs, {"contrast": len(examples)}, len(examples))

    def losses(self, inputs: AlignInputs, peers: Peers) -> Mapping[str, Tensor]:
        temperature = self.model.config.contrast_temperature
        return {"contrast": contrast_loss(self.share(inputs), peers, temperature)}

    def share(self, inputs: AlignInputs) -> Tensor:
        texts = Stream(upload(inputs.text_states), inputs.text_lengths)
        images = self.model.encoder.read_images(inputs.images)
        return contrast_rows(
            self.model.text_vectors(texts), self.model.image_vectors(images), inputs.photos
        )

    def validate(self) -> Validation | None:
        return None if self.held_out is None else validate_recall(self.model, self.held_out, 0)

    def _read_captions(self) -> Iterator[Arrays]:
        self.model.eval()
        everything = range(len(self.corpus))
        for start in progress_bar(everything[::_ENCODED_AT_ONCE], "Encoding captions"):
            texts = pack_texts(self.corpus, everything[start : start + _ENCODED_AT_ONCE])
            with paddle.no_grad():
                states = self.model.encoder.read_texts(texts).states.numpy()
            yield ragged("states", states.astype(np.float16), texts.lengths)


@dataclass(frozen=True)
class VectorInputs:
    texts: list[np.ndarray]
    photo_vectors: np.ndarray
    photos: np.ndarray


class TowerAlignTask(CaptionTask[VectorInputs]):
    """On towers only their two vectors are read, and only the adapters learn."""

    loss_names = ("contrast",)
    shares_rows = True

    def __init__(self, model: ErnieVil, recipe: AlignRecipe, corpus: Corpus) -> None:
        super().__init__(model, recipe, corpus)
        split = recipe.data.validation
        self.held_out = held_out(model, recipe, split) if split else None
        for parameter in [*model.encoder.parameters(), *model.heads["match"].parameters()]:
            parameter.stop_gradient = True

    def collate(self, examples: Sequence[Draw]) -> Batch[VectorInputs]:
        corpus, captions = self.corpus, [example.item for example in examples]
        photos = corpus.positions[captions]
        vectors = unit(np.array([corpus.features.read(photo).vector for photo in photos.tolist()]))
        inputs = VectorInputs(list(map(corpus.tokens, captions)), vectors, photos)
        return Batch(inputs, {"contrast": len(examples)}, len(examples))

    def losses(self, inputs: VectorInputs, peers: Peers) -> Mapping[str, Tensor]:
        temperature = self.model.config.contrast_temperature
        return {"contrast": contrast_loss(self.share(inputs), peers, temperature)}

    def share(self, inputs: VectorInputs) -> Tensor:
        model, towers = self.model, self.model.encoder.towers
        assert towers
        texts = model.summarise("text", upload(towers.first_vectors(inputs.texts)))
        images = model.summarise("image", upload(inputs.photo_vectors))
        return contrast_rows(texts, images, inputs.photos)

    def validate(self) -> Validation | None:
        return None if self.held_out is None else validate_recall(self.model, self.held_out, 0)


def _some(count: int, share: float, draw: random.Random) -> list[int]:
    return sorted(draw.sample(range(count), min(count, max(1, round(share * count)))))


def build(recipe: AlignRecipe) -> AlignTask | TowerAlignTask:
    corpus = training_corpus(recipe)
    if isinstance(corpus.tokenizer, TowerTokenizer):  # its match head stays as it is, or at zero
        return TowerAlignTask(
            start_on_corpus(recipe, corpus, ["contrast", "match"]), recipe, corpus
        )
    return AlignTask(start_on_corpus(recipe, corpus, ["contrast"]), recipe, corpus)


WORKFLOW = Workflow(
    recipe=AlignRecipe,
    build=build,
    evaluate=lambda recipe, model, split, out: evaluate_recall(recipe, model, split, out, 0),
    check=check_captions,
    digests=caption_digests,
)
