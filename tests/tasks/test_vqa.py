import json
import logging
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.engine.task import Peers
from ernie_vil.model.saved import read_saved
from ernie_vil.tasks import workflows
from ernie_vil.tasks.vqa import workflow
from ernie_vil.tasks.vqa.task import answer_probabilities
from tests.support import ernie_vil
from tests.tasks.annotated import (
    COLOURS,
    build,
    evaluate,
    losses,
    photo,
    recipe,
    train,
    write_recipe,
    write_rows,
    write_store,
)

ROWS = Path("data/vqa/val_part")


@pytest.fixture
def original(reference):
    splits = dict.fromkeys(["train", "val", "test_dev"], "conf/vqa/val.filelist")
    write_recipe(
        "vqa",
        model={"init": "model"},
        data={"features": [], "splits": splits, "max_length": 16},
        vqa={"answers": "data/vqa/label2ans.pkl"},
    )


def write_official(name, numbers):
    """Two questions a photo. Only the features tell their answers."""
    questions, annotations = [], []
    for n in numbers:
        asked = [
            ("What color is the bus?", "other", [COLOURS[n % 4]] * 9 + ["black"]),
            ("Is the bus red?", "yes/no", ["no" if n % 4 else "yes"] * 10),
        ]
        for i, (text, kind, votes) in enumerate(asked):
            ids = {"question_id": 1000 * n + i, "image_id": n}
            questions.append({**ids, "question": text})
            answers = [{"answer": vote, "answer_id": k} for k, vote in enumerate(votes)]
            annotations.append({**ids, "answer_type": kind, "answers": answers})
    Path(f"{name}_q.json").write_text(json.dumps({"questions": questions}))
    Path(f"{name}_a.json").write_text(json.dumps({"annotations": annotations}))
    return {"path": f"{name}_q.json", "labels": f"{name}_a.json"}


