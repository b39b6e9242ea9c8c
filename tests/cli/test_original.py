"""The original's commands, through the shell scripts, against what the original computed."""

import base64
import csv
import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, ernie_vil, run

MODEL = "model/vocab.txt", "model/ernie_vil_config.json"
processes = pytest.mark.parametrize("count", ["1", "2"])


def finetune(task, *overrides, params="model/params", count="1", **options):
    arguments = task, f"conf/{task}/model_conf_{task}", *MODEL, params, *overrides
    return run("sh", ROOT / "run_finetuning.sh", *arguments, env={"NPROC": count}, **options)


def infer(task, subtask, split, params="model/params", count="1", **options):
    arguments = task, subtask, split, f"conf/{task}/model_conf_{task}", *MODEL, params, "out/result"
    return run("sh", ROOT / "run_inference.sh", *arguments, env={"NPROC": count}, **options)


def load(name):
    return json.loads(Path(name).read_text())


def rows(name):
    return [line.split() for line in Path(name).read_text().splitlines()]


def log(folder, key):
    return [
        json.loads(line)[key] for line in Path(folder, "metrics.jsonl").read_text().splitlines()
    ]


def assert_vcr_rows(name):
    found, expected = (np.array(sorted(rows(file)), float) for file in ("out/result", name))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@processes
@pytest.mark.parametrize("task", ["vcr", "flickr", "refcoco_plus"])
def test_training_traces(reference, task, count):
    assert finetune(task, count=count).stdout == f"output_{task}/step_10\n"
    for key, expected in load("expected/training.json")[task].items():
        np.testing.assert_allclose(log(f"output_{task}", key), expected, rtol=1e-4)


@processes
def test_flickr_scores(reference, count):
    printed = json.loads(infer("flickr", "eval", "dev", count=count).stdout)
    found, expected = (
        {(image, sentence): float(score) for score, image, sentence in rows(name)}
        for name in ("out/result", "expected/flickr_dev.tsv")
    )
    assert found == pytest.approx(expected, abs=1e-4)
    recall = json.loads(run(sys.executable, ROOT / "tools/get_recall.py", "out/result").stdout)
    assert recall["image_retrieval"] == printed["image_retrieval"]
    assert load("out/result.metrics.json") == printed


@processes
@pytest.mark.parametrize("subtask", ["qa", "qar"])
def test_vcr_rows(reference, subtask, count):
    # The original ships this file with the other subtask's head.
    file = Path("conf/vcr/task_vcr_qar.json")
    file.write_text(file.read_text().replace('"vcr_qar"', '"vcr_qa"'))
    printed = json.loads(infer("vcr", subtask, "val", count=count).stdout)
    assert_vcr_rows(expected := f"expected/vcr_{subtask}_val.tsv")
    hits = [prediction == label for _, prediction, label, *_ in rows(expected)]
    assert printed[{"qa": "q_a", "qar": "qa_r"}[subtask]]["accuracy"] == 100 * np.mean(hits)


@processes
def test_vqa_answers(reference, count):
    infer("vqa", "eval", "val", count=count)
    found, expected = (
        sorted(map(sorted, map(dict.items, load(name))))
        for name in ("out/result", "expected/vqa_val.json")
    )
    assert found == expected


@processes
def test_refcoco_boxes(reference, count):
    printed = json.loads(infer("refcoco_plus", "eval", "val", count=count).stdout)
    expected, lines = (
        load("expected/refcoco_plus_val.json"),
        Path("data/refcoco_plus/val_part").read_text().splitlines(),
    )
    for result, row, line in zip(load("out/result"), expected, lines, strict=True):
        boxes = np.frombuffer(base64.b64decode(line.split("\t")[5]), "f").reshape(-1, 4)
        x, y, x2, y2 = boxes[row["chosen_box"]]
        assert result["bbox"] == pytest.approx([x, y, x2 - x, y2 - y], abs=1e-3)
    assert printed["accuracy"] == round(100 * np.mean([row["hit"] for row in expected]), 2)


def test_vcr_test_split_makes_the_submission(reference):
    assert "accuracy" not in infer("vcr", "qar", "test").stdout
    header, row = csv.reader(Path("out/result.submission.csv").read_text().splitlines())
    rationales = [f"rationale_conditioned_on_a{i}_{j}" for i in range(4) for j in range(4)]
    assert header == ["annot_id", "answer_0", "answer_1", "answer_2", "answer_3", *rationales]
    groups = np.array(row[1:], float).reshape(5, 4)
    assert row[0] == "test-0" and groups.sum(1) == pytest.approx(1)
    ((number, _, label, *probabilities),) = rows("out/result")
    assert (number, label) == ("0", "-1")
    assert np.array(probabilities, float) == pytest.approx(groups[1 + groups[0].argmax()], abs=1e-5)


