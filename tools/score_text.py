"""Relaxed accuracy, ANLS, RMS, RNSS or CIDEr of a result file, without a model."""

import json
from pathlib import Path

import click

from ernie_vil.cli.main import run
from ernie_vil.core.errors import InputError
from ernie_vil.formats.tables import read_table
from ernie_vil.pix2struct.metrics.generated import METRICS, score_texts

_COLUMNS = {
    "prediction": ("predicted", "output", "answer", "table"),
    "target": ("targets", "reference", "references", "label", "labels", "answers"),
}


@click.command()
@click.argument("metric", type=click.Choice(METRICS))
@click.argument("result_file", type=Path)
@click.option(
    "--as-published", is_flag=True, help="Treat 0 and nan in tables as DePlot's code does."
)
def score_text(metric: str, result_file: Path, as_published: bool) -> None:
    """Print the scores of JSON lines or CSV rows with `prediction` and `target`.

    A target may be a list of references. With a column `kind`, each kind is also scored alone.
    """
    rows = list(read_table(result_file, _COLUMNS, {"kind": ()}))
    examples = [(row.text("prediction", ""), row.texts("target")) for row in rows]
    kinds: dict[str, list[tuple[str, list[str]]]] = {}
    for row, example in zip(rows, examples, strict=True):
        if row.has("kind"):
            kinds.setdefault(row.text("kind"), []).append(example)

    def report(part: list[tuple[str, list[str]]]) -> dict[str, object]:
        predictions, references = [pair[0] for pair in part], [pair[1] for pair in part]
        scores = score_texts(metric, predictions, references, as_published=as_published)
        return {**{name: round(value, 2) for name, value in scores.items()}, "examples": len(part)}

    try:
        scores = report(examples)
        if kinds and metric != "cider":  # its word weights come from the whole set
            scores["kinds"] = {kind: report(part) for kind, part in sorted(kinds.items())}
    except InputError as error:
        raise InputError(error.problem, result_file, remedy=error.remedy) from None
    click.echo(json.dumps(scores, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    run(score_text)
