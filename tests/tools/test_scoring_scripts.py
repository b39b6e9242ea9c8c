import json
import sys

import numpy as np
import pytest

from ernie_vil.formats.refer import read_expressions, write_boxes
from ernie_vil.formats.vcr import read_vcr
from ernie_vil.formats.vcr_results import write_submission
from tests.support import REFERENCE, ROOT, run


def tool(name, *arguments, status=0):
    result = run(sys.executable, ROOT / "tools" / name, *arguments, status=status, cwd=REFERENCE)
    return result.stderr if status else json.loads(result.stdout)


def test_get_recall_on_the_originals_result():
    captions = (REFERENCE / "data/flickr/flickr.dev.data").read_text().splitlines()
    rows = [row.split() for row in (REFERENCE / "expected/flickr_dev.tsv").read_text().splitlines()]
    ranks = []
    for image, sentence, _ in (caption.split("\t") for caption in captions):
        ranked = sorted((-float(row[0]), row[1]) for row in rows if row[2] == sentence)
        ranks.append([candidate for _, candidate in ranked].index(image) + 1)
    report = tool("get_recall.py", "expected/flickr_dev.tsv", "data/flickr/flickr.dev.data")
    assert report["image_retrieval"]["mean_rank"] == np.mean(ranks)
    assert (report["images"], report["captions"]) == (4, 8)


def test_get_recall_asks_for_the_truth():
    assert "Give the caption file" in tool("get_recall.py", "expected/flickr_dev.tsv", status=2)


def test_score_vqa_on_the_originals_result():
    files = ("expected/vqa_val.json", "data/vqa/val_part")
    report = tool("score_vqa.py", *files, "--answer-list", "data/vqa/label2ans.pkl")
    assert report["accuracy"] == round(100 * (0.6 + 0.3) / 7, 2)  # the two rows that accept "2"


def test_score_vqa_on_a_users_questions(tmp_path):
    questions = tmp_path / "questions.csv"
    questions.write_text(
        "image,question,answer,split\na,Is it red?,no,train\nb,Is it red?,yes,val\n"
        "c,Is it wet?,yes,val\n"
    )
    (tmp_path / "result.csv").write_text("question_id,answer\n1,Yes\n0,no\n")
    options = ("--split", "val", "--train", questions)
    report = tool("score_vqa.py", tmp_path / "result.csv", questions, *options)
    assert (report["accuracy"], report["baseline"]["accuracy"]) == (50, 0)


def test_score_vcr_on_the_originals_rows():
    files = {"qa": "expected/vcr_qa_val.tsv", "qar": "expected/vcr_qar_val.tsv"}
    qa, qar = (
        {
            row[0]
            for row in map(str.split, (REFERENCE / f).read_text().splitlines())
            if row[1] == row[2]
        }
        for f in files.values()
    )
    report = tool("score_vcr.py", "data/vcr/val.jsonl", "--qa", files["qa"], "--qar", files["qar"])
    found = [report[subtask]["accuracy"] for subtask in ("q_a", "qa_r", "q_ar")]
    assert found == [20 * len(qa), 20 * len(qar), 20 * len(qa & qar)]


def test_score_vcr_takes_rationales_under_the_true_answer(tmp_path):
    questions = list(read_vcr(REFERENCE / "data/vcr/val.jsonl"))
    answers = np.eye(4)[[(q.answer_label + (n < 1)) % 4 for n, q in enumerate(questions)]]
    rationales = np.array([np.eye(4)[[(q.rationale_label + 1) % 4] * 4] for q in questions])
    for n, q in enumerate(questions[:3]):
        rationales[n, q.answer_label] = np.eye(4)[q.rationale_label]
    ids = [q.annot_id for q in questions]
    write_submission(tmp_path / "out.csv", ids, answers, rationales, split_ids=ids)
    report = tool("score_vcr.py", "data/vcr/val.jsonl", "--csv", tmp_path / "out.csv")
    assert [report[subtask]["accuracy"] for subtask in ("q_a", "qa_r", "q_ar")] == [80, 60, 40]
    message = tool("score_vcr.py", "data/vcr/test.jsonl", "--csv", tmp_path / "out.csv", status=2)
    assert "1 missing (test-0)" in message


def test_score_refcoco(tmp_path):
    rows = REFERENCE / "data/refcoco_plus/val_part"
    expressions = list(read_expressions(rows))
    boxes = [e.box if n < 2 else (0, 0, 1, 1) for n, e in enumerate(expressions)]
    write_boxes(tmp_path / "boxes.json", expressions, boxes)
    report = tool("score_refcoco.py", tmp_path / "boxes.json", rows)
    assert report["accuracy"] == pytest.approx(33.33) and "IoU >= 0.5" in report["scorer"]
