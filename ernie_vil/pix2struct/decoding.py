"""Greedy decoding of several images at once.

A step reads every weight of the decoder for one token, so its cost is memory traffic, and texts
that share a step share that cost. Each of B slots writes one text; when it ends, the next image
takes its place. With H heads of size D, N patches and room for T tokens:
    memory    [B, ...]       all that a backend keeps of each image, padded to N patches
    past      [B, H, T, D]   for each layer, the keys and then the values of the tokens so far
    buckets   [B, T + 1]     the class of each past token's distance, and last the new token's;
                             empty places have the class `config.buckets`
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.config import NetworkConfig
from ernie_vil.pix2struct.patches import Patches
from ernie_vil.pix2struct.tokenizer import END, START

Array = Any  # NumPy's or Paddle's, as the backend likes

_ROOM_STEP = 32


class Step(NamedTuple):
    tokens: np.ndarray
    """[B]: the likeliest."""
    log_probabilities: np.ndarray
    present: Sequence[Array]
    """[B, H, 1, D] for each array of `past`."""


class Backend(Protocol):
    config: NetworkConfig

    def zeros(self, shape: Sequence[int], like: Array | None = None) -> Array:
        """float32, unless `like` another array."""

    def read(self, patches: Patches, length: int) -> Sequence[Array]:
        """One image's memory, padded to `length` patches."""

    def step(
        self, tokens: np.ndarray, buckets: np.ndarray, past: list[Array], memory: list[Array]
    ) -> Step: ...


@dataclass
class Written:
    number: int
    tokens: list[int] = field(default_factory=list)
    """Without the end token."""
    log_probability: float = 0
    complete: bool = False


def write_all(
    backend: Backend,
    images: Iterable[Patches | InputError],
    *,
    max_patches: int,
    max_tokens: int,
    batch_size: int,
) -> Iterator[Written | InputError]:
    """A result for each image, in their order. Errors keep their places."""
    waiting: Iterator[tuple[int, Patches | InputError]] = enumerate(images)
    first = list(islice(waiting, batch_size))
    slots, waiting = _Slots(backend, len(first), max_patches), chain(first, waiting)
    done: dict[int, Written | InputError] = {}
    due = 0
    while True:
        while due in done:
            yield done.pop(due)
            due += 1
        if slots.free and (entry := next(waiting, None)):
            number, image = entry
            if isinstance(image, InputError):
                done[number] = image
            else:
                slots.admit(number, image)
        elif any(slots.texts):
            done.update((text.number, text) for text in slots.advance(max_tokens))
        else:
            return


class _Slots:
    def __init__(self, backend: Backend, count: int, max_patches: int) -> None:
        self.backend, self.max_patches, config = backend, max_patches, backend.config
        self.texts: list[Written | None] = [None] * count
        self.memory: list[Array] = []
        shape = count, config.heads, _ROOM_STEP, config.head_size
        self.past = [backend.zeros(shape) for _ in range(2 * config.decoder_layers)]

    @property
    def free(self) -> bool:
        return None in self.texts

    def admit(self, number: int, patches: Patches) -> None:
        slot, parts = self.texts.index(None), self.backend.read(patches, self.max_patches)
        if not self.memory:
            self.memory = [self.backend.zeros([len(self.texts), *x.shape], x) for x in parts]
        for kept, part in zip(self.memory, parts, strict=True):
            kept[slot] = part
        self.texts[slot] = Written(number)

    def advance(self, max_tokens: int) -> list[Written]:
        """Add a token to every text, and give up those that have ended."""
        texts, config = self._close_gaps(), self.backend.config
        places = np.array([len(text.tokens) for text in texts])
        room = self._make_room(int(places.max()) + 1)
        distances = places[:, None] - np.arange(room)
        buckets = np.where(distances > 0, config.buckets_of(distances), config.buckets)
        step = self.backend.step(
            np.array([text.tokens[-1] if text.tokens else START for text in texts], np.int64),
            np.pad(buckets, [(0, 0), (0, 1)]),
            [kept[: len(texts)] for kept in self.past],
            [kept[: len(texts)] for kept in self.memory],
        )
        for kept, new in zip(self.past, step.present, strict=True):
            kept[np.arange(len(texts)), :, places] = new[:, :, 0]
        ended = []
        for slot, text in enumerate(texts):
            text.log_probability += float(step.log_probabilities[slot])
            text.complete = bool(step.tokens[slot] == END)
            if not text.complete:
                text.tokens.append(int(step.tokens[slot]))
            if text.complete or len(text.tokens) >= max_tokens:
                ended.append(text)
                self.texts[slot] = None
        return ended

    def _close_gaps(self) -> list[Written]:
        """Once no image is waiting, move the last texts forward, so that steps read less."""
        while self.free:
            last, text = len(self.texts) - 1, self.texts.pop()
            if text:
                slot = self.texts.index(None)
                self.texts[slot] = text
                for kept in chain(self.past, self.memory):
                    kept[slot] = kept[last]
        return [text for text in self.texts if text]

    def _make_room(self, length: int) -> int:
        """The past grows and shrinks with the longest text, since a step reads all of it."""
        _, heads, old, size = self.past[0].shape
        room, count = -(-length // _ROOM_STEP) * _ROOM_STEP, len(self.texts)
        if room != old:
            for index, kept in enumerate(self.past):
                self.past[index] = self.backend.zeros([count, heads, room, size])
                self.past[index][:, :, : min(room, old)] = kept[:count, :, : min(room, old)]
        return room
