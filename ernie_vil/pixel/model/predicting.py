"""Examples to results and scores, in batches of bounded size."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import paddle

from ernie_vil.core.chunks import chunked_by_size
from ernie_vil.core.errors import InputError
from ernie_vil.data.training_record import Digests, as_digests, digest_of
from ernie_vil.engine import devices
from ernie_vil.engine.predicting import predict_in_shares
from ernie_vil.engine.settings import Precision
from ernie_vil.pixel.corpus import Corpus
from ernie_vil.pixel.model.encoder import PLACES_AT_ONCE
from ernie_vil.pixel.model.heads.base import Head, Item
from ernie_vil.pixel.model.network import Pixel
from ernie_vil.pixel.render import FONT_REMEDY, Renderer, describe_missing

logger = logging.getLogger(__name__)

_CORPUS_SAMPLE = 10_000


def predict(
    network: Pixel, examples: Iterable[Any], precision: Precision = "auto"
) -> Iterator[Any]:
    """One result for each example, in order."""
    head = network.head
    assert head is not None
    prepared = (head.prepare(example, network.renderer) for example in examples)
    for items in chunked_by_size(prepared, _places, PLACES_AT_ONCE):
        with paddle.no_grad(), devices.autocast(precision):
            results = head.predict(network.encoder, items)
        yield from results


def predict_shared(
    network: Pixel, examples: Sequence[Any], precision: Precision = "auto"
) -> list[Any]:
    """What `score` needs of every result, on every process. All must call it."""
    head = network.head
    assert head is not None
    return predict_in_shares(
        examples, lambda own: map(head.brief, predict(network, own, precision))
    )


def text_digests(network: Pixel, examples: Sequence[Any]) -> Digests:
    """Of labelled examples. Pretraining's corpus may be huge, and gives no label away."""
    head, task = network.head, network.card.task
    if head is None or task == "pretrain":
        return {}
    return {"texts": as_digests(digest_of(str(task), *head.texts(one)) for one in examples)}


def check_fonts(
    head: type[Head[Any, Any, Any]],
    examples: Sequence[Any],
    renderer: Renderer,
    path: Path,
    limit: float,
) -> None:
    """Warn of characters that no font has. Above the share `limit`, a result would mean nothing."""
    step = -(-len(examples) // _CORPUS_SAMPLE) if isinstance(examples, Corpus) else 1
    texts = (text for at in range(0, len(examples), step) for text in head.texts(examples[at]))
    missing, total = renderer.uncovered(texts)
    if not missing:
        return
    share = missing.total() / total
    problem = f"{describe_missing(missing)}: {missing.total():,} of {total:,} characters"
    if share > limit:
        raise InputError(f"{problem}, over the limit of {limit:.1%}", path, remedy=FONT_REMEDY)
    logger.warning("warning: %s: %s", path, problem)


def _places(item: Item[Any]) -> int:
    return sum(map(len, item.rows)) + 1
