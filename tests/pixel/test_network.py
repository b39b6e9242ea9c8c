"""The network against Transformers' recorded outputs, and published heads against formulas."""

import json
import shutil
from pathlib import Path

import numpy as np
import paddle
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

from ernie_vil import InputError, pixel
from ernie_vil.pixel.formats.conll import Sentence
from ernie_vil.pixel.formats.squad import Question
from ernie_vil.pixel.model import encoder, stack
from ernie_vil.pixel.model.heads.base import Item

REFERENCE = Path(__file__).parent / "reference"
RECORDED = dict(np.load(REFERENCE / "vit-mae.npz"))
ROWS = [
    row[real, ..., None] for row, real in zip(RECORDED["patches"], RECORDED["real"], strict=True)
]
MASKS = [mask[real] for mask, real in zip(RECORDED["masked"], RECORDED["real"], strict=True)]
ITEMS = [
    Item([row], np.empty(0), mask.sum(), "", mask) for row, mask in zip(ROWS, MASKS, strict=True)
]
WIDTH = 16


def close(found, wanted):
    np.testing.assert_allclose(np.array(found), wanted, atol=1e-4, rtol=0)


@pytest.fixture
def network():
    return pixel.load(REFERENCE / "vit-mae").network


@pytest.mark.parametrize("call_cost", [0, 10**9], ids=["apart", "padded"])
def test_states_predictions_loss_and_gradients_match_transformers(network, monkeypatch, call_cost):
    monkeypatch.setattr(stack, "_CALL_COST", call_cost)
    close(network.encoder(ROWS, np.arange(len(RECORDED["states"]))), RECORDED["states"])
    close(network.head(network.encoder, ITEMS), RECORDED["logits"])
    first = network.head.losses(network.encoder, ITEMS[:1])["pixels"] / ITEMS[0].count
    close(first, RECORDED["first_row_loss"])
    loss = network.head.losses(network.encoder, ITEMS)["pixels"] / len(RECORDED["logits"])
    close(loss, RECORDED["loss"])
    loss.backward()
    close(network.encoder.class_token.grad, RECORDED["class_token_gradient"])
    close(network.head.mask_token.grad, RECORDED["mask_token_gradient"])
    close(network.encoder.stack.blocks[0].attention.query.weight.grad, RECORDED["query_gradient"])


def test_some_places_in_any_order_and_in_parts(network, monkeypatch):
    monkeypatch.setattr(encoder, "PLACES_AT_ONCE", 10)
    wanted = np.array([30, 3, 26, 3, 40, 25])
    with paddle.no_grad():
        close(network.encoder(ROWS, wanted), RECORDED["states"][wanted])


def test_new_positions_are_those_of_transformers():
    close(encoder.sinusoids(25, 12), RECORDED["sinusoids"])


def test_a_masked_patch_cannot_be_seen(network):
    changed = [Item([np.where(MASKS[0][:, None, None, None], 7, ROWS[0])], None, 0, "", MASKS[0])]
    close(network.head(network.encoder, changed), RECORDED["logits"][: MASKS[0].sum()])


def published(folder, shapes, **config):
    """A fine-tuned checkpoint as the PIXEL authors name it, and its head's arrays."""
    shutil.copytree(REFERENCE / "vit-mae", folder, dirs_exist_ok=True)
    chance = np.random.default_rng(0)
    head = {name: chance.normal(0, 0.4, shape).astype(np.float32) for name, shape in shapes.items()}
    arrays = {k: x for k, x in load_file(folder / "model.safetensors").items() if k[:4] == "vit."}
    save_file(arrays | head, folder / "model.safetensors")
    config |= {"model_type": "pixel", "id2label": {"0": "x", "1": "y", "2": "z"}}
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    return pixel.load(folder), head


def layer(name, outputs):
    return {f"{name}.weight": (outputs, WIDTH), f"{name}.bias": (outputs,)}


def linear(head, name, x):
    return x @ head[f"{name}.weight"].T + head[f"{name}.bias"]


def states(model, patches):
    return model.network.encoder([patches], np.arange(len(patches) + 1)).numpy()


