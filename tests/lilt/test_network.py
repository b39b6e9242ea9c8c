"""Against what Transformers computed: see tools/recorders/record_lilt_reference.py."""

import json
import shutil

import numpy as np
import paddle
import pytest
from safetensors.numpy import load_file, save_file

from ernie_vil import lilt
from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.formats.torch_file import read_torch_file
from ernie_vil.lilt import attention
from ernie_vil.lilt.building import ModelSettings, load_network, start_network
from ernie_vil.lilt.config import Heads, InputSettings
from ernie_vil.lilt.finetuning import cross_entropy
from ernie_vil.lilt.tokenizer import PUBLISHED_FILES, Tokenizer
from ernie_vil.lilt.windows import Windows
from ernie_vil.nn.dropout import seed_dropout
from tests.lilt.support import RECORDED, REFERENCE

ROWS = np.arange(len(RECORDED["ids"]))
BATCH = Windows(RECORDED["ids"], RECORDED["boxes"], RECORDED["lengths"], np.arange(2), [[], []])
TOKENS = json.loads((REFERENCE / "tokens.json").read_text())


def assert_recorded(found, name):
    np.testing.assert_allclose(found.numpy(), RECORDED[name], rtol=0, atol=1e-4)


def changed_copy(name, folder, weights=(), **config):
    shutil.copytree(REFERENCE / name, folder)
    values = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(values | config))
    file = folder / "model.safetensors"
    save_file(load_file(file) | dict(weights), file)
    return folder


def test_states_tags_and_gradients_are_those_of_transformers():
    network = load_network(REFERENCE / "tagger")
    states = network(BATCH)
    assert_recorded(paddle.concat(states, axis=1), "states")
    logits = network.tag_logits(states, ROWS)
    assert_recorded(logits, "tags")
    (cross_entropy(logits, BATCH.ids % 7) / len(ROWS)).backward()
    for stream in ("text", "layout"):
        for part in ("query", "key", "value"):
            found = getattr(getattr(network.encoder.layers[0], stream), part).weight.grad.numpy()
            wanted = RECORDED[f"{stream}.{part}.gradient"]
            np.testing.assert_allclose(found, wanted, atol=1e-3 * np.abs(wanted).max())


def test_a_long_batch_is_encoded_in_parts_with_the_same_result(monkeypatch):
    monkeypatch.setattr("ernie_vil.lilt.network._ROWS_AT_ONCE", 4)
    monkeypatch.setattr(attention, "_SCORES_AT_ONCE", 1)
    with paddle.no_grad():
        assert_recorded(paddle.concat(load_network(REFERENCE / "tagger")(BATCH), axis=1), "states")


def test_the_originals_tagger_reads_both_streams(tmp_path):
    head = read_torch_file(REFERENCE / "original_head.bin")
    network = load_network(
        changed_copy("tagger", tmp_path / "m", head, model_type="liltrobertalike")
    )
    assert_recorded(network.tag_logits(network(BATCH), ROWS), "original_tags")


def test_classes_are_those_of_transformers():
    network = load_network(REFERENCE / "classifier")
    assert network.card.heads.classes == ("invoice", "letter", "memo")
    assert_recorded(network.class_logits(network(BATCH), BATCH), "classes")


@pytest.mark.parametrize("layout", ["tagger", "layout_only.bin", "ours"])
def test_joining_is_laying_a_text_model_over_lilt(layout, tmp_path):
    if layout == "ours":
        load_network(REFERENCE / "tagger").save(tmp_path)
    lilt.join(
        tmp_path if layout == "ours" else REFERENCE / layout, REFERENCE / "roberta", tmp_path / "j"
    )
    network = load_network(tmp_path / "j")
    assert_recorded(paddle.concat(network(BATCH), axis=1), "joined_states")
    assert network.tokenizer.digest == Tokenizer.read(REFERENCE / "roberta").digest
    assert not network.card.heads.tags


