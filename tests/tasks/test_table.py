"""`task: classify`, and a user's own task, through every command."""

import csv
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

import ernie_vil
from ernie_vil.core.errors import InputError
from ernie_vil.metrics.auroc import auroc, macro_auroc
from ernie_vil.tasks import workflows
from tests import support
from tests.app.support import command
from tests.tasks.annotated import (
    COLOURS,
    build,
    photo,
    recipe,
    write_recipe,
    write_rows,
    write_store,
)

SPLITS = {"train": range(32), "dev": range(32, 48)}
RUN = Path("run")
NOTE_THE_PROCESS = """
import os, sys
if rank := os.environ.get("PADDLE_TRAINER_ID"):
    open(f"{sys.argv[1]} {rank}.worker", "w").close()
"""


@pytest.fixture(autouse=True)
def _photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_store("features.h5", [photo(number, [number % 4] * 4) for number in range(48)])


def write_task(task, header, rows_of, steps=2, **changes):
    for split, numbers in SPLITS.items():
        lines = [header, *(line for number in numbers for line in rows_of(number))]
        Path(f"{split}.csv").write_text("\n".join(lines))
    data = {"splits": {split: f"{split}.csv" for split in SPLITS}, "validation": "dev"}
    train = {"steps": steps, "batch_size": 16, "learning_rate": 3e-3}
    write_recipe(task, data=data, train=train, **changes)


def colour_claims(number):
    """Each text is as often true as false."""
    return [f"{number},{COLOURS[(number + wrong * 2) % 4]},{not wrong}" for wrong in (0, 1)]


