"""Embedding and scoring texts and images, whichever runtime the network is on. No Paddle here.

A method takes one text and one image and gives one result, or takes lists and gives a list. Lists
are paired in order, and a single text or image goes with every item of the other list.
"""

# mypy: disable-error-code="overload-overlap"
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np
from tqdm import tqdm

from ernie_vil.app import blanks
from ernie_vil.app.images import Image, ImageReader, is_one_image
from ernie_vil.app.pairing import Pairs, blocks, image_list, pair_up, text_list
from ernie_vil.core.errors import InputError
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.formats.regions import Regions
from ernie_vil.metrics.calibration import Calibration

logger = logging.getLogger(__name__)

T = TypeVar("T")
AnyTexts = str | Iterable[str]
AnyImages = Image | Iterable[Image]
BLOCK = 128
"""Texts, images or pairs in memory at once."""


class Block(NamedTuple):
    batch: PackedBatch
    texts: list[str]
    """One for each pair."""
    regions: list[Regions]
    """One for each pair."""


@dataclass(frozen=True, kw_only=True)
class ScorerFacts:
    """What scoring needs to know of a network."""

    most_pieces: int
    """A text is cut after so many word pieces."""
    whole_pieces: int
    """Every layer reads so many. A text tower reads fewer than the joint part."""
    vector_width: int
    has_hub_column: bool
    temperature: float
    calibration: Calibration | None
    region_slots: int | None = None


