"""What LiLT's tasks share: a step's examples are whole pages, however many windows they take."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ernie_vil.data.epochs import Draw
from ernie_vil.data.training_record import Digests, TrainingRecord, as_digests, digest_of
from ernie_vil.engine.epoch_task import EpochTask
from ernie_vil.engine.task import Inputs
from ernie_vil.lilt.building import rate_scales
from ernie_vil.lilt.formats.pages import Page
from ernie_vil.lilt.network import Lilt
from ernie_vil.lilt.recipe import Recipe
from ernie_vil.lilt.windows import Tokens, Windows, pack, tokenise


class PageTask(EpochTask[Draw, Inputs]):
    model: Lilt
    movable = ("data.root", "data.train", "data.validation", "model.init", "model.text_encoder")

    def __init__(
        self, model: Lilt, recipe: Recipe, pages: Sequence[Page], held_out: Sequence[Page] = ()
    ) -> None:
        self.model, self.recipe, self.pages, self.held_out = model, recipe, pages, held_out
        self.shuffle(len(pages), recipe.train)
        labelled = {} if recipe.task == "pretrain" else page_digests(pages)
        self.trained_on = TrainingRecord.read(recipe.model.init).adding(labelled)

    def random(self, draw: Draw, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.train.seed, *draw, purpose])

    def tokens(self, draw: Draw) -> Tokens:
        page = self.pages[draw.item]
        if jitter := self.recipe.data.jitter:
            before, after = self.random(draw, 0).uniform(0, jitter, (2, 2)) * page.size
            size = tuple((page.size + before + after).tolist())
            page = replace(page, boxes=page.boxes + np.tile(before, 2), size=size)
        return tokenise(page, self.model.tokenizer, self.model.inputs)

    def pack(self, pages: Sequence[Tokens]) -> Windows:
        return pack(pages, self.model.tokenizer, self.model.inputs)

    def describe(self, example: Draw) -> str:
        return self.pages[example.item].name

    def identity(self) -> Mapping[str, Any]:
        return {
            "pages": _digest(self.pages),
            "validation pages": _digest(self.held_out),
            "tokenizer": self.model.tokenizer.digest,
            "model": self.model.card,
        }

    def rate_scales(self) -> Mapping[str, float]:
        return rate_scales(self.model, self.recipe.model)


def page_digests(pages: Sequence[Page]) -> Digests:
    return {"pages": as_digests(digest_of(*page.words) for page in pages)}


def _digest(pages: Sequence[Page]) -> str:
    digest = hashlib.sha256()
    for page in pages:
        facts = page.words, page.size, page.segments, page.entities, page.links, page.label
        digest.update(repr(facts).encode() + page.boxes.tobytes())
    return digest.hexdigest()
