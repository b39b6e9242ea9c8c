"""Time a warm search of the ready model over generated features.

    python tools/benchmarks/benchmark_search.py FOLDER [--photos 100000]

Prints one JSON line per stage. Each runs in a fresh process, so that its peak memory is its own.
FOLDER needs 60 kB free for each photo.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from benchmark_features import Figures, photo_name, run_stage

import ernie_vil
from ernie_vil.app.index_file import read_index, write_index
from ernie_vil.app.indexing import open_store, update_index
from ernie_vil.app.scorer import Scorer
from ernie_vil.app.tower_scorer import open_scorer
from ernie_vil.data.shard import Row
from ernie_vil.data.store import StoreWriter
from ernie_vil.vision.geometry import grid

ENCODED = 2000
"""Photos whose vectors are computed, and timed. The rest get random ones, as quick to search."""
QUERIES, WORDS, CLIENTS = 24, 12, 8
VOCABULARY = "a the red small wet dog child bench ball lake on under near runs holds"


def write_photos(path: Path, numbers: range, scorer: Scorer) -> None:
    identity, boxes = scorer.reader.identity, (grid(16) * 480).astype(np.float32)
    assert identity
    features = np.random.default_rng(0).normal(size=(1014, identity.feature_size)).astype("f2")
    with StoreWriter(path, identity) as writer:
        for number in numbers:
            rows = features[number % 997 :]
            arrays = {"boxes": boxes, "features": rows[1:17], "vectors": rows[0]}
            writer.add_row(Row(photo_name(number), "", (480, 480), number, arrays))


def time_indexing(folder: Path, photos: int) -> Figures:
    store, index, scorer = folder / "features.h5", folder / "index", open_scorer(None)
    write_photos(store, range(min(photos, ENCODED)), scorer)
    start = time.perf_counter()
    rate = update_index(index, store, scorer).encoded / (time.perf_counter() - start)
    write_photos(store, range(ENCODED, photos), scorer)
    contents = read_index(index)
    vectors = np.random.default_rng(0).random((photos, contents.photo_vectors.shape[1]), "f") - 0.5
    checksums = open_store(store, scorer)[1]
    write_index(index, replace(contents, checksums=checksums, photo_vectors=vectors))
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return {"photos_per_second": rate, "kB_for_each_photo": size / photos / 1000}


def time_update(folder: Path) -> Figures:
    start = time.perf_counter()
    update_index(folder / "index")
    return {"seconds": time.perf_counter() - start}


def time_search(folder: Path) -> Figures:
    start = time.perf_counter()
    index = ernie_vil.Index(folder / "index")
    opened = time.perf_counter() - start
    words = np.random.default_rng(0).choice(VOCABULARY.split(), (QUERIES, WORDS))
    queries = list(map(" ".join, words))
    index.search("a dog")
    alone, clocks = [], [(time.perf_counter(), time.process_time())]
    for query in queries:
        alone.append(index.search(query))
        clocks.append((time.perf_counter(), time.process_time()))
    with ThreadPoolExecutor(CLIENTS) as clients:
        if list(clients.map(index.search, queries)) != alone:
            raise click.ClickException(f"{CLIENTS} clients at once got other answers than one")
    wall, cpu = 1000 * np.diff(clocks, axis=0).T
    return {
        "photos": len(index),
        "open_seconds": opened,
        "median_ms": float(np.median(wall)),
        "slowest_ms": float(wall.max()),
        "median_cpu_ms": float(np.median(cpu)),
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--photos", default=100_000, type=click.IntRange(1))
def main(folder: str, photos: int) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        run_stage("index", time_indexing, Path(scratch), photos)
        run_stage("update with no change", time_update, Path(scratch))
        run_stage("search", time_search, Path(scratch))


if __name__ == "__main__":
    main()