class Scorer(ABC):
    """Threads may share one."""

    def __init__(
        self, folder: Path, tokenizer: Tokenizer, reader: ImageReader, facts: ScorerFacts
    ) -> None:
        self.folder, self.tokenizer, self.reader, self.facts = folder, tokenizer, reader, facts
        self.progress = False
        """Set it to show a progress bar in long calls."""
        self.warns_of_cuts = True
        """Clear it if you report long texts yourself, with `unread`."""

    @property
    @abstractmethod
    def heads(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def digest(self) -> str:
        """Changes whenever the vectors or the scores would."""

    @abstractmethod
    def require(self, *heads: str) -> None: ...

    @abstractmethod
    def _text_vectors(self, texts: Texts) -> np.ndarray: ...

    @abstractmethod
    def _image_vectors(self, images: Images) -> np.ndarray: ...

    @abstractmethod
    def _scores(self, batch: PackedBatch) -> np.ndarray: ...

    @property
    def vector_size(self) -> int:
        return self.facts.vector_width + self.facts.has_hub_column

    @overload
    def regions(self, images: Image, boxes: Any = None) -> Regions: ...
    @overload
    def regions(self, images: Iterable[Image], boxes: Any = None) -> list[Regions]: ...
    def regions(self, images: AnyImages, boxes: Any = None) -> Any:
        """What the model sees of each image. `boxes` [N, 4] take the place of its own."""
        return read_one_or_many(self.reader, images, boxes)

    @overload
    def score(self, texts: str, images: Image) -> float: ...
    @overload
    def score(self, texts: AnyTexts, images: AnyImages) -> np.ndarray: ...
    def score(self, texts: AnyTexts, images: AnyImages) -> Any:
        """How well each text describes its image: the score that retrieval ranks by."""
        self.require("match")
        return self._numbers(lambda block: self._scores(block.batch), texts, images)

    @overload
    def probability(self, texts: str, images: Image) -> float: ...
    @overload
    def probability(self, texts: AnyTexts, images: AnyImages) -> np.ndarray: ...
    def probability(self, texts: AnyTexts, images: AnyImages) -> Any:
        """The chance that each text describes its image, where half of all pairs do."""
        self.require("match")
        if self.facts.calibration is None:
            remedy = "Use `score`, or train it further with this release."
            raise InputError("this model's scores are not calibrated", self.folder, remedy=remedy)

        def chances(block: Block) -> Any:
            return self.probabilities_of(self._scores(block.batch), block.texts)

        return self._numbers(chances, texts, images)

    def probabilities_of(self, scores: np.ndarray, texts: AnyTexts) -> np.ndarray | None:
        """For scores that these texts got. None if the model is not calibrated."""
        if (calibration := self.facts.calibration) is None:
            return None
        return calibration.probability(
            scores, self.embed_texts(texts, quiet=True) if calibration.direction else None
        )

    def score_all(self, texts: AnyTexts, images: AnyImages) -> np.ndarray:
        """[texts, images]: the score of every pair."""
        self.require("match")
        packed = [self._pack_texts(some) for some in blocks(text_list(texts), BLOCK)]
        all_images = image_list(images)
        scores = np.empty((sum(len(some.lengths) for some in packed), len(all_images)), np.float32)
        for left in self._shown(range(0, len(all_images), BLOCK)):
            some_images = Images.pack(self.reader.read(all_images[left : left + BLOCK]))
            for top, some_texts in zip(range(0, len(scores), BLOCK), packed, strict=True):
                piece = scores[top : top + BLOCK, left : left + BLOCK]
                batch = PackedBatch(some_texts, some_images, np.argwhere(np.ones(piece.shape)))
                piece[:] = self._scores(batch).reshape(piece.shape)
        return scores

    def embed_texts(self, texts: AnyTexts, *, quiet: bool = False) -> np.ndarray:
        """The contrastive heads' vectors: [size] for one text, [texts, size] for a list."""
        vectors = self._embed(
            text_list(texts), lambda some: self._text_vectors(self._pack_texts(some, quiet=quiet))
        )
        return vectors[0] if isinstance(texts, str) else vectors

    def embed_images(self, images: AnyImages) -> np.ndarray:
        """Vectors whose dot product with those of `embed_texts` is the similarity."""
        vectors = self._embed(
            image_list(images),
            lambda some: self._image_vectors(Images.pack(self.reader.read(some))),
        )
        return vectors[0] if is_one_image(images) else vectors

    def unread(self, text: str) -> str:
        """The end of a text that is too long for the model. It is empty for most."""
        spans = self.tokenizer.split(text_list(text))[0].spans[self.facts.whole_pieces :]
        return text[spans[0][0] :].strip() if spans else ""

    def _numbers(self, work: Callable[[Block], Any], texts: AnyTexts, images: AnyImages) -> Any:
        numbers = self._for_pairs(lambda block: work(block).tolist(), texts, images)
        return np.array(numbers, np.float32) if isinstance(numbers, list) else numbers

    def _for_pairs(
        self,
        work: Callable[[Block], Iterable[Any]],
        texts: AnyTexts,
        images: AnyImages,
        blank: bool = False,
        reader: ImageReader | None = None,
    ) -> Any:
        results: list[Any] = []
        for pairs in self._shown(list(pair_up(texts, images, BLOCK))):
            results += work(self._block(pairs, blank, reader))
        return results[0] if isinstance(texts, str) and is_one_image(images) else results

    def _block(self, pairs: Pairs, blank: bool = False, reader: ImageReader | None = None) -> Block:
        texts = self._pack_texts(pairs.texts, blank)
        regions = (reader or self.reader).read(pairs.images)
        # Past what it was trained on, a model is misled by the detector's doubtful boxes.
        most = self.facts.region_slots
        slots = [most if most and r.class_ids is not None else len(r.boxes) + 1 for r in regions]
        return Block(
            PackedBatch(texts, Images.pack(regions, slots), pairs.rows),
            [pairs.texts[at] for at in pairs.rows[:, 0]],
            [regions[at] for at in pairs.rows[:, 1]],
        )

    def _pack_texts(self, texts: Sequence[str], blank: bool = False, quiet: bool = False) -> Texts:
        tokenizer, limit, whole = (
            self.tokenizer,
            self.facts.most_pieces + 2,
            self.facts.whole_pieces,
        )
        ids = [blanks.masked_ids(t, tokenizer, limit) if blank else tokenizer.ids(t) for t in texts]
        cut = sum(len(pieces) > whole for pieces in ids)
        if cut and self.warns_of_cuts and not quiet:
            logger.warning(f"Texts cut to the {whole} word pieces that the model reads: {cut}.")
        return Texts.pack([tokenizer.frame(pieces, limit) for pieces in ids])

    def _embed(self, items: Sequence[T], run: Callable[[Sequence[T]], np.ndarray]) -> np.ndarray:
        self.require("contrast")
        vectors = map(run, self._shown(list(blocks(items, BLOCK))))
        return np.concatenate([np.empty((0, self.vector_size), np.float32), *vectors])

    def _shown(self, work: Sequence[T]) -> Iterator[T]:
        hidden = not self.progress or len(work) < 2
        return iter(tqdm(work, unit=f" blocks of {BLOCK}", leave=False, disable=hidden))


def read_one_or_many(reader: ImageReader, images: AnyImages, boxes: Any = None) -> Any:
    if is_one_image(images):
        return reader.read(image_list(images), None if boxes is None else [boxes])[0]
    return reader.read(image_list(images), boxes)
