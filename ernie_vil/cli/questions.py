"""`ernie-vil ask` and `ernie-vil ground`: one text about one photo."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import click

from ernie_vil.cli.training import PATH

Command = Callable[..., None]
json_option = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")


def checked_photo(_: click.Context, __: click.Parameter, photo: str | None) -> str | None:
    """Refuse a file past the pixel limit now, not after the seconds that loading a model takes."""
    if photo and os.path.isfile(photo):
        from ernie_vil.formats.photos import require_pixel_limit

        require_pixel_limit(Path(photo))
    return photo


def top_option(default: int) -> Callable[[Command], Command]:
    return click.option(
        "--top", type=click.IntRange(1), default=default, show_default=True, help="Results."
    )


def about_a_photo(command: Command) -> Command:
    for option in (
        json_option,
        click.option("--features", type=PATH, help="A store, TSV or LMDB that holds --photo."),
        click.option(
            "--photo",
            required=True,
            callback=checked_photo,
            help="A photo's file, or its id in --features.",
        ),
        click.option("--model", type=PATH, required=True, help="A model, run folder or release."),
    ):
        command = option(command)
    return command


def echo_row(score: float, subject: object) -> None:
    """Control characters in a name or caption would break the line, or drive the terminal."""
    shown = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", click.format_filename(str(subject)))
    click.echo(f"{score:.3f}\t{shown}")


@click.command()
@click.argument("question")
@about_a_photo
@top_option(5)
@click.option("--answers", type=PATH, help="The answer list of a release: trainval_label2ans.pkl.")
def ask(
    question: str,
    model: Path,
    photo: str,
    features: Path | None,
    answers: Path | None,
    top: int,
    as_json: bool,
) -> None:
    """Answer a question about a photo, with a model fine-tuned on VQA.

    Prints a score from 0 to 1 and an answer on each line, best first.
    """
    from ernie_vil.app.api import load

    for answer in load(model, features=features, answers=answers).answer(question, photo, top=top):
        if as_json:
            click.echo(json.dumps(asdict(answer)))
        else:
            echo_row(answer.score, answer.text)


@click.command()
@click.argument("phrase")
@about_a_photo
@top_option(1)
@click.option("--draw", type=PATH, help="Draw the boxes on the photo, in a .png, .jpg or .svg.")
def ground(
    phrase: str,
    model: Path,
    photo: str,
    features: Path | None,
    top: int,
    as_json: bool,
    draw: Path | None,
) -> None:
    """Find what a phrase refers to, with a model fine-tuned on referring expressions.

    Prints a score from 0 to 1 and a box, x1 y1 x2 y2 in pixels, on each line, best first.
    """
    from ernie_vil.app.api import load
    from ernie_vil.app.pictures.boxes import backdrop, grounding_picture
    from ernie_vil.app.pictures.canvas import require_picture_name

    if draw:
        require_picture_name(draw, Path(photo))
    loaded = load(model, features=features)
    loaded.require("refcoco")
    regions = loaded.regions(photo)
    groundings = loaded.ground(phrase, regions, top=top)
    if draw:
        grounding_picture(backdrop(photo), regions, phrase, groundings).save(draw)
    for found in groundings:
        if as_json:
            click.echo(json.dumps(asdict(found)))
        else:
            echo_row(found.score, " ".join(f"{corner:.0f}" for corner in found.box))
