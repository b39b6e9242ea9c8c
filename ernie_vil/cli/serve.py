"""`ernie-vil serve`."""

import logging
import os
import sys
from pathlib import Path

import click

from ernie_vil.cli.training import PATH
from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.model_folder import find_model

logger = logging.getLogger(__name__)


@click.command()
@click.argument("source", type=PATH, required=False, metavar="[PHOTOS|INDEX]")
@click.option(
    "--model",
    "models",
    type=PATH,
    multiple=True,
    help="A model to serve in place of the ready one. May be repeated.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 picks a free port.",
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="Also accept requests for this host name.",
)
@click.option("--charts", is_flag=True, help="Read the tables of charts, with google/deplot.")
@click.option("--chart-model", metavar="NAME", help="Read charts with this model instead.")
@click.option("--fast", is_flag=True, help="Read charts in int8 on a CPU, or bf16 on a GPU.")
@click.option(
    "--open/--no-open",
    "opens",
    default=None,
    help="Open the page in a browser.  [default: when run from a desktop's terminal]",
)
def serve(
    source: Path | None,
    models: tuple[Path, ...],
    host: str,
    port: int,
    hosts: tuple[str, ...],
    charts: bool,
    chart_model: str | None,
    fast: bool,
    opens: bool | None,
) -> None:
    """Serve a page and a JSON API, and print their address.

    The page searches an INDEX, or a folder of PHOTOS, which is first indexed into the cache. It
    also answers questions about a photo, finds things in it and fills in its captions. With
    --charts it reads the tables of charts.
    """
    if fast and not (charts or chart_model):
        raise click.UsageError("--fast is for --charts.")
    _check_paths(source, [*map(str, models), *filter(None, [chart_model])])
    from ernie_vil.app.web.guard import Limits
    from ernie_vil.app.web.library import Library
    from ernie_vil.app.web.routes import create_app
    from ernie_vil.app.web.server import listen, serve_until_stopped, url_of, warm_up
    from ernie_vil.pix2struct.reader import DEPLOT, Pix2Struct

    with listen(host, port) as listener:
        reader = None
        if charts or chart_model:
            logger.info(f"Loading {chart_model or DEPLOT}, to read charts.")
            reader = Pix2Struct.load(chart_model or DEPLOT, fast=fast)
        library = Library.open(source, models, Limits(), reader)
        warm_up(library)
        app = create_app(library, [host, *hosts])
        click.echo(url_of(listener))
        if _at_a_desktop() if opens is None else opens:
            click.launch(url_of(listener))
        serve_until_stopped(app, listener)


def _check_paths(source: Path | None, models: list[str]) -> None:
    """Before Paddle is imported, and before one model loads only for the next to be missing."""
    if source and not source.is_dir():
        problem = "not a folder" if source.exists() else "no such folder"
        raise InputError(problem, source, remedy="Give a folder of photos, or an index.")
    for model in models:
        if not hub.is_name(model):
            find_model(Path(model))


def _at_a_desktop() -> bool:
    """Without a display, a text browser might take over the terminal."""
    has_display = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    return sys.stdout.isatty() and bool(has_display) and "SSH_CONNECTION" not in os.environ
