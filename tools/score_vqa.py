"""VQA accuracy, from a result file."""

import json
from pathlib import Path
from typing import Any

import click

from ernie_vil.cli.main import run
from ernie_vil.formats.splits import NoSplitsError, has_labels
from ernie_vil.formats.vqa import read_questions
from ernie_vil.formats.vqa_answers import read_answer_list, read_answers
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.metrics.vqa import most_frequent_answers, question_accuracies, vqa_accuracy


@click.command()
@click.argument("result_file", type=Path)
@click.argument("annotations", type=Path)
@click.option("--split", help="The split to take, if ANNOTATIONS holds several.")
@click.option("--answer-list", type=Path, help="Names the labels in the original's rows.")
@click.option("--train", type=Path, help="Training annotations, for the baseline without photos.")
def score_vqa(
    result_file: Path,
    annotations: Path,
    split: str | None,
    answer_list: Path | None,
    train: Path | None,
) -> None:
    """Print the accuracy of RESULT_FILE in percent, with its 95% interval.

    ANNOTATIONS is VQA's annotations file, your own questions with answers, or the original's rows.
    With questions that have no answers, only the ids are checked.
    """
    names = read_answer_list(answer_list) if answer_list else None
    questions = list(read_questions(annotations, answer_list=names, split=split))
    answers = read_answers(result_file, [question.question_id for question in questions])
    report: dict[str, Any] = {"questions": len(questions)}
    if has_labels(questions, annotations):
        photos = [question.image for question in questions]
        report |= percent_report(question_accuracies(questions, answers), photos)
        report |= vqa_accuracy(questions, answers)
        if train:
            try:
                examples = list(read_questions(train, answer_list=names, split="train"))
            except NoSplitsError:
                examples = list(read_questions(train, answer_list=names))
            guesses = most_frequent_answers(examples, questions)
            report["baseline"] = percent_report(question_accuracies(questions, guesses), photos)
    click.echo(json.dumps(report, indent=2))


if __name__ == "__main__":
    run(score_vqa)
