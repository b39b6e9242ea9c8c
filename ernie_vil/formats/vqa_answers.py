"""VQA's answer list, and its result file."""

import json
from collections.abc import Sequence
from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json, read_lines, write_text
from ernie_vil.formats.id_lists import as_stored_id, require_same_ids
from ernie_vil.formats.safe_pickle import is_pickle, load_pickle
from ernie_vil.formats.tables import read_table

TEST_QUESTIONS = 447_793
"""The size of test2015. The evaluation server wants all of it, for test-dev too."""


def read_answer_list(path: Path) -> list[str]:
    """A pickled or JSON list, a mapping from answer to label, or one answer a line."""
    if is_pickle(path):
        answers = load_pickle(path)
    elif path.suffix.lower() == ".json":
        answers = read_json(path)
    else:
        answers = [text.strip() for _, text in read_lines(path)]
        while answers and not answers[-1]:
            answers.pop()
        if answers.count("") > 1:  # the published list has one empty answer
            line = answers.index("") + 1
            raise InputError("blank lines would shift the labels", path, line, "Remove them.")
    if isinstance(answers, dict) and all(type(label) is int for label in answers.values()):
        if sorted(answers.values()) != list(range(len(answers))):
            raise InputError("its labels have gaps", path, remedy="Number the answers from 0.")
        answers = sorted(answers, key=answers.__getitem__)
    if not (answers and isinstance(answers, list) and all(isinstance(a, str) for a in answers)):
        remedy = "Give a list of strings as .pkl or .json, or one answer a line as .txt."
        raise InputError("not a list of answers", path, remedy=remedy)
    return answers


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
