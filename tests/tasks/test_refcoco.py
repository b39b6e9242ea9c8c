import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ernie_vil import load
from ernie_vil.core.errors import InputError
from ernie_vil.engine.task import Peers
from ernie_vil.formats.refer import read_expressions
from ernie_vil.tasks import workflows
from ernie_vil.tasks.refcoco.task import region_logits
from tests.support import ernie_vil
from tests.tasks.annotated import (
    COLOURS,
    QUARTERS,
    build,
    evaluate,
    losses,
    photo,
    read_rows,
    recipe,
    train,
    write_recipe,
    write_rows,
    write_store,
)

ROWS = Path("data/refcoco_plus/val_part")


@pytest.fixture
def original(reference):
    write_recipe(
        "refcoco",
        model={"init": "model", "layer_decay_rate": 0.9, "text_init_layers": 2, "n_layers": 6},
        data={"features": [], "splits": dict.fromkeys(["train", "val"], str(ROWS))},
        train={
            "steps": 10,
            "batch_size": 6,
            "learning_rate": 1e-3,
            "schedule": "manual_warmup_decay",
            "warmup_steps": 3,
            "decay_steps": [6, 9],
            "decay_ratio": 0.5,
        },
    )
    return json.loads(Path("expected/refcoco_plus_val.json").read_text())


