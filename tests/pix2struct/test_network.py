import json
import shutil

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.nn.recompute import enable_recompute
from ernie_vil.nn.sequences import Sequences
from ernie_vil.pix2struct.config import SIZES, NetworkConfig
from ernie_vil.pix2struct.decoding import write_all
from ernie_vil.pix2struct.network import Network
from ernie_vil.pix2struct.onnx_backend import OnnxBackend
from ernie_vil.pix2struct.paddle_backend import PaddleBackend
from ernie_vil.pix2struct.patches import Patches, Request
from ernie_vil.pix2struct.saved import read_model
from tests.pix2struct.support import REFERENCE, TINY
from tests.support import ROOT

THEIRS = dict(np.load(REFERENCE / "outputs.npz"))
LABELS = [row[row >= 0] for row in THEIRS["labels"]]


@pytest.fixture(scope="module")
def model():
    return read_model(TINY)


def their_patches():
    real = [rows[rows[:, 0] > 0] for rows in THEIRS["patches"]]
    return [Patches(x[:, 2:].copy(), *x[:, :2].T.astype(np.int64, order="C")) for x in real]


def logits_of(network, labels):
    patches = their_patches()
    images = Sequences.of(np.array([len(x.rows) for x in patches]))
    memory = network.encode(Patches(*map(np.concatenate, zip(*patches, strict=True))), images)
    tokens = np.concatenate([[0, *row[:-1]] for row in labels])
    return network.decode(tokens, Sequences.of(np.array([*map(len, labels)])), memory, images)


def test_header_and_patches_are_those_of_transformers(model):
    for number, theirs in enumerate(their_patches()):
        ours = model[0].patches(Request(REFERENCE / f"{number}.png", THEIRS["prompts"][number]))
        for own, their in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(own, their, atol=1e-4)


@pytest.mark.parametrize("recompute", [False, True])
def test_logits_and_gradients_are_those_of_transformers(model, recompute):
    network = model[0].network(model[1])
    if recompute:
        enable_recompute(network)
    logits = logits_of(network, LABELS)
    np.testing.assert_allclose(logits.numpy(), THEIRS["logits"][THEIRS["labels"] >= 0], atol=1e-3)
    F.cross_entropy(logits, paddle.to_tensor(np.concatenate(LABELS))).backward()
    weights = dict(network.named_parameters())
    for name in ("distances", "rows", "encoder.0.attention_norm"):
        ours = weights[f"{name}.weight"].grad.numpy()
        np.testing.assert_allclose(ours, THEIRS[name], atol=1e-3 * np.abs(THEIRS[name]).max())


def test_the_fused_attention_of_a_gpu_does_not_scale_scores(model):
    attention = model[0].network(model[1]).encoder[0].attention
    x = paddle.to_tensor(np.random.default_rng(0).standard_normal((9, 16), np.float32))
    arguments = [x, Sequences.of(np.array([4, 5]))] * 2
    np.testing.assert_allclose(attention.fused(*arguments), attention.plain(*arguments), atol=1e-4)


def test_later_tokens_cannot_affect_earlier_logits(model):
    network = model[0].network(model[1])
    changed = [np.concatenate([LABELS[0][:10], LABELS[0][10:][::-1]]), LABELS[1]]
    before, after = (logits_of(network, labels).numpy() for labels in (LABELS, changed))
    np.testing.assert_array_equal(before[:11], after[:11])
    assert np.abs(before[11] - after[11]).max() > 0.1


def backends(model):
    description, weights = model
    yield PaddleBackend(description.network(weights))
    yield OnnxBackend(description.card.network, weights, int8=False)


def test_cached_decoding_gives_transformers_uncached_tokens(model):
    for backend in backends(model):
        written = write_all(backend, their_patches(), max_patches=24, max_tokens=40, batch_size=2)
        assert [text.tokens for text in written] == THEIRS["greedy"].tolist()


def test_int8_takes_less_memory_for_nearly_the_same_chances(model):
    config, patches = model[0].card.network, their_patches()
    both = [OnnxBackend(config, model[1], int8=int8) for int8 in (False, True)]
    exact, rough = (
        list(write_all(backend, patches, max_patches=24, max_tokens=12, batch_size=2))
        for backend in both
    )
    for ours, theirs in zip(rough, exact, strict=True):
        assert ours.tokens == theirs.tokens
        assert 0 < abs(ours.log_probability - theirs.log_probability) < 0.1
    sizes = [sum(x.nbytes for x in backend.read(patches[0], 2048)) for backend in both]
    assert sizes[1] < 0.36 * sizes[0]


def test_a_text_does_not_depend_on_those_beside_it(model):
    description, weights = model
    logits = weights["logits.weight"].copy()
    logits[:, 1] = logits[:, 243] * 1.02  # so that texts end, at different times
    weights = type(weights)({**weights, "logits.weight": logits}, weights.path)
    random = np.random.default_rng(0)
    pictures = [random.integers(0, 255, (rows, 4, 3), np.uint8) for rows in range(1, 11)]
    images = [description.patches(Request(picture)) for picture in pictures]
    images.insert(2, InputError("unreadable"))
    on_paddle, on_onnx = backends((description, weights))
    found = [
        list(write_all(backend, images, max_patches=24, max_tokens=45, batch_size=size))
        for backend, size in ((on_paddle, 3), (on_onnx, 1), (on_onnx, 4))
    ]
    assert all(texts.pop(2) is images[2] for texts in found)
    assert len({len(text.tokens) for text in found[1]}) > 3
    assert {text.complete for text in found[1]} == {True, False}
    for texts in found:
        assert [text.tokens for text in texts] == [text.tokens for text in found[1]]
        chances = [[text.log_probability for text in each] for each in (texts, found[1])]
        np.testing.assert_allclose(*chances, atol=0.02)


def test_distances_fall_into_the_originals_classes():
    distances = np.array([0, 15, 16, 19, 32, 64, 112, 113, 9000])
    assert NetworkConfig().buckets_of(distances).tolist() == [0, 15, 16, 17, 21, 26, 30, 31, 31]


@pytest.mark.parametrize(("size", "published"), [("base", 282e6), ("large", 1.3e9)])
def test_sizes_have_the_published_number_of_weights(size, published):
    with paddle.LazyGuard():
        network = Network(NetworkConfig(**SIZES[size]), 50244)
    assert sum(np.prod(x.shape) for x in network.parameters()) == pytest.approx(published, rel=0.03)


def test_text_survives_the_tokenizer(model):
    text = "a |  12.5\n\t龘 🙂 \n b"
    assert model[0].tokenizer.decode(model[0].tokenizer.encode(text)) == text


def test_a_checkpoint_of_another_architecture_is_named():
    with pytest.raises(InputError, match="is a dinov2 model, not pix2struct"):
        read_model(ROOT / "tests/vision/reference/dinov2")


def test_a_damaged_checkpoint_is_named(tmp_path):
    folder = shutil.copytree(TINY, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["d_ff"] = config["vision_config"]["d_ff"] = 25
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=r"safetensors: encoder.0.ffn.gate.weight has shape"):
        read_model(folder)
    (folder / "spiece.model").write_text("not one")
    with pytest.raises(InputError, match="not a SentencePiece model"):
        read_model(folder)
    (folder / "model.json").write_text('{"format_version": 1, "heads": []}')
    with pytest.raises(InputError, match="not a Pix2Struct model"):
        read_model(folder)
