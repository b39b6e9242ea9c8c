import random
import re
import shlex
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageColor

import ernie_vil
from ernie_vil.app.pictures.attention import attention_picture, attention_weights, word_attention
from ernie_vil.app.pictures.boxes import PALETTE, Mark, boxes_picture, captioned
from ernie_vil.app.pictures.canvas import Pixels, Text
from ernie_vil.app.pictures.masking import hide, masking_picture, masking_settings
from ernie_vil.data.features import open_features
from ernie_vil.data.masking import Kind, MaskingSettings
from ernie_vil.formats.photos import Photo
from tests.app.support import command, write_model
from tests.support import ROOT
from tests.vision.support import save_photos

WHITE = Photo(np.full((50, 100, 3), 255, np.uint8), 100, 50)
CAPTION = "a red bus next to a man"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("pictures") / "model")


@pytest.fixture(scope="module")
def model(folder):
    return ernie_vil.load(folder)


@pytest.fixture(scope="module")
def regions(model):
    features = np.random.default_rng(0).normal(size=(2, model.network.config.feature_size))
    boxes = np.array([[0, 0, 100, 100], [100, 0, 200, 100]], "f")
    return ernie_vil.Regions(image_id="", width=200, height=100, boxes=boxes, features=features)


def texts(svg):
    return [it.text for it in ElementTree.fromstring(svg).iter() if it.tag.endswith("}text")]


