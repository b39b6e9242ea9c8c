import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.vcr import NAMES, read_names, read_vcr, sentence_text
from ernie_vil.formats.vcr_results import (
    read_result_rows,
    read_submission,
    write_result_rows,
    write_submission,
)
from tests.support import REFERENCE

DATA = REFERENCE / "data/vcr"
EVEN = np.full((2, 5, 4), 0.25)


def test_rows_and_their_keys():
    val, (test,) = list(read_vcr(DATA / "val.jsonl")), read_vcr(DATA / "test.jsonl")
    assert (val[2].number, val[2].lmdb_key, val[1].answer_label) == ("2", "1000001", 3)
    assert (test.lmdb_key, test.is_labelled) == ("2000000", False)
    assert replace(test, img_id="train-12").lmdb_key == "12"
    names = val[0].object_names(read_names(DATA / "unisex_names_table.csv"))
    assert sentence_text(val[0].question, names) == "Why Casey is next to dog table ?"


def test_people_get_distinct_names_that_never_change():
    question = replace(next(read_vcr(DATA / "val.jsonl")), objects=("person",) * 25)
    names = question.object_names()
    assert sorted(names[:20]) == sorted(NAMES)
    assert names == question.object_names() != question.object_names(seed=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"question": ["Why", [4]]}, "indices into the 4 objects"),
        ({"question": "Why?"}, "list of words"),
        ({"answer_choices": [["a"]]}, "should list 4"),
        ({"answer_label": 4}, "answer_label is 4"),
        ({"annot_id": "val-0"}, "used twice"),
    ],
)
def test_bad_rows(tmp_path, change, message):
    first, second = (DATA / "val.jsonl").read_text().splitlines()[:2]
    (tmp_path / "rows").write_text(f"{first}\n{json.dumps(json.loads(second) | change)}")
    with pytest.raises(InputError, match=f":2: .*{message}"):
        list(read_vcr(tmp_path / "rows"))


def test_the_submission_has_the_leaderboards_columns(tmp_path):
    groups = np.random.default_rng(0).dirichlet(np.ones(4), size=(2, 5)).astype(np.float32)
    path, ids = tmp_path / "out.csv", ["test-1", "=test-0"]
    write_submission(path, ids, groups[:, 0], groups[:, 1:], split_ids=ids[::-1])
    with open(path, newline="") as file:
        header, first, second = csv.reader(file)
    assert header[:7] == [
        *("annot_id", "answer_0", "answer_1", "answer_2", "answer_3"),
        *("rationale_conditioned_on_a0_0", "rationale_conditioned_on_a0_1"),
    ]
    assert (len(header), first[0], second[0]) == (21, "'=test-0", "test-1")
    assert np.float32(second[header.index("rationale_conditioned_on_a2_1")]) == groups[0, 3, 1]
    answers, rationales = read_submission(path, ids)
    np.testing.assert_allclose(answers, groups[:, 0], atol=1e-7)
    np.testing.assert_allclose(rationales, groups[:, 1:], atol=1e-7)


@pytest.mark.parametrize(
    ("split", "groups", "error"),
    [("abc", EVEN, InputError), ("ab", EVEN * np.nan, InputError), ("ab", EVEN * 2, ValueError)],
)
def test_a_wrong_submission_is_not_written(tmp_path, split, groups, error):
    with pytest.raises(error):
        write_submission(tmp_path / "o", ["a", "b"], groups[:, 0], groups[:, 1:], split_ids=split)
    assert not list(tmp_path.iterdir())


def test_result_rows_are_the_originals(tmp_path):
    expected = (REFERENCE / "expected/vcr_qa_val.tsv").read_text()
    rows = [line.split() for line in expected.splitlines()]
    numbers, labels = [row[0] for row in rows], [int(row[2]) for row in rows]
    write_result_rows(tmp_path / "rows", numbers, np.array([r[3:] for r in rows], float), labels)
    assert (tmp_path / "rows").read_text() == expected
    assert read_result_rows(tmp_path / "rows", numbers, labels) == [int(row[1]) for row in rows]
    with pytest.raises(InputError, match=":1: question 1 has the label 3, expected 0"):
        read_result_rows(tmp_path / "rows", numbers, [0] * 5)
