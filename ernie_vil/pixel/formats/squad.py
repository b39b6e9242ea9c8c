"""Questions whose answers are spans of a context: SQuAD 1.1 and 2.0, or a table of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json
from ernie_vil.formats.documents import is_document
from ernie_vil.formats.tables import Row, first_lines, read_table

_REQUIRED = {"question": (), "context": ("passage", "paragraph")}
_OPTIONAL = {"id": ("qid",), "answers": ("answer", "answer_text"), "answer_start": ()}


@dataclass(frozen=True, slots=True)
class Question:
    question: str
    context: str
    id: str = ""
    answers: tuple[str, ...] | None = None
    """Empty if the context holds no answer, and None if the file does not say."""
    span: tuple[int, int] | None = None
    """The characters of the first answer that the context holds."""


def read_questions(path: Path) -> list[Question]:
    nested = is_document(first_lines(path), "data")
    rows = _nested_rows(read_json(path), path) if nested else read_table(path, _REQUIRED, _OPTIONAL)
    found: dict[str, Question] = {}
    for row in rows:
        question = _question(row, str(len(found)))
        if found.setdefault(question.id, question) is not question:
            raise row.error(f"the id {question.id} is used twice", "Give each question its own.")
    if not found:
        raise InputError("holds no questions", path, remedy="Check that this is the right file.")
    return list(found.values())


def _nested_rows(document: Any, path: Path) -> Iterator[Row]:
    number = 0
    try:
        for article in document["data"]:
            for paragraph in article["paragraphs"]:
                for record in paragraph["qas"]:
                    number += 1
                    yield Row({**record, "context": paragraph["context"]}, path, number, True)
    except (KeyError, TypeError) as error:
        remedy = "SQuAD nests data > paragraphs > context and qas."
        problem = f"not SQuAD's layout after {number} questions ({error!r})"
        raise InputError(problem, path, remedy=remedy) from None


def _question(row: Row, default_id: str) -> Question:
    name, question, trimmed = row.text("id", default_id), row.text("question"), row.text("context")
    context = given if isinstance(given := row.values["context"], str) else trimmed
    if "answers" not in row.values:
        return Question(question, context, name)
    answers = _answers(row)
    spans = (_locate(context, text, start) for text, start in answers)
    span = next(filter(None, spans), None)
    if answers and not span:
        problem = f"the answer {answers[0][0][:60]!r} to question {name} is not in its context"
        raise row.error(problem, "Copy it from the context exactly, or remove the question.")
    return Question(question, context, name, tuple(text for text, _ in answers), span)


def _answers(row: Row) -> list[tuple[str, int]]:
    """Each text and where it is said to start: as SQuAD lists them, in two lists, or in cells."""
    given = row.values["answers"]
    try:
        if isinstance(given, dict):
            pairs = list(zip(given["text"], given["answer_start"], strict=True))
        elif isinstance(given, list) and all(isinstance(one, dict) for one in given):
            pairs = [(one["text"], one.get("answer_start", 0)) for one in given]
        else:
            start = row.integer("answer_start") if row.has("answer_start") else 0
            pairs = [(text, start) for text in row.texts("answers")]
        return [(text.strip(), int(start)) for text, start in pairs if text.strip()]
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        remedy = 'Write them as [{"text": "Paris", "answer_start": 12}].'
        raise row.error("cannot read the answers", remedy) from None


def _locate(context: str, text: str, near: int) -> tuple[int, int] | None:
    """The occurrence nearest to `near`, since offsets drift when a file is converted.

    Unless `near` is given and exact, whole words come before a part of a longer word.
    """
    near = max(near, 0)
    places = [context.find(text, near), context.rfind(text, 0, near + len(text))]
    if not near or near not in places:
        whole = re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", context, re.ASCII)
        places = [found.start() for found in whole] or places
    start = min((at for at in places if at >= 0), key=lambda at: abs(at - near), default=None)
    return None if start is None else (start, start + len(text))
