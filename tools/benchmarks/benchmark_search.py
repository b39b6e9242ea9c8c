"""Time a warm search over generated features, with a network of random weights.

    python tools/benchmarks/benchmark_search.py FOLDER [--photos 100000] [--regions 36]

Prints one JSON line per stage. Each runs in a fresh process, so that its peak memory is its own.
FOLDER needs 1.5 kB free for each region: 5.5 GB by default.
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
from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.shard import Row
from ernie_vil.data.store import StoreWriter
from ernie_vil.data.tokenizer import SPECIAL_TOKENS, WordPiece
from ernie_vil.model.config import read_config
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.saved import save_model
from ernie_vil.nn.weights import initialise

IDENTITY = FeatureIdentity(feature_size=768)
ENCODED = 2000
"""Photos whose vectors are computed, and timed. The rest get random ones, as quick to search."""
QUERIES, WORDS, CLIENTS = 24, 12, 8


def write_model(folder: Path, size: str) -> None:
    config = read_config(size).changed(feature_size=IDENTITY.feature_size)
    words = [*SPECIAL_TOKENS, *(f"w{n}" for n in range(config.vocab_size - len(SPECIAL_TOKENS)))]
    tokenizer = WordPiece({word: number for number, word in enumerate(words)})
    model = ErnieVil(config, tokenizer, ["match", "contrast", "words"], features=IDENTITY)
    initialise(model, config.initializer_range, 0)
    folder.mkdir()
    save_model(model, folder)


def write_photos(path: Path, numbers: range, regions: int) -> None:
    random = np.random.default_rng(0)
    boxes = np.sort(random.uniform(0, 480, (regions, 4))).astype(np.float32)
    features = random.normal(size=(regions + 997, IDENTITY.feature_size)).astype(np.float16)
    with StoreWriter(path, IDENTITY) as writer:
        for number in numbers:
            arrays: dict[str, np.ndarray] = {
                "boxes": boxes,
                "features": features[number % 997 :][:regions],
            }
            writer.add_row(Row(photo_name(number), "", (640, 480), number, arrays))


def time_indexing(folder: Path, size: str, photos: int, regions: int) -> Figures:
    store, index = folder / "features.h5", folder / "index"
    write_model(folder / "model", size)
    write_photos(store, range(min(photos, ENCODED)), regions)
    model, start = ernie_vil.load(folder / "model"), time.perf_counter()
    rate = update_index(index, store, model).encoded / (time.perf_counter() - start)
    write_photos(store, range(ENCODED, photos), regions)
    contents = read_index(index)
    vectors = np.random.default_rng(0).random((photos, contents.photo_vectors.shape[1]), "f") - 0.5
    checksums = open_store(store, model)[1]
    write_index(index, replace(contents, checksums=checksums, photo_vectors=vectors))
    return {"photos_per_second": rate}


def time_update(folder: Path) -> Figures:
    start = time.perf_counter()
    update_index(folder / "index")
    return {"seconds": time.perf_counter() - start}


def time_search(folder: Path) -> Figures:
    start = time.perf_counter()
    index = ernie_vil.Index(folder / "index")
    opened = time.perf_counter() - start
    numbers = np.random.default_rng(0).integers(1000, size=(QUERIES, WORDS))
    queries = [" ".join(f"w{number}" for number in row) for row in numbers]
    index.search("w1")
    alone, clocks = [], [(time.perf_counter(), time.process_time())]
    for query in queries:
        alone.append(index.search(query))
        clocks.append((time.perf_counter(), time.process_time()))
    with ThreadPoolExecutor(CLIENTS) as clients:
        if list(clients.map(index.search, queries)) != alone:
            raise click.ClickException(f"{CLIENTS} clients at once got other answers than one")
    together = time.perf_counter() - clocks[-1][0]
    wall, cpu = 1000 * np.diff(clocks, axis=0).T
    return {
        "photos": len(index),
        "open_seconds": opened,
        "median_ms": float(np.median(wall)),
        "slowest_ms": float(wall.max()),
        "median_cpu_ms": float(np.median(cpu)),
        f"searches_per_second_with_{CLIENTS}_clients": QUERIES / together,
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--photos", default=100_000, type=click.IntRange(1))
@click.option("--regions", default=36, help="Of each photo: the most that `extract` keeps.")
@click.option("--size", default="small", help="The network.")
def main(folder: str, photos: int, regions: int, size: str) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        run_stage("index", time_indexing, Path(scratch), size, photos, regions)
        run_stage("update with no change", time_update, Path(scratch))
        run_stage("search", time_search, Path(scratch))


if __name__ == "__main__":
    main()
