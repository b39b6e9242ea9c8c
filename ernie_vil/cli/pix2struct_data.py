"""`ernie-vil pix2struct make-data`: the pretraining data of Pix2Struct and MatCha."""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from ernie_vil.cli.options import option_group
from ernie_vil.cli.training import PATH
from ernie_vil.core.errors import InputError
from ernie_vil.core.runtime import thread_count

_PIXELS = click.IntRange(32, 4096)
_CHARACTERS = click.IntRange(8, 10_000)
_option = partial(click.option, show_default=True)

Command = Callable[..., Any]


@click.group("make-data")
def make_data() -> None:
    """Generate pretraining data: OUT/train and OUT/val, each with images and pairs.jsonl."""


def _writes_examples(build: Command) -> Command:
    """Turn a function that builds a generator into a command that writes its examples."""

    @_option("--out", type=PATH, required=True, help="A new folder.")
    @_option("--count", type=click.IntRange(1), default=1000, help="Training examples.")
    @_option("--val", type=click.IntRange(0), default=100, help="Held-out examples.")
    @_option("--seed", type=int, default=0, help="The same seed gives the same examples.")
    @wraps(build)
    def command(out: Path, count: int, val: int, seed: int, **options: Any) -> None:
        from ernie_vil.pix2struct.generators.writing import write_examples

        try:
            generator = build(hold_out=val > 0, **options)
        except ModuleNotFoundError as error:
            remedy = "In the project's folder, run: pip install '.[make-data]'"
            raise InputError(f"this needs the package {error.name}", remedy=remedy) from None
        write_examples(generator, out, train=count, val=val, seed=seed, workers=thread_count())
        click.echo(f"{click.format_filename(out)}: {count:,} to train on, {val:,} held out")

    return make_data.command()(command)


_draws_text = option_group(
    _option("--width", type=_PIXELS, default=640, help="Image width in pixels."),
    _option(
        "--font-sizes",
        "sizes",
        type=int,
        nargs=2,
        default=(12, 36),
        help="Smallest and largest, in pixels.",
    ),
    _option(
        "--font",
        "fonts",
        type=PATH,
        multiple=True,
        help="Use this font file, in place of the bundled ones. May be repeated.",
    ),
)


@_writes_examples
@click.argument("texts", type=PATH, nargs=-1, required=True)
@_option("--characters", type=_CHARACTERS, default=200, help="Longest passage.")
@_draws_text
def reading(texts: tuple[Path, ...], characters: int, hold_out: bool, **look: Any) -> object:
    """Passages of plain text files, drawn in random fonts and colours, to their text."""
    from ernie_vil.pix2struct.generators.lettering import Lettering
    from ernie_vil.pix2struct.generators.reading import Reading

    return Reading(texts, Lettering(**look), characters=characters, hold_out=hold_out)


@_writes_examples
@click.argument("folder", type=PATH)
@_option("--size", type=_PIXELS, nargs=2, default=(1024, 1024), help="Width and height.")
@_option("--characters", type=_CHARACTERS, default=300, help="Longest target.")
@_option("--chromium", metavar="PROGRAM", help="The browser, if it is not on PATH.")
@_option(
    "--sandbox/--no-sandbox", default=True, help="Use Chromium's sandbox. Root runs without it."
)
def screenshots(**options: Any) -> object:
    """Masked screenshots of the pages in a folder, to simplified HTML.

    A page can load files of FOLDER and nothing else, and its scripts do not run.
    """
    from ernie_vil.pix2struct.generators.screenshots import Screenshots

    return Screenshots(**options)


@_writes_examples
@_option(
    "--target", type=click.Choice(["table", "code"]), default="table", help="What the model writes."
)
@_option(
    "--kind", "kinds", multiple=True, help="Only this kind, such as stacked-bar. May be repeated."
)
@_option("--simple", is_flag=True, help="Three values in 96 x 96 pixels, for a tiny model.")
def charts(hold_out: bool, **options: Any) -> object:
    """Charts of many kinds, to their tables or their Matplotlib code."""
    from ernie_vil.pix2struct.generators.charts import Charts

    return Charts(**options)


@_writes_examples
@_option(
    "--questions",
    type=PATH,
    help="Draw these instead: CSV or JSONL with question, answer and maybe passage.",
)
@_draws_text
def maths(questions: Path | None, hold_out: bool, **look: Any) -> object:
    """Drawn maths questions, to their answers."""
    from ernie_vil.pix2struct.generators.lettering import Lettering
    from ernie_vil.pix2struct.generators.maths import Maths

    return Maths(Lettering(**look), questions, hold_out=hold_out)
