import shutil

import numpy as np
import pytest
from PIL import Image

from ernie_vil.core.errors import InputError
from ernie_vil.data.identity import FeatureIdentity
from ernie_vil.vision.extractor import Extractor, ExtractorSettings
from tests.vision.support import REFERENCE, TINY, noise

PICTURE = np.asarray(Image.open(REFERENCE / "picture.png"))


def tiny(**changes):
    return Extractor(ExtractorSettings(**TINY | changes))


def test_the_first_region_is_the_best_query_of_transformers():
    (regions,) = tiny().describe([PICTURE])
    recorded = np.load(REFERENCE / "detr.npz")
    powers = np.exp(recorded["logits"])
    best = (powers[:, :-1].max(axis=1) / powers.sum(axis=1)).argmax()
    x, y, width, height = recorded["boxes"][best] * 224
    box = np.clip([x - width / 2, y - height / 2, x + width / 2, y + height / 2], 0, 224)
    np.testing.assert_allclose(regions.boxes[0], box, atol=0.01)
    probs = powers[best, :-1] / powers[best, :-1].sum()
    np.testing.assert_allclose(regions.class_probs[0], probs[regions.class_ids[0]], atol=1e-4)
    assert 10 <= len(regions.boxes) <= 36


def test_a_feature_is_the_box_s_patch_tokens_and_the_class_token():
    box = np.array([[1, 2, 4, 9]]) * 224 / 9
    (regions,) = tiny().describe([PICTURE], [box])
    tokens = np.load(REFERENCE / "dinov2.npz")["tokens"]
    pooled = tokens[1:].reshape(9, 9, -1)[2:9, 1:4].mean(axis=(0, 1))
    np.testing.assert_allclose(regions.features[0], [*pooled, *tokens[0]], atol=1e-4)
    assert regions.class_ids is None


def test_given_boxes_get_the_features_that_detected_ones_do():
    extractor, photo = tiny(), noise(0, 300, 100)
    (detected,) = extractor.describe([photo])
    (given,) = extractor.describe([photo], [detected.boxes])
    assert (given.width, given.height) == (300, 100)
    np.testing.assert_array_equal(given.features, detected.features)


def test_a_photo_does_not_depend_on_its_batch():
    extractor, photos = tiny(), [noise(seed, 50 + seed) for seed in range(6)]
    for photo, together in zip(photos, extractor.describe(photos), strict=True):
        (alone,) = extractor.describe([photo])
        np.testing.assert_allclose(together.boxes, alone.boxes, atol=1e-3)
        np.testing.assert_allclose(together.features, alone.features, atol=1e-4)


def test_without_a_detector_a_grid_covers_the_photo():
    extractor = tiny(detector="none")
    (regions,) = extractor.describe([noise(0, 80, 40)])
    assert len(regions.boxes) == 16
    assert regions.boxes[[0, 1, -1]].tolist() == [[0, 0, 20, 10], [20, 0, 40, 10], [60, 30, 80, 40]]
    assert regions.class_ids is None
    assert (extractor.identity.class_target, extractor.identity.feature_size) == ("none", 32)


def test_an_identity_rebuilds_its_extractor_unless_the_weights_changed(tmp_path):
    folder = shutil.copytree(REFERENCE / "detr", tmp_path / "detr")
    extractor = tiny(detector=str(folder), size=70, max_regions=12)
    identity = FeatureIdentity.model_validate_json(extractor.identity.model_dump_json())
    assert identity.class_names == ("ball", "box", "tree", "dog", "car")
    assert Extractor.from_identity(identity).settings == extractor.settings
    shutil.copy(REFERENCE / "detr-basic-learned" / "model.safetensors", folder)
    with pytest.raises(InputError, match="detector_sha256"):
        Extractor.from_identity(identity)
    with pytest.raises(InputError, match="not made by"):
        Extractor.from_identity(FeatureIdentity(feature_size=2048))


@pytest.mark.parametrize(
    ("photo", "boxes", "message"),
    [
        (PICTURE / 255, None, "float64 array"),
        (PICTURE.transpose(2, 0, 1), None, r"shape \[3, 224, 224\]"),
        (PICTURE, [], "1 photos came with 0 lists"),
        (PICTURE, [[[50, 50, 10, 10]]], "not rows of two corners"),
    ],
)
def test_bad_arguments_are_explained(photo, boxes, message):
    with pytest.raises(InputError, match=message):
        tiny().describe([photo], boxes)
