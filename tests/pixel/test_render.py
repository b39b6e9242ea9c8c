import importlib.util
import random
from collections import Counter
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from ernie_vil import InputError, pixel
from ernie_vil.pixel import Look, Renderer, segments
from ernie_vil.pixel.lookalikes import LOOK_ALIKES, respell
from ernie_vil.pixel.masking import span_mask

NOTO = Path(pixel.__file__).with_name("noto")
RENDERER = Renderer(["noto"])
MIXED = st.text("ab W.,1(שלום)مرحبا क्षि\u0301\u200d\u202e\n😀中\ud800", max_size=120)


def ink(strip):
    """[16, width] without the black patch."""
    return 255 - strip.image[:, :-16, 0].astype(float)


def drawn(text):
    """Only the columns that have ink."""
    values = ink(RENDERER.render(text))
    return values[:, values.any(0)]


@pytest.mark.parametrize("text", ["Hamburgefonts jq", "Привет мир", "Γειά σου"])
def test_looks_like_freetypes_drawing(text):
    ours, scale = ink(RENDERER.render(text)), 24
    font = ImageFont.truetype(NOTO / "NotoSans-Regular.ttf", 40 / 3 * scale, layout_engine=0)
    sheet, edges = Image.new("L", (ours.shape[1] * scale, 16 * scale)), RENDERER.render(text).edges
    for letter, (left, _) in zip(text, edges, strict=True):  # Pillow's plain layout does not kern
        ImageDraw.Draw(sheet).text((left * scale, 12 * scale), letter, 255, font, anchor="ls")
    assert edges[-1, 1] == pytest.approx(2 + font.getlength(text) / scale, abs=1)
    assert np.corrcoef(ours.ravel(), np.asarray(sheet.reduce(scale)).ravel())[0, 1] > 0.98


