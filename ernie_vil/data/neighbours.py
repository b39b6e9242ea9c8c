"""Each item's nearest other items, by dot product."""

import math

import numpy as np

from ernie_vil.core.progress import progress_bar

MOST_EXACT_ITEMS = 50_000
"""Up to here every pair is compared, which takes about a minute."""
_SCORES_IN_BLOCK = 1 << 24
_QUERIES_IN_BLOCK = 1 << 14
_SEARCHED_CLUSTERS = 32
_SAMPLES_IN_CLUSTER = 40  # the fewest that Faiss asks for


def nearest_others(queries: np.ndarray, items: np.ndarray, count: int) -> np.ndarray:
    """int32 [items, count], best first: for query i, the items other than i that fit it best."""
    search = _exactly if len(items) <= MOST_EXACT_ITEMS else _in_clusters
    return search(queries, items, min(count, len(items) - 1))


def _exactly(queries: np.ndarray, items: np.ndarray, count: int) -> np.ndarray:
    found, step = np.empty((len(items), count), np.int32), max(1, _SCORES_IN_BLOCK // len(items))
    for start in progress_bar(range(0, len(items), step), "Mining"):
        distances = -queries[start : start + step] @ items.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest = np.argpartition(distances, count - 1)[:, :count]
        order = np.take_along_axis(distances, nearest, 1).argsort(kind="stable")
        found[start : start + step] = np.take_along_axis(nearest, order, 1)
    return found


def _in_clusters(queries: np.ndarray, items: np.ndarray, count: int) -> np.ndarray:
    """Search only the clusters nearest to each query, so the work grows as n to the power 1.5."""
    import faiss

    total, width = items.shape
    clusters = min(round(4 * math.sqrt(total)), total // _SAMPLES_IN_CLUSTER)
    index = faiss.index_factory(width, f"IVF{clusters},SQ8", faiss.METRIC_INNER_PRODUCT)
    sample = np.random.default_rng(0).choice(total, clusters * _SAMPLES_IN_CLUSTER, replace=False)
    index.train(items[np.sort(sample)])
    index.add(items)
    faiss.extract_index_ivf(index).nprobe = _SEARCHED_CLUSTERS
    found = np.empty((total, count), np.int32)
    for start in progress_bar(range(0, total, _QUERIES_IN_BLOCK), "Mining"):
        _, nearest = index.search(queries[start : start + _QUERIES_IN_BLOCK], count + 1)
        own = np.arange(start, start + len(nearest))[:, None]
        others = np.argsort(nearest == own, kind="stable")[:, :count]
        nearest = np.take_along_axis(nearest, others, 1)
        # Where the clusters held too few, the items that follow stand in.
        following = (own + 1 + np.arange(count)) % total
        found[start : start + len(nearest)] = np.where(nearest < 0, following, nearest)
    return found
