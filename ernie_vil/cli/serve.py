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
def serve(
    index: Path | None, models: tuple[Path, ...], host: str, port: int, hosts: tuple[str, ...]
) -> None:
    """Serve a page and a JSON API, and print their address.

    It parses captions, searches INDEX, and does what the models' heads allow: questions,
    grounding and cloze.
    """
    from ernie_vil.app.web.guard import Limits
    from ernie_vil.app.web.library import Library
    from ernie_vil.app.web.routes import create_app
    from ernie_vil.app.web.server import listen, serve_until_stopped, url_of, warm_up

    with listen(host, port) as listener:
        library = Library.open(index, models, Limits())
        warm_up(library)
        app = create_app(library, [host, *hosts])
        click.echo(url_of(listener))
        serve_until_stopped(app, listener)
