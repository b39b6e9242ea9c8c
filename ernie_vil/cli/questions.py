"""`ernie-vil ask` and `ernie-vil ground`: one text about one photo."""

import json
import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ernie_vil.cli.training import PATH
from ernie_vil.core.files import require_file

if TYPE_CHECKING:
    from ernie_vil.app.results import Calibrated

logger = logging.getLogger(__name__)
Command = Callable[..., None]
json_option = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
min_probability_option = click.option(
    "--min-probability",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="P",
    help="Leave out results that are less likely.",
)


def checked_photo(_: click.Context, __: click.Parameter, photo: str | None) -> str | None:
    """Refuse a file past the pixel limit now, not after the seconds that loading a model takes."""
    if photo and os.path.isfile(photo):
        from ernie_vil.formats.photos import require_pixel_limit

        require_pixel_limit(Path(photo))
    return photo


def require_photo(photo: str, features: Path | None) -> None:
    """Report a wrong path before the seconds that loading a model takes."""
    if features is None:
        require_file(Path(photo), "Give a photo's file, or its id with --features.")


def top_option(default: int) -> Callable[[Command], Command]:
    return click.option(
        "--top",
        type=click.IntRange(1),
        default=default,
        show_default=True,
        help="How many results to print.",
    )


def about_a_photo(command: Command) -> Command:
    for option in (
        json_option,
        min_probability_option,
        click.option("--features", type=PATH, help="A store, TSV or LMDB that holds --photo."),
        click.option(
            "--photo",
            required=True,
            callback=checked_photo,
            help="A photo's file, or its id in --features.",
        ),
        click.option(
            "--model",
            type=PATH,
            help="A model, run folder, hub name or release.  [default: the ready model]",
        ),
    ):
        command = option(command)
    return command


def echo_row(score: float, subject: object, probability: float | None = None) -> None:
    """Control characters in a name or caption would break the line, or drive the terminal."""
    shown = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", click.format_filename(str(subject)))
    click.echo(f"{score:.3f}\t{shown}" + ("" if probability is None else f"\t{probability:.3f}"))


def doubt(results: Sequence["Calibrated"], what: str) -> None:
    """Say so when even the best result is probably wrong."""
    if not results:
        logger.warning(f"No {what} is that likely.")
    elif (best := results[0].probability) is not None and best < 0.5:
        logger.warning(f"Even the best {what} is unlikely: its probability is {best:.2f}.")


@click.command()
@click.argument("question")
@about_a_photo
@top_option(5)
@click.option("--answers", type=PATH, help="The answer list of a release: trainval_label2ans.pkl.")
def ask(
    question: str,
    model: Path | None,
    photo: str,
    features: Path | None,
    answers: Path | None,
    top: int,
    min_probability: float,
    as_json: bool,
) -> None:
    """Answer a question about a photo.

    Prints a score from 0 to 1, an answer and its probability on each line, best first.
    """
    require_photo(photo, features)
    from ernie_vil.app.api import load
    from ernie_vil.app.results import at_least

    loaded = load(model, features=features, answers=answers)
    found = at_least(loaded.answer(question, photo, top=top), min_probability, loaded.folder)
    for answer in found:
        if as_json:
            click.echo(json.dumps(asdict(answer)))
        else:
            echo_row(answer.score, answer.text, answer.probability)
    doubt(found, "answer")


@click.command()
@click.argument("phrase")
@about_a_photo
@top_option(1)
@click.option("--draw", type=PATH, help="Draw the boxes on the photo, in a .png, .jpg or .svg.")
def ground(
    phrase: str,
    model: Path | None,
    photo: str,
    features: Path | None,
    top: int,
    min_probability: float,
    as_json: bool,
    draw: Path | None,
) -> None:
    """Find what a phrase refers to.

    Prints a score from 0 to 1 and a box, x1 y1 x2 y2 in pixels, on each line, best first. A
    calibrated model adds the probability that the phrase is true of the box.
    """
    require_photo(photo, features)
    from ernie_vil.app.api import load
    from ernie_vil.app.pictures.boxes import backdrop, grounding_picture
    from ernie_vil.app.pictures.canvas import require_picture_name
    from ernie_vil.app.results import at_least

    if draw:
        require_picture_name(draw, Path(photo))
    loaded = load(model, features=features)
    loaded.require("refcoco")
    regions = loaded.objects(photo)
    groundings = at_least(loaded.ground(phrase, regions, top=top), min_probability, loaded.folder)
    if draw:
        grounding_picture(backdrop(photo), regions, phrase, groundings).save(draw)
    for found in groundings:
        if as_json:
            click.echo(json.dumps(asdict(found)))
        else:
            echo_row(
                found.score, " ".join(f"{corner:.0f}" for corner in found.box), found.probability
            )
    doubt(groundings, "box")
