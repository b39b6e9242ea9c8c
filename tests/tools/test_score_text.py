import json

import pytest
from click.testing import CliRunner

from ernie_vil.core.errors import InputError
from tools.score_text import score_text


def score(metric, path):
    result = CliRunner().invoke(score_text, [metric, str(path)], catch_exceptions=False)
    return json.loads(result.stdout)


def test_answers_from_a_spreadsheet(tmp_path):
    (path := tmp_path / "answers.csv").write_text("Prediction;Label\n210;200\n;Yes\n")
    assert score("relaxed_accuracy", path) == {"relaxed_accuracy": 50, "examples": 2}


def test_tables_by_kind(tmp_path):
    true = " | v\noak | 10"
    rows = [("bar", true), ("pie", " | v\noak | 20")]
    lines = [json.dumps({"kind": kind, "prediction": text, "target": true}) for kind, text in rows]
    (path := tmp_path / "tables.jsonl").write_text("\n".join(lines))
    report = score("table", path)
    assert [part["rms_f1"] for part in (report, *report["kinds"].values())] == [50, 100, 0]


def test_the_wrong_separator_is_named(tmp_path):
    (path := tmp_path / "tables.jsonl").write_text('{"prediction": "a,b", "target": "a,b\\nx,1"}')
    with pytest.raises(InputError, match=r"tables.jsonl: example 1: .* no data cells"):
        score("table", path)
