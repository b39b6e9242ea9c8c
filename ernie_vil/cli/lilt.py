"""Commands of LiLT."""

from collections.abc import Sequence
from pathlib import Path

import click

from ernie_vil.cli.options import model_option, option_group, print_json
from ernie_vil.cli.training import PATH, prints_scores, train_command
from ernie_vil.core.errors import InputError

takes_pages = option_group(
    click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PAGE..."),
    model_option,
    click.option(
        "--repair-boxes",
        is_flag=True,
        help="Swap inverted boxes and clip those outside the page, instead of stopping.",
    ),
)
chooses_links = option_group(
    click.option(
        "--min-score",
        type=click.FloatRange(0, 1),
        default=0.1,
        show_default=True,
        help="Leave out links with a lower score.",
    ),
    click.option("--one-question", is_flag=True, help="Never give an answer a second question."),
)


@click.group()
def lilt() -> None:
    """Read forms with LiLT: entities, question-answer pairs and classes."""


@lilt.command()
@takes_pages
@chooses_links
@click.option("--draw", type=PATH, metavar="FOLDER", help="Also draw each page there, as a PNG.")
def tag(
    paths: tuple[Path, ...],
    model: str,
    repair_boxes: bool,
    min_score: float,
    one_question: bool,
    draw: Path | None,
) -> None:
    """Find entities and question-answer pairs.

    A PAGE is a JSON file of words and boxes, a PDF, a scan, or a folder of them. Prints one line of
    JSON for each page, with boxes in the page's own units.
    """
    from ernie_vil.lilt import load
    from ernie_vil.lilt.formats.forms import report_unknown_sizes
    from ernie_vil.lilt.formats.page_files import page_files, read_sheets

    files = [file for path in paths for file in page_files(path)]
    if draw:
        _refuse_same_names(files, draw)
    reader = load(model)
    reader.require("tags")
    for file in files:
        pages = []
        for number, (page, picture) in enumerate(read_sheets(file, repair=repair_boxes), 1):
            form = reader.tag(page, min_score=min_score, one_question=one_question)
            if draw:
                from ernie_vil.app.pictures.forms import form_picture

                form_picture(form, picture()).save(draw / f"{file.name}.{number}.tagged.png")
            print_json(form.as_json())
            pages.append(page)
        report_unknown_sizes(pages)


@lilt.command()
@takes_pages
def classify(paths: tuple[Path, ...], model: str, repair_boxes: bool) -> None:
    """Say what kind of document each page is.

    Prints one line of JSON for each page.
    """
    from ernie_vil.lilt import load, read_pages
    from ernie_vil.lilt.formats.page_files import page_files

    files = [file for path in paths for file in page_files(path)]
    reader = load(model)
    reader.require("classes")
    for file in files:
        pages = read_pages(file, repair=repair_boxes)
        for page, ranked in zip(pages, reader.classify(pages), strict=True):
            chances = {one.label: round(one.probability, 4) for one in ranked}
            print_json({"page": page.name, "label": ranked[0].label, "probabilities": chances})


lilt.add_command(
    train_command(
        "train",
        "ernie_vil.lilt.training:TRAINING",
        "Pretrain, or fine-tune to read forms or to classify pages.",
    )
)


@lilt.command()
@takes_pages
@chooses_links
@prints_scores
def evaluate(
    paths: tuple[Path, ...], model: str, repair_boxes: bool, min_score: float, one_question: bool
) -> object:
    """Score a model on annotated pages.

    Prints precision, recall and F1 of entities and links, or the accuracy of classes, as JSON.
    """
    from ernie_vil.lilt import load, read_pages

    pages = read_pages(*paths, repair=repair_boxes)
    return load(model).evaluate(pages, min_score=min_score, one_question=one_question)


@lilt.command()
@click.argument("layout")
@click.argument("text")
@click.option("--out", type=PATH, required=True, help="The new model folder.")
@click.option("--layers", type=click.IntRange(1), help="Use only the first layers of TEXT.")
def join(layout: str, text: str, out: Path, layers: int | None) -> None:
    """Give a layout stream another language's text model.

    LAYOUT is any LiLT model, or the original's layout-only weights. TEXT is a BERT, RoBERTa or
    XLM-R model with as many layers and attention heads. The result has no task heads: fine-tune it.
    """
    from ernie_vil.lilt import api

    api.join(layout, text, out, layers=layers)
    click.echo(out)


def _refuse_same_names(files: Sequence[Path], folder: Path) -> None:
    owners: dict[str, Path] = {}
    for file in files:
        if (other := owners.setdefault(file.name.lower(), file)) != file:
            problem = f"its pictures in {folder} would replace those of {other}"
            raise InputError(problem, file, remedy="Draw them into separate folders.")