def test_a_published_tagger_reads_each_words_first_patch(tmp_path):
    model, head = published(tmp_path, layer("classifier", 3))
    words = ["Elephants", "do", "fly"]
    strip = model.renderer.render_words(words)
    firsts = states(model, strip.patches)[1:][list(strip.word_starts[:-1])]
    wanted = softmax(linear(head, "classifier", firsts), 1)
    [found] = model.tag([words])
    assert list(found.tags) == ["xyz"[best] for best in wanted.argmax(1)]
    close(found.probabilities, wanted.max(1))


def test_a_published_classifier_pools_the_mean(tmp_path):
    norm = {"pooler.ln.weight": (WIDTH,), "pooler.ln.bias": (WIDTH,)}
    model, head = published(tmp_path, layer("classifier", 3) | layer("pooler.linear", WIDTH) | norm)
    x = linear(
        head, "pooler.linear", states(model, model.renderer.render("one", "two").patches)[1:]
    )
    x = x * (1 + erf(x / 2**0.5)) / 2
    x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    pooled = (x * head["pooler.ln.weight"] + head["pooler.ln.bias"]).mean(0)
    found = model.classify("one", "two").probabilities
    close(list(found.values()), softmax(linear(head, "classifier", pooled)))


def test_a_published_parser_scores_by_biaffine_forms(tmp_path):
    forms = {"arcs.weight": (1, WIDTH + 1, WIDTH), "rels.weight": (3, WIDTH + 1, WIDTH + 1)}
    model, head = published(tmp_path, forms | layer("vit.pooler.dense", WIDTH))
    sentence, tree = Sentence(("Elephants", "do", "fly")), np.array([3, 3, 0])
    strip = model.renderer.render_words(sentence.words)
    root, *patches = states(model, strip.patches)
    words = np.array([part.mean(0) for part in np.split(np.array(patches), strip.word_starts[1:])])
    nodes = np.vstack([np.tanh(linear(head, "vit.pooler.dense", root)), words[:-1]])
    biased = np.pad(nodes, [(0, 0), (0, 1)], constant_values=1)
    parser = model.network.head
    *vectors, arcs = parser(model.network.encoder, [parser.prepare(sentence, model.renderer)])
    close(arcs, biased[1:] @ head["arcs.weight"][0] @ nodes.T)
    wanted = np.einsum("wi,rij,wj->wr", biased[1:], head["rels.weight"], biased[tree])
    close(parser.relation_logits(*vectors, [tree]), wanted)


def test_a_published_answerer_scores_the_context_and_the_class_token(tmp_path):
    model, head = published(tmp_path, layer("qa_outputs", 2))
    item = model.network.head.prepare(Question("Who?", "Ada wrote it."), model.renderer)
    pair = model.renderer.render("Who?", "Ada wrote it.").patches
    places = [0, *range(model.renderer.size("Who?") + 1, len(pair))]
    wanted = linear(head, "qa_outputs", states(model, pair)[places])
    close(model.network.head(model.network.encoder, [item]), wanted)


def test_what_is_not_implemented_is_refused(tmp_path):
    with pytest.raises(InputError, match="hidden_act = relu"):
        published(tmp_path, {}, hidden_act="relu")
    with pytest.raises(InputError, match=r"no weight encoder\.layer\.2"):
        published(tmp_path, {}, num_hidden_layers=3)
    bare, _ = published(tmp_path, {})
    assert bare.encode("Hi").states.shape == (3, WIDTH)
    with pytest.raises(InputError, match="has no head"):
        bare.tag("Hi")


def test_the_authors_names_for_the_decoder_and_their_last_norm(tmp_path):
    arrays = load_file(REFERENCE / "vit-mae" / "model.safetensors")
    published(tmp_path, {})
    renamed = {name.replace("_encoder.layer.", "_layers."): x for name, x in arrays.items()}
    save_file(renamed, tmp_path / "model.safetensors")
    network = pixel.load(tmp_path).network
    assert network.head.stack.norm.epsilon == 1e-5
    close(network.head(network.encoder, ITEMS), RECORDED["logits"])
