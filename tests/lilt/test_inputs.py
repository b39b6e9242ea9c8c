"""Segments, reading order, windows, tags and links: all that needs no network."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.lilt import links, reading, tagging
from ernie_vil.lilt.config import InputSettings
from ernie_vil.lilt.formats.forms import page_from_json
from ernie_vil.lilt.formats.pages import Mention, Page
from ernie_vil.lilt.pretraining import key_points, mask_page
from ernie_vil.lilt.recipe import MaskingSettings
from ernie_vil.lilt.tokenizer import Tokenizer
from ernie_vil.lilt.windows import Tokens, cut, pack, tokenise
from tests.lilt.support import REFERENCE, made_up_form

TOKENIZER = Tokenizer.read(REFERENCE / "tagger")
LETTER = {
    "Street": [100, 32, 150, 42], "To:": [10, 20, 40, 30], "1843": [400, 19, 440, 29],
    "Lovelace": [134, 21, 200, 31], "Ada": [100, 20, 130, 30], "Sum:": [10, 60, 40, 70],
    "12": [44, 60, 60, 70],
}  # fmt: skip


def read(page):
    lines = reading.find_lines(page.words, page.boxes)
    order = reading.reading_order(page.words, page.boxes, lines)
    segments = reading.find_segments(page.words, page.boxes, lines)
    ordered = sorted(segments, key=lambda segment: order.index(segment[0]))
    assert [number for segment in ordered for number in segment] == order
    return [" ".join(page.words[number] for number in segment) for segment in ordered]


def test_segments_are_read_by_rows_and_a_block_is_kept_together():
    page = Page.of(list(LETTER), list(LETTER.values()))
    assert read(page) == ["To:", "Ada Lovelace", "Street", "1843", "Sum:", "12"]


def test_a_typists_double_space_does_not_split_a_paragraph():
    boxes = [[0, 0, 40, 10], [56, 0, 90, 10], [0, 12, 50, 22]]
    assert read(Page.of(["end.", "Next", "line"], boxes)) == ["end.", "Next", "line"]


def test_hebrew_is_read_from_the_right():
    boxes = [[0, 0, 30, 10], [34, 0, 60, 10], [200, 0, 230, 10]]
    assert read(Page.of(["גג", "בב", "אא"], boxes)) == ["אא", "בב גג"]


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 4), max_size=30))
def test_every_word_is_read_once_whatever_the_boxes(boxes):
    page = Page.of([f"w{n}" for n in range(len(boxes))], boxes, (30, 30), repair=True)
    assert sorted(" ".join(read(page)).split()) == sorted(page.words)


def test_the_order_and_the_fields_of_the_file_do_not_reach_the_model():
    page = page_from_json(made_up_form(0, rows=6), "form")
    shuffled = np.random.default_rng(0).permutation(len(page.words))
    bare = Page.of([page.words[n] for n in shuffled], page.boxes[shuffled], page.size)
    first, second = (tokenise(one, TOKENIZER, InputSettings()) for one in (page, bare))
    assert (first.ids == second.ids).all() and (first.boxes == second.boxes).all()


@pytest.mark.parametrize(
    ("level", "box"),
    [
        ("word", [200, 200, 260, 300]),
        ("segment", [200, 200, 400, 310]),
        ("given", [20, 200, 260, 300]),
        ("none", [0, 0, 0, 0]),
    ],
)
def test_box_levels(level, box):
    page = Page.of(list(LETTER), list(LETTER.values()), (500, 100), segments=[0, 1, 2, 3, 1, 4, 5])
    tokens = tokenise(page, TOKENIZER, InputSettings(boxes=level))
    assert tokens.boxes[tokens.first[page.words.index("Ada")]].tolist() == box


def test_a_model_of_given_segments_refuses_a_page_without():
    with pytest.raises(InputError, match="has no segments"):
        tokenise(Page.of(["a"], [[0, 0, 1, 1]]), TOKENIZER, InputSettings(boxes="given"))


def test_words_are_text_and_each_has_a_token(tmp_path):
    vocabulary = "[PAD] [UNK] [CLS] [SEP] [MASK] [ ] sep fax ##ed 日 期"
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary.split()), encoding="utf-8")
    runs = [["[SEP]"], ["\uf702"], ["Faxed"], [""], ["日", "期"], ["f", "ax", "ed"]]
    ids, first = Tokenizer.read(tmp_path).encode(runs)
    assert ids.tolist() == [5, 7, 6, 1, 8, 9, 1, 10, 11, 8, 9]
    assert first.tolist() == [0, 3, 4, 6, 7, 8, 9, 9, 10]


def numbered(count):
    places = np.arange(count)
    boxes = np.stack([places % 500, places // 500, places % 500 + 9, places // 500 + 9], axis=1)
    return Tokens(places + 1000, boxes, places, places, boxes)


@given(st.lists(st.integers(0, 90), min_size=1, max_size=3), st.integers(8, 40), st.integers(0, 40))
def test_windows_lose_no_token_and_each_is_read_away_from_a_cut(counts, window, overlap):
    pages = [numbered(count) for count in counts]
    batch = pack(pages, TOKENIZER, InputSettings(window=window, overlap=overlap))
    assert batch.lengths.max() <= window and batch.lengths.sum() == len(batch.ids)
    margin = min(overlap, (window - 2) // 2) // 2
    for page, rows in zip(pages, batch.rows, strict=True):
        assert (batch.boxes[rows] == page.boxes).all()
        for step in range(-margin, margin + 1):
            places = np.arange(max(0, -step), len(rows) - max(0, step))
            assert (batch.ids[rows[places] + step] == page.ids[places + step]).all()


def test_windows_are_as_few_as_can_be():
    assert cut(510, 510, 128) == [range(510)]
    assert cut(512, 510, 128) == [range(320), range(192, 512)]


def test_the_best_path_is_the_best_of_all_well_formed_ones():
    tags = tagging.tag_set("ab")

    def well_formed(path):
        names = ["O", *(tags[n] for n in path)]
        return all(b[0] != "I" or a[1:] == b[1:] for a, b in itertools.pairwise(names))

    paths = list(filter(well_formed, itertools.product(range(5), repeat=4)))
    for scores in np.random.default_rng(0).standard_normal((20, 4, 5)):
        best = paths[scores[np.arange(4), paths].sum(1).argmax()]
        assert tagging.best_path(scores, tags) == list(best)


def test_gold_tags_decode_to_their_entities_where_words_share_a_token():
    boxes = np.zeros((5, 4), int)
    page = Tokens(
        np.arange(4), boxes[:4], np.array([4, 0, 1, 2, 3]), np.array([1, 1, 2, 3, 0]), boxes
    )
    entities = [Mention("a", (4,)), Mention("a", (0, 1, 2))]
    tags = tagging.tag_set("a")
    gold = tagging.gold_tags(entities, page, tags)
    assert [tags[n] for n in gold] == ["B-a", "B-a", "I-a", "O"]
    found = tagging.find_entities(np.log(np.eye(3)[gold] + 1e-9), page, tags)
    assert [mention for mention, _ in found] == entities


def test_links_are_chosen_by_score_and_the_baseline_by_distance():
    entities = [Mention(kind, (n,)) for n, kind in zip([0, 100, 90, 20], "qqaa", strict=True)]
    pairs = links.candidate_pairs(entities, ("q", "a"), numbered(101))
    assert pairs.as_list() == [(1, 2), (0, 2), (0, 3), (1, 3)]
    assert pairs.as_list(links.nearest_links(pairs)) == [(1, 2), (0, 3)]
    scores = np.array([0.6, 0.9, 0.05, 0.2])
    assert links.choose_links(pairs, scores, 0.1, one_question=False).tolist() == [0, 1, 3]
    assert links.choose_links(pairs, scores, 0.1, one_question=True).tolist() == [1, 3]
    assert links.choose_links(pairs, scores, 0.3, one_question=True).tolist() == [1]


def test_key_points_are_cells_of_a_grid_of_seven():
    assert key_points(np.array([[0, 150, 1000, 1000]])).tolist() == [[7, 48, 31]]


def test_masking_follows_the_papers_shares():
    page = numbered(20_000)
    masked, targets = mask_page(page, TOKENIZER, MaskingSettings(), np.random.default_rng(0))
    blanks = masked.ids == TOKENIZER.mask, ~masked.boxes.any(1)
    changes = masked.ids != page.ids, (masked.boxes != page.boxes).any(1)
    for name, blank, changed in zip(("words", "points"), blanks, changes, strict=True):
        picked = targets[name].places
        assert len(picked) / 20_000 == pytest.approx(0.15, abs=0.01)
        assert blank[picked].mean() == pytest.approx(0.8, abs=0.03)
        assert changed[picked].mean() == pytest.approx(0.9, abs=0.03)
        assert changed.sum() == changed[picked].sum()
    checked, intact = targets["alignment"]
    assert not blanks[1][checked].any() and intact.mean() == pytest.approx(0.5, abs=0.06)
    assert (intact == ~(changes[0] | changes[1])[checked]).all()


def test_a_segments_box_is_hidden_from_all_its_tokens():
    page = numbered(600)
    page.boxes[:] = page.boxes[np.arange(600) // 3]
    masked, _ = mask_page(page, TOKENIZER, MaskingSettings(), np.random.default_rng(0))
    assert (masked.boxes != page.boxes).any()
    assert (masked.boxes.reshape(200, 3, 4) == masked.boxes[::3, None]).all()
