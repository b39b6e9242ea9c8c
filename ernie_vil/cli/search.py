"""`ernie-vil index` and `ernie-vil search`."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import click

from ernie_vil.cli.extract import list_skipped
from ernie_vil.cli.questions import checked_photo, echo_row, json_option, top_option
from ernie_vil.cli.training import PATH


@click.command()
@click.argument("source", type=PATH, required=False)
@click.option("--out", type=PATH, required=True, metavar="INDEX", help="The index's folder.")
@click.option("--model", type=PATH, help="A model folder or run folder.")
@click.option("--photos", type=PATH, help="When SOURCE is a store, the folder of its photos.")
@click.option("--captions", type=PATH, help="A caption file, to search by photo.")
@click.option("--drop-captions", is_flag=True, help="Take the captions out of the index.")
@click.option("--rebuild", is_flag=True, help="Move to another model. Features are kept.")
@click.option("--prune", is_flag=True, help="Drop missing photos even if they are most of them.")
def index(
    source: Path | None,
    out: Path,
    model: Path | None,
    photos: Path | None,
    captions: Path | None,
    **flags: bool,
) -> None:
    """Make photos searchable.

    SOURCE is a folder of photos or a feature store. Run the command again, with --out alone if
    nothing has moved, to follow photos and captions that were added, replaced or removed.
    """
    from ernie_vil.app.indexing import update_index

    update = update_index(out, source, model, photos=photos, captions=captions, **flags)
    list_skipped(update.skipped, out / "index_skipped.csv")
    click.echo(
        f"{click.format_filename(out)}: {update.photos:,} photos and {update.captions:,} captions; "
        f"{update.encoded:,} photos added, {update.removed:,} removed, "
        f"{len(update.skipped):,} skipped"
    )


@click.command()
@click.argument("folder", type=PATH, metavar="INDEX")
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option(
    "--photo",
    callback=checked_photo,
    help="Find captions for this file, or for this id in the index.",
)
@click.option("--model", type=PATH, help="The index's model, if it has moved.")
@top_option(10)
@click.option(
    "--rerank",
    type=click.IntRange(0),
    help="Candidates that the co-layers score, at least --top; 0 for none.  [default: 16]",
)
@json_option
def search(
    folder: Path,
    words: tuple[str, ...],
    photo: str | None,
    model: Path | None,
    top: int,
    rerank: int | None,
    as_json: bool,
) -> None:
    """Find photos for a text, or captions for a photo.

    Prints a score and a photo or caption on each line, best first.
    """
    if bool(words) == (photo is not None):
        raise click.UsageError("Give a text to find photos, or --photo to find captions.")
    from ernie_vil.app.index import RERANK, Index

    opened, rerank = Index(folder, model), RERANK if rerank is None else rerank
    if photo is None:
        hits = opened.search(" ".join(words), top=top, rerank=rerank)
    else:
        image = Path(photo) if os.path.isfile(photo) else photo
        hits = opened.search_captions(image, top=top, rerank=rerank)
    for hit in hits:
        file = opened.photo_folder and opened.photo_folder / hit.photo
        if as_json:
            click.echo(json.dumps(asdict(hit)))
        else:
            echo_row(hit.score, hit.caption or (file if file and file.is_file() else hit.photo))
