"""`ernie-vil train-photos`."""

import logging
import shlex
import sys
from pathlib import Path

import click

from ernie_vil.cli.training import PATH, show_metrics

logger = logging.getLogger(__name__)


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
    """Train on your own photos, and measure recall on some that are held out.

    The stages are extract, align, pretrain and retrieval. A setting without a stage applies to
    the last three. The same command again resumes.
    """
    from ernie_vil.app.own_photos import train_on_photos
    from ernie_vil.engine.processes import launch_if_needed

    launch_if_needed(sys.argv[1:])
    metrics = train_on_photos(photos, captions, out, overrides, init=init, held_out=held_out)
    show_metrics(metrics, out)
    words = [out / "features.h5", "--photos", photos, "--captions", captions]
    words += ["--model", metrics["model"], "--out", out / "index"]
    logger.info(f"To search the photos, first run: ernie-vil index {shlex.join(map(str, words))}")
