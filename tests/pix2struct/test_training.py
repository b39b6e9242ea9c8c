import json
import logging
from collections import Counter

import numpy as np
import paddle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import validate
from ernie_vil.engine.history import read_validations
from ernie_vil.engine.task import Peers
from ernie_vil.pix2struct.evaluation import evaluate
from ernie_vil.pix2struct.mixture import Mixture
from ernie_vil.pix2struct.pairs import read_pairs
from ernie_vil.pix2struct.reader import Pix2Struct
from ernie_vil.pix2struct.recipe import ModelSettings
from ernie_vil.pix2struct.task import TRAINING, Pix2StructTask
from tests.pix2struct.support import COLOURS, TINY, bar_table, recipe, write_rows
from tests.support import ROOT


def test_different_images_give_different_right_texts_after_save_and_reload(bars, bars_run):
    for fast in (False, True):
        model = Pix2Struct.load(bars_run, fast=fast)
        tables = list(model.tables(bars / f"{colour}.png" for colour in COLOURS))
        assert [table.text for table in tables] == list(map(bar_table, COLOURS))
        assert all(table.complete for table in tables)


def test_scores_by_kind_and_with_shuffled_images(bars, bars_run, tmp_path):
    model, pairs, out = (
        Pix2Struct.load(bars_run),
        read_pairs(bars, table_prompt=""),
        tmp_path / "out.jsonl",
    )
    scores = evaluate(model, pairs, out=out)
    assert (scores["count"], scores["rms_f1"], scores["cut_short"]) == (3, 100, 0)
    assert {kind: x["count"] for kind, x in scores["kinds"].items()} == dict.fromkeys(COLOURS, 1)
    assert json.loads(out.read_text().splitlines()[0])["prediction"] == bar_table("red")
    assert evaluate(model, pairs, "exact", shuffle_images=True)["exact"] == 0
    assert evaluate(model, pairs, max_tokens=4)["cut_short"] == 3


def test_one_sample_overfits_from_a_published_checkpoint(bars, tmp_path):
    row = {"image": str(bars / "red.png"), "question": "How much?", "answer": "12.5\n龘"}
    settings = recipe(write_rows(tmp_path / "one.jsonl", [row]), tmp_path / "run")
    start = validate(ModelSettings, {"start": str(TINY), "z_loss": 0}, None)
    train = settings.train.model_copy(update={"steps": 60, "batch_size": 1, "learning_rate": 0.03})
    TRAINING.train(settings.model_copy(update={"model": start, "train": train}))
    assert read_validations(tmp_path / "run")[-1]["metrics"]["loss"] < 0.05
    answer = Pix2Struct.load(tmp_path / "run").generate(row["image"], row["question"])
    assert (answer.text, answer.complete) == (row["answer"], True)


def test_a_referring_expression_learns_to_rank_its_box_first(tmp_path):
    boxes, rows = [[0, 0, 30, 64], [34, 0, 64, 64]], []
    for side, box in enumerate(boxes):
        image = Image.new("RGB", (64, 64), "white")
        ImageDraw.Draw(image).rectangle(box, "red")
        image.save(tmp_path / f"{side}.png")
        rows.append(
            {"image": f"{side}.png", "expression": "red one", "box": box, "candidates": boxes}
        )
    data = write_rows(tmp_path / "pairs.jsonl", rows)
    changes = {"model": {"max_patches": 12}, "train": {"batch_size": 8, "steps": 90}}
    model = Pix2Struct.load(TRAINING.train(recipe(data, tmp_path / "run", **changes)))
    right, wrong = model.rank_boxes(tmp_path / "0.png", "red one", boxes)
    assert right > 0.5 and wrong < -0.5
    assert evaluate(model, read_pairs(data))["exact"] == 100
    assert evaluate(model, read_pairs(data), shuffle_images=True)["exact"] == 0


def test_z_loss_is_the_squared_log_of_the_divisor(bars, tmp_path):
    task = Pix2StructTask(recipe(bars, tmp_path))
    seen = []
    task.model.logits.register_forward_post_hook(lambda _, __, logits: seen.append(logits))
    losses = task.losses(task.collate(task.plan(0)).inputs, Peers())
    expected = 1e-4 * (paddle.logsumexp(seen[0], 1) ** 2).sum()
    assert float(losses["z"]) == pytest.approx(float(expected), rel=1e-4)


def test_sources_are_mixed_validated_apart_and_resumed_exactly(bars, tmp_path):
    rows = [{"image": str(bars / "red.png"), "captions": ["a bar", "a red bar"]}]
    words = write_rows(tmp_path / "words.jsonl", rows)
    data = {"words": {"train": words, "val": words, "weight": 3}}

    def run(name, steps):
        train = {"steps": steps, "batch_size": 4, "warmup_steps": 0}
        changes = {"data": data, "train": train, "model": {"dropout": 0.1}}
        task = Pix2StructTask(recipe(bars, tmp_path / name, **changes))
        return task, (task.fit(task.recipe) / "model.safetensors").read_bytes()

    run("stopped", 2)
    task, weights = run("whole", 4)
    assert run("stopped", 4)[1] == weights
    shown = Counter(pair.targets[0] for step in range(30) for pair in task.plan(step))
    assert [shown[bar_table(colour)] for colour in COLOURS] == [10, 10, 10]
    assert min(shown["a bar"], shown["a red bar"]) > 30
    last = read_validations(tmp_path / "whole")[-1]["metrics"]
    assert last["loss"] == pytest.approx((last["losses"]["bars"] + 3 * last["losses"]["words"]) / 4)
    write_rows(words, rows * 2)
    with pytest.raises(InputError, match=r"cannot resume: data\.words"):
        run("whole", 5)


@given(st.lists(st.floats(0.01, 9), min_size=1, max_size=5), st.integers(1, 9))
def test_a_mixture_fills_each_batch_keeps_its_shares_and_repeats_nothing(weights, size):
    mixture = Mixture([7] * len(weights), weights, size, 0)
    batches = [mixture.at(step) for step in range(12)]
    draws = [draw for batch in batches for draw in batch]
    assert {len(batch) for batch in batches} == {size} and len(set(draws)) == len(draws)
    counts = np.bincount([source for source, _ in draws], minlength=len(weights))
    assert np.abs(counts - len(draws) * np.array(weights) / sum(weights)).max() <= len(weights)


def test_a_long_target_is_reported_and_not_taught_to_end_early(bars, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ernie_vil"), "propagate", True)
    task = Pix2StructTask(recipe(bars, tmp_path, model={"max_tokens": 16}))
    assert "2 of 3 targets are cut short" in caplog.text
    assert (task.collate(task.plan(0)).inputs.labels == 1).sum() == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [({}, "example 1: has no target"), ({"target": "a", "prompt": "多少"}, "cannot draw '多'")],
)
def test_faulty_examples_stop_a_run_before_it_starts(bars, tmp_path, row, message):
    data = write_rows(tmp_path / "rows.jsonl", [{"image": str(bars / "red.png"), **row}])
    with pytest.raises(InputError, match=message):
        Pix2StructTask(recipe(data, tmp_path / "run"))


def test_the_shipped_recipes_are_valid():
    recipes = {x.stem: TRAINING.read_recipe(x) for x in (ROOT / "conf/pix2struct").glob("*.yaml")}
    assert recipes["deplot"].model.start == "google/deplot"
