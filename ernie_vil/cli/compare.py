"""`ernie-vil compare`: SPICE-style F1 between two caption files."""

import json
from pathlib import Path

import click


@click.command()
@click.argument("captions", type=click.Path(path_type=Path))
@click.argument("references", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also write each caption's scores to this CSV file.",
)
@click.option("--model", type=click.Path(path_type=Path), help="A parser that you have trained.")
def compare(captions: Path, references: Path, out: Path | None, model: Path | None) -> None:
    """Score captions by the facts that they share with reference captions.

    Both files name a photo for each caption. A caption's objects, attributes and relations are
    compared with those of all the references of its photo. Prints percentages as JSON.
    """
    from ernie_vil.app.comparing import compare_files
    from ernie_vil.formats.tables import write_csv
    from ernie_vil.scene_graph.comparison import Agreement
    from ernie_vil.scene_graph.model import BUNDLED

    comparison = compare_files(captions, references, model or BUNDLED)
    if out:
        rows = (
            (row.caption.image, row.caption.text, *(round(100 * part, 2) for part in row.scores))
            for row in comparison.rows
        )
        write_csv(out, ("image", "caption", *Agreement._fields), rows)
    click.echo(json.dumps(comparison.summary()))
