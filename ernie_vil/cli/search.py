"""`ernie-vil index` and `ernie-vil search`."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import click

from ernie_vil.cli.extract import list_skipped
from ernie_vil.cli.questions import (
    checked_photo,
    doubt,
    echo_row,
    json_option,
    min_probability_option,
    top_option,
)
from ernie_vil.cli.training import PATH


@click.command()
@click.argument("source", type=PATH, required=False)
@click.option("--out", type=PATH, required=True, metavar="INDEX", help="The index's folder.")
@click.option(
    "--model", type=PATH, help="A model, run folder or hub name.  [default: the ready model]"
)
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
@click.option(
    "--like",
    callback=checked_photo,
    metavar="PHOTO",
    help="Find photos like this file, or like this id in the index.",
)
@click.option("--model", type=PATH, help="The index's model, if it has moved.")
@top_option(10)
@click.option(
    "--rerank",
    type=click.IntRange(0),
    help="Candidates that the co-layers score, at least --top; 0 for none.  [default: 16]",
)
@min_probability_option
@json_option
def search(
    folder: Path,
    words: tuple[str, ...],
    photo: str | None,
    like: str | None,
    model: Path | None,
    top: int,
    rerank: int | None,
    min_probability: float,
    as_json: bool,
) -> None:
    """Find photos for a text or like a photo, or captions for a photo.

    Prints a score and a photo or caption on each line, best first. A calibrated model adds the
    probability that the text describes the photo.
    """
    if [bool(words), photo is not None, like is not None].count(True) != 1:
        raise click.UsageError("Give a text or --like to find photos, or --photo to find captions.")
    if like is not None and min_probability:
        raise click.UsageError("Similar photos have no probability. Leave out --min-probability.")
    from ernie_vil.app.index import RERANK, Index

    opened, rerank = Index(folder, model), RERANK if rerank is None else rerank
    if like is not None:
        hits = opened.search_similar(_file_or_id(like), top=top)
    elif photo is not None:
        image = _file_or_id(photo)
        hits = opened.search_captions(
            image, top=top, rerank=rerank, min_probability=min_probability
        )
    else:
        hits = opened.search(
            " ".join(words), top=top, rerank=rerank, min_probability=min_probability
        )
    for hit in hits:
        file = opened.photo_folder and opened.photo_folder / hit.photo
        if as_json:
            click.echo(json.dumps(asdict(hit)))
        else:
            subject = hit.caption or (file if file and file.is_file() else hit.photo)
            echo_row(hit.score, subject, hit.probability)
    doubt(hits, "match")


def _file_or_id(photo: str) -> Path | str:
    return Path(photo) if os.path.isfile(photo) else photo
