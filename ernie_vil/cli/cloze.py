"""`ernie-vil cloze`: the paper's test on a split, or one blank in one caption."""

import json
from pathlib import Path

import click

from ernie_vil.cli.questions import checked_photo, echo_row, require_photo
from ernie_vil.cli.training import PATH, start


@click.command()
@click.argument("subject", metavar="CONFIG|CAPTION")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option(
    "--model", type=PATH, help="A pretrained model or its run folder.  [default: the ready model]"
)
@click.option("--split", help="Test on this split of the recipe CONFIG.")
@click.option(
    "--nodes",
    type=click.IntRange(1),
    default=5000,
    show_default=True,
    help="The most nodes of each kind to test.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Picks nodes and wrong photos.")
@click.option("--out", type=PATH, help="Save the test's results as JSON too.")
@click.option(
    "--photo",
    callback=checked_photo,
    help="Fill the blank in CAPTION for this file, or id in --features.",
)
@click.option("--features", type=PATH, help="A feature store that holds --photo.")
@click.option("--top", type=click.IntRange(1, 100), default=5, help="Ways to fill the blank.")
def cloze(
    subject: str,
    overrides: tuple[str, ...],
    model: Path | None,
    split: str | None,
    nodes: int,
    seed: int,
    out: Path | None,
    photo: str | None,
    features: Path | None,
    top: int,
) -> None:
    """Predict hidden words: the paper's test, or one blank.

    \b
    ernie-vil cloze CONFIG --model DIR --split dev
    ernie-vil cloze --model DIR --photo dog.jpg "a dog ___ a ball"
    """
    if (split is None) == (photo is None):
        raise click.UsageError("Give CONFIG with --split, or a caption with --photo.")
    if photo is not None:
        if overrides:
            raise click.UsageError("Put the caption in quotes.")
        require_photo(photo, features)
        from ernie_vil.app.api import load

        for filling in load(model, features=features).fill(subject, photo, top=top):
            echo_row(filling.probability, filling.words)
    elif split is not None:
        from ernie_vil.app.ready import or_ready
        from ernie_vil.core.files import write_json
        from ernie_vil.engine.processes import rank
        from ernie_vil.tasks.pretraining.cloze import cloze_hits

        recipe = start(Path(subject), overrides, "evaluate")
        report = cloze_hits(recipe, or_ready(model), split, per_kind=nodes, seed=seed).report()
        if rank() == 0:
            report |= {"split": split, "seed": seed}
            click.echo(json.dumps(report, indent=2))
            if out:
                write_json(out, report)
