import json
import sys

import pytest

from tests.support import SHARED, ernie_vil, run

TEXTS = ["A red cup on a desk.", "", "🐕 犬が走る", 'a sign says "stop, now"', "two cats", " "]


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def test_every_line_of_standard_input_gives_a_graph():
    graphs = records(ernie_vil("parse", input="\n".join(TEXTS)).stdout)
    assert [graph["text"] for graph in graphs] == TEXTS
    assert graphs[0]["relations"] == [{"subject": 0, "name": "on", "object": 1, "span": [10, 12]}]


def test_shards_join_into_the_whole_and_number_their_drawings(tmp_path):
    path = tmp_path / "captions.txt"
    path.write_text("\n".join(TEXTS[:5]), encoding="utf-8")
    parts = [ernie_vil("parse", path, "--shard", f"{i}/2", "--svg", tmp_path) for i in (0, 1)]
    assert [len(records(part.stdout)) for part in parts] == [2, 3]
    assert parts[0].stdout + parts[1].stdout == ernie_vil("parse", path).stdout
    assert "two cats" in (tmp_path / "5.svg").read_text()


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", 'id;Caption\r\n1;"a cup; a desk"\r\n2;\r\n', []),
        ("a.jsonl", '{"alt": "a cup; a desk"}\n{"alt": null}\n', ["--column", "alt"]),
    ],
)
def test_a_column_keeps_its_empty_cells(tmp_path, name, content, options):
    (tmp_path / name).write_bytes(content.encode())
    ernie_vil("parse", tmp_path / name, *options, "--out", tmp_path / "out.jsonl")
    graphs = records((tmp_path / "out.jsonl").read_text())
    assert [graph["text"] for graph in graphs] == ["a cup; a desk", ""]


def test_a_corpus_gives_its_captions_alone(tmp_path):
    (tmp_path / "token.txt").write_text("1.jpg#0\tA dog .\n1.jpg#1\tA cat .\n")
    graphs = records(ernie_vil("parse", tmp_path / "token.txt", "--corpus").stdout)
    assert [graph["text"] for graph in graphs] == ["A dog .", "A cat ."]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.txt"], "absent.txt: no such file"),
        (["latin.txt", "--out", "old.jsonl"], "latin.txt:2: holds a damaged character"),
        (["old.jsonl", "--out", "old.jsonl"], "would replace the captions"),
        (["old.jsonl", "--column", "alt"], "no alt among the keys"),
        (["--shard", "0/2"], "read their input twice"),
    ],
)
def test_mistakes_are_named_and_lose_nothing(tmp_path, arguments, message):
    (tmp_path / "latin.txt").write_bytes(b"a caf\xc3\xa9\na caf\xe9\n")
    (tmp_path / "old.jsonl").write_text('{"text": "a dog"}\n')
    assert message in ernie_vil("parse", *arguments, cwd=tmp_path, status=2, input="").stderr
    assert (tmp_path / "old.jsonl").read_text() == '{"text": "a dog"}\n'


def test_parsing_loads_neither_paddle_nor_spacy():
    result = run(sys.executable, "-X", "importtime", "-m", "ernie_vil", "parse", input="a dog")
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"paddle", "spacy"}


@pytest.mark.shared
@pytest.mark.parametrize(("name", "f1", "set_match"), [("factual", 90, 72), ("discosg", 60, 0)])
def test_dev_sets_by_the_outside_scorer(tmp_path, name, f1, set_match):
    dev = SHARED / "data" / name / "dev.csv"
    ernie_vil("parse", dev, "--out", tmp_path / "graphs.jsonl")
    scorer = SHARED / "bench/score_graphs.py"
    scores = json.loads(run(sys.executable, scorer, dev, tmp_path / "graphs.jsonl").stdout)
    assert scores["f1"] >= f1
    assert scores["set_match"] >= set_match
