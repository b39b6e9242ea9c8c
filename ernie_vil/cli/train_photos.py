"""`ernie-vil train-photos`."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from ernie_vil.cli.training import PATH


@click.command()
@click.argument("photos", type=PATH)
@click.argument("captions", type=PATH)
@click.argument("overrides", nargs=-1, metavar="[[STAGE:]KEY=VALUE]...")
@click.option("--out", type=PATH, required=True, help="The folder to fill.")
@click.option("--init", type=PATH, help="Go on from this trained model, with its extractor.")
@click.option(
    "--held-out",
    type=click.IntRange(2),
    help="Photos kept out of training.  [default: a tenth to a fifth, at most 1,000]",
)
def train_photos(
    photos: Path,
    captions: Path,
    overrides: tuple[str, ...],
    out: Path,
    init: Path | None,
    held_out: int | None,
) -> None:
    """Train on your own photos, measure recall on some that are held out, and index them all.

    The stages are extract, align, pretrain and retrieval. A setting without a stage applies to
    the last three. The same command again resumes.
    """
    from ernie_vil.app.own_photos import train_on_photos
    from ernie_vil.core.files import write_json
    from ernie_vil.engine.processes import launch_if_needed, rank

    launch_if_needed(sys.argv[1:])
    metrics = train_on_photos(photos, captions, out, overrides, init=init, held_out=held_out)
    if rank() == 0:
        write_json(out / "metrics.json", metrics)
        click.echo(_summary(metrics))


def _summary(metrics: dict[str, Any]) -> str:
    rows = {"By chance": "_by_chance", "Before": "_before", "After": ""}
    lines = [
        f"Finding {metrics['photos']:,} held-out photos by their captions, "
        f"among all {metrics['ranked_among']:,}:",
        f"{'':10}{'R@1':>7}{'R@5':>7}{'R@10':>7}",
        *(
            f"{name:10}" + "".join(f"{value:7.1f}" for value in recall.values())
            for name, suffix in rows.items()
            if (recall := metrics.get(f"image_retrieval{suffix}"))
        ),
    ]
    if metrics["chosen"] == "start":
        lines.append(
            "Training brought no clear gain, so the model is the one that it started from."
        )
    search = shlex.join(["ernie-vil", "search", metrics["index"], "a few words"])
    return "\n".join([*lines, f"The model is {metrics['model']}. Search with: {search}"])
