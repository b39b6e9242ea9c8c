"""`model.save`: the folder works on its own, and tells nothing about where it came from."""

import json
import shutil
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import ModelCard

import ernie_vil
from ernie_vil.app.tower_scorer import open_scorer
from ernie_vil.core import hub
from ernie_vil.tasks import workflows
from ernie_vil.vision.collection import extract_photos
from ernie_vil.vision.extractor import Extractor, tower_cells
from tests.app.support import command, write_model
from tests.support import ROOT
from tests.towers.support import TOWERS
from tests.vision.support import save_photos

NAMES = ["holiday_1.jpg", "holiday_2.jpg"]
PHOTO = Path("photos", NAMES[0])


@pytest.fixture(autouse=True)
def _photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_photos(Path("photos"), NAMES)


def upload(folder, monkeypatch):
    """Serve the folder as someone/model, giving only the files that are asked for."""
    uploaded, local_fetch = Path(folder).rename("uploaded"), hub.fetch

    def fetch(name, patterns):
        if name != "someone/model":
            return local_fetch(name, patterns)
        for file in filter(Path.is_file, uploaded.rglob("*")):
            own = file.relative_to(uploaded)
            if any(fnmatch(str(own), pattern) for pattern in patterns):
                ("downloaded" / own).parent.mkdir(parents=True, exist_ok=True)
                if not ("downloaded" / own).exists():
                    shutil.copy(file, "downloaded" / own)
        return Path("downloaded")

    monkeypatch.setattr(hub, "fetch", fetch)


def assert_private(folder, *secrets):
    for file in filter(Path.is_file, Path(folder).rglob("*")):
        for secret in (Path.cwd(), ROOT, *secrets):
            assert str(secret).encode() not in file.read_bytes(), (file, secret)


def test_a_run_on_local_towers_is_shared_and_loads_by_hub_name(monkeypatch):
    towers = shutil.copytree(TOWERS, Path("my_towers").absolute())
    config = json.loads((towers / "config.json").read_text())
    (towers / "config.json").write_text(json.dumps({**config, "_name_or_path": str(towers)}))
    extract_photos(Path("photos"), Path("features.h5"), Extractor(tower_cells(str(towers))))
    rows = [f"{name},grandmother asleep,{label}" for name, label in zip(NAMES, "ab", strict=True)]
    Path("train.csv").write_text("\n".join(["image,text,label", *rows]))
    settings = "data.root=. data.validation=null data.max_length=8 train.steps=1 train.workers=0"
    overrides = [*settings.split(), f"model.towers={towers}"]
    workflows.train(workflows.read_recipe(Path("conf/classify.yaml"), overrides))
    model = ernie_vil.load("runs/classify")
    expected = model.predict("a dog", PHOTO)
    model.save("shared")

    names = {path.name for path in Path("shared").iterdir()}
    assert names == {"README.md", "model.json", "model.safetensors", "bundled"}
    assert_private("shared", "holiday", "grandmother", "my_towers")
    card = ModelCard.load("shared/README.md")
    assert card.data.library_name == "ernie-vil" and "model.classify(" in card.text
    with pytest.raises(ernie_vil.InputError, match="already exists"):
        model.save("shared")

    shutil.rmtree(towers)
    upload("shared", monkeypatch)
    assert ernie_vil.load("someone/model").predict("a dog", PHOTO) == pytest.approx(expected)
    assert open_scorer(Path("someone/model")).heads == ("classify",)


def test_the_weights_in_memory_are_saved_and_commands_take_the_name(monkeypatch):
    model = ernie_vil.load(write_model(Path("model")))
    model.encoder.text_pooler.bias.set_value(np.ones(model.encoder.text_pooler.bias.shape, "f"))
    expected = model.answer("what?", PHOTO)[0]
    assert expected != ernie_vil.load("model").answer("what?", PHOTO)[0]
    model.save("shared")
    assert_private("shared")
    upload("shared", monkeypatch)
    assert ernie_vil.load("someone/model").answer("what?", PHOTO)[0] == expected
    command("index", "photos", "--model", "someone/model", "--out", "index")
    assert "holiday" in command("search", "index", "a dog")[0]


def test_an_export_is_shared_as_graphs():
    command("export", write_model(Path("model"), ["match"]), "--out", "onnx")
    ernie_vil.load("onnx").save("shared")
    assert_private("shared")
    assert ernie_vil.load("shared").score("a", PHOTO) == ernie_vil.load("onnx").score("a", PHOTO)