@pytest.fixture
def official(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_store("features.h5", [photo(n, [n % 4] * 4) for n in range(1, 25)])
    splits = {
        "train": [write_official("a", range(1, 9)), write_official("b", range(9, 17))],
        "val": write_official("val", range(17, 25)),
        "test": "val_q.json",
    }
    write_recipe("vqa", model={"network": {"answer_hidden_size": 32}}, data={"splits": splits})


def test_questions_that_are_cut_are_counted(official, caplog):
    workflows.workflow_of("vqa").build(recipe("data.max_length=7"))
    assert "of 32 questions are cut at 7 tokens" in caplog.text


def test_the_originals_logits_and_loss(original):
    expected = json.loads(Path("expected/vqa_val_logits.json").read_text())
    task = build()
    inputs = task.collate(sorted(task.plan(0))).inputs
    logits = np.array([row for _, row in sorted(expected["first_7_logits"].items())])
    assert task.model.answer_logits(inputs.batch).numpy()[:, :7] == pytest.approx(logits, abs=1e-4)
    found = answer_probabilities(task.model, inputs.batch)[:, :7]
    assert found == pytest.approx(1 / (1 + np.exp(-logits)), abs=1e-4)
    loss = float(task.losses(inputs, Peers())["answer"]) / 7
    assert loss == pytest.approx(expected["mean_loss"], rel=1e-4)


def test_the_originals_answers(original):
    metrics = evaluate("model", "val", out="result.json")
    found, expected = (
        sorted(json.loads(Path(name).read_text()), key=lambda row: row["question_id"])
        for name in ("result.json", "expected/vqa_val.json")
    )
    assert found == expected
    assert metrics["accuracy"] == 12.86  # the original's mean_soft_score


def test_overfits_the_originals_rows(original):
    train("train.steps=120")
    best = [0.3, 0.6, 0.9, 0.6, 0.6, 1.0, 0.3]
    # The list is in the model now.
    assert evaluate("run", "val", "vqa.answers=null")["accuracy"] == round(100 * np.mean(best), 2)


def test_an_empty_file_of_rates_is_refused(original):
    Path("rates").write_text("\n")
    with pytest.raises(InputError, match="rates: lists no tensors"):
        train("model.rate_multipliers_file=rates")


def test_per_tensor_rates_scale_the_update(original):
    Path("rates").write_text("vqa_fc_w_0\t2.5\nvqa_fc_b_1\t2.5\n")
    once = "train.steps=1", "train.weight_decay=0"
    before = read_saved(Path("model")).weights
    plain = read_saved(train(*once)).weights
    fast = read_saved(train(*once, "train.output=b", "model.rate_multipliers_file=rates")).weights
    for name in plain:
        scale = 2.5 if name in ("heads.vqa.hidden.weight", "heads.vqa.output.bias") else 1
        moved = plain[name] - before[name]
        np.testing.assert_allclose(fast[name] - before[name], scale * moved, atol=1e-5)
        assert scale == 1 or abs(moved).max() > 1e-3


def test_visual_genome_joins_the_first_epochs_only(original):
    Path("genome").write_text("".join(ROWS.read_text().splitlines(keepends=True)[:5]))
    mix = "data.splits.genome=genome", "vqa.extra_splits=genome", "train.batch_size=4"
    task = build(*mix)
    shown = Counter(
        (draw.epoch, task.describe(draw)) for step in range(10) for draw in task.plan(step)
    )
    own = [f"{ROWS}:{line}" for line in range(1, 8)]
    genome = [f"genome:{line}" for line in range(1, 6)]
    epochs = [own + genome, own + genome, own, own]
    assert shown == Counter((n, place) for n, places in enumerate(epochs) for place in places)
    assert train(*mix, "train.steps=null", "train.epochs=4").name == "step_10"


def test_visual_genomes_own_file_and_photo_ids(official):
    write_store("genome.h5", [photo(1, [7] * 4)])
    qas = [
        {"qa_id": 5, "image_id": 1, "question": "What color?", "answer": "Red.", "a_objects": []},
        {"qa_id": 6, "image_id": 1, "question": "Where?", "answer": "On the sidewalk."},
    ]
    Path("qa.json").write_text(json.dumps([{"id": 1, "qas": qas}, {"id": 2, "qas": []}]))
    task = build("data.splits.vg={path: qa.json, features: genome.h5}", "vqa.extra_splits=vg")
    assert task.examples.count == 33  # no listed answer fits the second
    example = task.examples.load(32)
    assert example.regions.features.argmax() == 7  # not COCO's photo 1
    assert [task.model.answers[i] for i in np.flatnonzero(example.targets)] == ["red"]


def test_from_official_files_to_a_submission(official, caplog, monkeypatch):
    train("data.validation=val", "train.steps=60", "train.validate_steps=30")
    assert set(read_saved(Path("run/best")).card.answers) == {*COLOURS, "black", "yes", "no"}
    metrics = evaluate("run", "val")
    assert metrics["answer_types"] == {"other": 100, "yes/no": 100}

    with caplog.at_level(logging.WARNING, "ernie_vil"):
        metrics = evaluate("run", "test", out="result.json")
    assert "accuracy" not in metrics
    assert "server will refuse result.json: it answers 16 questions" in caplog.text
    assert json.loads(Path("result.json").read_text())[:2] == [
        {"question_id": 17000, "answer": "blue"},
        {"question_id": 17001, "answer": "no"},
    ]
    caplog.clear()
    monkeypatch.setattr(workflow, "TEST_QUESTIONS", 16)
    evaluate("run", "test", "data.splits.test=[val_q.json, val_q.json]", out="both.json")
    assert Path("both.json").read_text() == Path("result.json").read_text()
    assert "refuse" not in caplog.text

    Path("own.csv").write_text("Photo;Question;Answer\n22;What color is the bus?;lined|Striped\n")
    assert evaluate("run", "own", "data.splits.own=own.csv")["accuracy"] == 100


def test_processes_and_accumulation_change_nothing(official):
    common = "train.steps=4", "train.batch_size=15", "data.validation=val"
    train(*common)
    train(*common, "train.output=parts", "train.accumulation=4")
    ernie_vil("finetune", "recipe.yaml", *common, "train.output=two", env={"NPROC": "2"})
    for other in ("parts", "two"):
        assert losses(other) == pytest.approx(losses("run"), rel=1e-4)
    asked = [{"image": n % 23 + 1, "question": "What color is the bus?"} for n in range(131)]
    write_rows("many.jsonl", asked)
    model = train("train.output=long", "train.steps=40")
    evaluate(model, "many", "data.splits.many=many.jsonl", out="one.json")
    options = "--model", model, "--split", "many", "--out", "two.json"
    ernie_vil(
        "evaluate", "recipe.yaml", *options, "data.splits.many=many.jsonl", env={"NPROC": "2"}
    )
    answers = json.loads(Path("two.json").read_text())
    assert answers == json.loads(Path("one.json").read_text())
    assert len({row["answer"] for row in answers}) > 1


def test_check_counts_and_excludes(official):
    Path("held.txt").write_text("COCO_train2014_000000000003.jpg\n17\n")
    found, faults = workflows.check(recipe("data.exclude=held.txt", "vqa.answer_count=1"))
    assert not faults
    assert (found["train"]["questions"], found["train"]["photos_excluded"]) == (30, 1)
    assert (found["val"]["questions"], found["val"]["best_possible_accuracy"]) == (16, 37.5)
    assert not found["test"]["labelled"]


def test_changed_labels_are_read_again_and_stop_a_resume(official):
    train()
    Path("a_a.json").write_text(Path("a_a.json").read_text().replace("black", "gray"))
    assert "gray" in build().model.answers
    with pytest.raises(InputError, match="training data"):
        train("train.steps=3")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.splits.train=a_q.json", "a_q.json:1: 16 of 16 questions have no label"),
        ("data.splits.train=a_a.json", "holds answers, but no questions"),
        ("data.validation=test", "val_q.json:1: 16 of 16 questions have no label"),
        ("data.splits.train=lost.csv", "lost.csv:3: 1 of 2 photos have no features: 99"),
        ("vqa.answers=list.txt", "no training question has an answer that is in"),
    ],
)
def test_unfit_training_data(official, override, message):
    Path("lost.csv").write_text("image,question,answer\n1,Why?,no\n99,Why?,no\n")
    Path("list.txt").write_text("tennis\n")
    with pytest.raises(InputError, match=message):
        train(override)
    assert not Path("run").exists()