def test_boxes_land_on_the_photo_whatever_its_stored_size():
    canvas = boxes_picture(WHITE, (1000, 500), [Mark((500, 100, 750, 400), opacity=1)], side=200)
    rows, columns = np.nonzero((np.asarray(canvas.image()) == ImageColor.getrgb(PALETTE[0])).all(2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (200, 40, 300, 160)
    assert 'x="100.0" y="20.0" width="50.0" height="60.0"' in canvas.svg()


@settings(max_examples=25)
@given(st.text(max_size=30), st.tuples(*4 * [st.floats(-500, 500)]))
def test_any_text_and_box_give_a_picture_of_plain_shapes(text, box):
    text += "</text><script>"
    canvas = captioned(boxes_picture(WHITE, (100, 50), [Mark(box, text)], side=60), text)
    tags = {
        element.tag.rpartition("}")[2] for element in ElementTree.fromstring(canvas.svg()).iter()
    }
    assert tags == {"svg", "title", "rect", "image", "text"}
    assert canvas.image().size == (2 * canvas.width, 2 * canvas.height)


def test_attention_weights_are_those_that_the_layers_use(model, regions):
    weights, seen = attention_weights(model, CAPTION, regions), []
    hooks = [
        block.attention.register_forward_post_hook(lambda *call: seen.append(call))
        for block in model.encoder.text_co_layers
    ]
    model.encode(CAPTION, regions)
    for hook in hooks:
        hook.remove()
    for own, (layer, (_, _, source, _), output) in zip(weights, seen, strict=True):
        values = layer.value(source).numpy().reshape(3, layer.heads, -1)
        mixed = np.einsum("htr,rhd->thd", own, values).reshape(own.shape[1], -1)
        expected = mixed @ layer.output.weight.numpy() + layer.output.bias.numpy()
        np.testing.assert_allclose(output.numpy(), expected, atol=1e-4)


def test_a_word_gets_the_weights_of_its_own_pieces(model, regions):
    weights, tokens = (
        attention_weights(model, CAPTION, regions),
        model.encode(CAPTION, regions).tokens,
    )
    ((word, own),) = word_attention(model, CAPTION, regions, ["BUS"], layer=1)
    assert word == "bus"
    np.testing.assert_allclose(own, weights[0, :, tokens.index("bus")].mean(0), atol=1e-6)
    assert [word for word, _ in word_attention(model, CAPTION, regions)] == ["bus", "man"]
    with pytest.raises(ernie_vil.InputError, match="Did you mean bus"):
        word_attention(model, CAPTION, regions, ["buss"])
    with pytest.raises(ernie_vil.InputError, match="no co-layer 9"):
        word_attention(model, CAPTION, regions, layer=9)


def test_untrained_co_layers_are_not_drawn(regions, tmp_path):
    with pytest.raises(ernie_vil.InputError, match="leave its co-layers untrained"):
        word_attention(ernie_vil.load(write_model(tmp_path, ["contrast"])), CAPTION, regions)


def test_the_attended_region_is_the_bright_one(regions):
    canvas = attention_picture(WHITE, regions, CAPTION, [("bus", np.array([0.2, 0.1, 0.7]))])
    (photo,) = [np.asarray(it.image) for *_, it in canvas.shapes if isinstance(it, Pixels)]
    assert photo[:, :50].max() < 128 < 250 < photo[:, 50:].min()
    assert {"bus", "70%", "10%", "whole photo 20%"} < set(texts(canvas.svg()))


def test_masking_shows_each_hidden_piece_under_what_the_model_sees(model, regions):
    graph, tokens = ernie_vil.parse(CAPTION), model.tokenizer.tokens
    rates = MaskingSettings(node_rate=0.5, word_rate=0, region_rate=0.5)
    hidden = hide(graph, model.tokenizer, regions, rates, random.Random(3))
    assert len(hidden.regions) == 1 and regions.features.all()
    assert Kind.WORD not in hidden.text.kinds and hidden.text.kinds.any()
    canvas = masking_picture(graph, model.tokenizer, WHITE, regions, rates, count=1, seed=3)
    lines = {}
    for _, y, shape in canvas.shapes:
        if isinstance(shape, Text):
            lines.setdefault(y, []).append(shape.text)
    _, seen, truths, _ = (lines[y] for y in sorted(lines))
    assert seen == [tokens[token] for token in hidden.text.tokens[1:-1]]
    assert truths == [tokens[token] for token in hidden.tokens[hidden.text.kinds > 0]]


def test_masking_takes_a_runs_rates(tmp_path):
    (tmp_path / "settings.yaml").write_text("masking: {node_rate: 0.9, word_rate: 0.2}")
    rates = masking_settings(tmp_path, ["masking.word_rate=0"])
    assert (rates.node_rate, rates.word_rate) == (0.9, 0)


def test_the_manuals_examples_run(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(save_photos(tmp_path, ["dog.jpg"]))
    lines = re.findall(r"  ernie-vil (.* --model .*)", (ROOT / "docs/pictures.md").read_text())
    for line in lines:
        command(*(folder if word.startswith("runs/") else word for word in shlex.split(line)))
    assert len(list(tmp_path.glob("*.png"))) == len(lines) == 3


def test_the_commands(folder, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(save_photos(tmp_path, ["a.png"]))
    store, about = scenes / "features.h5", [CAPTION, "--model", folder, "--photo", "a.png"]
    command("draw", "boxes", scenes / "photos/dev_0001.png", "--features", store, "--out", "b.svg")
    source = open_features([store])
    classes = source.read(source.find(["dev_0001.png"])[0]).class_ids[:, 0]
    labels = [f"{row} {source.identity.class_names[at]}" for row, at in enumerate(classes)]
    assert texts((tmp_path / "b.svg").read_text()) == labels
    command("draw", "boxes", "a.png", "--model", folder, "--top", 2, "--out", "b.JPG")
    command("draw", "masking", *about, "--out", "m.png")
    command("draw", "attention", *about, "--out", "t.webp")
    formats = [Image.open(name).format for name in ("b.JPG", "m.png", "t.webp")]
    assert formats == ["JPEG", "PNG", "WEBP"]
    command("draw", "graph", CAPTION, "--out", "g.svg")
    assert {"bus", "red", "man"} < set(texts((tmp_path / "g.svg").read_text()))
    assert command("ground", *about, "--top=2", "--draw=f.svg") == command(
        "ground", *about, "--top=2"
    )
    assert [text[:2] for text in texts((tmp_path / "f.svg").read_text())[1:]] == ["#1", "#2"]

    before = (tmp_path / "a.png").read_bytes()
    for name, message in (("./a.png", "would replace"), ("a.txt", "not the name of")):
        with pytest.raises(ernie_vil.InputError, match=message):
            command("ground", *about, "--draw", name)
    assert (tmp_path / "a.png").read_bytes() == before
