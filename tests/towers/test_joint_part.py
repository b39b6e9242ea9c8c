"""Every task on tiny towers."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import ernie_vil
from ernie_vil import Index, InputError
from ernie_vil.app.tower_scorer import open_scorer
from ernie_vil.data.features import open_features
from ernie_vil.data.store import StoreWriter
from ernie_vil.formats.vcr import read_vcr
from ernie_vil.supervision import FALSE_KINDS
from ernie_vil.tasks import workflows
from ernie_vil.vision.collection import extract_photos
from ernie_vil.vision.extractor import ExtractorSettings, tower_cells
from tests.app.support import command
from tests.support import REFERENCE
from tests.tasks.annotated import read_rows, write_rows
from tests.towers.support import TOWERS
from tests.vision.support import TINY

SMALL = {"hidden_size": 16, "v_hidden_size": 16, "co_hidden_size": 16, "answer_hidden_size": 16}
TEXTS = ["a red ball above a blue box", "a small green ring"]


@pytest.fixture(scope="module")
def data(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("towers")
    extract_photos(scenes / "photos", folder / "cells.h5", tower_cells(TOWERS))
    boxes = {"encoder": TOWERS, "min_regions": 3, "max_regions": 3, "crops": True}
    extract_photos(scenes / "photos", folder / "boxes.h5", ExtractorSettings(**TINY | boxes))
    for split in ("train", "dev"):
        shutil.copy(scenes / f"{split}.tsv", folder)
    return folder


@pytest.fixture(scope="module")
def photos(scenes):
    return sorted((scenes / "photos").iterdir())[:3]


def recipe(task, data, out, *overrides, **groups):
    values = {
        "task": task,
        "model": {"towers": TOWERS, "network": SMALL, "dropout": 0},
        "data": {
            "root": data,
            "features": "cells.h5",
            "splits": {"train": "train.tsv", "dev": "dev.tsv"},
        },
        "train": {"output": out, "steps": 3, "batch_size": 16, "learning_rate": 0.01, "workers": 0},
    }
    return workflows.make_recipe(values | groups, overrides)


SIGNAL = {"false_captions": dict.fromkeys(FALSE_KINDS, 1.0), "questions": 1.0}


@pytest.fixture(scope="module")
def pretrained(data):
    overrides = "data.validation=dev", "pretraining.hard_share=0.5", "pretraining.pool_size=4"
    return workflows.train(recipe("pretrain", data, data / "run", *overrides, signal=SIGNAL))


def test_before_training_the_model_equals_the_towers(data, photos, tmp_path):
    untrained = workflows.train(recipe("pretrain", data, tmp_path, "train.learning_rate=0"))
    scores = [ernie_vil.load(model).score_all(TEXTS, photos) for model in (untrained, TOWERS)]
    np.testing.assert_allclose(*scores, atol=1e-4)
    found = [
        workflows.evaluate(recipe("retrieval", data, tmp_path), Path(model), "dev")
        for model in (untrained, TOWERS)
    ]
    assert found[0]["image_retrieval"] == found[1]["image_retrieval"]


def test_pretraining_has_every_loss_and_keeps_no_copy_of_the_towers(pretrained, photos):
    names = read_rows(pretrained.parent / "metrics.jsonl")[0].keys()
    assert names >= {"match", "contrast", "false_caption", "blind", "answer", "object", "region"}
    model = ernie_vil.load(pretrained)
    assert not any("tower" in name for name, _ in model.network.named_parameters())
    (filling, *_) = model.fill("a red ___ above a blue box", photos[0])
    assert filling.text.startswith("a red") and 0 < filling.probability < 1
    assert 0 < model.probability(TEXTS[0], photos[0]) < 1
    assert model.answer("what is red?", photos[0])[0].text in model.network.answers


def test_splitting_the_batch_changes_nothing(data, tmp_path):
    for parts in (1, 2):
        out = tmp_path / str(parts)
        workflows.train(recipe("pretrain", data, out, f"train.accumulation={parts}", signal=SIGNAL))
    one, two = ([row["loss"] for row in read_rows(tmp_path / x / "metrics.jsonl")] for x in "12")
    assert one == pytest.approx(two, rel=1e-3)


def test_false_captions_are_learned(data, tmp_path):
    signal = {"false_captions": {"replace_attribute": 1.0}}
    overrides = "train.steps=40", "pretraining.masked_weight=0"
    workflows.train(recipe("pretrain", data, tmp_path, *overrides, signal=signal))
    losses = [row["false_caption"] for row in read_rows(tmp_path / "metrics.jsonl")]
    assert np.mean(losses[-5:]) < 0.9 * np.mean(losses[:5])


def test_both_runtimes_and_an_export_agree(pretrained, photos, tmp_path):
    model = ernie_vil.load(pretrained)
    command("export", pretrained, "--out", tmp_path / "export")
    exported, expected = ernie_vil.load(tmp_path / "export"), model.score_all(TEXTS, photos)
    assert np.abs(expected - ernie_vil.load(TOWERS).score_all(TEXTS, photos)).max() > 0.01
    for other in (open_scorer(pretrained), exported, open_scorer(tmp_path / "export")):
        np.testing.assert_allclose(other.score_all(TEXTS, photos), expected, atol=1e-3)
        np.testing.assert_allclose(
            other.embed_images(photos), model.embed_images(photos), atol=1e-5
        )
    answers = [one.answer("what is red?", photos[0])[0] for one in (model, exported)]
    assert answers[0].score == pytest.approx(answers[1].score, abs=1e-4)
    index = Index.build(tmp_path / "index", photos[0].parent, pretrained)
    (best,) = index.search(TEXTS[0], top=1)
    path = photos[0].parent / best.photo
    assert best.probability == pytest.approx(model.probability(TEXTS[0], path), abs=0.01)
    assert Index(tmp_path / "index", model).search(TEXTS[0], top=1)[0].photo == best.photo


def test_retrieval_goes_on_from_pretraining(data, pretrained, tmp_path):
    settings = recipe(
        "retrieval", data, tmp_path, f"model.init={pretrained}", "retrieval.negatives=[hi,ec]"
    )
    metrics = workflows.evaluate(settings, workflows.train(settings), "dev")
    assert metrics["pairs_through_co_layers"] > 0


def test_vqa_learns_other_answers_than_pretraining_had(data, pretrained, photos, tmp_path):
    rows = [
        {"question_id": n, "image": photo.name, "question": text, "answers": [answer] * 10}
        for n, (photo, (text, answer)) in enumerate(
            (p, pair)
            for p in photos
            for pair in [("what is there?", "dog"), ("is a cat there?", "no")]
        )
    ]
    write_rows(tmp_path / "questions.jsonl", rows)
    overrides = f"model.init={pretrained}", f"data.splits.train={tmp_path / 'questions.jsonl'}"
    settings = recipe("vqa", data, tmp_path / "run", *overrides, "train.steps=25")
    assert workflows.evaluate(settings, workflows.train(settings), "train")["accuracy"] == 100


def test_pointing_runs_the_detector_even_on_cells(data, pretrained, photos, tmp_path):
    store = open_features([data / "boxes.h5"])
    rows = []
    for regions in map(store.read, range(4)):
        x1, y1, x2, y2 = regions.boxes[1].tolist()
        box = [x1, y1, x2 - x1, y2 - y1]
        rows.append({"image": regions.image_id, "expression": "the red ball", "bbox": box})
    write_rows(tmp_path / "refer.jsonl", rows)
    overrides = f"model.init={pretrained}", f"data.splits.train={tmp_path / 'refer.jsonl'}"
    overrides += "data.features=boxes.h5", "refcoco.loss=softmax", "train.steps=20"
    settings = recipe("refcoco", data, tmp_path / "pointer", *overrides)
    pointer = workflows.train(settings)
    assert workflows.evaluate(settings, pointer, "train")["accuracy"] == 100

    whole = shutil.copytree(pretrained, tmp_path / "whole")
    shutil.copytree(pointer, whole / "refcoco")
    card = json.loads((whole / "model.json").read_text())
    (whole / "model.json").write_text(json.dumps(card | {"parts": ["refcoco"]}))
    model = ernie_vil.load(whole)
    cells, found = model.regions(photos[0]), model.ground("the red ball", photos[0])
    assert (len(cells.boxes), len(found)) == (16, 3)
    assert model.ground("the red ball", cells) == found
    assert list(found[0].box) == model.objects(photos[0]).boxes[found[0].region].tolist()
    with pytest.raises(InputError, match="no objects to point at"):
        model.ground("the red ball", replace(cells, photo=None))


@pytest.mark.parametrize("task", ["vcr_pretrain", "vcr"])
def test_vcr_trains_on_towers(task, data, tmp_path):
    questions, source = REFERENCE / "data/vcr/val.jsonl", open_features([data / "boxes.h5"])
    with StoreWriter(tmp_path / "vcr.h5", source.identity) as store:
        for at, question in enumerate(read_vcr(questions)):
            store.add(replace(source.read(at), image_id=question.img_fn))
    overrides = f"data.features={tmp_path / 'vcr.h5'}", f"data.splits.train={questions}"
    workflows.train(
        recipe(task, data, tmp_path / "run", *overrides, "train.batch_size=4", "train.steps=8")
    )
    losses = [row["loss"] for row in read_rows(tmp_path / "run/metrics.jsonl")]
    assert losses[-1] < losses[0]


def test_features_of_another_encoder_are_refused(data, scenes, tmp_path):
    with pytest.raises(InputError, match="not from the model's towers"):
        workflows.train(
            recipe("pretrain", data, tmp_path, f"data.features={scenes / 'features.h5'}")
        )


def test_a_bert_start_learns_from_the_same_signal(scenes, tmp_path):
    values = {
        "task": "pretrain",
        "model": {"config": "tiny", "vocab": scenes / "vocab.txt"},
        "data": {"root": scenes, "features": "features.h5", "splits": {"train": "train.tsv"}},
        "signal": SIGNAL | {"phrases": 1.0},
        "train": {"output": tmp_path, "steps": 2, "workers": 0},
    }
    model = ernie_vil.load(workflows.train(workflows.make_recipe(values)))
    assert {"vqa", "refcoco"} <= set(model.heads)
    assert read_rows(tmp_path / "metrics.jsonl")[0].keys() >= {"false_caption", "answer", "box"}


def test_the_co_layers_add_no_more_than_their_limit(pretrained, photos, tmp_path):
    folder = shutil.copytree(pretrained, tmp_path / "model")
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    weights["heads.match.bias"] += 50
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    for model in (ernie_vil.load(folder), open_scorer(folder)):
        cosines = model.embed_texts(TEXTS) @ model.embed_images(photos).T
        added = model.score_all(TEXTS, photos) - cosines / model.facts.temperature
        np.testing.assert_allclose(added, 3, atol=1e-3)


def test_a_photo_far_from_all_captions_gains_nothing(data, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("ernie_vil.tasks.captioned.FEWEST_REFERENCE_CAPTIONS", 1)
    model = ernie_vil.load(workflows.train(recipe("align", data, tmp_path)))
    store = open_features([data / "cells.h5"])
    penalties = -model.embed_images(list(map(store.read, range(24))))[:, -1]
    at_floor = np.isclose(penalties, penalties.min())
    assert 4 <= at_floor.sum() <= 8  # a quarter of the photos
