"""Time the training step and the scoring code that the commands run."""

import json
import multiprocessing
import os
import resource
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from benchmark_workloads import SHAPES, draw_step

from ernie_vil.cli.main import run


def measure(
    workload: str, config: str, steps: int, seed: int, export: str | None
) -> dict[str, float]:
    """The median over `steps` batches, after one to warm up."""
    import ernie_vil.nn  # noqa: F401, I001  (tunes the process before Paddle is imported)
    from benchmark_tasks import Bench

    with tempfile.TemporaryDirectory() as folder:
        os.environ["ERNIE_VIL_CACHE"] = folder
        bench = Bench(
            Path(folder), config, [draw_step(workload, seed + i) for i in range(steps + 1)]
        )
        run_step, rates = bench.score(export) if export else getattr(bench, workload)(), []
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
@click.option("--float32", "export", flag_value="float32", help="Score with a float32 export.")
@click.option("--int8", "export", flag_value="int8", help="Score with an int8 export.")
def benchmark(
    workloads: tuple[str, ...],
    config: str,
    steps: int,
    seed: int,
    baseline: tuple[str, str] | None,
    export: str | None,
) -> None:
    """Print one JSON line for each workload, with its pairs per second."""
    if export and workloads != ("score",):
        raise click.UsageError(f"--{export} goes with the score workload alone.")
    mode = {"export": export} if export else {}
    for workload in workloads or SHAPES:
        if baseline:
            options = [
                "--steps",
                str(steps),
                "--seed",
                str(seed),
                *["--config", config] * (config != "base"),
            ]
            theirs = json.loads(subprocess.check_output([*baseline, *options, workload]))[
                "pairs_per_second"
            ]
        # A process for each workload, so that its peak memory is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result = process.submit(measure, workload, config, steps, seed, export).result()
        if baseline:
            result |= {"baseline": theirs, "ratio": round(result["pairs_per_second"] / theirs, 2)}
        click.echo(json.dumps({"workload": workload, **mode, **result}))


if __name__ == "__main__":
    run(benchmark)
