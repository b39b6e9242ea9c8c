"""A trained model, for use from Python. Scoring and embedding are inherited from `Scorer`."""

# mypy: disable-error-code="overload-overlap"
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np

from ernie_vil.app import blanks
from ernie_vil.app.images import Image, ImageReader
from ernie_vil.app.pairing import pair_up, text_list
from ernie_vil.app.ready import or_ready
from ernie_vil.app.results import (
    Answer,
    Encoding,
    Filling,
    Grounding,
    Label,
    best_first,
    require_top,
)
from ernie_vil.app.scorer import AnyImages, AnyTexts, Block, Scorer, ScorerFacts, read_one_or_many
from ernie_vil.app.sharing import share_model
from ernie_vil.app.tower_scorer import cell_features, tower_model_digest
from ernie_vil.core.errors import InputError
from ernie_vil.data.array_cache import key_of
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.data.ragged import starts_of
from ernie_vil.engine import devices
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.vqa_answers import read_answer_list
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.model.building import load_model, require_heads
from ernie_vil.model.encoder import BaseEncoder, Encoded
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.scoring import score_pairs
from ernie_vil.nn import paddle
from ernie_vil.nn.weights import weights_digest
from ernie_vil.tasks.pretraining.cloze import fill_masks
from ernie_vil.tasks.refcoco.task import region_logits
from ernie_vil.towers.inputs import unit
from ernie_vil.vision.extractor import settings_of, tower_crops

AnyPath = str | os.PathLike
_FILLINGS_TO_SCORE = 24
_SCORE_WEIGHT_IN_FILLING = 0.7


def load(
    folder: AnyPath | None = None,
    *,
    features: AnyPath | Sequence[AnyPath] | None = None,
    answers: AnyPath | None = None,
) -> "Model":
    """Load the ready model, or a model folder, run folder, hub name or release of the original.

    The name of a SigLIP or SigLIP 2 model gives those towers alone.
    With `features` (stores, TSV files or LMDBs), an image given as a `str` is an id in them.
    `answers` is the answer list of a VQA release, which keeps it apart from the weights.
    """
    folder = or_ready(None if folder is None else Path(folder))
    network = load_model(folder)
    if answers is not None:
        listed = read_answer_list(Path(answers))
        if len(listed) != network.config.answer_count or list(network.answers or listed) != listed:
            problem = f"not the {network.config.answer_count:,} answers of {folder}"
            raise InputError(problem, Path(answers), remedy="Give the list it was trained with.")
        network.answers = listed
    paths = [features] if isinstance(features, AnyPath) else features or []
    return Model(network, folder, [Path(path) for path in paths])


