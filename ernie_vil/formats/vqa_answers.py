"""VQA's answer list, and its result file."""

import csv
import json
import re
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json, read_lines, write_text
from ernie_vil.formats.cells import plain_text
from ernie_vil.formats.delimited import find_header, split_literally
from ernie_vil.formats.id_lists import as_stored_id, require_same_ids
from ernie_vil.formats.safe_pickle import is_pickle, load_pickle
from ernie_vil.formats.tables import Row, first_lines, read_table

TEST_QUESTIONS = 447_793
"""The size of test2015. The evaluation server wants all of it, for test-dev too."""

_ANSWER, _LABEL = {"answer": ("answers",)}, {"label": ("label_id", "answer_id", "index", "id")}
_HEADER_WITHIN = 5  # further down, "answer" is one
_TITLE = re.compile(r"^#\s|^sep=|:$|\b(answers?|labels|vocabulary|vqa)\b", re.IGNORECASE)


def read_answer_list(path: Path) -> list[str]:
    """A pickled or JSON list, a mapping from answer to label, a table, or one answer a line."""
    if is_pickle(path):
        answers = load_pickle(path)
    elif path.suffix.lower() == ".json":
        answers = read_json(path)
    else:
        answers = list(map(plain_text, _read_text_list(path)))
    if isinstance(answers, dict) and all(type(label) is int for label in answers.values()):
        if sorted(answers.values()) != list(range(len(answers))):
            raise InputError("its labels have gaps", path, remedy="Number the answers from 0.")
        answers = sorted(answers, key=answers.__getitem__)
    if not (answers and isinstance(answers, list) and all(isinstance(a, str) for a in answers)):
        remedy = "Give a list of strings as .pkl or .json, or one answer a line as .txt."
        raise InputError("not a list of answers", path, remedy=remedy)
    if answers.count("") > 1:
        raise InputError("holds several empty answers", path, remedy="Fill them in.")
    return answers


def _read_text_list(path: Path) -> list[str]:
    """An answer's place is its label, so a line that is no answer must not be counted."""
    if any(find_header(line, _ANSWER) for line in first_lines(path)[:_HEADER_WITHIN]):
        rows = read_table(path, _ANSWER, _LABEL)
        return _by_label(list(map(_answer_and_label, rows)), path)
    lines = _without_title([(n, text.strip(" \t,;")) for n, text in read_lines(path)], path)
    while lines and not lines[-1][1]:
        lines.pop()
    if len(blank := [number for number, text in lines if not text]) > 1:
        # The published list has one empty answer.
        raise InputError("blank lines would shift the labels", path, blank[0], "Remove them.")
    texts = [text for _, text in lines]
    for separator in "\t;,|":
        # Answers hold commas too, so only one on every line makes a second column.
        rows_of_cells = [next(csv.reader([text[:1000]], delimiter=separator), []) for text in texts]
        widths = {len(cells) for cells in rows_of_cells if cells}
        if widths - {1} and (separator == "\t" or 1 not in widths):
            return _from_two_columns(rows_of_cells, path)
    return [split_literally(text)[0].strip() for text in texts]


def _answer_and_label(row: Row) -> tuple[str, str]:
    return row.text("answer", ""), str(row.integer("label")) if "label" in row.values else ""


def _without_title(lines: list[tuple[int, str]], path: Path) -> list[tuple[int, str]]:
    lines = list(dropwhile(lambda line: not line[1] or _TITLE.search(line[1]), lines))
    if len(lines) < 3:
        return lines
    (number, first), others = lines[0], [text for _, text in lines[1:]]
    stands_out = first != first.lower() and all(text == text.lower() for text in others)
    if (" " in first and not others[0]) or (stands_out and (" " in first or not others[0])):
        remedy = "Remove it if it is a title. If not, put a line that says answer above it."
        raise InputError(f"{first[:80]!r} may be a title, or an answer", path, number, remedy)
    return lines


def _from_two_columns(rows: list[list[str]], path: Path) -> list[str]:
    pairs = [(cells[0].strip(), cells[1].strip()) for cells in rows if len(cells) == 2]
    if len(pairs) == len(rows):
        for ordered in (pairs, [pair[::-1] for pair in pairs]):
            if _are_labels([label for _, label in ordered]):
                return _by_label(ordered, path)
    remedy = "Begin the file with a header that names the column answer."
    raise InputError("has several columns, and nothing says which is the answer", path, 1, remedy)


def _by_label(pairs: list[tuple[str, str]], path: Path) -> list[str]:
    """From (answer, label). Without labels, the order is the file's."""
    if any(label for _, label in pairs):
        if not _are_labels([label for _, label in pairs]):
            raise InputError("its labels have gaps", path, remedy="Number the answers from 0.")
        pairs = sorted(pairs, key=lambda pair: int(pair[1]))
    return [answer for answer, _ in pairs]


def _are_labels(texts: list[str]) -> bool:
    return any({*texts} == {*map(str, range(first, first + len(texts)))} for first in (0, 1))


def write_answers(
    path: Path, question_ids: Sequence[str], answers: Sequence[str], *, split_ids: Sequence[str]
) -> None:
    """Write the evaluation server's JSON, once the ids are known to be the split's."""
    require_same_ids(question_ids, split_ids, "question ids", path)
    results = [
        {"question_id": as_stored_id(question_id), "answer": answer}
        for question_id, answer in zip(question_ids, answers, strict=True)
    ]
    write_text(path, json.dumps(results) + "\n")


def read_answers(path: Path, split_ids: Sequence[str]) -> list[str]:
    """A result file's answers, in the order of `split_ids`."""
    rows = read_table(path, {"question_id": (), "answer": ("prediction",)})
    results = [(row.id("question_id"), row.text("answer", "")) for row in rows]
    require_same_ids((question_id for question_id, _ in results), split_ids, "question ids", path)
    answer_of = dict(results)
    return [answer_of[question_id] for question_id in split_ids]
