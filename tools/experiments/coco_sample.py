"""The control and the tables of scripts/train_coco_sample.sh."""

import json
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
import numpy as np
from numpy.typing import ArrayLike

from ernie_vil.cli.main import run
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import write_text
from ernie_vil.data.features import open_features
from ernie_vil.formats.refer import read_boxes, read_expressions
from ernie_vil.formats.vqa import Question, read_questions
from ernie_vil.formats.vqa_answers import read_answers
from ernie_vil.metrics.boxes import HIT_IOU, area, iou, referring_hits, rescale
from ernie_vil.metrics.intervals import mean_interval
from ernie_vil.metrics.vqa import most_frequent_answers, question_accuracies

RUNS = {"pretrained": "Pretrained", "scratch": "Not pretrained"}


@click.group()
def coco_sample() -> None:
    """DATA holds the sample's annotation files, and OUT the script's results."""


@coco_sample.command()
@click.argument("data", type=Path)
@click.argument("out", type=Path)
def shuffle(data: Path, out: Path) -> None:
    """Write OUT/shuffled.jsonl: the validation questions, each photo swapped for another."""
    questions = _questions(data, "val")
    photos = sorted({question.image for question in questions})
    random.Random(0).shuffle(photos)
    other = dict(zip(photos, photos[1:] + photos[:1], strict=True))
    rows = (
        {"question_id": q.question_id, "image": other[q.image], "question": q.text}
        for q in questions
    )
    write_text(out / "shuffled.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


@coco_sample.command()
@click.argument("data", type=Path)
@click.argument("out", type=Path)
def table(data: Path, out: Path) -> None:
    """Print percentages as Markdown, with 95% intervals from resampling photos."""
    click.echo("\n".join([*_vqa_table(data, out), "", *_referring_table(data, out)]))


def _vqa_table(data: Path, out: Path) -> Iterable[str]:
    questions = _questions(data, "val")
    ids, photos = [q.question_id for q in questions], np.array([q.image for q in questions])
    yes_no = np.array([question.answer_type == "yes/no" for question in questions])

    def scores(result: str) -> np.ndarray:
        return np.array(question_accuracies(questions, read_answers(out / result, ids)))

    def row(name: str, values: np.ndarray, sign: str = "") -> str:
        parts = np.ones_like(yes_no), yes_no, ~yes_no
        return _row(name, *(_cell(values[part], photos[part], sign) for part in parts))

    guesses = most_frequent_answers(_questions(data, "train"), questions)
    baseline = np.array(question_accuracies(questions, guesses))
    yield _row(f"VQA, {len(questions):,} questions", "All", "Yes/no", "The rest")
    yield _row(*["---"] * 4)
    yield row("Most frequent answer per question type", baseline)
    for folder, name in RUNS.items():
        real, shuffled = (scores(f"vqa-{folder}/{s}/result.json") for s in ("val", "shuffled"))
        yield row(f"**{name}**", real)
        yield row("minus the most frequent answer", real - baseline, "+")
        yield row("with the photos shuffled", shuffled)
        yield row("minus shuffled", real - shuffled, "+")


def _referring_table(data: Path, out: Path) -> Iterable[str]:
    expressions = list(read_expressions(data / "refer_val.jsonl"))
    ids, photos = [e.expression_id for e in expressions], [e.image for e in expressions]
    features = open_features([out / "features.h5"])
    largest, covered = [], []
    for expression, position in zip(expressions, features.find(photos), strict=True):
        if position < 0 or expression.box is None:
            problem = "the expression has no box, or its photo no features"
            raise InputError(problem, data / "refer_val.jsonl", expression.line)
        regions = features.read(position)
        frame = regions.width, regions.height
        boxes = rescale(regions.boxes, frame, expression.size or frame)
        hits = iou(boxes, expression.box) >= HIT_IOU
        largest.append(hits[area(boxes).argmax()])
        covered.append(hits.any())
    yield _row(f"Referring, {len(ids):,} expressions", "Accuracy", "Minus the largest box")
    yield _row(*["---"] * 3)
    yield _row("The largest box", _cell(largest, photos), "")
    for folder, name in RUNS.items():
        chosen = read_boxes(out / f"refcoco-{folder}/val/result.json", ids)
        found = referring_hits(expressions, chosen).astype(float)
        yield _row(f"**{name}**", _cell(found, photos), _cell(found - largest, photos, "+"))
    yield _row("Targets that any detected box covers", _cell(covered, photos), "")


def _questions(data: Path, split: str) -> list[Question]:
    files = (data / f"vqa_{split}_{part}.json" for part in ("questions", "annotations"))
    return list(read_questions(*files))


def _cell(values: ArrayLike, photos: Sequence[str] | np.ndarray, sign: str = "") -> str:
    mean, low, high = (f"{100 * value:{sign}.1f}" for value in mean_interval(values, photos))
    return f"{mean} ({low} to {high})"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    run(coco_sample)
