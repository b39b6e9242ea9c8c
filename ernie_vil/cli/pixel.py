"""`ernie-vil pixel`: a language model that reads rendered text."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ernie_vil.cli.options import model_option, print_json
from ernie_vil.cli.training import PATH, prints_scores, train_command
from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError

if TYPE_CHECKING:
    from ernie_vil.pixel import Model

_LINES_AT_ONCE = 1024

_fallbacks = click.option(
    "--font", "fonts", multiple=True, metavar="FONT", help="A font to try after the model's own."
)
_picture = click.option("--out", type=PATH, required=True, help="The picture, a PNG file.")
_result_file = click.option(
    "--out", type=PATH, help="Write CoNLL-U, CoNLL, GLUE's TSV or SQuAD's JSON with the results."
)


@click.group()
def pixel() -> None:
    """Read text as pixels with PIXEL: render, pretrain, tag, classify, answer, parse."""


@pixel.command()
@click.argument("text")
@_picture
@click.option("--second", metavar="TEXT", help="The second text of a pair.")
@click.option("--words", is_flag=True, help="Split at spaces, and start a patch with each word.")
@click.option(
    "--font",
    "fonts",
    multiple=True,
    metavar="FONT",
    help="noto, cjk or a file. Repeat it for fallbacks. Default: noto, and cjk if installed.",
)
@click.option("--model", help="Draw as this model does. --font then adds fallbacks.")
@click.option("--color", is_flag=True, help="Keep the colours of emoji.")
@click.option("--scale", type=click.IntRange(1, 16), default=1, help="Enlarge the picture N times.")
@click.option("--wrap", type=click.IntRange(0), default=0, help="Patches to a line of the picture.")
@click.option("--grid", is_flag=True, help="Mark where patches begin.")
def render(
    text: str,
    out: Path,
    second: str | None,
    words: bool,
    fonts: tuple[str, ...],
    model: str | None,
    color: bool,
    scale: int,
    wrap: int,
    grid: bool,
) -> None:
    """Draw a text as the model sees it.

    Prints, as JSON, the patches of each word and the characters that no font has.
    """
    from ernie_vil import pixel
    from ernie_vil.pixel.pictures import save_png
    from ernie_vil.pixel.render import warn_of_missing

    if (words and second is not None) or (model and color):
        raise click.UsageError("--words excludes --second, and --model excludes --color")
    if model:
        renderer = pixel.load(model, fonts=fonts).renderer
    else:
        renderer = pixel.Renderer(fonts or None, pixel.Look(color=color))
    strip = renderer.render_words(text.split()) if words else renderer.render(text, second)
    save_png(pixel.picture([strip.patches], wrap=wrap, scale=scale, grid=grid), out)
    warn_of_missing(strip.missing)
    found = [
        {
            "text": strip.text[start:end],
            "span": [start, end],
            "patches": strip.patches_of(start, end),
        }
        for start, end in strip.words
    ]
    print_json({"patches": len(strip), "words": found, "missing": strip.missing})


@pixel.command()
@click.argument("text")
@model_option
@_picture
@click.option("--hide", multiple=True, metavar="TEXT", help="Mask this, instead of random spans.")
@click.option("--seed", type=int, default=0, help="Chooses the random spans.")
@_fallbacks
def reconstruct(
    text: str, model: str, out: Path, hide: tuple[str, ...], seed: int, fonts: tuple[str, ...]
) -> None:
    """Mask part of a text, and show what a pretrained model draws there.

    The picture holds the text, what the model saw, and its drawing on yellow. PIXEL draws pixels:
    there is no way to get characters back from them.
    """
    from ernie_vil import pixel
    from ernie_vil.pixel.pictures import require_png, save_png

    require_png(out)
    result = pixel.load(model, fonts=fonts).reconstruct(text, hide, seed=seed)
    save_png(pixel.comparison(result), out)
    print_json({"masked": result.mask.nonzero()[0].tolist(), "loss": result.loss})


pixel.add_command(
    train_command(
        "train",
        "ernie_vil.pixel.model.training:TRAINING",
        "Pretrain, or train a head, by a recipe such as conf/pixel/pos.yaml.",
    )
)


@pixel.command()
@click.argument("file", type=PATH)
@model_option
@_result_file
@click.option(
    "--look-alikes",
    type=click.FloatRange(0, 1),
    default=0,
    metavar="SHARE",
    help="First swap this share of Latin letters for similar characters.",
)
@click.option("--seed", type=int, default=0, help="Seed for --look-alikes.")
@_fallbacks
@click.option(
    "--max-missing",
    type=click.FloatRange(0, 1),
    default=0.01,
    show_default=True,
    help="The share of characters that may be in no font.",
)
@prints_scores
def evaluate(file: Path, model: str, fonts: tuple[str, ...], **options: Any) -> object:
    """Score a model on a labelled file of its task, and print the metrics as JSON."""
    from ernie_vil import pixel

    return pixel.load(model, fonts=fonts).evaluate(file, **options)


@pixel.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@model_option
@click.option(
    "--context",
    "--second",
    "second",
    metavar="TEXT",
    help="A question's context, or the second text of a pair.",
)
@click.option("--words", is_flag=True, help="To tag or parse, split at spaces only.")
@click.option("--lines", type=PATH, metavar="FILE", help="One text a line; - is standard input.")
@click.option("--data", type=PATH, metavar="FILE", help="A data file of the model's task.")
@_result_file
@_fallbacks
def predict(
    texts: tuple[str, ...],
    model: str,
    second: str | None,
    words: bool,
    lines: Path | None,
    data: Path | None,
    out: Path | None,
    fonts: tuple[str, ...],
) -> None:
    """Tag, parse, classify or answer, as the model was trained to.

    Prints one line of JSON for each text; a blank line of --lines gives null. With --data and
    --out, it writes the task's own format instead.
    """
    from ernie_vil import pixel
    from ernie_vil.core.files import read_lines

    if [bool(texts), bool(lines), bool(data)].count(True) != 1:
        raise click.UsageError("give one of TEXT, --lines and --data")
    if (out and not data) or (data and (words or second is not None)):
        raise click.UsageError("--out needs --data, and --data excludes --words and --context")
    loaded = pixel.load(model, fonts=fonts)
    _require_fit(loaded, second, words, bool(data))
    if data:
        results = loaded.predict_file(data, out=out)
        for result in [] if out else results:
            print_json(asdict(result))
        return
    source = (line for _, line in read_lines(lines)) if lines else iter(texts)
    typed = str(lines) == "-" and sys.stdin.isatty()
    for some in chunked(source, 1 if typed else _LINES_AT_ONCE):
        found = _results(loaded, [text for text in some if text.strip()], second, words)
        for text in some:
            print_json(asdict(next(found)) if text.strip() else None)


def _require_fit(model: "Model", second: str | None, words: bool, from_data: bool) -> None:
    if model.task in (None, "pretrain"):
        remedy = "Train a head on it, or see its drawings with `ernie-vil pixel reconstruct`."
        raise InputError("this model has no head that predicts", remedy=remedy)
    reads_words = model.task in ("tag", "parse")
    if (second is not None and reads_words) or (words and not reads_words):
        raise click.UsageError(
            f"a model that was trained to {model.task} does not take that option"
        )
    if model.task == "answer" and second is None and not from_data:
        raise click.UsageError("questions need --context")


def _results(model: "Model", texts: list[str], second: str | None, words: bool) -> Iterator[Any]:
    method = getattr(model, str(model.task))
    if model.task in ("tag", "parse"):
        return iter(method([text.split() for text in texts] if words else texts))
    return iter(method(texts, second))
