"""Runs of LiLT, PIXEL and Pix2Struct that release 0.1.0 wrote, with what it then predicted."""

import json
import shutil
from pathlib import Path

import pytest

from ernie_vil import InputError, Pix2Struct, lilt, pixel
from ernie_vil.app.report.page import write_report
from ernie_vil.core import hub
from ernie_vil.pix2struct.task import TRAINING
from tests.lilt.support import REFERENCE, made_up_form

STORED = Path(__file__).with_name("siblings_0_1_0")
OUTPUTS = json.loads((STORED / "outputs.json").read_text())


@pytest.fixture(autouse=True)
def _copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored", symlinks=True))


def test_lilt_opens_and_resumes():
    found, expected = lilt.load("lilt").tag(made_up_form(0)).entities, OUTPUTS["lilt"]["entities"]
    assert [(x.kind, x.text) for x in found] == [(x["kind"], x["text"]) for x in expected]
    assert [x.score for x in found] == pytest.approx([x["score"] for x in expected], abs=2e-4)
    last = lilt.train("lilt.yaml", "train.steps=3", f"model.text_encoder={REFERENCE / 'roberta'}")
    assert last.name == "step_3" and lilt.load(last).heads.tags


def test_pixel_opens_and_resumes():
    found = pixel.load("pixel").classify("good").probabilities
    assert found == pytest.approx(OUTPUTS["pixel"]["probabilities"], abs=1e-5)
    last = pixel.train("pixel.yaml", "train.steps=3")
    assert last.name == "step_3" and pixel.load(last).labels == ("bad", "fine")
    assert "evaluated by their own command" in write_report(Path("pixel")).read_text()


def test_pix2struct_opens_and_resumes():
    found = Pix2Struct.load("pix2struct").generate("bars/red.png", max_tokens=6)
    assert found.text == OUTPUTS["pix2struct"]
    last = TRAINING.train(TRAINING.read_recipe("pix2struct.yaml", ["train.steps=3"]))
    assert last.name == "step_3" and Pix2Struct.load(last)


def test_a_model_of_another_family_is_named():
    with pytest.raises(InputError, match=r"(?s)not a LiLT model.*It is a PIXEL model"):
        lilt.load("pixel")


def test_our_own_folder_loads_by_hub_name(monkeypatch):
    def fetch(name, patterns):
        assert name == "someone/grades@v1"
        for path in filter(Path.is_file, Path("pixel/step_2").rglob("*")):
            own = path.relative_to("pixel/step_2")
            if any(map(own.match, patterns)):
                Path("hub", own).parent.mkdir(exist_ok=True, parents=True)
                shutil.copy(path, "hub" / own)
        return Path("hub")

    monkeypatch.setattr(hub, "fetch", fetch)
    assert pixel.load("someone/grades@v1").classify("good").label == OUTPUTS["pixel"]["label"]
    for mistyped in ("runs/grades", "pixel/step_9"):
        with pytest.raises(InputError, match="no such model folder"):
            pixel.load(mistyped)
