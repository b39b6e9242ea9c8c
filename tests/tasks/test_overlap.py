"""No figure comes from examples that the model was trained on, unless it is asked for."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import yaml

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import open_features
from ernie_vil.data.store import StoreWriter
from ernie_vil.data.training_record import PHOTOS, Overlap, TrainingRecord
from ernie_vil.tasks import workflows
from tests.app.support import command
from tests.scenes import recipe_for, values_for
from tests.support import ROOT

QUICK = "retrieval.negatives=ei", "train.steps=1"


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    run = tmp_path_factory.mktemp("overlap") / "run"
    workflows.train(recipe_for("retrieval", scenes, run, *QUICK, "retrieval.contrast=true"))
    return run


@pytest.fixture
def questions(scenes, tmp_path):
    """Three questions about each of 8 photos; the last two photos' are labelled val."""
    rows = [
        f"train_{photo:04}.png,a {thing}?,{photo % 2},{'train' if photo < 6 else 'val'}"
        for photo in range(8)
        for thing in ("kite", "ball", "box")
    ]
    (tmp_path / "q.csv").write_text("\n".join(["image,question,answer,split", *rows]))
    return tmp_path / "q.csv"


def test_renamed_photos_are_known_by_their_content(trained, scenes, tmp_path):
    source = open_features([scenes / "features.h5"])
    with StoreWriter(tmp_path / "renamed.h5", source.identity, dtype="float32") as store:
        for number, name in enumerate(["train_0003.png", "dev_0000.png", "dev_0001.png"]):
            store.add(replace(source.read(source.find([name])[0]), image_id=f"{number}.png"))
    (tmp_path / "c.tsv").write_text("image\tcaption\n0.png\ta box\n1.png\ta kite\n2.png\ta ball\n")
    split = f"data.splits.new={{path: {tmp_path}/c.tsv, features: {tmp_path}/renamed.h5}}"
    with pytest.raises(InputError, match="1 of the 3 examples of the split new"):
        workflows.evaluate(recipe_for("retrieval", scenes, tmp_path, split), trained, "new")
    asked = recipe_for("retrieval", scenes, tmp_path, split, "data.allow_trained_on=true")
    assert workflows.evaluate(asked, trained, "new")["trained_on"] == "1 of these 3 examples"


def test_only_flattering_figures_are_marked(trained, scenes, tmp_path):
    recipe = recipe_for("retrieval", scenes, tmp_path, "retrieval.shortlist=0")
    assert "trained_on" not in workflows.evaluate(recipe, trained, "dev")
    assert workflows.evaluate(recipe, trained, "train")["trained_on"] == "72 of these 72 examples"
    assert not Overlap(5, 5000).flatters and Overlap(1, 50).flatters


def test_the_record_is_inherited_and_exported(trained, scenes, tmp_path):
    start = f"model.init={trained}", "data.train=dev", *QUICK
    workflows.train(recipe_for("retrieval", scenes, tmp_path / "next", *start))
    assert len(TrainingRecord.read(tmp_path / "next").kinds[PHOTOS]) == 24 + 8
    for _ in range(2):
        command("export", trained, "--out", tmp_path / "export")
    assert len(TrainingRecord.read(tmp_path / "export").kinds[PHOTOS]) == 24


def test_a_run_does_not_validate_on_what_its_start_has_seen(trained, scenes, tmp_path):
    swapped = "data.train=dev", "data.splits.old=train.tsv", "data.validation=old"
    recipe = recipe_for("retrieval", scenes, tmp_path, f"model.init={trained}", *swapped, *QUICK)
    with pytest.raises(InputError, match="72 of the 72 examples of the validation split old"):
        workflows.train(recipe)


def test_each_split_takes_its_own_rows_of_a_labelled_file(scenes, questions, tmp_path):
    splits = [f"data.splits.{name}={questions}" for name in ("train", "dev", "everything")]
    found, faults = workflows.check(recipe_for("vqa", scenes, tmp_path, *splits))
    counts = {name: split["questions"] for name, split in found.items()}
    assert (counts, faults) == ({"train": 18, "dev": 6, "everything": 24}, [])


def test_a_training_split_is_refused_whatever_its_name(scenes, questions, tmp_path):
    (tmp_path / "new.csv").write_text("image,question,answer\ntrain_0000.png,a tent?,1\n")
    files = {"train": questions, "val": questions, "new": tmp_path / "new.csv"}
    splits = [f"data.splits.{name}={path}" for name, path in files.items()]
    settings = *splits, "data.train=[train,val]", "train.steps=1"
    recipe = recipe_for("vqa", scenes, tmp_path / "run", *settings)
    model = workflows.train(recipe)
    with pytest.raises(InputError, match="6 of the 6 examples of the split val"):
        workflows.evaluate(recipe, model, "val")
    other_questions = workflows.evaluate(recipe, model, "new")
    assert other_questions["photos_seen_in_training"] == 1 and "trained_on" not in other_questions


def test_a_checkpoint_without_a_record_is_judged_by_its_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/released/two_stream", tmp_path / "old"))
    recipe = workflows.read_recipe(Path("retrieval.yaml"), ["data.splits.val=train.tsv"])
    with pytest.raises(InputError, match="was trained on the split val"):
        workflows.evaluate(recipe, Path("retrieval/step_2"), "val")
    assert "trained_on" not in workflows.evaluate(recipe, Path("retrieval/step_2"), "dev")


def test_evaluations_name_their_model_and_keep_earlier_figures(trained, scenes, tmp_path):
    config = tmp_path / "recipe.yaml"
    config.write_text(yaml.safe_dump(values_for("retrieval", scenes, tmp_path)))
    for split in ("dev", "dev", "train"):
        command("evaluate", config, "--model", trained, "--split", split, "retrieval.shortlist=0")
    saved = {path.name: json.loads(path.read_text()) for path in tmp_path.glob("metrics*")}
    splits = {name: metrics["split"] for name, metrics in saved.items()}
    assert splits == {"metrics.json": "train", "metrics.1.json": "dev"}
    assert saved["metrics.json"]["model"] == str(trained / "step_1")


def test_every_planned_checkpoint_has_reference_vectors(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("ernie_vil.tasks.captioned.FEWEST_REFERENCE_CAPTIONS", 10)
    settings = "retrieval.contrast=true", "train.steps=2", "train.validate_steps=1"
    workflows.train(recipe_for("retrieval", scenes, tmp_path, *QUICK, *settings))
    weights = safetensors.numpy.load_file(tmp_path / "step_1" / "model.safetensors")
    lengths = np.linalg.norm(weights["heads.reference.vectors"], axis=1)
    np.testing.assert_allclose(lengths, 1, atol=1e-4)


def test_a_shipped_recipe_on_own_data_is_checked_and_reported(trained, scenes, questions, tmp_path):
    settings = [f"model.init={trained}", f"train.output={tmp_path}/vqa", f"data.root={scenes}"]
    settings += [f"data.splits.train={questions}", "train.steps=1", "model.frozen_text_layers=0"]
    assert list(json.loads("".join(command("check", "conf/vqa/small.yaml", *settings)))) == [
        "train"
    ]
    command("finetune", "conf/vqa/small.yaml", *settings, "train.workers=0")
    for absent in ([], ["data.splits.val=never_given.json"]):  # as 0.1.0 saved such a run
        (page,) = command("report", tmp_path / "vqa", *absent)
        assert "no held-out split" in Path(page).read_text()
