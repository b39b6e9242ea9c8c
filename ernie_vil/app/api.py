"""A trained model, for use from Python.

A method takes one text and one image and gives one result, or takes lists and gives a list. Lists
are paired in order, and a single text or image goes with every item of the other list.
"""

# mypy: disable-error-code="overload-overlap"
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
import paddle

from ernie_vil.app import blanks
from ernie_vil.app.images import Image, ImageReader, is_one_image
from ernie_vil.app.pairing import Pairs, blocks, image_list, pair_up, text_list
from ernie_vil.app.results import (
    Answer,
    Encoding,
    Filling,
    Grounding,
    Label,
    best_first,
    require_top,
)
from ernie_vil.core.errors import InputError
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.data.ragged import starts_of
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.vqa_answers import read_answer_list
from ernie_vil.model.building import load_model, require_heads
from ernie_vil.model.encoder import Encoded, Encoder
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.scoring import match_pairs, with_similarity
from ernie_vil.tasks.pretraining.cloze import fill_masks
from ernie_vil.tasks.refcoco.task import region_logits
from ernie_vil.tasks.vqa.task import answer_probabilities

logger = logging.getLogger(__name__)

AnyPath = str | os.PathLike
AnyTexts = str | Iterable[str]
AnyImages = Image | Iterable[Image]
BLOCK = 128
"""Texts, images or pairs in memory at once."""


def load(
    folder: AnyPath,
    *,
    features: AnyPath | Sequence[AnyPath] | None = None,
    answers: AnyPath | None = None,
) -> "Model":
    """Load a model folder, a run's folder or an unpacked release of the original.

    With `features` (stores, TSV files or LMDBs), an image given as a `str` is an id in them.
    `answers` is the answer list of a VQA release, which keeps it apart from the weights.
    """
    network = load_model(Path(folder))
    if answers is not None:
        listed = read_answer_list(Path(answers))
        if len(listed) != network.config.answer_count or list(network.answers or listed) != listed:
            problem = f"not the {network.config.answer_count:,} answers of {folder}"
            raise InputError(problem, Path(answers), remedy="Give the list it was trained with.")
        network.answers = listed
    paths = [features] if isinstance(features, AnyPath) else features or []
    return Model(network, Path(folder), [Path(path) for path in paths])


class _Block(NamedTuple):
    batch: PackedBatch
    texts: list[str]
    """One for each pair."""
    regions: list[Regions]
    """One for each pair."""