def test_vqa_overfits_keeps_every_checkpoint_and_warns_of_a_partial_test_set(reference):
    part = "./conf/vqa/val.filelist"
    settings = {"train_filelist": part, "vg_train_filelist": part, "vg_init_epochs": 2}
    Path("conf/vqa/task_vqa.json").write_text(json.dumps([settings | {"classifier_hid_size": 12}]))
    inference = load("conf/vqa/task_vqa_eval.json")[0] | {"test_dev_filelist": part}
    Path("conf/vqa/task_vqa_eval.json").write_text(json.dumps([inference]))
    rates = f"lr_decay_dict_file={ROOT}/conf/vqa/head_rates.tsv"
    finetune(
        "vqa",
        rates,
        "num_train_steps=100",
        "SAVE_STEPS=20",
        "LR_RATE=5e-3",
        "decay_steps=",
        "BATCH_SIZE=7",
    )
    assert {path.name for path in Path("output_vqa").glob("step_*")} == {
        f"step_{20 * i}" for i in range(1, 6)
    }
    result = infer("vqa", "eval", "test_dev", "output_vqa/step_100")
    assert "server will refuse" in result.stderr
    answers = pickle.loads(Path("data/vqa/label2ans.pkl").read_bytes())
    best = {}
    for line in Path("data/vqa/val_part").read_text().splitlines():
        number, _, labels, scores, *_ = line.split("\t")
        scores = np.array(scores.split("|"), float)
        best[int(number)] = {
            answers[int(x)] for x in np.array(labels.split("|"))[scores == scores.max()]
        }
    assert all(row["answer"] in best[row["question_id"]] for row in load("out/result"))


def test_our_checkpoint_serves_as_params_and_another_start_is_no_resume(reference):
    finetune("vcr", "num_train_steps=4")
    refusal = finetune("vcr", "num_train_steps=4", params="output_vcr/step_4", status=2)
    assert "model.init" in refusal.stderr
    evaluation = "evaluate", "conf/vcr/model_conf_vcr", "--model", "output_vcr/step_4", "--split"
    found = json.loads(ernie_vil(*evaluation, "val", "data.allow_trained_on=true").stdout)
    assert {"q_a", "qa_r", "q_ar", "trained_on"} <= found.keys()


def remove_head():
    for file in Path("model/params").glob("vcr_qa_fc.*"):
        file.unlink()


def rename_photo():
    file = Path("data/vcr/test.jsonl")
    file.write_text(file.read_text().replace('"img_id": "test-0"', '"img_id": "test-77"'))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (remove_head, "no trained vcr_qa head"),
        (lambda: os.remove("model/params/image_loc.b_0"), "missing weight files: image_loc.b_0"),
        (lambda: os.truncate("model/params/word_embedding", 999), "word_embedding"),
        (lambda: os.truncate("data/vcr/gt.lmdb/data.mdb", 20_000), "gt.lmdb/data.mdb"),
        (rename_photo, "test.jsonl:1: 1 of 1 photos have no features"),
    ],
)
def test_bad_input_leaves_no_result(reference, damage, message):
    damage()
    assert message in infer("vcr", "qar", "test", status=2).stderr
    assert not list(Path().glob("out/*"))


def test_an_absent_split_is_named_as_the_task_file_would(reference):
    result = infer("flickr", "eval", "test", status=2)
    assert "task_flickr_eval.json: test_filelist is not set" in result.stderr


def test_scripts_find_the_package_or_say_how_to_install_it(tmp_path):
    clone = tmp_path / "a clone"
    shutil.copytree(ROOT / "scripts", clone / "scripts")
    (tools := tmp_path / "bin").mkdir()
    for tool in "sh", "dirname", "readlink":
        (tools / tool).symlink_to(shutil.which(tool))
    (link := tmp_path / "link.sh").symlink_to(clone / "scripts/run_pretraining.sh")

    def help_text(**options):
        return run(
            "sh", link, "--help", env={"PATH": str(tools), "PYTHON": ""}, cwd=tools, **options
        )

    assert "pip install" in help_text(status=2).stderr
    (python := clone / ".venv/bin/python").parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    assert "pretrain [OPTIONS] CONFIG" in help_text().stdout
    python.rename(tools / "python3")
    assert "pretrain [OPTIONS] CONFIG" in help_text().stdout
