"""Accuracy on referring expressions, from a result file of boxes."""

import json
from pathlib import Path
from typing import Any

import click

from ernie_vil.cli.main import run
from ernie_vil.formats.refer import read_boxes, read_expressions
from ernie_vil.formats.splits import has_labels
from ernie_vil.metrics.boxes import CONVENTION, referring_hits
from ernie_vil.metrics.intervals import percent_report


@click.command()
@click.argument("result_file", type=Path)
@click.argument("annotations", type=Path)
@click.option("--split", help="The split to take, if ANNOTATIONS holds several.")
@click.option("--instances", type=Path, help="instances.json, if it is not beside refs(unc).p.")
def score_refcoco(
    result_file: Path, annotations: Path, split: str | None, instances: Path | None
) -> None:
    """Print the accuracy of the boxes in RESULT_FILE in percent, with its 95% interval.

    ANNOTATIONS is refs(unc).p, your own expressions with boxes, or the original's rows.
    """
    expressions = list(read_expressions(annotations, instances, split=split))
    boxes = read_boxes(result_file, [expression.expression_id for expression in expressions])
    report: dict[str, Any] = {"expressions": len(expressions)}
    if has_labels(expressions, annotations):
        photos = [expression.image for expression in expressions]
        report |= percent_report(referring_hits(expressions, boxes), photos)
        report["scorer"] = CONVENTION
    click.echo(json.dumps(report, indent=2))


if __name__ == "__main__":
    run(score_refcoco)
