"""VCR accuracy, from the leaderboard's CSV or the original's result rows."""

import json
from pathlib import Path
from typing import Any

import click

from ernie_vil.cli.main import run
from ernie_vil.formats.splits import has_labels
from ernie_vil.formats.vcr import read_vcr
from ernie_vil.formats.vcr_results import read_result_rows, read_submission
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.metrics.vcr import SCORER, submission_choices, vcr_hits


@click.command()
@click.argument("annotations", type=Path)
@click.option("--csv", type=Path, help="The leaderboard's file, with 21 columns.")
@click.option("--qa", type=Path, help="Result rows for Q->A.")
@click.option("--qar", type=Path, help="Result rows for QA->R.")
def score_vcr(annotations: Path, csv: Path | None, qa: Path | None, qar: Path | None) -> None:
    """Print Q->A, QA->R and Q->AR in percent, with 95% intervals, on ANNOTATIONS (val.jsonl).

    With test.jsonl, which has no labels, only the format and the ids are checked.
    """
    if bool(csv) == bool(qa or qar):
        raise click.UsageError("Give either --csv, or one or both of --qa and --qar.")
    questions = list(read_vcr(annotations))
    labelled = has_labels(questions, annotations)
    numbers = [question.number for question in questions]
    answers = read_result_rows(qa, numbers, [q.answer_label for q in questions]) if qa else None
    reasons = (
        read_result_rows(qar, numbers, [q.rationale_label for q in questions]) if qar else None
    )
    if csv:
        probabilities = read_submission(csv, [question.annot_id for question in questions])
        if labelled:
            answers, reasons = submission_choices(questions, *probabilities)
    report: dict[str, Any] = {"questions": len(questions)}
    if labelled:
        photos = [question.img_id for question in questions]
        for subtask, hits in vcr_hits(questions, answers, reasons).items():
            report[subtask] = percent_report(hits, photos)
        report["scorer"] = SCORER
    click.echo(json.dumps(report, indent=2))


if __name__ == "__main__":
    run(score_vcr)