class Model:
    """Threads may share a model. They take turns in the network, which uses every core."""

    def __init__(self, network: ErnieVil, folder: Path, features: Sequence[Path] = ()) -> None:
        self.network, self.folder, self.tokenizer = network, folder, network.tokenizer
        self.reader = ImageReader(network, folder, features)
        self._turn = threading.RLock()

    @property
    def encoder(self) -> Encoder:
        """A plain `paddle.nn.Layer`, which takes what `batch` gives."""
        return self.network.encoder

    @property
    def heads(self) -> tuple[str, ...]:
        return tuple(self.network.heads)

    @overload
    def regions(self, images: Image, boxes: Any = None) -> Regions: ...
    @overload
    def regions(self, images: Iterable[Image], boxes: Any = None) -> list[Regions]: ...
    def regions(self, images: AnyImages, boxes: Any = None) -> Any:
        """What the model sees of each image. `boxes` [N, 4] take the place of the detector's."""
        if is_one_image(images):
            return self.reader.read(image_list(images), None if boxes is None else [boxes])[0]
        return self.reader.read(image_list(images), boxes)

    def batch(self, texts: AnyTexts, images: AnyImages) -> PackedBatch:
        """The pairs as the encoder takes them."""
        for pairs in pair_up(texts, images):
            return self._block(pairs).batch
        raise InputError("a batch has no pairs", remedy="Give at least one text and one image.")

    @overload
    def encode(self, texts: str, images: Image) -> Encoding: ...
    @overload
    def encode(self, texts: AnyTexts, images: AnyImages) -> list[Encoding]: ...
    def encode(self, texts: AnyTexts, images: AnyImages) -> Any:
        """Both streams' last states and pooled outputs."""
        return self._for_pairs(self._encode, texts, images)

    @overload
    def score(self, texts: str, images: Image) -> float: ...
    @overload
    def score(self, texts: AnyTexts, images: AnyImages) -> np.ndarray: ...
    def score(self, texts: AnyTexts, images: AnyImages) -> Any:
        """How well each text describes its image: the score that retrieval ranks by."""
        self.require("match")
        scores = self._for_pairs(lambda block: self._score(block.batch).tolist(), texts, images)
        return np.array(scores, np.float32) if isinstance(scores, list) else scores

    def score_all(self, texts: AnyTexts, images: AnyImages) -> np.ndarray:
        """[texts, images]: the score of every pair."""
        self.require("match")
        packed = [self._pack_texts(some) for some in blocks(text_list(texts), BLOCK)]
        all_images = image_list(images)
        scores = np.empty((sum(len(some.lengths) for some in packed), len(all_images)), np.float32)
        for left in range(0, len(all_images), BLOCK):
            some_images = Images.pack(self.reader.read(all_images[left : left + BLOCK]))
            for top, some_texts in zip(range(0, len(scores), BLOCK), packed, strict=True):
                piece = scores[top : top + BLOCK, left : left + BLOCK]
                batch = PackedBatch(some_texts, some_images, np.argwhere(np.ones(piece.shape)))
                with self.running():
                    piece[:] = self._score(batch).reshape(piece.shape)
        return scores

    def embed_texts(self, texts: AnyTexts) -> np.ndarray:
        """The contrastive heads' vectors: [size] for one text, [texts, size] for a list."""
        packed = map(self._pack_texts, blocks(text_list(texts), BLOCK))
        vectors = self._embed(
            packed, lambda t: self.network.text_vectors(self.encoder.read_texts(t))
        )
        return vectors[0] if isinstance(texts, str) else vectors

    def embed_images(self, images: AnyImages) -> np.ndarray:
        """Vectors whose dot product with those of `embed_texts` is the similarity."""
        packed = (Images.pack(self.reader.read(some)) for some in blocks(image_list(images), BLOCK))
        vectors = self._embed(
            packed, lambda i: self.network.image_vectors(self.encoder.read_images(i))
        )
        return vectors[0] if is_one_image(images) else vectors

    @overload
    def answer(self, questions: str, images: Image, *, top: int = 5) -> list[Answer]: ...
    @overload
    def answer(
        self, questions: AnyTexts, images: AnyImages, *, top: int = 5
    ) -> list[list[Answer]]: ...
    def answer(self, questions: AnyTexts, images: AnyImages, *, top: int = 5) -> Any:
        """The best answers to each question. Needs a model fine-tuned on VQA."""
        self.require("vqa")
        if (names := self.network.answers) is None:
            remedy = "Give its trainval_label2ans.pkl as `answers` (--answers in a command)."
            raise InputError("this model's answers are unknown", self.folder, remedy=remedy)

        def answers(block: _Block) -> Iterator[list[Answer]]:
            for scores in answer_probabilities(self.network, block.batch):
                yield [Answer(names[at], float(scores[at])) for at in best_first(scores, top)]

        return self._for_pairs(answers, questions, images)

    @overload
    def ground(self, phrases: str, images: Image, *, top: int = 5) -> list[Grounding]: ...
    @overload
    def ground(
        self, phrases: AnyTexts, images: AnyImages, *, top: int = 5
    ) -> list[list[Grounding]]: ...
    def ground(self, phrases: AnyTexts, images: AnyImages, *, top: int = 5) -> Any:
        """The regions that each phrase most likely means. Needs a model fine-tuned for that."""
        self.require("refcoco")

        def groundings(block: _Block) -> Iterator[list[Grounding]]:
            logits = region_logits(self.network, block.batch)
            for each, regions in zip(logits, block.regions, strict=True):
                compete = self.network.config.boxes_compete
                total = np.logaddexp.reduce(each) if compete else np.logaddexp(0, each)
                scores, boxes = np.exp(each - total).tolist(), regions.boxes.tolist()
                yield [Grounding(tuple(boxes[at]), scores[at], at) for at in best_first(each, top)]

        return self._for_pairs(groundings, phrases, images)

    @overload
    def fill(self, texts: str, images: Image, *, top: int = 5) -> list[Filling]: ...
    @overload
    def fill(self, texts: AnyTexts, images: AnyImages, *, top: int = 5) -> list[list[Filling]]: ...
    def fill(self, texts: AnyTexts, images: AnyImages, *, top: int = 5) -> Any:
        """The likeliest words for each text's blank: `___` for one piece, `___ ___` for two."""
        self.require("words")
        require_top(top)

        def fillings(block: _Block) -> Iterator[list[Filling]]:
            found = fill_masks(self.network, block.batch, top)
            for text, (sequences, chances) in zip(block.texts, found, strict=True):
                spelled = (blanks.filled(text, ids, self.tokenizer) for ids in sequences.tolist())
                both = zip(spelled, chances.tolist(), strict=True)
                yield [Filling(words, chance, whole) for (words, whole), chance in both]

        return self._for_pairs(fillings, texts, images, blank=True)

    def classify(self, texts: AnyTexts, *images: AnyImages) -> Any:
        """Every label with its probability, best first. Needs a model from `task: classify`.

        A model that reads two photos with a text takes both: `classify(text, left, right)`.
        """

        def labels(outputs: dict[str, float]) -> list[Label]:
            names, logits = list(outputs), np.array(list(outputs.values()))
            chances = np.exp(logits - np.logaddexp.reduce(logits))
            return [Label(names[at], float(chances[at])) for at in best_first(chances, len(names))]

        self.require("classify")
        found = self.predict(texts, *images)
        return labels(found) if isinstance(found, dict) else list(map(labels, found))

    def predict(self, texts: AnyTexts, *images: AnyImages) -> Any:
        """The head's raw outputs by name, for a model that was trained on a `TableTask`."""
        head, wanted = "classify" if "classify" in self.heads else "table", self.network.config
        self.require(head)
        if len(images) != wanted.photos_per_text:
            problem = f"reads {wanted.photos_per_text} photos with a text, but got {len(images)}"
            raise InputError(problem, self.folder, remedy="Give each as an argument of its own.")
        texts = texts if isinstance(texts, str) else text_list(texts)
        sides = [
            self._for_pairs(lambda b: list(self.network.fused(b.batch).numpy()), texts, side)
            for side in images
        ]
        if any(isinstance(side, list) and not side for side in sides):
            return []
        if len({len(side) for side in sides if isinstance(side, list)}) > 1:
            raise InputError("the lists of images differ in length", remedy="Give as many of each.")
        fused = np.stack(np.broadcast_arrays(*sides), -2)  # [rows, photos, width], or one row
        with self.running():
            logits = self.network.heads[head](paddle.to_tensor(fused.reshape(-1, fused.shape[-1])))
        rows = [dict(zip(self.network.answers or (), x, strict=True)) for x in logits.tolist()]
        return rows if fused.ndim == 3 else rows[0]

    def require(self, *heads: str) -> None:
        require_heads(self.heads, heads, self.folder)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surround any use of `network` for prediction. Paddle's `no_grad` holds for one thread."""
        with self._turn, paddle.no_grad():
            training = [layer for layer in self.network.sublayers(True) if layer.training]
            for layer in training:  # the caller is training the encoder under a head of their own
                layer.training = False
            try:
                yield
            finally:
                for layer in training:
                    layer.training = True

    def _for_pairs(
        self,
        work: Callable[[_Block], Iterable[Any]],
        texts: AnyTexts,
        images: AnyImages,
        blank: bool = False,
    ) -> Any:
        results: list[Any] = []
        for pairs in pair_up(texts, images, BLOCK):
            block = self._block(pairs, blank)
            with self.running():
                results += work(block)
        return results[0] if isinstance(texts, str) and is_one_image(images) else results

    def _block(self, pairs: Pairs, blank: bool = False) -> _Block:
        texts, regions = self._pack_texts(pairs.texts, blank), self.reader.read(pairs.images)
        # Past what it was trained on, a model is misled by the detector's doubtful boxes.
        most = self.network.config.region_slots
        slots = [most if most and r.class_ids is not None else len(r.boxes) + 1 for r in regions]
        return _Block(
            PackedBatch(texts, Images.pack(regions, slots), pairs.rows),
            [pairs.texts[at] for at in pairs.rows[:, 0]],
            [regions[at] for at in pairs.rows[:, 1]],
        )

    def _pack_texts(self, texts: Sequence[str], blank: bool = False) -> Texts:
        tokenizer, limit = self.tokenizer, self.network.config.max_position_embeddings
        ids = [blanks.masked_ids(t, tokenizer, limit) if blank else tokenizer.ids(t) for t in texts]
        if cut := sum(len(pieces) > limit - 2 for pieces in ids):
            logger.warning(f"Texts cut to the {limit - 2} word pieces that the model reads: {cut}.")
        return Texts.pack([tokenizer.frame(pieces, limit) for pieces in ids])

    def _embed(self, packed: Iterable[Any], run: Callable[[Any], paddle.Tensor]) -> np.ndarray:
        self.require("contrast")
        vectors = [np.empty((0, self.network.vector_size), np.float32)]
        for inputs in packed:
            with self.running():
                vectors.append(run(inputs).numpy())
        return np.concatenate(vectors)

    def _score(self, batch: PackedBatch) -> np.ndarray:
        network, (text_of, image_of) = self.network, batch.pairs.T
        texts, images = self.encoder.read_texts(batch.texts), self.encoder.read_images(batch.images)
        logits = match_pairs(network, texts, images, batch.pairs)
        if "contrast" not in self.heads:
            return logits
        vectors = network.text_vectors(texts).numpy(), network.image_vectors(images).numpy()
        cosines = np.einsum("pw,pw->p", vectors[0][text_of], vectors[1][image_of])
        return with_similarity(network, cosines, logits)

    def _encode(self, block: _Block) -> Iterator[Encoding]:
        batch, (text_of, image_of) = block.batch, block.batch.pairs.T
        states = self.encoder(batch)
        text_starts = starts_of(batch.texts.lengths[text_of])
        region_starts = starts_of(batch.images.lengths[image_of])
        pooled = self.encoder.pool(
            Encoded(
                states.text.gather(paddle.to_tensor(text_starts)),
                states.regions.gather(paddle.to_tensor(region_starts)),
            )
        )
        ids = np.split(batch.texts.tokens, starts_of(batch.texts.lengths)[1:])
        return map(
            Encoding,
            ([self.tokenizer.piece(number) for number in ids[at].tolist()] for at in text_of),
            (
                np.vstack([np.array([0, 0, r.width, r.height], np.float32), r.boxes])
                for r in block.regions
            ),
            np.split(states.text.numpy(), text_starts[1:]),
            np.split(states.regions.numpy(), region_starts[1:]),
            pooled[0].numpy(),
            pooled[1].numpy(),
        )
