"""Predicting a whole split, with each example counted once whatever the number of processes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import paddle

from ernie_vil.core.progress import progress_bar
from ernie_vil.engine import processes

Item = TypeVar("Item")
Inputs = TypeVar("Inputs")
Result = TypeVar("Result")


def predict_in_shares(
    items: Sequence[Item],
    predict: Callable[[Iterable[Item]], Iterable[Result]],
    activity: str = "Predicting",
) -> list[Result]:
    """The results for all items, in order, on every process. All must call it.

    Each process passes its own run of the items to `predict`, which batches them as it likes.
    """
    own = processes.share_of(range(len(items)), processes.rank(), processes.count())
    shown = progress_bar(own, activity, hidden=processes.rank() > 0)
    with paddle.no_grad():
        results = list(predict(items[at] for at in shown))
    return [result for share in processes.gather_objects(results) for result in share]


def predict_all(
    count: int,
    collate: Callable[[range], Inputs],
    predict: Callable[[Inputs], Iterable[Result]],
    batch_size: int = 64,
) -> list[Result]:
    """`predict_in_shares` for `count` examples in batches of one size.

    The processes share whole batches, so that results do not depend on their number. `collate`
    runs in a thread, one batch ahead of `predict`.
    """

    def predict_batches(batches: Iterable[range]) -> Iterator[Result]:
        with ThreadPoolExecutor(1) as reader:
            collated = (reader.submit(collate, batch) for batch in batches)
            ready = next(collated, None)
            while ready:
                inputs, ready = ready, next(collated, None)
                yield from predict(inputs.result())

    batches = [range(count)[start : start + batch_size] for start in range(0, count, batch_size)]
    return predict_in_shares(batches, predict_batches)
