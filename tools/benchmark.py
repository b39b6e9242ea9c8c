"""Time the training step and the scoring code that the commands run."""

import json
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from ernie_vil.cli.main import run

sys.path.append(str(Path(__file__).with_name("benchmarks")))
from benchmark_workloads import SHAPES, draw_step


def measure(
    workload: str, config: str, steps: int, seed: int, mode: str | None
) -> dict[str, float]:
    """The median over `steps` batches, after one to warm up."""
    import ernie_vil.nn  # noqa: F401, I001  (tunes the process before Paddle is imported)
    from benchmark_tasks import Bench

    with tempfile.TemporaryDirectory() as folder:
        os.environ["ERNIE_VIL_CACHE"] = folder
        batches = [draw_step(workload, seed + step) for step in range(steps + 1)]
        bench = Bench(Path(folder), config, batches, data_only=mode == "data")
        run_step = bench.score(mode) if workload == "score" else getattr(bench, workload)()
        rates = []
        for step in range(steps + 1):
            start = time.perf_counter()
            pairs = run_step(step)
            rates.append(pairs / (time.perf_counter() - start))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {"pairs_per_second": round(statistics.median(rates[1:]), 3), "peak_gib": round(peak, 1)}


@click.command()
@click.argument("workloads", nargs=-1, type=click.Choice(list(SHAPES)))
@click.option("--config", default="base", show_default=True, help="A network's size or JSON file.")
@click.option("--steps", type=click.IntRange(1), default=3, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--baseline",
    nargs=2,
    metavar="PYTHON SCRIPT",
    help="Run this PyTorch baseline before each workload, and print the ratio.",
)
@click.option("--float32", "mode", flag_value="float32", help="Score with a float32 export.")
@click.option("--int8", "mode", flag_value="int8", help="Score with an int8 export.")
@click.option("--data", "mode", flag_value="data", help="Time only what a data worker does.")
def benchmark(
    workloads: tuple[str, ...],
    config: str,
    steps: int,
    seed: int,
    baseline: tuple[str, str] | None,
    mode: str | None,
) -> None:
    """Print one JSON line for each workload, with its pairs per second."""
    workloads = workloads or tuple(name for name in SHAPES if mode != "data" or name != "score")
    if mode and any((workload == "score") == (mode == "data") for workload in workloads):
        raise click.UsageError(
            "--float32 and --int8 go with score alone, and --data with the rest."
        )
    options = [f"--steps={steps}", f"--seed={seed}", *[f"--config={config}"] * (config != "base")]
    for workload in workloads:
        if baseline:
            printed = subprocess.check_output([*baseline, *options, workload])
            theirs = json.loads(printed)["pairs_per_second"]
        # A process for each workload, so that its peak memory is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result = process.submit(measure, workload, config, steps, seed, mode).result()
        if baseline:
            result |= {"baseline": theirs, "ratio": round(result["pairs_per_second"] / theirs, 2)}
        click.echo(json.dumps({"workload": workload, **({"mode": mode} if mode else {}), **result}))


if __name__ == "__main__":
    run(benchmark)
