"""Which text goes with which image, in blocks of bounded size."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ernie_vil.app.images import Image, is_one_image
from ernie_vil.core.errors import InputError

T = TypeVar("T")


class Pairs(NamedTuple):
    texts: list[str]
    images: list[Image]
    rows: np.ndarray
    """[pairs, 2]: an index into the texts and one into the images."""


def text_list(texts: str | Iterable[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) or not isinstance(texts, Iterable) else list(texts)
    for text in listed:
        if not isinstance(text, str):
            problem = f"a text is of type {type(text).__name__}"
            raise InputError(problem, remedy="Give the texts first, as str, and then the images.")
    # Undecodable bytes in a command line arrive as surrogates, which the tokeniser rejects.
    return [text.encode(errors="replace").decode() for text in listed]


def image_list(images: Any) -> list[Image]:
    return [images] if is_one_image(images) or not isinstance(images, Iterable) else list(images)


def pair_up(texts: str | Iterable[str], images: Any, size: int | None = None) -> Iterator[Pairs]:
    """Lists are paired in order, and one text or image goes with all of the other side."""
    all_texts, all_images = text_list(texts), image_list(images)
    if isinstance(texts, str):
        all_texts *= len(all_images)
    elif is_one_image(images):
        all_images *= len(all_texts)
    elif len(all_texts) != len(all_images):
        problem = f"{len(all_texts):,} texts came with {len(all_images):,} images"
        remedy = "Give as many of each, or a single one of either. `score_all` takes all pairs."
        raise InputError(problem, remedy=remedy)
    size = size or max(1, len(all_texts))
    for some_texts, some_images in zip(
        blocks(all_texts, size), blocks(all_images, size), strict=True
    ):
        (own_texts, text_of), (own_images, image_of) = _distinct(some_texts), _distinct(some_images)
        yield Pairs(own_texts, own_images, np.column_stack([text_of, image_of]))


def blocks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _distinct(items: Sequence[T]) -> tuple[list[T], list[int]]:
    keys = [it if isinstance(it, str | os.PathLike) else id(it) for it in items]
    by_key = dict(zip(keys, items, strict=True))
    places = {key: place for place, key in enumerate(by_key)}
    return list(by_key.values()), [places[key] for key in keys]
