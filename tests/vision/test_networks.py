"""DETR and DINOv2 against outputs recorded by tools/recorders/record_vision_reference.py."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from ernie_vil.core.errors import InputError
from ernie_vil.formats.checkpoint import Checkpoint
from ernie_vil.vision.networks import layers
from ernie_vil.vision.networks.detr import Detr
from ernie_vil.vision.networks.dinov2 import Dinov2
from tests.vision.support import REFERENCE


def batch(size):
    """The recorded picture comes second, so that reading a neighbour's rows would show."""
    picture = np.asarray(Image.open(REFERENCE / "picture.png").resize((size, size)))
    pixels = (picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.stack([-pixels[::-1], pixels]).astype(np.float32)


def check_detr(name, recorded, size, tolerance):
    found = Detr(Checkpoint.fetch(str(name), "detr"), size)(batch(size))
    expected = np.load(REFERENCE / f"{recorded}.npz")
    np.testing.assert_allclose(found.logits[1], expected["logits"], atol=tolerance, rtol=0)
    np.testing.assert_allclose(found.boxes[1], expected["boxes"], atol=tolerance, rtol=0)
    assert np.abs(found.logits[0] - found.logits[1]).max() > 100 * tolerance


def edited(tmp_path, name, **changes):
    folder = shutil.copytree(REFERENCE / name, tmp_path / name)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    return folder


@pytest.mark.parametrize("name", ["detr", "detr-basic-learned", "detr-timm-dilated"])
def test_tiny_detr_matches_transformers(name):
    check_detr(REFERENCE / name, name, 126, 1e-4)


def test_the_networks_keep_to_one_number_type(monkeypatch):
    """A GPU gets float16, for which a CPU has no products. float64 shows a stray float32 too."""
    pixels, dinov2 = batch(126), Checkpoint.fetch(str(REFERENCE / "dinov2"), "dinov2")
    expected = Dinov2(dinov2, 126)(pixels)
    monkeypatch.setattr(layers, "working_type", lambda: np.float64)
    check_detr(REFERENCE / "detr", "detr", 126, 1e-4)
    found = Dinov2(dinov2, 126)(pixels)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_older_dilation_setting_and_panoptic_prefix(tmp_path):
    folder = edited(tmp_path, "detr-timm-dilated", backbone_config=None, dilation=True)
    arrays = load_file(folder / "model.safetensors")
    save_file({f"detr.{name}": x for name, x in arrays.items()}, folder / "model.safetensors")
    check_detr(folder, "detr-timm-dilated", 126, 1e-4)


def test_tiny_dinov2_matches_transformers():
    tokens = Dinov2(Checkpoint.fetch(str(REFERENCE / "dinov2"), "dinov2"), 126)(batch(126))
    expected = np.load(REFERENCE / "dinov2.npz")["tokens"]
    np.testing.assert_allclose(tokens[1], expected, atol=1e-4, rtol=0)


@pytest.mark.download
def test_real_detr_matches_transformers():
    check_detr("facebook/detr-resnet-50", "detr-resnet-50", 224, 1e-3)


@pytest.mark.download
def test_real_dinov2_matches_transformers():
    tokens = Dinov2(Checkpoint.fetch("facebook/dinov2-small", "dinov2"), 224)(batch(224))
    expected = np.load(REFERENCE / "dinov2-small.npz")["every_ninth_token"]
    np.testing.assert_allclose(tokens[1, ::9], expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "yolos"}, "is a yolos model, not detr"),
        ({"activation_function": "gelu"}, "activation_function = gelu is not supported"),
        ({"backbone_config": None, "backbone": "resnet50d"}, "resnet50d, is not supported"),
        ({"backbone_config": {"model_type": "swin"}}, "swin, is not supported"),
        ({"decoder_layers": 3}, "has no weight model.decoder.layers.2"),
    ],
)
def test_other_networks_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        Detr(Checkpoint.fetch(str(edited(tmp_path, "detr", **changes)), "detr"), 126)