def bbox(quarter):
    """In the 640 x 480 frame of the annotations. The features were made at 100 x 100."""
    return [320 * (quarter % 2), 240 * (quarter // 2), 320, 240]


@pytest.fixture
def official(tmp_path, monkeypatch):
    """Photos with a colour in each quarter, as refs(unc).p and instances.json."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    layouts = {n: random.permutation(4).tolist() for n in range(1, 21)}
    write_store("features.h5", [photo(n, colours) for n, colours in layouts.items()])
    refs, objects = [], []
    for n, colours in layouts.items():
        for quarter, colour in enumerate(colours):
            key, split = 10 * n + quarter, "train" if n <= 16 else "testA"
            objects.append({"id": key, "image_id": n, "bbox": bbox(quarter)})
            sentences = [{"sent_id": key, "sent": COLOURS[colour]}]
            refs.append({"ann_id": key, "image_id": n, "split": split, "sentences": sentences})
    images = [{"id": n, "width": 640, "height": 480} for n in layouts]
    Path("instances.json").write_text(json.dumps({"images": images, "annotations": objects}))
    Path("refs(unc).p").write_bytes(pickle.dumps(refs, 2))
    splits = {name: {"path": "refs(unc).p", "split": name} for name in ("train", "testA")}
    write_recipe("refcoco", data={"splits": splits})
    return layouts


def test_the_originals_logits(original):
    task = build()
    batch = task.collate(sorted(task.plan(0))).inputs.batch
    expected = [row["logits_whole_image_first"] for row in original]
    found = task.model.slot_logits(batch).numpy()
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-4)
    for logits, row in zip(region_logits(task.model, batch), expected, strict=True):
        np.testing.assert_allclose(logits, row[1:], atol=1e-4)


def test_the_originals_boxes(original):
    metrics = evaluate("model", "val", out="boxes.jsonl")
    assert metrics["accuracy"] == round(100 * np.mean([row["hit"] for row in original]), 2)
    assert (metrics["covered"], metrics["rows_with_ground_truth_boxes"]) == (83.33, 3)
    results = read_rows("boxes.jsonl")
    for result, row, expression in zip(results, original, read_expressions(ROWS), strict=True):
        x1, y1, x2, y2 = expression.candidates[row["chosen_box"]]
        assert result["bbox"] == pytest.approx([x1, y1, x2 - x1, y2 - y1], abs=1e-3)


def test_the_originals_trace_however_the_batch_is_split(original):
    expected = json.loads(Path("expected/training.json").read_text())["refcoco_plus"]
    train()
    assert losses("run") == pytest.approx(expected["loss"], rel=1e-3)
    rates = [row["learning_rate"] for row in read_rows("run/metrics.jsonl")]
    assert rates == pytest.approx(expected["learning_rate"], abs=1e-8)
    train("train.output=parts", "train.accumulation=4")
    ernie_vil(
        "finetune", "recipe.yaml", "train.output=two", "data.validation=val", env={"NPROC": "2"}
    )
    for other in ("parts", "two"):
        assert losses(other) == pytest.approx(losses("run"), rel=1e-4)


def test_text_layers_that_no_head_reads_are_skipped(original):
    task = build()
    encoder, ran = task.model.encoder, []
    watched = [*encoder.text_co_layers, *list(encoder.text_layers)[-2:]]
    for number, layer in enumerate(watched):
        layer.register_forward_post_hook(lambda *_, number=number: ran.append(number))
    task.losses(task.collate(task.plan(0)).inputs, Peers())
    assert ran == [0, 2]


def test_learns_from_official_files_and_answers_in_the_rows_frame(official):
    train("train.steps=100", "train.validate_steps=50", "data.validation=testA")
    assert evaluate("run/best", "testA", out="boxes.jsonl")["accuracy"] == 100
    assert [row["bbox"] for row in read_rows("boxes.jsonl")] == [bbox(q) for q in range(4)] * 4

    Path("own.csv").write_text("image,expression,width,height\n20,blue,1,1\n20,blue,,\n")
    metrics = evaluate("run", "own", "data.splits.own=own.csv", out="own.jsonl")
    assert not {"accuracy", "covered"} & set(metrics)
    x, y = QUARTERS[official[20].index(1), :2]
    expected = [[x / 100, y / 100, 0.5, 0.5], [x, y, 50, 50]]
    assert [row["bbox"] for row in read_rows("own.jsonl")] == expected


def test_the_softmax_loss_starts_at_chance_and_learns(official):
    train("train.steps=100", "refcoco.loss=softmax")
    assert read_rows("run/metrics.jsonl")[0]["loss"] == pytest.approx(np.log(4), abs=0.2)
    assert evaluate("run", "testA")["accuracy"] == 100
    found = load("run").ground("blue", photo(1, official[1]))
    assert sum(box.score for box in found) == pytest.approx(1)


def test_ground_reads_as_many_detected_boxes_as_training_did(official):
    train("data.max_regions=3")
    model, given = load("run"), photo(1, official[1])
    detected = replace(given, class_ids=np.zeros((4, 1), int))
    found = model.ground("blue", [detected, given])
    assert [sorted(box.region for box in boxes) for boxes in found] == [[0, 1], [0, 1, 2, 3]]


def test_annotated_boxes_join_only_in_training(official):
    row = {"image": 1, "expression": "red", "bbox": [20, 20, 60, 60], "width": 100, "height": 100}
    write_rows("rows.jsonl", [row])
    write_store("truth.h5", [photo(1, [6, 7], [[0, 0, 9, 9], [40, 40, 160, 160]], side=200)])
    given = (
        "data.splits.train=rows.jsonl",
        "data.splits.val=rows.jsonl",
        "refcoco.ground_truth_features=truth.h5",
    )
    example = build(*given).examples.load(0)
    assert example.targets.tolist() == [0, 0, 0, 0, 0, 0, 1]
    assert example.regions.boxes[-1].tolist() == [20, 20, 80, 80]
    for slots, kept in {4: [official[1][0], 6, 7], 2: [7]}.items():
        example = build(*given, f"data.max_regions={slots}").examples.load(0)
        assert example.regions.features.argmax(1).tolist() == kept
        assert example.targets[-1] == 1
    found, _ = workflows.check(recipe(*given))
    assert (found["train"]["covered"], found["val"]["covered"]) == (100, 0)
    assert evaluate(train(*given), "val", *given)["covered"] == 0
    with pytest.raises(InputError, match=r"truth\.h5: 15 training photos are not in it"):
        build(given[-1])


def test_the_whole_image_learns_the_targets_share_of_it(official):
    write_rows("rows.jsonl", [{"image": 1, "expression": "red", "bbox": [0, 0, 79, 89]}])
    targets = build("data.splits.train=rows.jsonl").examples.load(0).targets
    assert targets.tolist() == pytest.approx([0.72, 0, 0, 0, 0])


def test_check_and_exclude(official):
    Path("held.txt").write_text("1\n2\n20\n")
    found, faults = workflows.check(recipe("data.exclude=held.txt"))
    assert not faults
    assert [found[split]["expressions"] for split in ("train", "testA")] == [56, 16]
    assert found["train"]["photos_excluded"] == 2


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"bbox": bbox(3)}, r"rows\.jsonl:2: the box leaves the 100 x 100 photo"),
        ({"bbox": None}, r"rows\.jsonl:2: 1 of 2 expressions have no label"),
        ({"image": 77}, r"rows\.jsonl:2: 1 of 2 photos have no features: 77"),
    ],
)
def test_unfit_rows_give_no_result(official, second, message):
    first = {"image": 1, "expression": "red", "bbox": [0, 0, 50, 50]}
    write_rows("rows.jsonl", [first, first | second])
    model = train()
    with pytest.raises(InputError, match=message):
        evaluate(model, "val", "data.splits.val=rows.jsonl", out="boxes.json")
    assert not Path("boxes.json").exists()
    _, faults = workflows.check(recipe("data.splits.val=rows.jsonl"))
    assert len(faults) == 1
