"""Time writing a retrieval result of Flickr30k's size, and `get_recall.py` on it."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from ernie_vil.cli.main import run
from ernie_vil.formats.retrieval_results import write_scores


@click.command()
@click.option("--images", default=1000, show_default=True, help="Each has five captions.")
def benchmark_recall(images: int) -> None:
    """Print one JSON line. The time of `get_recall.py` includes starting Python."""
    scores = np.random.default_rng(0).standard_normal((5 * images, images), dtype=np.float32)
    image_ids = [str(1_000_000_000 + image) for image in range(images)]
    sentence_ids = [str(sentence) for sentence in range(len(scores))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scores.tsv"
        start = time.perf_counter()
        write_scores(path, scores, image_ids, sentence_ids, np.arange(len(scores)) // 5)
        written = time.perf_counter()
        script = Path(__file__).parents[1] / "get_recall.py"
        subprocess.run([sys.executable, script, path], check=True, stdout=subprocess.DEVNULL)
        scored = time.perf_counter()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    report = {
        "rows": scores.size,
        "write_seconds": round(written - start, 2),
        "get_recall_seconds": round(scored - written, 2),
        "get_recall_cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "get_recall_peak_mb": usage.ru_maxrss // 1024,
    }
    click.echo(json.dumps(report))


if __name__ == "__main__":
    run(benchmark_recall)
