import json
import shutil
import sys

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import ernie_vil
from ernie_vil import Index, InputError
from ernie_vil.core.files import cache_folder
from ernie_vil.towers.inputs import unit
from ernie_vil.towers.siglip import Towers
from tests.app.support import command
from tests.support import run
from tests.towers.support import REFERENCE, TOWERS
from tests.vision.support import noise, save_photos

TEXTS = json.loads((REFERENCE / "texts.json").read_text(encoding="utf-8"))
PHOTOS = [noise(0), noise(1)]
NAMES = [
    pytest.param(TOWERS, id="tiny"),
    pytest.param("google/siglip2-base-patch16-224", marks=pytest.mark.download),
    pytest.param("google/siglip-base-patch16-224", marks=pytest.mark.download),
]


def recorded(name):
    return np.load(REFERENCE / f"{name.rpartition('/')[2]}.npz")


def vectors(towers):
    pixels = np.stack([towers.resize(Image.fromarray(photo)) for photo in PHOTOS])
    return {
        "text_vectors": towers.encode_texts(list(map(towers.tokenizer.ids, TEXTS)))[:, -1],
        "photo_vectors": towers.encode_photos(pixels)[:, 0],
    }


@pytest.mark.parametrize("name", NAMES)
def test_float32_matches_transformers(name):
    for key, found in vectors(Towers(name, "float32")).items():
        np.testing.assert_allclose(found, recorded(name)[key], atol=1e-3)


@pytest.mark.parametrize("name", NAMES[:2])
def test_int8_stays_near_transformers(name):
    for key, found in vectors(Towers(name, "int8")).items():
        assert (unit(found) * unit(recorded(name)[key])).sum(1).min() > 0.99


def test_a_result_does_not_depend_on_its_batch():
    towers = Towers(TOWERS, "int8")
    ids = list(map(towers.tokenizer.ids, TEXTS))
    np.testing.assert_allclose(
        towers.encode_texts(ids)[0], towers.encode_texts(ids[:1])[0], atol=1e-5
    )


def test_the_towers_alone_score_as_transformers_does(monkeypatch):
    monkeypatch.setenv("ERNIE_VIL_TOWER_PRECISION", "float32")
    model = ernie_vil.load(TOWERS)
    bias = -9.0
    np.testing.assert_allclose(
        model.score_all(TEXTS, PHOTOS) + bias, recorded(TOWERS)["logits"], atol=0.02
    )
    regions = model.regions(PHOTOS[0])
    assert model.score(TEXTS[0], regions) == pytest.approx(model.score(TEXTS[0], PHOTOS[0]))
    assert model.unread(TEXTS[0]) == "" and model.unread(TEXTS[2]).endswith("a man")
    with pytest.raises(InputError, match="no co-layers"):
        model.encode(TEXTS[0], regions)


def test_a_search_needs_no_training_and_no_paddle(tmp_path):
    photos = save_photos(tmp_path / "photos", [f"{n}.png" for n in range(5)])
    command("index", photos, "--model", TOWERS, "--out", tmp_path / "index")
    files = sorted(photos.iterdir())
    model = ernie_vil.load(TOWERS)
    scores, chances = model.score("a red dog", files), model.probability("a red dog", files)
    hits = Index(tmp_path / "index").search("a red dog")
    assert [hit.photo for hit in hits] == [files[at].name for at in np.argsort(-scores)]
    assert [hit.probability for hit in hits] == pytest.approx(sorted(chances)[::-1], abs=0.01)
    cut = (hits[1].probability + hits[2].probability) / 2
    assert Index(tmp_path / "index").search("a red dog", min_probability=cut) == hits[:2]
    script = (
        "import sys; from ernie_vil.cli.main import cli;"
        "cli(sys.argv[1:], standalone_mode=False); assert 'paddle' not in sys.modules"
    )
    printed = run(sys.executable, "-c", script, "search", tmp_path / "index", "a red dog").stdout
    assert hits[0].photo in printed.splitlines()[0]


def test_a_damaged_conversion_is_made_again():
    before = vectors(Towers(TOWERS, "int8"))
    for path in cache_folder("towers").glob("*/tower.onnx"):
        path.write_bytes(b"cut")
    np.testing.assert_equal(vectors(Towers(TOWERS, "int8")), before)


def test_a_missing_tensor_is_an_error(tmp_path):
    folder = shutil.copytree(TOWERS, tmp_path / "towers")
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    del weights["vision_model.encoder.layers.1.mlp.fc1.bias"]
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"has no weight .*fc1\.bias"):
        vectors(Towers(str(folder)))
