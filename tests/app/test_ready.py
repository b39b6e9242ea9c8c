"""The model that comes with the package."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import ernie_vil
from ernie_vil.app import ready
from ernie_vil.model.saved import read_card
from tests.app.support import command


def test_it_is_small_and_names_its_towers_by_revision():
    files = [path for path in ready.FOLDER.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 40e6
    card = read_card(ready.FOLDER)
    assert {*card.heads, *card.parts} >= {"match", "contrast", "words", "vqa", "refcoco"}
    for folder in (ready.FOLDER, *(ready.FOLDER / part for part in card.parts)):
        part = read_card(folder)
        assert part.network.towers.name.startswith("google/siglip2-base-patch16-224@")
        assert part.calibrations and '"/' not in (folder / "model.json").read_text()


def drawn_circle(colour):
    photo = Image.new("RGB", (300, 300), "white")
    ImageDraw.Draw(photo).ellipse((60, 60, 240, 240), colour)
    return photo


@pytest.mark.download
def test_it_finds_drawn_colours_in_two_languages(tmp_path):
    (tmp_path / "photos").mkdir()
    for colour in ("red", "blue", "green"):
        drawn_circle(colour).save(tmp_path / f"photos/{colour}.png")
    command("index", tmp_path / "photos", "--out", tmp_path / "index")
    index = ernie_vil.Index(tmp_path / "index")
    assert index.search("a blue circle")[0].photo == "blue.png"
    assert index.search("ein roter Kreis")[0].photo == "red.png"
    assert index.search("an elephant in a river", min_probability=0.5) == []

    model, photo = ernie_vil.load(), tmp_path / "photos/green.png"
    regions = model.regions(photo)
    assert model.answer("What color is the circle?", regions)[0].text == "green"
    assert model.fill("a green ___", regions)[0].words.isalpha()
    assert model.ground("an elephant", regions)[0].probability < 0.5
    model.save(tmp_path / "copy")
    copy = ernie_vil.load(tmp_path / "copy")
    assert copy.heads == model.heads
    np.testing.assert_allclose(copy.score("a ball", regions), model.score("a ball", regions), 1e-5)


@pytest.mark.download
@pytest.mark.xfail(
    strict=True, raises=AssertionError, reason='the word head does not propose "green" to be scored'
)
def test_it_fills_in_a_colour_that_only_the_photo_gives(tmp_path):
    drawn_circle("green").save(tmp_path / "green.png")
    assert ernie_vil.load().fill("a ___ ball", tmp_path / "green.png")[0].words == "green"
