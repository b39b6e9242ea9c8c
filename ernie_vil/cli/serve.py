"""`ernie-vil serve`."""

from pathlib import Path

import click

from ernie_vil.cli.training import PATH


@click.command()
@click.argument("index", type=PATH, required=False)
@click.option("--model", "models", type=PATH, multiple=True, help="A model. May be repeated.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks one."
)
@click.option(
    "--allow-host", "hosts", multiple=True, metavar="NAME", help="Answer to this name too."
)
@click.option("--charts", is_flag=True, help="Read the tables of charts, with google/deplot.")
@click.option("--chart-model", metavar="NAME", help="Do that with another hub name or folder.")
@click.option("--fast", is_flag=True, help="Read charts in int8 on a CPU, or bf16 on a GPU.")
def serve(
    index: Path | None,
    models: tuple[Path, ...],
    host: str,
    port: int,
    hosts: tuple[str, ...],
    charts: bool,
    chart_model: str | None,
    fast: bool,
) -> None:
    """Serve a page and a JSON API, and print their address.

    It parses captions, searches INDEX, and does what the models' heads allow: questions,
    grounding and cloze. With --charts it reads the tables of charts.
    """
    if fast and not (charts or chart_model):
        raise click.UsageError("--fast is for --charts.")
    from ernie_vil.app.web.guard import Limits
    from ernie_vil.app.web.library import Library
    from ernie_vil.app.web.routes import create_app
    from ernie_vil.app.web.server import listen, serve_until_stopped, url_of, warm_up
    from ernie_vil.pix2struct.reader import DEPLOT, Pix2Struct

    with listen(host, port) as listener:
        reader = (
            Pix2Struct.load(chart_model or DEPLOT, fast=fast) if charts or chart_model else None
        )
        library = Library.open(index, models, Limits(), reader)
        warm_up(library)
        app = create_app(library, [host, *hosts])
        click.echo(url_of(listener))
        serve_until_stopped(app, listener)
