import json
import re
import shutil
import sys

import numpy as np
import onnx
import paddle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.model.building import ModelSettings, load_model, start_model
from ernie_vil.model.export.writing import export_model
from ernie_vil.model.heads import HEADS
from ernie_vil.model.network import TrainableModel
from ernie_vil.nn.weights import initialise, to_numpy, weights_digest
from tests.model.test_encoder import alone, random_batch
from tests.support import REFERENCE, ROOT, ernie_vil, run


@pytest.fixture(scope="module")
def model():
    """Every head, region layers before the co-layers, and no weight left at 0 or 1."""
    original = load_model(REFERENCE / "model")
    config = original.config.changed(
        t_biattention_id=[1, 2], v_biattention_id=[1, 2], answer_hidden_size=8, contrast_size=8
    )
    config = config.changed(reference_captions=300)
    model, random = TrainableModel(config, original.tokenizer, HEADS), np.random.default_rng(0)
    initialise(model, 0.15, 0)
    for weight in model.parameters():
        weight.set_value(weight + random.normal(0, 0.05, weight.shape).astype(np.float32))
    model.eval()
    return model


@pytest.fixture(scope="module")
def folders(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    export_model(model, folder / "float32")
    export_model(model, folder / "int8", int8=True)
    return folder


@pytest.fixture(scope="module")
def exported(folders):
    return load_model(folders / "float32")


@pytest.fixture(scope="module")
def int8(folders):
    return load_model(folders / "int8")


@pytest.fixture
def copy(folders, tmp_path):
    return shutil.copytree(folders / "float32", tmp_path / "copy")


@paddle.no_grad()
def everything(model, batch):
    encoder, heads = model.encoder, model.heads
    texts, images = encoder.read_texts(batch.texts), encoder.read_images(batch.images)
    states, fused = encoder(batch), model.fused(batch)
    odd = np.arange(states.text.shape[0]) % 2 == 1
    results = {
        "text": states.text,
        "image": states.regions,
        "text_vectors": model.text_vectors(texts),
        "image_vectors": model.image_vectors(images),
        "match": model.match_logits(texts, images, batch.pairs),
        "words": model.word_logits(encoder(batch, odd, "none").text),
        "refcoco": heads["refcoco"](encoder(batch, "none", "all").regions),
        "regions": heads["regions"](states.regions),
        **{name: heads[name](fused) for name in ("vqa", "vcr_qa", "vcr_qar")},
    }
    return {name: result.numpy() for name, result in results.items()}


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 4), st.integers(1, 7))
def test_float32_computes_what_the_model_does(model, exported, seed, texts, images, pairs):
    batch = random_batch(np.random.default_rng(seed), texts, images, pairs)
    found = everything(exported, batch)
    for name, expected in everything(model, batch).items():
        assert found[name].shape == expected.shape
        np.testing.assert_allclose(found[name], expected, atol=1e-4, err_msg=name)


def test_the_longest_text_meets_an_image_without_regions(model, exported):
    random = np.random.default_rng(0)
    tokens = random.integers(0, 85, model.config.max_position_embeddings)
    images = random_batch(random, 1, 1, 1).images
    images = Images(images.features[:1], images.locations[:1], np.array([1]))
    batch = PackedBatch.one_to_one(Texts.pack([tokens]), images)
    np.testing.assert_allclose(exported.fused(batch), model.fused(batch), atol=1e-4)


def test_int8_is_close_and_keeps_the_shortlist(exported, int8):
    batch = random_batch(np.random.default_rng(0), 8, 8, 40)
    found, expected = everything(int8, batch), everything(exported, batch)
    for name in ("text_vectors", "image_vectors"):
        np.testing.assert_array_equal(found.pop(name), expected[name])
    for name, values in found.items():
        assert 0 < np.linalg.norm(values - expected[name]) < 0.05 * np.linalg.norm(values), name


def test_int8_scales_do_not_depend_on_the_batch(int8):
    batch = random_batch(np.random.default_rng(1), 8, 8, 30)
    each = np.concatenate([int8.fused(alone(batch, *pair)) for pair in batch.pairs])
    # Padding moves a float's last bit, which now and then rounds to another level.
    assert np.median(np.abs(int8.fused(batch).numpy() - each).max(1)) < 1e-5


