"""What the network reads of a question: a text for each choice, and one image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.vcr import NAMES, Sentence, VcrQuestion, read_names, sentence_text
from ernie_vil.tasks.vcr.questions import Example
from ernie_vil.tasks.vcr.recipe import VcrRecipe

_FRAME = 3  # [CLS] and two [SEP]


class Text(NamedTuple):
    tokens: np.ndarray
    segments: np.ndarray
    is_cut: bool = False


class Wording:
    """Questions to tokens."""

    def __init__(self, tokenizer: Tokenizer, recipe: VcrRecipe) -> None:
        self._tokenizer, self._recipe = tokenizer, recipe
        self._pieces = lru_cache(1 << 16)(tokenizer.ids)
        path = recipe.vcr.names
        self.names = read_names(recipe.data.root / path) if path else list(NAMES)

    def choices(self, question: VcrQuestion, answer: int | None, seed: object = 0) -> list[Text]:
        """The four answers or, given an `answer`, the four rationales. `seed` names the people."""
        objects = question.object_names(self.names, seed)
        context, choices = self._ids(question.question, objects), question.answer_choices
        if answer is not None:
            context += [self._tokenizer.sep, *self._ids(choices[answer], objects)]
            choices = question.rationale_choices
        limit = self._recipe.max_length("qa" if answer is None else "qar")
        return [self._pair(context, self._ids(choice, objects), limit) for choice in choices]

    def _ids(self, sentence: Sentence, objects: Sequence[str]) -> list[int]:
        words = sentence_text(sentence, objects).split(" ")
        return [piece for word in words for piece in self._pieces(f" {word}")]

    def _pair(self, context: list[int], choice: list[int], limit: int) -> Text:
        """The longer part is cut first, and of two equal parts the choice."""
        room, cls, sep = limit - _FRAME, self._tokenizer.cls, self._tokenizer.sep
        second = choice[: max(room // 2, room - len(context))]
        first = context[: room - len(second)]
        return Text(
            np.array([cls, *first, sep, *second, sep]),
            np.repeat([0, 1], [len(first) + 2, len(second) + 1]),
            len(context) + len(choice) > room,
        )


def pack_choices(choices: Sequence[Sequence[Text]], images: Images) -> PackedBatch:
    """Each question's texts, all paired with its one image."""
    texts = [text for own in choices for text in own]
    image_of = np.repeat(np.arange(len(choices)), [len(own) for own in choices])
    return PackedBatch(
        Texts.pack([text.tokens for text in texts], [text.segments for text in texts]),
        images,
        np.column_stack([np.arange(len(texts)), image_of]),
    )


def pack_images(examples: Sequence[Example], max_slots: int) -> tuple[Images, list[Regions]]:
    """The images, and the regions that fill their slots from 1 on."""
    regions = [_joined(example, max_slots - 1) for example in examples]
    images = Images.pack(regions)
    images.features[np.cumsum(images.lengths) - images.lengths] = list(map(_whole_image, examples))
    return images, regions


def _joined(example: Example, room: int) -> Regions:
    """Detected boxes, then ground-truth boxes, which get the room first."""
    detected, truth = example.detected, example.ground_truth
    parts = [(detected, room)]
    if truth is not None:
        scale = np.array([detected.width / truth.width, detected.height / truth.height] * 2, "f")
        kept = min(len(truth.boxes), room)
        parts = [(detected, room - kept), (replace(truth, boxes=truth.boxes * scale), kept)]

    def join(name: str) -> np.ndarray | None:
        arrays = [getattr(part, name) for part, _ in parts]
        if any(array is None for array in arrays):
            return None
        width = min(array.shape[1] for array in arrays)  # stores may keep more or fewer classes
        return np.concatenate(
            [a[:count, :width] for a, (_, count) in zip(arrays, parts, strict=True)]
        )

    names = "boxes", "features", "class_ids", "class_probs"
    return replace(detected, **{name: join(name) for name in names})  # type: ignore[arg-type]


def _whole_image(example: Example) -> np.ndarray:
    """The mean of each store's mean, weighted by its boxes + 1, before any box is cut."""
    if example.detected.vector is not None:
        return example.detected.vector
    stores = [part.features for part in (example.detected, example.ground_truth) if part]
    means = [features.sum(0, np.float32) / max(len(features), 1) for features in stores]
    return np.average(means, 0, [len(features) + 1 for features in stores])
