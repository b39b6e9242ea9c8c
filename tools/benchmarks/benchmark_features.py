"""Time importing a generated TSV, reading from it, and opening a store of millions of images.

    python tools/benchmarks/benchmark_features.py FOLDER [--gigabytes 5] [--images 4000000]

Prints one JSON line per stage. Each runs in a fresh process, so that its peak memory is its own.
"""

import base64
import json
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np

from ernie_vil.data import shard
from ernie_vil.data.feature_import import import_features
from ernie_vil.data.features import FeatureIdentity, open_features
from ernie_vil.data.store import StoreWriter

Figures = dict[str, float]


def write_tsv(path: Path, gigabytes: float) -> None:
    """Anderson's layout, with 36 regions of 2,048 values, half of them zero as after a ReLU."""
    random = np.random.default_rng(0)
    boxes = base64.b64encode(random.uniform(0, 480, (36, 4)).astype("f").tobytes())
    arrays = random.normal(size=(64, 36, 2048)).clip(0).astype("f")
    features = [base64.b64encode(array.tobytes()) for array in arrays]
    with path.open("wb") as file:
        for number in range(int(gigabytes * 1e9 / len(features[0])) + 1):
            file.write(b"%d\t640\t480\t36\t%s\t%s\r\n" % (number, boxes, features[number % 64]))


def photo_name(number: int) -> str:
    return f"{number // 10_000:05}/{number:09}.jpg"


def write_store(path: Path, images: int, regions: int, feature_size: int) -> Figures:
    arrays: dict[str, np.ndarray] = {
        "boxes": np.ones((regions, 4), np.float32),
        "features": np.ones((regions, feature_size), np.float16),
    }
    with StoreWriter(path, FeatureIdentity(feature_size=feature_size)) as writer:
        for number in range(images):
            writer.add_row(shard.Row(photo_name(number), "", (640, 480), number, arrays))
    return {}


def time_import(tsv: Path, out: Path) -> Figures:
    seconds = _seconds(lambda: import_features([tsv], out))
    return {"megabytes_per_second": tsv.stat().st_size / 1e6 / seconds}


def time_reading(path: Path) -> Figures:
    first_open = _seconds(lambda: open_features([path]))
    second_open = _seconds(lambda: open_features([path]))
    source = open_features([path])
    positions = np.random.default_rng(0).permutation(len(source)).tolist()
    seconds = _seconds(lambda: sum(len(source.read(one).boxes) for one in positions))
    return {
        "first_open_seconds": first_open,
        "second_open_seconds": second_open,
        "microseconds_per_image": seconds / len(source) * 1e6,
    }


def time_opening(path: Path) -> Figures:
    return {"seconds": _seconds(lambda: open_features([path]).fingerprint)}


def time_finding(path: Path, bare: bool) -> Figures:
    source = open_features([path])
    names = [name[6:-4] if bare else name for name in source.image_ids()]
    return {"seconds": _seconds(lambda: source.find(names))}


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _measured(stage: Callable[..., Figures], *arguments: object) -> Figures:
    figures = stage(*arguments)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return {**figures, "cpu_seconds": cpu_seconds, "peak_megabytes": usage.ru_maxrss / 1024}


def run_stage(name: str, stage: Callable[..., Figures], *arguments: object) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        figures = process.submit(_measured, stage, *arguments).result()
    click.echo(json.dumps({"stage": name} | {key: round(figures[key], 2) for key in figures}))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--gigabytes", default=5.0, help="Size of the TSV. FOLDER needs twice this free.")
@click.option("--images", default=4_000_000, help="Images in the store that is opened.")
def main(folder: str, gigabytes: float, images: int) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        os.environ["ERNIE_VIL_CACHE"] = scratch
        tsv, imported, usual, many = (
            Path(scratch, name) for name in ("a.tsv", "a.h5", "b.h5", "c.h5")
        )
        write_tsv(tsv, gigabytes)
        run_stage("import the TSV", time_import, tsv, imported)
        run_stage("read the TSV", time_reading, tsv)
        run_stage("read its store", time_reading, imported)
        run_stage("write 20 x 768", write_store, usual, 5000, 20, 768)
        run_stage("read 20 x 768", time_reading, usual)
        run_stage("write many", write_store, many, images, 1, 1)
        run_stage("open many", time_opening, many)
        run_stage("find many by id", time_finding, many, False)
        run_stage("find many without folder or extension", time_finding, many, True)


if __name__ == "__main__":
    main()