def test_unfit_evaluation_writes_nothing(official):
    train()
    write_store("other.h5", [photo(n, [0] * 4) for n in range(17, 25)], extractor="two")
    write_rows("clash.jsonl", [{"question_id": 17000, "image": 1, "question": "Why?"}])
    for override, message in {
        "data.features=other.h5": "another detector",
        "data.splits.test=[val_q.json, clash.jsonl]": r"1 repeated \(17000\)",
    }.items():
        with pytest.raises(InputError, match=message):
            evaluate("run", "test", override, out="result.json")
    assert not Path("result.json").exists()


def test_faults_in_the_originals_files(original):
    Path("short.pkl").write_bytes(pickle.dumps(["yes", "no"]))
    with pytest.raises(InputError, match=r"3,129 answers, and vqa\.answers names 2"):
        evaluate("model", "val", "vqa.answers=short.pkl")
    with pytest.raises(InputError, match="do not name their photos"):
        train("data.exclude=conf/vqa/val.filelist")
    rows = ROWS.read_text().splitlines()
    ROWS.write_text("\n".join([*rows[:4], rows[4][:-400], *rows[5:]]) + "\n")
    with pytest.raises(InputError, match="val_part:5"):
        evaluate("model", "val", out="result.json")
    assert not Path("result.json").exists()
    for file in Path("model/params").glob("vqa_fc*"):
        file.unlink()
    with pytest.raises(InputError, match="no trained vqa head"):
        evaluate("model", "val")
