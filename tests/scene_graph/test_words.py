import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.scene_graph.words import (
    CAPITAL,
    LOWER,
    MAX_WORDS,
    UPPER,
    passages,
    split_words,
    word_pieces,
)


def test_possessives_part_from_their_owner_and_hyphens_do_not():
    assert split_words("The GIRL’s T-shirt isn't dry, dad 's is.") == [
        *("the", "girl", "'s", "t-shirt", "isn't", "dry", ",", "dad", "'s", "is")
    ]


@pytest.mark.parametrize(
    "text",
    [
        'A dog runs . |a cat sits !  |Why? |"Hi." |Bye',
        "It is on the left.|The sun sets.",
        "A title\n|- a list item that\nwraps",
        "Dr. J. Smith of St. Ives, U.S. buys 3.5 kg at shop.com",
    ],
)
def test_a_text_is_cut_between_sentences(text):
    starts = [text.replace("|", "")[part.spans[0][0] :] for part in passages(text.replace("|", ""))]
    parts = text.split("|")
    assert starts == ["".join(parts[number:]) for number in range(len(parts))]


def test_only_a_capital_inside_a_sentence_counts():
    cases = [part.cases for part in passages("The White House. NASA logo")]
    assert cases == [[LOWER, CAPITAL, CAPITAL], [UPPER, LOWER]]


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
