"""What release 0.1.0 stored opens, gives what it gave then, and goes on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import ernie_vil
from ernie_vil.app.scenes import write_scenes
from ernie_vil.core.errors import InputError
from ernie_vil.data.features import open_features
from tests.app.support import command

STORED = Path(__file__).parent / "two_stream"
EXPECTED = json.loads((STORED / "expected.json").read_text())
TEXTS, PHOTOS = EXPECTED["texts"], EXPECTED["photos"]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def losses(run):
    return [json.loads(row)["loss"] for row in Path(run, "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("folder", ["model", "export"])
def test_a_model_gives_the_same_outputs(folder):
    model = ernie_vil.load(folder, features="features.h5")
    np.testing.assert_allclose(model.score_all(TEXTS, PHOTOS), EXPECTED["scores"], atol=1e-3)
    np.testing.assert_allclose(model.embed_texts(TEXTS), EXPECTED["text_vectors"], atol=1e-4)
    np.testing.assert_allclose(model.embed_images(PHOTOS), EXPECTED["photo_vectors"], atol=1e-4)


def test_a_store_is_read_and_added_to(tmp_path):
    write_scenes(tmp_path / "more", 7, 0)
    command("import-features", tmp_path / "more" / "features.h5", "--out", "features.h5")
    store = open_features([Path("features.h5")])
    regions = store.read(int(store.find(PHOTOS)[0]))
    assert len(store) == 9
    assert regions.boxes.tolist() == EXPECTED["boxes"]
    np.testing.assert_allclose(regions.features.astype(float).sum(1), EXPECTED["feature_sums"])


def test_an_index_gives_the_same_hits_before_and_after_an_update():
    for _ in range(2):
        index = ernie_vil.Index("index")
        photos = {hit.photo: hit.score for hit in index.search(TEXTS[0])}
        captions = {hit.caption: hit.score for hit in index.search_captions(PHOTOS[1])}
        assert photos == pytest.approx(EXPECTED["photo_hits"], abs=1e-3)
        assert captions == pytest.approx(EXPECTED["caption_hits"], abs=1e-3)
        command("index", "--out", "index")


def test_a_half_done_run_ends_where_it_would_have():
    command("finetune", "retrieval.yaml")
    assert losses("retrieval") == pytest.approx(EXPECTED["losses"]["retrieval"], rel=1e-3)
    model = ernie_vil.load("retrieval", features="features.h5")
    np.testing.assert_allclose(model.score_all(TEXTS, PHOTOS), EXPECTED["scores"], atol=0.05)


def test_half_done_pretraining_goes_on_with_todays_parser_and_says_so_once(monkeypatch):
    warnings = []
    monkeypatch.setattr("ernie_vil.engine.trainer.logger.warning", warnings.append)
    for _ in range(2):
        command("pretrain", "pretrain.yaml")
    assert sum("another scene-graph parser" in warning for warning in warnings) == 1
    found = losses("pretrain")
    assert len(found) == 4 and found[:2] == EXPECTED["losses"]["pretrain"][:2]
    assert np.isfinite(found).all()


def test_a_half_done_run_still_refuses_changes():
    with pytest.raises(InputError, match=r"retrieval\.margin was 0\.3 and is now 0\.1"):
        command("finetune", "retrieval.yaml", "retrieval.margin=0.1")


def test_a_setting_that_the_checkpoint_lacks_counts_as_its_default():
    path = Path("retrieval/step_2/trainer.json")
    state = json.loads(path.read_text())
    del state["recipe"]["retrieval"]["margin"], state["recipe"]["train"]["clip_norm"]
    del state["identity"]["network"]["fusion"]
    state["recipe"]["retrieval"]["dropped_since"] = 1
    path.write_text(json.dumps(state))
    with pytest.raises(InputError, match=r"retrieval\.margin was 0\.3 and is now 0\.1"):
        command("finetune", "retrieval.yaml", "retrieval.margin=0.1")
    command("finetune", "retrieval.yaml")
    assert len(losses("retrieval")) == 4


def test_a_model_starts_a_new_run():
    start = "model.init=model", "model.config=null", "train.output=next", "train.steps=1"
    command("finetune", "retrieval.yaml", *start, "train.learning_rate=0")
    before, after = (
        safetensors.numpy.load_file(f"{folder}/model.safetensors")
        for folder in ("model", "next/last")
    )
    assert all(np.array_equal(before[name], after[name]) for name in before)


def test_a_format_from_the_future_is_refused():
    card = Path("model/model.json")
    card.write_text(json.dumps({**json.loads(card.read_text()), "format_version": 99}))
    with pytest.raises(InputError, match="Upgrade ernie-vil"):
        ernie_vil.load("model")
