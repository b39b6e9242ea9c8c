import json
import logging
import pickle
import shutil
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.formats.weights import Weights, map_safetensors
from ernie_vil.model.text_start import read_text_model
from tests.support import ROOT

REFERENCE = Path(__file__).parent / "torch_reference"
VALUES = dict(np.load(REFERENCE / "values.npz"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "toy"}')
    shutil.copy(REFERENCE / "pytorch_model.bin", tmp_path)
    return tmp_path


def read(folder):
    return Checkpoint.fetch(str(folder), "other", "toy").weights(strip="")


def write_shards(folder):
    places = {name: f"model-0000{i % 2}-of-00002.safetensors" for i, name in enumerate(VALUES)}
    for shard in set(places.values()):
        own = {name: np.array(x + 1, order="C") for name, x in VALUES.items()}
        save_file({name: x for name, x in own.items() if places[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))


def test_reads_what_torch_saved(folder):
    found = read(folder)
    assert list(found) == list(VALUES)
    assert found["tied"].dtype == np.float32
    for name, values in VALUES.items():
        np.testing.assert_array_equal(found.get(name), values)


def test_joins_shards_and_prefers_safetensors(folder):
    write_shards(folder)
    found = read(folder)
    for name, values in VALUES.items():
        np.testing.assert_array_equal(found[name], values + 1)
    (folder / "model-00001-of-00002.safetensors").unlink()
    with pytest.raises(InputError, match="every shard"):
        read(folder)


@pytest.mark.parametrize("sharded", [False, True])
def test_downloads_one_form_of_the_weights(folder, tmp_path_factory, monkeypatch, sharded):
    if sharded:
        write_shards(folder)
    snapshot = tmp_path_factory.mktemp("snapshot")

    def fetch(name, patterns):
        for path in folder.iterdir():
            if any(fnmatch(path.name, pattern) for pattern in patterns):
                shutil.copy(path, snapshot)
        return snapshot

    monkeypatch.setattr(hub, "fetch", fetch)
    np.testing.assert_array_equal(read("some/name")["tied"], VALUES["tied"] + sharded)
    assert (snapshot / "pytorch_model.bin").exists() != sharded


def test_refuses_code_and_damage(folder):
    path = folder / "pytorch_model.bin"
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        read(folder)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"weight": print}))
    with pytest.raises(InputError, match=r"builtins\.print"):
        read(folder)
    path.unlink()
    with pytest.raises(InputError, match=r"neither model\.safetensors"):
        read(folder)


def test_refuses_a_storage_that_is_too_short(folder):
    with (
        zipfile.ZipFile(REFERENCE / "pytorch_model.bin") as whole,
        zipfile.ZipFile(folder / "pytorch_model.bin", "w") as cut,
    ):
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: 8 if name.endswith("data/0") else None])
    with pytest.raises(InputError, match="not a whole pickle"):
        read(folder)


def test_a_missing_bias_is_an_error_and_unused_tensors_are_listed(tmp_path, caplog):
    arrays = {name: np.ones(2, np.float16) for name in ("a.weight", "a.bias", "b.weight", "c", "d")}
    weights = Weights(arrays, tmp_path)
    assert weights.layers({"ours": "a"})["ours.bias"].dtype == np.float32
    with pytest.raises(InputError, match=r"has no weight b\.bias"):
        weights.linear("b")
    with caplog.at_level("INFO"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.getLogger("ernie_vil"), "propagate", True)
        weights.report_unused("d")
    assert caplog.messages[0].endswith("not used: c")


def test_maps_bfloat16_and_mixed_types(tmp_path):
    header = json.dumps(
        {
            "__metadata__": {"format": "pt"},
            "ids": {"dtype": "I64", "shape": [1], "data_offsets": [0, 8]},
            "brain": {"dtype": "BF16", "shape": [2, 1], "data_offsets": [8, 12]},
            "half": {"dtype": "F16", "shape": [], "data_offsets": [12, 14]},
        }
    ).encode()
    content = (7).to_bytes(8, "little") + bytes.fromhex("803f 20c0 003e")
    path = tmp_path / "model.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + content)
    found = {name: x.tolist() for name, x in map_safetensors(path).items()}
    assert found == {"ids": [7], "brain": [[1], [-2.5]], "half": 1.5}
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cannot read"):
        map_safetensors(path)


def test_a_text_encoder_may_be_in_shards(tmp_path):
    folder = shutil.copytree(
        ROOT / "tests/model/text_reference/transformers_bert", tmp_path / "bert"
    )
    expected = read_text_model(str(folder)).weights
    arrays = load_file(folder / "model.safetensors")
    places = {name: f"model-{n % 2}-of-2.safetensors" for n, name in enumerate(arrays)}
    for shard in set(places.values()):
        save_file({name: x for name, x in arrays.items() if places[name] == shard}, folder / shard)
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    np.testing.assert_equal(read_text_model(str(folder)).weights, expected)
