"""`ernie-vil score` and `ernie-vil embed`."""

from pathlib import Path

import click

from ernie_vil.cli.extract import list_skipped
from ernie_vil.cli.training import PATH

_model_option = click.option(
    "--model", type=PATH, help="A model, run folder or hub name.  [default: the ready model]"
)


@click.command()
@click.argument("pairs", type=PATH)
@click.option("--photos", type=PATH, required=True, metavar="DIR", help="The folder of photos.")
@click.option("--out", type=PATH, required=True, metavar="FILE.csv", help="The file to write.")
@_model_option
def score(pairs: Path, photos: Path, out: Path, model: Path | None) -> None:
    """Score how well each caption of a file describes its photo.

    PAIRS is a caption file, such as a table with the columns `image` and `caption`. Its rows are
    written in order, with `score` and `probability` added. Run the same command again to continue
    after an interruption.
    """
    from ernie_vil.app.bulk_scores import score_file

    outcome = score_file(pairs, photos, out, model)
    _report(out, outcome.skipped, f"{outcome.written:,} scored, {outcome.left_out:,} left empty")


@click.command()
@click.argument("source", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="FILE.npz", help="The file to write.")
@click.option("--column", help="The table's column of texts.  [default: caption or text]")
@_model_option
def embed(source: Path, out: Path, column: str | None, model: Path | None) -> None:
    """Write a unit vector for each photo or text.

    SOURCE is a folder of photos, a file with one text on each line, or a table. Run the same
    command again to continue after an interruption.
    """
    from ernie_vil.app.bulk_vectors import embed_photos, embed_texts, holds_photos

    if not holds_photos(source):
        outcome = embed_texts(source, out, model, column)
    elif column:
        raise click.UsageError("Photos have no columns. Leave out --column.")
    else:
        outcome = embed_photos(source, out, model)
    _report(out, outcome.skipped, f"{outcome.written:,} vectors, {outcome.left_out:,} left out")


def _report(out: Path, skipped: dict[str, str], counts: str) -> None:
    list_skipped(dict(sorted(skipped.items())), out.with_name(f"{out.name}.skipped.csv"))
    click.echo(f"{click.format_filename(out)}: {counts}")
