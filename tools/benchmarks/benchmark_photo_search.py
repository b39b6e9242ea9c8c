"""Time `ernie-vil index` and `search` beside a Transformers script, as whole processes.

    python tools/benchmarks/benchmark_photo_search.py PHOTOS --peer "PYTHON siglip_baseline.py"

The peer takes `photos FOLDER OUT.npz` and `search OUT.npz TEXT`. Downloads and conversions are
done before the timing. Prints one JSON line for each job.
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from PIL import Image

QUERY = "a brown dog jumping into a lake"
OURS = [sys.executable, "-m", "ernie_vil"]


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def report(job: str, ours: float, peer: float) -> None:
    figures = {"ours_seconds": ours, "peer_seconds": peer, "ratio": peer / ours}
    click.echo(json.dumps({"job": job, **{key: round(x, 2) for key, x in figures.items()}}))


def write_large(photos: list[Path], folder: Path) -> None:
    """Enlarged to 4,000 x 3,000, with grain, so that the files are as large as a phone's."""
    folder.mkdir()
    grain = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 1), np.int16)
    for photo in photos:
        pixels = np.asarray(Image.open(photo).convert("RGB").resize((4000, 3000))) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            folder / f"{photo.stem}.jpg", quality=90
        )


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--peer", required=True, help="The command that runs the other program.")
@click.option("--large", default=48, help="How many 12-megapixel photos to time too.")
@click.option("--out", type=Path, help="Keep the index and the peer's vectors in this new folder.")
def main(photos: Path, peer: str, large: int, out: Path | None) -> None:
    other, files = shlex.split(peer), sorted(photos.iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        out = out or Path(scratch)
        seconds(*OURS, "index", files[0], "--out", out / "warm")
        seconds(*OURS, "search", out / "warm", QUERY)
        report(
            f"index {len(files)} photos",
            seconds(*OURS, "index", photos, "--out", out / "index"),
            seconds(*other, "photos", photos, out / "peer.npz"),
        )
        turns = [
            (
                seconds(*OURS, "search", out / "index", QUERY),
                seconds(*other, "search", out / "peer.npz", QUERY),
            )
            for _ in range(3)
        ]
        report("one search", *map(statistics.median, zip(*turns, strict=True)))
        if large:
            write_large(files[:large], folder := Path(scratch, "large"))
            report(
                f"index {large} photos of 12 megapixels",
                seconds(*OURS, "index", folder, "--out", Path(scratch, "large-index")),
                seconds(*other, "photos", folder, Path(scratch, "large.npz")),
            )


if __name__ == "__main__":
    main()
