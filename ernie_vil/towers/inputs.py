"""What the joint part reads from the frozen towers. None of it needs a gradient, or Paddle.

Rows are packed, as in `data.packing`. A text's first row and an image's first row are the towers'
own two vectors, whose cosine is the towers' score.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ernie_vil.data.packing import Images, Texts
from ernie_vil.data.ragged import starts_of
from ernie_vil.towers.siglip import Towers
from ernie_vil.towers.text_cache import text_states

TEXT_HINTS, REGION_HINTS = 3, 7
_HINT_SCALE = 10  # brings the towers' cosines near 1
_AT_ONCE = 256


class TowerRows(NamedTuple):
    vectors: np.ndarray
    """float32 [rows, width], of unit length. Zeros where the tower was not shown the input."""
    lengths: np.ndarray
    locations: np.ndarray | None = None
    """[rows, 5], for images."""

    @property
    def first(self) -> np.ndarray:
        """[items, width]: the vector of each text or photo."""
        return self.vectors[starts_of(self.lengths)]

    def take(self, rows: np.ndarray, lengths: np.ndarray) -> "TowerRows":
        locations = None if self.locations is None else self.locations[rows]
        return TowerRows(self.vectors[rows], lengths, locations)


class TowerInputs:
    def __init__(self, towers: Towers, *, remember: bool = False) -> None:
        """With `remember`, the text tower's outputs are kept in the cache folder."""
        self.towers, self.remember = towers, remember

    def texts(self, texts: Texts) -> tuple[np.ndarray, TowerRows]:
        """[tokens, width + word_width]: each piece in its context, then its row of the word table.

        The tower would give a masked word away, so a masked text has word rows alone.
        """
        towers, tokens = self.towers, texts.tokens
        states = np.zeros((len(tokens), towers.width), np.float32)
        if not texts.masked and not (tokens == towers.tokenizer.mask).any():
            each = np.split(tokens, starts_of(texts.lengths)[1:])
            states = unit(np.concatenate(text_states(towers, each, remember=self.remember)))
        features = np.hstack([states, unit(towers.word_rows(tokens))])
        return features, TowerRows(states, texts.lengths)

    def text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width], of unit length."""
        towers = self.towers
        return self.first_vectors(
            [towers.tokenizer.encode(x, towers.text_length + 1) for x in texts]
        )

    def first_vectors(self, framed: Sequence[np.ndarray]) -> np.ndarray:
        """The same for framed texts, with none of the work on their other tokens."""
        starts = range(0, len(framed), _AT_ONCE)
        blocks = (framed[start : start + _AT_ONCE] for start in starts)
        states = (text_states(self.towers, some, remember=self.remember) for some in blocks)
        return unit(np.array([rows[0] for some in states for rows in some]))

    def images(self, images: Images) -> tuple[np.ndarray, TowerRows]:
        vectors = unit(images.features)
        return vectors, TowerRows(vectors, images.lengths, images.locations)


def hints(texts: TowerRows, images: TowerRows, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the towers think of each pair, for each of its tokens and each of its slots.

    A token learns how well it fits the photo, its best region and the average one. A region
    learns how well it fits the text, and where it lies among the regions that fit. The joint part
    would need far more data to find these in the vectors by itself.
    """
    parts = [
        _hints(texts, images, pairs[start : start + _AT_ONCE])
        for start in range(0, len(pairs), _AT_ONCE)
    ]
    for_tokens, for_slots = (np.concatenate(x, dtype=np.float32) for x in zip(*parts, strict=True))
    return for_tokens, for_slots


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / np.sqrt(np.einsum("...w,...w->...", vectors, vectors))[..., None].clip(1e-12)


def _hints(texts: TowerRows, images: TowerRows, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    assert images.locations is not None
    tokens, is_token = _padded(texts.lengths, pairs[:, 0])
    slots, is_slot = _padded(images.lengths, pairs[:, 1])
    fit = _HINT_SCALE * (texts.vectors[tokens] @ images.vectors[slots].swapaxes(1, 2))
    is_region = is_slot.copy()
    is_region[:, 0] = is_slot.sum(1) == 1  # the whole photo stands in where there is no region
    among = is_region[:, None]
    best = fit.max(2, where=among, initial=-_HINT_SCALE)
    for_tokens = np.stack([fit[:, :, 0], best, fit.mean(2, where=among)], 2)

    behind = fit[:, 0] - best[:, :1]
    shares = np.exp(3 * behind.clip(max=0)) * is_region
    shares /= shares.sum(1, keepdims=True)
    x1, y1, x2, y2, area = np.moveaxis(images.locations[slots], 2, 0)
    places = np.stack([x1 + x2, y1 + y2, 2 * np.sqrt(area.clip(0))], 2)
    places -= np.einsum("ps,psc->pc", shares, places)[:, None]
    order = np.broadcast_to(1 / (1 + np.arange(slots.shape[1])), slots.shape)
    for_slots = np.dstack([fit[:, 0], behind, shares, places, order])
    return for_tokens[is_token], for_slots[is_slot]


def _padded(lengths: np.ndarray, choice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[pairs, longest]: the chosen items' rows, and which of them are real."""
    places = np.arange(lengths[choice].max())
    real = places < lengths[choice, None]
    return starts_of(lengths)[choice, None] + places * real, real
