"""A recipe in, a run out."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.engine.recipes import Training
from ernie_vil.lilt.building import start_network
from ernie_vil.lilt.config import Heads
from ernie_vil.lilt.finetuning import ClassTask, FormTask
from ernie_vil.lilt.formats.page_files import read_pages
from ernie_vil.lilt.formats.pages import Page
from ernie_vil.lilt.pretraining import PretrainingTask
from ernie_vil.lilt.recipe import DataSettings, Recipe
from ernie_vil.lilt.scoring import gold_links, require_labels
from ernie_vil.lilt.tagging import tag_set
from ernie_vil.lilt.task import PageTask

logger = logging.getLogger(__name__)

_TASKS: dict[str, type[PageTask[Any]]] = {
    "forms": FormTask,
    "classify": ClassTask,
    "pretrain": PretrainingTask,
}


def build_task(recipe: Recipe) -> PageTask[Any]:
    pages, held_out = read_splits(recipe.data)
    if recipe.task != "pretrain":
        require_labels([*pages, *held_out], entities=recipe.task == "forms")
    network = start_network(recipe.model, recipe.inputs, _heads(recipe, pages), recipe.train.seed)
    logger.info("%d pages to train on, and %d to validate on", len(pages), len(held_out))
    return _TASKS[recipe.task](network, recipe, pages, held_out)


TRAINING = Training(Recipe, build_task)


def read_splits(data: DataSettings) -> tuple[list[Page], list[Page]]:
    pages, held_out = (
        read_pages([data.root / path for path in paths], repair=data.repair_boxes)
        for paths in (data.train, data.validation)
    )
    if blank := [page.name for page in pages if not page.words]:
        logger.warning("warning: pages without words are not trained on: %s", list_some(blank))
        pages = [page for page in pages if page.words]
    if data.held_out >= len(pages):
        problem = f"of {len(pages)} pages with words, data.held_out={data.held_out} leaves none"
        raise InputError(problem, remedy="Lower it, or add pages to data.train.")
    aside = np.random.default_rng(0).permutation(len(pages)) < data.held_out
    held_out += [pages[number] for number in np.flatnonzero(aside)]
    return [pages[number] for number in np.flatnonzero(~aside)], held_out


def _heads(recipe: Recipe, pages: Sequence[Page]) -> Heads:
    if recipe.task == "pretrain":
        return Heads(pretraining=True)
    if recipe.task == "classify":
        classes = sorted({page.label or "" for page in pages})
        if len(classes) < 2:
            problem = f"every training page has the class {classes[0]}"
            raise InputError(problem, remedy="Add pages of another class to data.train.")
        return Heads(classes=tuple(classes))
    kinds = sorted({entity.kind for page in pages for entity in page.entities or ()})
    if not kinds:
        raise InputError("no training page has an entity", remedy="Label some of their fields.")
    links = recipe.forms.links
    if links and not any(gold_links(page, links) for page in pages):
        raise InputError(
            f"no training page links the kinds {' and '.join(links)}; they have {list_some(kinds)}",
            remedy="Name the linked kinds in forms.links, or set forms.links=null for tags alone.",
        )
    return Heads(tags=tag_set(kinds), links=links)