class Model(Scorer):
    """Threads may share a model. They take turns in the network, which uses every core."""

    def __init__(self, network: ErnieVil, folder: Path, features: Sequence[Path] = ()) -> None:
        config, towers = network.config, network.encoder.towers
        whole_pieces = most_pieces = config.max_position_embeddings - 2
        if towers:
            towers.remember = False
            network.features = network.features or cell_features(towers.towers)
            whole_pieces = min(most_pieces, towers.towers.text_length - 1)
        facts = ScorerFacts(
            most_pieces=most_pieces,
            whole_pieces=whole_pieces,
            vector_width=config.vector_width,
            has_hub_column="reference" in network.heads,
            temperature=config.contrast_temperature,
            calibration=network.calibrations.get("match"),
            region_slots=config.region_slots,
        )
        reader = ImageReader(network.features, config.feature_size, folder, features)
        super().__init__(folder, network.tokenizer, reader, facts)
        self.network, self._features = network, features
        self._parts: dict[str, Model] = {}
        self._turn = threading.RLock()

    @property
    def encoder(self) -> BaseEncoder:
        """A plain `paddle.nn.Layer`, which takes what `batch` gives."""
        return self.network.encoder

    @property
    def heads(self) -> tuple[str, ...]:
        network = self.network
        by_cosine = () if network.config.has_joint_part else ("match", "refcoco")
        return (*network.heads, *network.parts, *by_cosine)

    @property
    def digest(self) -> str:
        if towers := self.encoder.towers:
            return tower_model_digest(self.folder, towers.towers)
        return key_of(weights_digest(self.network), self.tokenizer.digest)

    @overload
    def objects(self, images: Image, boxes: Any = None) -> Regions: ...
    @overload
    def objects(self, images: Iterable[Image], boxes: Any = None) -> list[Regions]: ...
    def objects(self, images: AnyImages, boxes: Any = None) -> Any:
        """The boxes that `ground` chooses among. On towers, only this runs a detector."""
        return read_one_or_many(self._part("refcoco")._object_reader, images, boxes)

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
        return self._for_pairs(self._in_turn(self._encode), texts, images)

    @overload
    def answer(self, questions: str, images: Image, *, top: int = 5) -> list[Answer]: ...
    @overload
    def answer(
        self, questions: AnyTexts, images: AnyImages, *, top: int = 5
    ) -> list[list[Answer]]: ...
    def answer(self, questions: AnyTexts, images: AnyImages, *, top: int = 5) -> Any:
        """The best answers to each question. Needs a model fine-tuned on VQA."""
        self.require("vqa")
        if (part := self._part("vqa")) is not self:
            return part.answer(questions, images, top=top)
        if (names := self.network.answers) is None:
            remedy = "Give its trainval_label2ans.pkl as `answers` (--answers in a command)."
            raise InputError("this model's answers are unknown", self.folder, remedy=remedy)

        calibration = self.network.calibrations.get("vqa")

        def answers(block: Block) -> Iterator[list[Answer]]:
            for logits in self.network.answer_logits(block.batch).numpy():
                best = best_first(logits, top)
                scores = Calibration().probability(logits[best]).tolist()
                chances = (
                    calibration.probability(logits[best]).tolist() if calibration else [None] * top
                )
                yield list(map(Answer, [names[at] for at in best], scores, chances))

        return self._for_pairs(self._in_turn(answers), questions, images)

    @overload
    def ground(self, phrases: str, images: Image, *, top: int = 5) -> list[Grounding]: ...
    @overload
    def ground(
        self, phrases: AnyTexts, images: AnyImages, *, top: int = 5
    ) -> list[list[Grounding]]: ...
    def ground(self, phrases: AnyTexts, images: AnyImages, *, top: int = 5) -> Any:
        """The regions that each phrase most likely means. Needs a model fine-tuned for that."""
        self.require("refcoco")

        if (part := self._part("refcoco")) is not self:
            return part.ground(phrases, images, top=top)
        config = self.network.config

        def groundings(block: Block) -> Iterator[list[Grounding]]:
            logits = region_logits(self.network, block.batch)
            for each, text, regions in zip(logits, block.texts, block.regions, strict=True):
                compete = config.boxes_compete or not config.has_joint_part
                total = np.logaddexp.reduce(each) if compete else np.logaddexp(0, each)
                best = best_first(each, top)
                boxes, scores = regions.boxes[best].tolist(), np.exp(each - total)[best].tolist()
                chances = self._presence(text, regions.features, best)
                yield list(map(Grounding, map(tuple, boxes), scores, best, chances))

        return self._for_pairs(
            self._in_turn(groundings), phrases, images, reader=self._object_reader
        )

    @overload
    def fill(self, texts: str, images: Image, *, top: int = 5) -> list[Filling]: ...
    @overload
    def fill(self, texts: AnyTexts, images: AnyImages, *, top: int = 5) -> list[list[Filling]]: ...
    def fill(self, texts: AnyTexts, images: AnyImages, *, top: int = 5) -> Any:
        """The likeliest words for each text's blank: `___` for one piece, `___ ___` for two."""
        self.require("words")
        require_top(top)

        # A word head on towers is small, so it proposes words and the pair's score chooses.
        rescore = self.network.config.towers is not None and "match" in self.heads

        def fillings(block: Block) -> Iterator[list[Filling]]:
            count = max(top, _FILLINGS_TO_SCORE) if rescore else top
            found = fill_masks(self.network, block.batch, count)
            for text, regions, (ids, chances) in zip(
                block.texts, block.regions, found, strict=True
            ):
                spelled = [blanks.filled(text, each, self.tokenizer) for each in ids.tolist()]
                if rescore:
                    scores = self.score([whole for _, whole in spelled], regions)
                    weighed = chances * np.exp(_SCORE_WEIGHT_IN_FILLING * (scores - scores.max()))
                    chances = weighed * chances.sum() / weighed.sum()
                yield [
                    Filling(spelled[at][0], float(chances[at]), spelled[at][1])
                    for at in best_first(chances, top)
                ]

        return self._for_pairs(self._in_turn(fillings), texts, images, blank=True)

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
            self._for_pairs(
                self._in_turn(lambda b: self.network.fused(b.batch).numpy()), texts, side
            )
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

    def save(self, folder: AnyPath) -> None:
        """Write a new folder to share, with a model card: ready for `hf upload`."""
        with self._turn:
            share_model(self.network, Path(folder))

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

    def _in_turn(self, work: Callable[[Block], Iterable[Any]]) -> Callable[[Block], list[Any]]:
        def guarded(block: Block) -> list[Any]:
            with self.running():
                return list(work(block))

        return guarded

    def _part(self, head: str) -> "Model":
        """The model that has this head: this one, or one in a folder inside it."""
        with self._turn:
            if head in self.network.parts and head not in self._parts:
                self._parts[head] = load(self.network.parts[head], features=self._features)
            part = self._parts.get(head, self)
        part.progress = self.progress
        return part

    @cached_property
    def _object_reader(self) -> ImageReader:
        if not (towers := self.network.config.towers):
            return self.reader
        identity, size = self.reader.identity, self.network.config.feature_size
        assert identity
        detects = (identity.extractor or {}).get("detector_sha256")
        settings = settings_of(identity, self.folder) if detects else tower_crops(towers.name)
        return ImageReader(identity, size, self.folder, self._features, detecting=settings)

    def _presence(self, phrase: str, boxes: np.ndarray, ranked: list[int]) -> list[float | None]:
        calibration, towers = self.network.calibrations.get("refcoco"), self.encoder.towers
        if calibration is None or towers is None:
            return [None] * len(ranked)
        (vector,) = towers.text_vectors([phrase])
        cosines = unit(boxes) @ vector
        # The first speaks for the photo, and no later box is likelier than an earlier one.
        falling = np.minimum.accumulate([cosines.max(), *cosines[ranked[1:]]])
        return calibration.probability(falling * towers.towers.scale, vector).tolist()

    def _text_vectors(self, texts: Texts) -> np.ndarray:
        with self.running(), devices.autocast("auto"):
            return self.network.text_vectors(self.encoder.read_texts(texts)).numpy()

    def _image_vectors(self, images: Images) -> np.ndarray:
        with self.running(), devices.autocast("auto"):
            return self.network.image_vectors(self.encoder.read_images(images)).numpy()

    def _scores(self, batch: PackedBatch) -> np.ndarray:
        with self.running(), devices.autocast("auto"):
            return score_pairs(self.network, batch)

    def _encode(self, block: Block) -> Iterator[Encoding]:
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