def test_a_users_task_goes_through_every_command_on_two_processes(monkeypatch):
    source = shutil.copy(support.ROOT / "examples" / "new_task.py", "my_ratings.py")
    assert len(Path(source).read_text().splitlines()) <= 50
    Path(source).write_text(Path(source).read_text() + NOTE_THE_PROCESS)
    monkeypatch.setenv("NPROC", "2")
    write_task("my_ratings:Rating", "image,text,rating", lambda n: [f"{n},a dog,{n % 4}"], 40)
    assert json.loads("".join(command("check", "recipe.yaml")))["dev"]["outputs"] == ["rating"]
    support.ernie_vil("finetune", "recipe.yaml", "options.delta=2")
    arguments = ["evaluate", "recipe.yaml", "--split", "dev", "--out", "ratings.csv", "--model"]
    metrics = json.loads(support.ernie_vil(*arguments, "run").stdout)
    assert metrics["mean_error"] < 0.4  # always answering the median would give 1
    rows = list(csv.DictReader(Path("ratings.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == [str(line) for line in range(2, 18)]
    support.ernie_vil("report", "run")
    assert "True rating" in Path("run/report.html").read_text()
    workers = {path.stem for path in Path().glob("*.worker")}
    assert workers == {f"{x} {rank}" for x in ("finetune", "evaluate", "report") for rank in "01"}

    Path(source).unlink()  # a colleague has the model, and not the code
    del sys.modules["my_ratings"]
    command("export", "run", "--out", "onnx")
    for folder in ("run", "onnx"):
        found = ernie_vil.load(folder, features="features.h5").predict("a dog", "35")
        assert found == {"rating": pytest.approx(float(rows[3]["rating"]), abs=1e-4)}


def test_classify_needs_both_the_text_and_the_photo():
    write_task("classify", "Flickr30K_ID,sentence2,gold_label", colour_claims, 60)
    workflows.train(recipe())
    found = workflows.evaluate(recipe(), RUN, "dev", Path("labels.jsonl"))
    assert (found["accuracy"], found["auroc"], found["majority_accuracy"]) == (100, 100, 50)
    first = json.loads(Path("labels.jsonl").read_text().splitlines()[0])
    assert workflows.evaluate(recipe("table.control=text_only"), RUN, "dev")["accuracy"] == 50
    assert workflows.evaluate(recipe("table.control=shuffled_photos"), RUN, "dev")["accuracy"] < 75

    model = ernie_vil.load("run", features="features.h5")
    labels = model.classify("red", "32")
    assert [label.name for label in labels] == [first["prediction"], "False"]
    assert labels[0].probability == pytest.approx(first["probability_True"], abs=1e-5)
    assert [found[0].name for found in model.classify("red", ["32", "34"])] == ["True", "False"]
    assert model.classify([], []) == []


def test_two_photos_keep_their_order_in_training_the_api_and_an_export():
    def rows_of(number):
        return [f"{number},{number ^ 1},red,{number % 2}"]

    table = {"photos": ["left", "right"]}
    write_task("classify", "left,right,text,label", rows_of, 15, table=table)
    workflows.train(recipe())
    assert workflows.evaluate(recipe(), RUN, "dev")["accuracy"] == 100
    command("export", "run", "--out", "onnx")
    for folder in ("run", "onnx"):
        model = ernie_vil.load(folder, features="features.h5")
        found = model.classify("red", ["32", "33"], ["33", "32"])
        assert [labels[0].name for labels in found] == ["0", "1"]
    with pytest.raises(InputError, match="reads 2 photos"):
        model.classify("red", "32")
    with pytest.raises(InputError, match="reads 2 photos"):
        workflows.evaluate(recipe("table.photos=left"), RUN, "dev")
    Path("held.txt").write_text("0\n")
    assert workflows.check(recipe("data.exclude=held.txt"))[0]["train"]["rows"] == 30


def test_reads_nlvr2_and_an_unlabelled_test_set():
    names = [f"dev-{pair}-0-img{side}.png" for pair in range(2) for side in range(2)]
    write_store("nlvr.h5", [replace(photo(0, range(4)), image_id=name) for name in names])
    rows = [{"identifier": f"dev-{n}-0-1", "sentence": "red", "label": bool(n)} for n in range(2)]
    write_rows("train.json", rows)
    write_rows("test.json", [{**row, "label": None} for row in rows])
    data = {"features": "nlvr.h5", "splits": {"train": "train.json", "test": "test.json"}}
    table = {"photos": "identifier", "photo_suffixes": ["-img0.png", "-img1.png"]}
    write_recipe("classify", data=data, table=table)
    assert build().split.table.photos(1) == names[2:]
    workflows.train(recipe())
    assert "accuracy" not in workflows.evaluate(recipe(), RUN, "test", Path("out.csv"))
    assert [row["id"] for row in csv.DictReader(Path("out.csv").read_text().splitlines())] == [
        "dev-0-0-1",
        "dev-1-0-1",
    ]


def test_reads_hateful_memes_and_refuses_an_empty_table():
    write_store("memes.h5", [replace(photo(0, range(4)), image_id=f"0{n}.png") for n in range(2)])
    rows = [{"id": n, "img": f"img/0{n}.png", "label": n, "text": "red"} for n in range(2)]
    write_rows("train.jsonl", rows)
    Path("dev.csv").write_text("image,text,label\n")
    splits = {"train": "train.jsonl", "dev": "dev.csv"}
    write_recipe("classify", data={"features": "memes.h5", "splits": splits})
    found, (fault,) = workflows.check(recipe())
    assert found["train"]["outputs"] == ["0", "1"] and "dev.csv: has no rows" in str(fault)


def test_a_label_that_training_lacks_is_named_before_training():
    write_task("classify", "image,claim,label", colour_claims, table={"columns": {"text": "claim"}})
    Path("dev.csv").write_text("image,claim,label\n33,red,TRUE\n34,red,Flase\n")
    with pytest.raises(InputError, match=r"dev.csv:3: the label Flase is not among"):
        build()
    assert "Flase" in str(workflows.check(recipe())[1][0])


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("clasify", "Did you mean classify"),
        ("absent.module:Task", "no module absent.module"),
        ("json:loads", "no subclass of ernie_vil.TableTask named loads"),
        ("ernie_vil:TableTask", "Add loss, metrics, outputs, target"),
    ],
)
def test_a_task_that_cannot_be_found(task, message):
    write_recipe(task)
    with pytest.raises(InputError, match=message):
        recipe()


@given(*[st.lists(st.integers(0, 5), min_size=1)] * 2)
def test_auroc_is_the_mann_whitney_statistic(positives, negatives):
    scores = np.array(positives + negatives) / 5
    labels = np.arange(len(scores)) < len(positives)
    expected = mannwhitneyu(positives, negatives).statistic / len(positives) / len(negatives)
    assert auroc(scores, labels) == pytest.approx(expected)
    both = np.column_stack([1 - scores, scores])
    assert macro_auroc(both, labels.astype(int)) == pytest.approx(expected)