def test_int8_withstands_an_outlier_channel(tmp_path):
    original = load_model(REFERENCE / "model")
    config = original.config.changed(hidden_size=64, t_biattention_id=[0], v_biattention_id=[0])
    model = TrainableModel(config, original.tokenizer, [])
    initialise(model, 0.15, 0)
    # Only the feed-forward layer meets a large channel, and it gives that channel no weight.
    block = model.encoder.text_layers[0]
    to_numpy(block.attention_norm.bias)[0] = 500
    to_numpy(block.up.weight)[0] = 0
    to_numpy(block.down.bias)[0] = -500
    export_model(model, tmp_path, int8=True)
    batch = random_batch(np.random.default_rng(0), 4, 4, 8)
    found, expected = (each.encoder(batch).text.numpy() for each in (load_model(tmp_path), model))
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


def test_graphs_are_standard_onnx_and_cannot_saturate(folders):
    for file in folders.glob("*/*.onnx"):
        onnx.checker.check_model(file, full_check=True)
    constants = onnx.load(folders / "int8" / "join.onnx").graph.initializer
    matrices = [onnx.numpy_helper.to_array(c) for c in constants if c.data_type == c.INT8]
    assert sum(matrix.size for matrix in matrices) > 0.8 * sum(np.prod(c.dims) for c in constants)
    assert all(2 * 255 * int(np.abs(matrix).max()) < 2**15 for matrix in matrices)


def test_digests_tell_exports_apart(model, exported, int8, copy):
    assert len({weights_digest(each) for each in (model, exported, int8)}) == 3
    assert weights_digest(load_model(copy)) == weights_digest(exported)


def test_the_example_in_the_docs_needs_only_onnxruntime(model, folders, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)[1]
    ban = "import sys; sys.modules.update(paddle=None, ernie_vil=None, onnx=None)\n"
    keep = "np.savez('seen', logits=logits, **data)"
    shutil.copytree(folders / "float32", tmp_path / "exported")
    run(sys.executable, "-c", ban + example + keep, cwd=tmp_path)
    seen = np.load(tmp_path / "seen.npz")
    texts = Texts(seen["tokens"], seen["segments"], seen["text_lengths"])
    images = Images(seen["features"], seen["locations"], seen["image_lengths"])
    expected = everything(model, PackedBatch(texts, images, seen["pairs"]))["match"]
    np.testing.assert_allclose(seen["logits"], expected, atol=1e-4)


def test_an_export_of_the_original_gives_the_originals_scores(reference):
    assert ernie_vil("export", "model", "--out", "exported").stdout == "exported\n"
    files = "conf/flickr/model_conf_flickr", "model/vocab.txt", "model/ernie_vil_config.json"
    run("sh", ROOT / "run_inference.sh", "flickr", "eval", "dev", *files, "exported", "scores")
    found, expected = (
        {tuple(row[1:]): float(row[0]) for row in np.loadtxt(name, str)}
        for name in ("scores", "expected/flickr_dev.tsv")
    )
    assert found == pytest.approx(expected, abs=1e-4)


def test_an_export_is_neither_trained_nor_exported(exported, tmp_path):
    with pytest.raises(InputError, match="cannot be trained"):
        features = FeatureIdentity(feature_size=2048)
        start_model(ModelSettings(init=exported.folder), ["match"], features, tmp_path, 0)
    with pytest.raises(InputError, match="already an export"):
        export_model(exported, tmp_path)


def test_a_setting_takes_effect_or_is_refused(exported):
    batch = random_batch(np.random.default_rng(0), 2, 2, 2)
    text, image = exported.encoder.pool(exported.encoder(batch, "first", "first"))
    np.testing.assert_allclose(load_model(exported.folder, fusion="sum").fused(batch), text + image)
    with pytest.raises(InputError, match="exported with num_attention_heads"):
        load_model(exported.folder, num_attention_heads=1)


def test_a_newer_format_is_refused(copy):
    (copy / "export.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="export format 2"):
        load_model(copy)


def test_a_graph_from_another_export_is_refused(copy, folders):
    shutil.copy(folders / "int8" / "join.onnx", copy)
    with pytest.raises(InputError, match=r"join\.onnx: not the file that was exported"):
        load_model(copy).fused(random_batch(np.random.default_rng(0), 1, 1, 1))


def test_only_an_untouched_export_is_replaced(model, copy, reference):
    with pytest.raises(InputError, match=r"which holds .*params"):
        export_model(model, reference / "model")
    (copy / "notes.txt").touch()
    with pytest.raises(InputError, match=r"which holds notes\.txt"):
        export_model(model, copy)
    (copy / "notes.txt").unlink()
    export_model(TrainableModel(model.config, model.tokenizer, ["match"]), copy)
    assert list(load_model(copy).heads) == ["match"]
    assert not (copy / "vqa.onnx").exists()
