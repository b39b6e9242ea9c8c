"""`ernie-vil report`."""

import sys
from pathlib import Path
from typing import Any

import click

from ernie_vil.cli.training import PATH


@click.command()
@click.argument("run", type=PATH)
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--out", type=PATH, help="The page.  [default: RUN/report.html]")
@click.option("--split", help="The split to evaluate on.  [default: the validation split]")
@click.option("--photos", type=PATH, help="The split's photos, to show beside the errors.")
@click.option(
    "--errors",
    type=click.IntRange(1, 500),
    default=12,
    show_default=True,
    help="How many errors of each kind.",
)
@click.option("--evaluate/--no-evaluate", default=True, help="--no-evaluate reads no data.")
def report(run: Path, overrides: tuple[str, ...], out: Path | None, **options: Any) -> None:
    """Write one HTML file about a run: settings, curves, metrics and the worst errors.

    KEY=VALUE changes a saved setting for the evaluation, such as data.root. Prints the file's name.
    """
    from ernie_vil.app.report.page import write_report
    from ernie_vil.engine.processes import launch_if_needed

    if options["evaluate"]:
        launch_if_needed(sys.argv[1:])
    click.echo(click.format_filename(write_report(run, out, overrides, **options)))
