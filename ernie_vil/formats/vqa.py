"""Questions: VQA v2's files, Visual Genome's, a user's table, or the original's rows."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.formats.cells import plain_text
from ernie_vil.formats.columns import Columns, Repeated
from ernie_vil.formats.documents import document_rows, is_document, read_document
from ernie_vil.formats.inline_rows import VQA_ROW, is_inline, read_inline_rows
from ernie_vil.formats.splits import SplitFilter
from ernie_vil.formats.tables import (
    IMAGE_NAMES,
    Row,
    first_lines,
    read_table,
)

_REQUIRED = {"image": IMAGE_NAMES, "question": ("query", "text", "sent")}
_OPTIONAL: Columns = {
    "question_id": ("qid", "id"),
    "answers": Repeated(("answer", "multiple_choice_answer", "label")),
    "right": ("label", "correct", "correct_answer"),
    "question_type": (),
    "answer_type": (),
    "split": (),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    question_id: str
    image: str
    text: str
    answers: tuple[str, ...] = ()
    """VQA's ten answers, a user's accepted answers, or none."""
    scores: dict[str, float] | None = None
    """Answer -> soft score. The original's rows have these in place of `answers`."""
    question_type: str = ""
    answer_type: str = ""
    line: int = 0

    @property
    def is_labelled(self) -> bool:
        return bool(self.answers) or self.scores is not None


def read_questions(
    path: Path,
    annotations: Path | None = None,
    *,
    answer_list: Sequence[str] | None = None,
    split: str | None = None,
) -> Iterator[Question]:
    """Stream questions. Those without an id in the file are numbered from 0.

    VQA's questions file takes its answers from `annotations`; given alone, its annotations file
    yields questions without text, which is enough for scoring. The original's rows number their
    answers, so they need `answer_list`, and their `image` is a position in `InlineRegions`.
    """
    wanted = SplitFilter(split, path)
    if inline := is_inline(path):
        questions = _read_inline(path, answer_list)
    elif is_document(lines := first_lines(path), "questions", "annotations"):
        questions = _read_official(path, annotations, wanted)
    elif any(re.search(r'"qas"\s*:\s*\[', line[:200]) for line in lines):
        questions = _read_genome(path)
    else:
        questions = _read_named_columns(path, annotations, wanted)
    seen = set()
    for question in questions:
        # Visual Genome's rows, mixed in for training, need not have ids of their own.
        if question.question_id in seen and not inline:
            problem = f"the question id {question.question_id} is used twice"
            raise InputError(problem, path, remedy="Remove one, or give it a new id.")
        seen.add(question.question_id)
        yield question
    wanted.finish()
    if not seen:
        raise InputError("holds no questions", path, remedy="Check that this is the right file.")


def _read_named_columns(
    path: Path, annotations: Path | None, wanted: SplitFilter
) -> Iterator[Question]:
    rows = filter(wanted.keeps, read_table(path, _REQUIRED, _OPTIONAL))
    return _with_annotations(rows, annotations)


def _read_official(path: Path, annotations: Path | None, wanted: SplitFilter) -> Iterator[Question]:
    document = _read_document(path)
    if not {"questions", "annotations"} & document.keys():
        return _read_named_columns(path, annotations, wanted)
    key = "questions" if "questions" in document or annotations else "annotations"
    return _with_annotations(document_rows(document, key, path), annotations)


def _read_genome(path: Path) -> Iterator[Question]:
    """`question_answers.json`: a list of photos, each with its `qas`."""
    for photo in document_rows({"photos": _read_document(path)}, "photos", path):
        for entry in document_rows(photo.values, "qas", path):
            row = Row(entry.values, path, photo.line, in_document=True)
            if (text := row.text("question", "")) and (answer := row.text("answer", "")):
                yield Question(
                    question_id=row.text("qa_id"),
                    image=row.text("image_id"),
                    text=text,
                    answers=(answer,),
                    line=photo.line,
                )


def _with_annotations(rows: Iterator[Row], annotations: Path | None) -> Iterator[Question]:
    labels = {}
    if annotations:
        listed = document_rows(_read_document(annotations), "annotations", annotations)
        labels = {row.id("question_id"): row for row in listed}
    for position, row in enumerate(rows):
        question_id = row.id("question_id") if "question_id" in row.values else str(position)
        label = labels.get(question_id) if annotations else row
        if label is None:
            problem = f"question {question_id} is not in {annotations}"
            raise row.error(problem, "Give the questions and the annotations of one split.")
        yield Question(
            question_id=question_id,
            image=row.id("image" if "image" in row.values else "image_id"),
            text=row.phrase("question", None if "question" in row.values else ""),
            answers=tuple(map(plain_text, _answers(label))),
            question_type=sys.intern(label.text("question_type", "")),
            answer_type=sys.intern(label.text("answer_type", "")),
            line=row.line,
        )


def _answers(row: Row) -> tuple[str, ...]:
    listed = row.values.get("answers")
    if isinstance(listed, tuple) and row.has("right"):  # the numbered columns are choices
        return tuple(row.texts("right", "|"))
    if isinstance(listed, list):
        row.values["answers"] = listed = [_only_the_answer(a) for a in listed]
        if all(isinstance(answer, str) for answer in listed):
            # An empty one of ten is still a vote.
            return tuple(listed) if any(listed) else ()
    return tuple(row.texts("answers", "|"))


def _only_the_answer(record: Any) -> Any:
    is_answer = isinstance(record, dict) and not ("question_id" in record or "qa_id" in record)
    answer = record.get("answer") if is_answer else None
    return sys.intern(answer) if isinstance(answer, str) else record


def _read_document(path: Path) -> Any:
    """VQA train has 4.4 million answer records, which would take over a gigabyte as dicts."""
    return read_document(path, _only_the_answer)


def _read_inline(path: Path, answer_list: Sequence[str] | None) -> Iterator[Question]:
    if answer_list is None:
        remedy = "Give the answer list that these rows were made with (trainval_label2ans.pkl)."
        raise InputError("the answers are numbers, and no list names them", path, remedy=remedy)
    # A row has no labels in a test split, but also when none of its answers is in the list.
    questions = [_inline_question(*row, answer_list) for row in read_inline_rows(path, VQA_ROW)]
    if any(any((question.scores or {}).values()) for question in questions):
        return iter(questions)
    return (replace(question, scores=None) for question in questions)


def _inline_question(position: str, row: Row, answer_list: Sequence[str]) -> Question:
    labels = row.numbers("labels") if row.has("labels") else []
    scores = row.numbers("scores", len(labels)) if labels else []
    for label in labels:
        if not (label.is_integer() and 0 <= label < len(answer_list)):
            problem = f"label {label:g} is not among the {len(answer_list):,} answers"
            raise row.error(problem, "Give the answer list that these rows were made with.")
    return Question(
        question_id=row.id("question_id"),
        image=position,
        text=row.text("question"),
        scores={answer_list[int(n)]: score for n, score in zip(labels, scores, strict=True)},
        line=row.line,
    )
