"""A network's scores on annotated pages, in percent."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.engine.predicting import predict_in_shares
from ernie_vil.lilt import links, tagging
from ernie_vil.lilt.config import Heads
from ernie_vil.lilt.formats.pages import Mention, Page
from ernie_vil.lilt.network import Lilt
from ernie_vil.lilt.predicting import Linking, Reading, read_all
from ernie_vil.metrics.entities import require_known_labels, set_scores, span_scores

Sides = tuple[list[Any], list[Any]]
"""What is annotated, and what was predicted."""


def score_pages(network: Lilt, pages: Sequence[Page], linking: Linking) -> dict[str, Any]:
    """Every process must call this. An entity is right if its kind and all its words are."""
    heads = network.card.heads
    if not heads.tags and not heads.classes:
        remedy = "Fine-tune it with `ernie-vil lilt train`."
        raise InputError("the model has no head that tags or classifies", remedy=remedy)
    require_labels(pages, entities=bool(heads.tags))
    _require_known(pages, heads)
    found = predict_in_shares(
        pages, lambda own: (_compare(x, linking) for x in read_all(network, own))
    )
    by_measure: dict[str, list[Sides]] = defaultdict(list)
    for page in found:
        for measure, sides in page.items():
            by_measure[measure].append(sides)
    return {"pages": len(pages)} | {name: _score(name, x) for name, x in by_measure.items()}


def require_labels(pages: Sequence[Page], *, entities: bool) -> None:
    for page in pages:
        if entities and page.entities is None:
            remedy = 'Give it "ner_tags", or use the layout of FUNSD, XFUND or PaddleOCR.'
            raise InputError("has no annotated entities", page.name, remedy=remedy)
        if not entities and not page.label:
            remedy = 'Give it a "label", or put it in a subfolder that is named for its class.'
            raise InputError("has no class", page.name, remedy=remedy)


def _require_known(pages: Sequence[Page], heads: Heads) -> None:
    known, given = set(heads.classes), {page.label or "" for page in pages}
    if heads.tags:
        known = {tag[2:] for tag in tagging.plain_tags(heads.tags)} - {""}
        given = {entity.kind for page in pages for entity in page.entities or ()}
    require_known_labels(given, known)


def gold_links(page: Page, kinds: tuple[str, str]) -> list[tuple[int, int]]:
    """As (question, answer), whichever way the file has them."""
    entities = page.entities or ()
    either_way = {link[::step] for link in page.links for step in (1, -1)}
    return sorted((q, a) for q, a in either_way if (entities[q].kind, entities[a].kind) == kinds)


def _compare(reading: Reading, linking: Linking) -> dict[str, Sides]:
    page, heads = reading.page, reading.network.card.heads
    if reading.class_logits is not None:
        return {"accuracy": ([page.label], [heads.classes[np.argmax(reading.class_logits)]])}
    gold = list(page.entities or ())
    predicted = [Mention(kind, tuple(sorted(words))) for (kind, words), _ in reading.entities()]
    found: dict[str, Sides] = {"entities": (gold, predicted)}
    if heads.links:
        wanted = gold_links(page, heads.links)
        on_page = replace(reading.tokens, word_boxes=page.boxes)  # whatever the model is shown
        pairs = links.candidate_pairs(gold, heads.links, on_page)
        found["relations"] = wanted, list(reading.links(gold, linking))
        found["nearest_question"] = wanted, pairs.as_list(links.nearest_links(pairs))
        found["pairs"] = (
            [(gold[q], gold[a]) for q, a in wanted],
            [(predicted[q], predicted[a]) for q, a in reading.links(predicted, linking)],
        )
    return found


def _score(measure: str, pages: list[Sides]) -> Any:
    if measure == "entities":
        return span_scores(*zip(*pages, strict=True))
    sides: list[list[Hashable]] = [
        [(number, item) for number, page in enumerate(pages) for item in page[side]]
        for side in (0, 1)
    ]
    scores = set_scores(*sides)
    return scores["recall"] if measure == "accuracy" else scores
