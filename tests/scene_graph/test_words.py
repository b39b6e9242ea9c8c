import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.scene_graph.words import MAX_WORDS, passages, split_words, verb_stems, word_pieces


def test_possessives_part_from_their_owner_and_hyphens_do_not():
    assert split_words("The GIRL’s T-shirt isn't dry, dad 's is.") == [
        *("the", "girl", "'s", "t-shirt", "isn't", "dry", ",", "dad", "'s", "is")
    ]


def test_a_long_text_is_cut_between_sentences():
    parts = list(passages("A dog runs on grass. " * 100))
    assert {tuple(part.words[:2] + part.words[-1:]) for part in parts} == {("a", "dog", "grass")}
    assert sum(part.words.count("dog") for part in parts) == 100


@given(st.lists(st.sampled_from(["a ", "b", ". ", ", ", "é", "犬 "]), max_size=400).map("".join))
def test_passages_are_short_and_keep_every_letter(text):
    parts = list(passages(text))
    assert all(0 < len(part.words) <= MAX_WORDS for part in parts)
    kept = "".join(text[start:end] for part in parts for start, end in part.spans)
    assert kept.replace(".", "") == text.replace(" ", "").replace(".", "")


def test_pieces_are_the_longest_matches():
    vocabulary = {"[UNK]": 0, "snow": 1, "s": 2, "##board": 3, "##er": 4, "##b": 5, "cafe": 6}
    assert word_pieces("snowboarder", vocabulary) == (1, 3, 4)
    assert word_pieces("café", vocabulary) == (6, 6, 6)
    assert word_pieces("犬", vocabulary) == (0, 0, 0)


@pytest.mark.parametrize(
    "pair", ["sitting sit", "riding ride", "carries carry", "enclosed enclose", "sing sing"]
)
def test_the_likeliest_stem(pair):
    form, stem = pair.split()
    assert verb_stems(form)[0] == stem
