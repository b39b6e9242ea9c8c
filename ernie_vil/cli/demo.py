"""`ernie-vil demo`."""

import sys
from pathlib import Path

import click

from ernie_vil.cli.training import PATH, show_metrics


@click.command()
@click.option(
    "--out", type=PATH, default=Path("runs/demo"), show_default=True, help="The folder to fill."
)
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
def demo(out: Path, overrides: tuple[str, ...]) -> None:
    """Run the whole pipeline on generated scenes, offline."""
    from ernie_vil.app.demo import run_demo
    from ernie_vil.engine.processes import launch_if_needed

    launch_if_needed(sys.argv[1:])
    show_metrics(run_demo(out, overrides), out)
