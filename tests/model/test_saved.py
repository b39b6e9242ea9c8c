import json
from pathlib import Path

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import FeatureIdentity
from ernie_vil.model.building import ModelSettings, load_model, require_features, start_model
from ernie_vil.model.saved import save_model

FEATURES = FeatureIdentity(feature_size=2048, extractor={"detector": "one"})


def start(heads, init="model", **options):
    return start_model(ModelSettings(init=init), heads, FEATURES, Path("f.h5"), 0, **options)


def saved(model, name="saved"):
    Path(name).mkdir()
    save_model(model, Path(name))
    return Path(name)


@pytest.mark.parametrize("name", ["ernie_vil_config.base.json", "ernie_vil.large.json"])
def test_a_release_loads_under_its_real_file_names(name, reference):
    expected = load_model(reference / "model").config
    (reference / "model/ernie_vil_config.json").rename(reference / "model" / name)
    assert load_model(reference / "model").config == expected


def test_a_release_survives_our_format_whole(reference):
    original = load_model(Path("model"))
    again = load_model(saved(original))
    assert again.config == original.config
    assert again.tokenizer.digest == original.tokenizer.digest
    assert set(again.heads) == {"match", "vcr_qa", "vcr_qar", "vqa", "refcoco"}
    for name, weight in original.named_parameters():
        np.testing.assert_array_equal(again.state_dict()[name], weight)


def test_unknown_tensors_and_adam_moments_do_no_harm(reference):
    for name in ("mask_lm_out_fc.b_0", "word_embedding_moment1_0"):
        Path("model/params", name).write_bytes(b"anything")
    assert "match" in load_model(Path("model")).heads


@pytest.mark.parametrize("name", ["encoder_vlayer_1_ffn_fc_0.w_0", "match_fc.b_0"])
def test_a_missing_or_truncated_weight_is_named(reference, name):
    file = Path("model/params", name)
    file.write_bytes(file.read_bytes()[:-2])
    with pytest.raises(InputError, match=f"{name}: a tensor of shape"):
        load_model(Path("model"))
    file.unlink()
    with pytest.raises(InputError, match=f"missing weight files: {name}"):
        load_model(Path("model"))


def test_training_drops_the_heads_that_it_would_leave_behind(reference):
    with pytest.raises(InputError, match="no trained vqa head"):
        load_model(saved(start(["match"])), ["vqa"])


def test_the_answer_head_starts_afresh_for_other_answers(reference):
    folder = saved(start(["vqa"], answers=["yes", "no"]))
    assert start(["vqa"], folder, answers=["yes", "no"]).trained_heads == {"vqa"}
    assert start(["vqa"], folder, answers=["no", "yes"]).trained_heads == set()


def test_features_of_another_detector_or_width_are_refused(reference):
    model = load_model(saved(start(["match"])))
    require_features(model, FeatureIdentity(feature_size=2048), Path("unnamed.tsv"))
    with pytest.raises(InputError, match="another detector"):
        require_features(
            model, FeatureIdentity(feature_size=2048, extractor={"detector": "two"}), Path("g.h5")
        )
    with pytest.raises(InputError, match="768 wide"):
        require_features(load_model(Path("model")), FeatureIdentity(feature_size=768), Path("g.h5"))


def test_a_newer_format_and_damaged_weights_are_refused(reference):
    folder = saved(start(["match"]))
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"model\.safetensors: cannot read"):
        load_model(folder)
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        load_model(folder)


def test_the_same_extractor_from_another_folder_is_accepted(reference):
    moved = FeatureIdentity(feature_size=2048, extractor={"detector": "one", "names": {"a": "./b"}})
    model = load_model(saved(start(["match"])))
    require_features(model, moved, Path("g.h5"))
    assert model.features.unnamed() == moved.unnamed()
