"""A recipe's questions, their answer list and their training targets."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.data.annotations import Annotations, Reader
from ernie_vil.data.array_cache import (
    Arrays,
    Ragged,
    cached_arrays,
    content_digest,
    key_of,
    strings,
)
from ernie_vil.data.sources import Source
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.formats.inline_rows import VQA_ROW
from ernie_vil.formats.vqa import Question, read_questions
from ernie_vil.formats.vqa_answers import read_answer_list
from ernie_vil.metrics.vqa import SoftScores, build_answer_list
from ernie_vil.tasks.annotated import Example, Examples, describe_place
from ernie_vil.tasks.vqa.recipe import VqaRecipe

logger = logging.getLogger(__name__)

Questions = Annotations[Question]


def given_answers(recipe: VqaRecipe) -> list[str] | None:
    return read_answer_list(recipe.data.root / recipe.vqa.answers) if recipe.vqa.answers else None


def open_questions(
    recipe: VqaRecipe, splits: Sequence[str], answers: Sequence[str] | None, *, training: bool
) -> Questions:
    """`answers` names the labels of the original's rows."""

    def read(source: Source) -> Iterator[Question]:
        for question in read_questions(
            source.path, source.labels, answer_list=answers, split=source.split
        ):
            if not question.text:
                remedy = "Give VQA's questions file as `path`, and its annotations as `labels`."
                raise InputError("holds answers, but no questions", source.path, remedy=remedy)
            yield question

    def depends_on(source: Source, inline: bool) -> object:
        return answers if inline else source.labels and content_digest(source.labels)

    def restore(values: dict[str, Any]) -> Question:
        return Question(**{**values, "answers": tuple(values["answers"])})

    reader = Reader("questions", VQA_ROW, read, depends_on, restore)
    return Annotations(reader, recipe.data, splits, training=training)


def commonest_answers(questions: Questions, count: int) -> list[str]:
    def build() -> list[Arrays]:
        return [strings("answers", build_answer_list(questions, count))]

    return Ragged(cached_arrays("answers", key_of(questions.key, count), build), "answers").texts()


@dataclass(frozen=True)
class Credit:
    """What an answer list can earn on some questions."""

    best: np.ndarray
    """For each question, the soft score of its best listed answer."""
    mean: np.ndarray
    """For each answer, its mean soft score."""

    @classmethod
    def of(cls, questions: Questions, answers: Sequence[str]) -> "Credit":
        def count() -> list[Arrays]:
            best, total = np.zeros(len(questions), np.float32), np.zeros(len(answers))
            for item, scores in enumerate(map(SoftScores(answers), questions)):
                best[item] = max(scores.values(), default=0)
                for label, score in scores.items():
                    total[label] += score
            return [{"best": best, "mean": total / len(questions)}]

        return cls(**cached_arrays("credit", key_of(questions.key, answers), count))


def training_examples(
    questions: Questions, extra: Questions | None, answers: Sequence[str], tokenizer: Tokenizer
) -> Examples:
    """All of `questions`, then those of `extra` that a listed answer fits."""
    kept = np.flatnonzero(Credit.of(extra, answers).best) if extra else np.empty(0, np.int64)
    if extra:
        logger.info(f"{len(kept):,} of {len(extra):,} extra questions have a listed answer.")
    soft_scores = SoftScores(answers)
    for rows in filter(None, (questions, extra)):
        rows.report_cuts(tokenizer)

    def locate(item: int) -> tuple[Questions, int]:
        if extra and item >= len(questions):
            return extra, int(kept[item - len(questions)])
        return questions, item

    def load(item: int) -> Example:
        rows, row = locate(item)
        question, targets = rows[row], np.zeros(len(answers), np.float32)
        scores = soft_scores(question)
        targets[list(scores)] = list(scores.values())
        tokens = tokenizer.encode(question.text, rows.data.max_length)
        return Example(tokens, rows.regions(row), targets)

    key = key_of(questions.key, extra.key if extra else None, answers)
    return Examples(len(questions) + len(kept), load, lambda i: describe_place(*locate(i)), key)