def test_a_text_and_a_pair_are_laid_out_as_in_pixel():
    one, pair = RENDERER.render("Hello there"), RENDERER.render("Hello there", "you")
    assert len(one) == -(-(RENDERER.width("Hello there") + 4) // 16) + 1 == RENDERER.size(one.text)
    assert one.edges[0, 0] == 2
    assert [bool(patch.any()) for patch in pair.patches] == [True] * 5 + [False, True, True, False]
    np.testing.assert_array_equal(pair.patches[6:], RENDERER.render("you").patches)
    assert pair.patches_of(*pair.words[-1]) == [6, 7]
    assert pair.words_in(6) == [2]
    assert [pair.text[at] for at in pair.characters_in(0)] == ["H", "e"]


def test_each_word_of_a_list_starts_a_patch():
    strip = RENDERER.render_words(["I", "like", "New York", "שלום", "."])
    assert strip.word_starts == (0, 1, 3, 7, 10, 11)
    assert [strip.text[i:j] for i, j in strip.words] == ["I", "like", "New York", "שלום", "."]
    assert [strip.patches_of(*word)[0] for word in strip.words] == [0, 1, 3, 7, 10]


def test_right_to_left_text_is_in_visual_order():
    strip = RENDERER.render("😀 שלום (abc) 12 עולם")
    by_place = sorted(strip.words, key=lambda word: strip.edges[word[0], 0])
    assert [strip.text[i:j] for i, j in by_place] == ["עולם", "12", ")", "abc", "(", "שלום", "😀"]
    assert strip.edges[2, 0] > strip.edges[5, 0]
    assert strip.edges[8, 0] < strip.edges[10, 0]


def test_arabic_letters_join_and_hindi_is_reordered():
    # Unicode's presentation forms spell out the shapes: initial, medial and final.
    np.testing.assert_array_equal(drawn("بسم"), drawn("\ufe91\ufeb4\ufee2"))
    assert RENDERER.width("क्ष") < 0.6 * (RENDERER.width("क") + RENDERER.width("ष"))
    # The vowel i follows its consonant in the text, and its stem stands before it.
    syllable, consonant = drawn("कि")[6:], drawn("क")[6:]
    assert np.corrcoef(syllable[:, -8:].ravel(), consonant[:, -8:].ravel())[0, 1] > 0.7
    np.testing.assert_array_equal(drawn("é"), drawn("e\u0301"))


def test_a_character_without_a_font_is_reported():
    assert RENDERER.render("a 中 б ᚠ\u200d\t中").missing == "中ᚠ中"
    assert RENDERER.render_words(["a中", "b"]).missing == "中"
    assert RENDERER.uncovered(["a中", "中\n"]) == (Counter("中中"), 4)
    assert RENDERER.render("Ελλάδα Россия مصر ישראל भारत ไทย ≤ →").missing == ""


@pytest.mark.skipif(not importlib.util.find_spec("noto_cjk_sans_otc"), reason="needs the extra cjk")
def test_chinese_is_drawn_with_the_extra():
    strip = Renderer().render("汉语和漢語")
    assert strip.missing == ""
    np.testing.assert_allclose(np.diff(strip.edges), 40 / 3, atol=0.02)
    assert [strip.text[i:j] for i, j in segments.atoms(strip.text)] == list(strip.text)


@pytest.fixture
def red_square(tmp_path):
    """A colour font that draws `a` and 😀 as a red square."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    for corner in [(0, 800), (900, 800), (900, 0)]:
        pen.lineTo(corner)
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "square", "layer"], pen.glyph())
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord("a"): "square", ord("😀"): "square"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader()
    builder.setupCOLR({"square": [("layer", 0)]})
    builder.setupCPAL([[(1, 0, 0, 1)]])
    builder.save(tmp_path / "red.ttf")
    return tmp_path / "red.ttf"


def test_fonts_are_tried_in_order_and_emoji_keep_their_colour(red_square):
    last, first = Renderer(["noto", red_square], Look(color=True)), Renderer([red_square, "noto"])
    assert last.render("😀").image[7, 7].tolist() == [255, 0, 0]
    np.testing.assert_array_equal(last.render("a").patches[..., :1], RENDERER.render("a").patches)
    assert first.render("a").image[7, 7].tolist() == [76]  # red, as grey
    np.testing.assert_array_equal(first.render("b").patches, RENDERER.render("b").patches)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Arial", "no such file"),
        (__file__, "not a font"),
        (f"{NOTO}/NotoSans-Regular.ttf#3", "face"),
    ],
)
def test_a_wrong_font_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        Renderer([name])


@given(MIXED)
def test_characters_tile_the_line(text):
    strip = RENDERER.render(text)
    assert strip.edges.shape == (len(text), 2)
    assert np.diff(strip.edges).sum() == pytest.approx(RENDERER.width(text))
    for (_, right), (left, _) in pairwise(sorted(strip.edges.round(6).tolist())):
        assert left == pytest.approx(right, abs=1e-4)
    assert all(0 <= at < len(strip) - 1 for at in strip.character_patches)


@given(MIXED, st.integers(4, 12), st.integers(0, 6))
@settings(max_examples=150)
def test_windows_fit_and_lose_no_word(text, patches, overlap):
    ranges = list(RENDERER.windows(text, patches, overlap))
    assert all(RENDERER.size(text[start:end]) <= patches for start, end in ranges)
    read = {at for start, end in ranges for at in range(start, end)}
    assert all(at in read for at, x in enumerate(text) if not x.isspace())
    assert all(first[1] < second[1] for first, second in pairwise(ranges))


def test_a_text_longer_than_one_run_is_shaped_whole():
    assert RENDERER.width("word " * 4000) == pytest.approx(4000 * RENDERER.width("word "), abs=1)
    with pytest.raises(InputError, match="over the limit of 1,000,000"):
        RENDERER.render("a" * 1_000_001)


def test_windows_overlap_and_break_between_words():
    text = " ".join(f"w{number}" for number in range(60))
    pieces = [text[start:end].split() for start, end in RENDERER.windows(text, 20, 6)]
    assert all(2 <= len(set(first) & set(second)) <= 4 for first, second in pairwise(pieces))
    assert {word for piece in pieces for word in piece} == set(text.split())


def test_masks_take_a_quarter_in_spaced_spans():
    sizes = Counter()
    for seed in range(40):
        mask = span_mask(529, 0.25, random.Random(seed))
        assert mask.sum() == 133
        sizes.update(len(list(run)) for hidden, run in groupby(mask) if hidden)
    assert set(sizes) == {1, 2, 3, 4, 5, 6}
    assert [span_mask(n, 0.99, random.Random(0)).sum() for n in (2, 3, 50)] == [1, 2, 49]


def test_look_alikes_cover_the_alphabet_and_have_glyphs():
    assert len(LOOK_ALIKES) == 52
    assert not any(x.isascii() for others in LOOK_ALIKES.values() for x in others)
    assert RENDERER.render("".join(LOOK_ALIKES.values())).missing == ""
    text = "Some words, 12. " * 500
    changed = sum(x != y for x, y in zip(text, respell(text, 0.1, random.Random(0)), strict=True))
    assert 400 < changed < 500
