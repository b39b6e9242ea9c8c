"""`ernie-vil pix2struct`."""

import json
from pathlib import Path

import click

from ernie_vil.cli.chart import decoding_options, find_images, reported
from ernie_vil.cli.options import model_option
from ernie_vil.cli.pix2struct_data import make_data
from ernie_vil.cli.training import PATH, prints_scores, train_command


@click.group()
def pix2struct() -> None:
    """Train and use Pix2Struct, MatCha and DePlot: images in, text out."""


@pix2struct.command()
@click.argument("images", nargs=-1, required=True, type=PATH, metavar="IMAGE...")
@model_option
@click.option("--prompt", default="", help="A question or instruction, drawn above the image.")
@click.option("--choice", "choices", multiple=True, help="An answer to offer. May be repeated.")
@click.option("--box", type=float, nargs=4, help="Outline a widget: left, top, right, bottom.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON lines, as for several images.")
@decoding_options
def generate(
    images: tuple[Path, ...],
    model: str,
    prompt: str,
    choices: tuple[str, ...],
    box: tuple[float, float, float, float] | None,
    as_json: bool,
    fast: bool,
    max_patches: int | None,
    max_tokens: int,
) -> None:
    """Print what a model writes for each image. An IMAGE may be a folder."""
    found = dict(find_images(images))
    from ernie_vil.pix2struct.header import with_choices
    from ernie_vil.pix2struct.reader import Pix2Struct, Request

    prompt = with_choices(prompt, choices)
    reader = Pix2Struct.load(model, fast=fast, max_patches=max_patches)
    reader.description.font.check(prompt)
    requests = (Request(path, prompt, box) for path in found.values())
    for name, result in reported([*found], reader.generate_all(requests, max_tokens=max_tokens)):
        row = {"image": name, "text": result.text, "complete": result.complete}
        click.echo(json.dumps(row) if as_json or len(found) > 1 else result.text)


pix2struct.add_command(
    train_command(
        "train",
        "ernie_vil.pix2struct.task:TRAINING",
        "Pretrain or fine-tune on pairs of image and text.",
    )
)


@pix2struct.command()
@click.argument("data", type=PATH)
@model_option
@click.option("--images", type=PATH, help="The images' folder, if they are not beside DATA.")
@click.option(
    "--metric",
    type=click.Choice(["exact", "relaxed_accuracy", "anls", "table", "cider"]),
    help="By default, the usual one for the data.",
)
@click.option("--shuffle-images", is_flag=True, help="Give each example a wrong image.")
@click.option("--limit", type=click.IntRange(1), help="Use only the first N examples.")
@click.option("--out", type=PATH, help="Predictions: FILE.jsonl, or FILE.json for DocVQA's server.")
@decoding_options
@prints_scores
def evaluate(
    data: Path,
    model: str,
    images: Path | None,
    metric: str | None,
    shuffle_images: bool,
    limit: int | None,
    out: Path | None,
    fast: bool,
    max_patches: int | None,
    max_tokens: int,
) -> object:
    """Score a model on a file or folder of pairs, overall and for each kind."""
    from ernie_vil.core.errors import InputError
    from ernie_vil.pix2struct import evaluation
    from ernie_vil.pix2struct.pairs import read_pairs
    from ernie_vil.pix2struct.reader import Pix2Struct

    if not data.exists():
        raise InputError("no such file or folder", data, remedy="Check the path.")
    if out and out.is_dir():
        raise InputError("--out is a folder", out, remedy="Name a .jsonl or .json file.")
    reader = Pix2Struct.load(model, fast=fast, max_patches=max_patches)
    pairs = read_pairs(data, images=images, table_prompt=reader.description.card.table_prompt)
    return evaluation.evaluate(
        reader, pairs[:limit], metric, shuffle_images=shuffle_images, max_tokens=max_tokens, out=out
    )


pix2struct.add_command(make_data)
