"""Predicting a whole split, with each example counted once whatever the number of processes."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import paddle
from tqdm import tqdm

from ernie_vil.engine import processes

Inputs = TypeVar("Inputs")
Result = TypeVar("Result")


def predict_all(
    count: int,
    collate: Callable[[range], Inputs],
    predict: Callable[[Inputs], Iterable[Result]],
    batch_size: int = 64,
) -> list[Result]:
    """One result for each of `count` examples, in order, on every process. All must call it.

    The processes share whole batches, so that results do not depend on their number. `collate`
    runs in a thread, one batch ahead of `predict`.
    """
    batches = [range(count)[start : start + batch_size] for start in range(0, count, batch_size)]
    own = processes.share_of(batches, processes.rank(), processes.count())
    results: list[Result] = []
    progress = tqdm(own, "Predicting", leave=False, disable=processes.rank() > 0 or None, delay=2)
    with ThreadPoolExecutor(1) as reader, paddle.no_grad():
        coming = [reader.submit(collate, batch) for batch in own[:1]]
        for following, _ in enumerate(progress, 1):
            coming += [reader.submit(collate, batch) for batch in own[following : following + 1]]
            results.extend(predict(coming.pop(0).result()))
    return [result for share in processes.gather_objects(results) for result in share]