def test_bert_is_unchanged_while_the_layout_scores_nothing():
    settings = ModelSettings(text_encoder=str(REFERENCE / "bert"))
    network = start_network(settings, InputSettings(), Heads(), 0)
    network.eval()
    assert np.abs(network(BATCH).text.numpy() - RECORDED["bert_states"]).max() > 1e-3
    for layer in network.encoder.layers:
        layer.layout.query.weight.set_value(paddle.zeros_like(layer.layout.query.weight))
    assert_recorded(network(BATCH).text, "bert_states")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"num_hidden_layers": 1}, "has 1 layers, and the layout stream of .* 2"),
        ({"num_attention_heads": 2}, "has 2 attention heads, and the layout stream of .* 3"),
        ({"model_type": "gpt2"}, "is a gpt2 model"),
    ],
)
def test_a_text_model_that_does_not_fit_is_refused(config, message, tmp_path):
    text = changed_copy("roberta", tmp_path / "text", **config)
    with pytest.raises(InputError, match=message):
        lilt.join(REFERENCE / "tagger", text, tmp_path / "joined")
    assert not (tmp_path / "joined").exists()


def test_joining_replaces_nothing(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        lilt.join(REFERENCE / "tagger", REFERENCE / "roberta", tmp_path)


def test_another_models_tokenizer_is_refused(tmp_path):
    words = {"lilt.embeddings.word_embeddings.weight": np.zeros((2000, 24), np.float32)}
    with pytest.raises(InputError, match=r"tokenizer has 290 tokens, its weights 2,000"):
        lilt.load(changed_copy("tagger", tmp_path / "published", words))
    load_network(REFERENCE / "tagger").save(tmp_path)
    shutil.copy(REFERENCE / "roberta" / "tokenizer.json", tmp_path)
    with pytest.raises(InputError, match="not the one it was trained with"):
        lilt.load(tmp_path)


def test_a_hub_name_is_fetched(monkeypatch):
    asked = []
    monkeypatch.setattr(hub, "fetch", lambda name, _: asked.append(name) or REFERENCE / "tagger")
    assert lilt.load("SCUT-DLVCLab/lilt-roberta-en-base").heads.tags[1] == "B-HEADER"
    assert set(asked) == {"SCUT-DLVCLab/lilt-roberta-en-base"}


def test_in_pretraining_the_layout_stream_does_not_teach_the_text():
    network = load_network(REFERENCE / "tagger")
    first = network.encoder.layers[0]
    for detach in (True, False):
        states = network(BATCH, detach=detach)
        assert_recorded(paddle.concat(states, axis=1), "states")
        states.layout[:, 0].sum().backward()
        assert first.layout.query.weight.grad.abs().max() > 0
        taught = first.text.query.weight.grad
        assert (taught is None or not taught.numpy().any()) == detach


def attention_inputs():
    return np.random.default_rng(0).standard_normal((4, 12, 2, 4), np.float32)


def test_the_cpu_attention_agrees_with_the_one_for_gpus():
    found = []
    for attend in (attention.attend, attention.attend_padded):
        q, k, v, weights = (paddle.to_tensor(x, stop_gradient=False) for x in attention_inputs())
        seen = attend(q, k, v, attention.Extents(np.array([3, 7, 2])), 0.0)
        (seen * weights).sum().backward()
        found.append([x.numpy() for x in (seen, q.grad, k.grad, v.grad)])
    np.testing.assert_allclose(*found, atol=1e-5)


def test_attention_dropout_has_the_gradient_of_its_result():
    *inputs, weights = attention_inputs()

    def loss(*tensors):
        seed_dropout(1)
        seen = attention.attend(*tensors, attention.Extents(np.array([5, 7])), 0.4)
        return (seen * paddle.to_tensor(weights)).sum()

    tensors = [paddle.to_tensor(x, stop_gradient=False) for x in inputs]
    loss(*tensors).backward()
    direction = np.random.default_rng(1).standard_normal((3, 12, 2, 4), np.float32)
    ends = [float(loss(*map(paddle.to_tensor, inputs + s * direction))) for s in (1e-3, -1e-3)]
    slope = sum((x.grad.numpy() * step).sum() for x, step in zip(tensors, direction, strict=True))
    assert slope == pytest.approx((ends[0] - ends[1]) / 2e-3, rel=0.01)


@pytest.mark.download
@pytest.mark.parametrize("name", TOKENS["models"])
def test_words_are_split_as_transformers_splits_them(name):
    tokenizer = Tokenizer.read(hub.fetch(name, PUBLISHED_FILES))
    ids, first = tokenizer.encode([[word] for word in TOKENS["words"]])
    assert {"ids": ids.tolist(), "first": first.tolist()} == TOKENS["models"][name]
