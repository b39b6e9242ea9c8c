"""The worked examples were computed with the official Pix2Struct and DePlot functions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.chart_text import Table, parse_table
from ernie_vil.pix2struct.metrics.answers import anls, parse_number, relaxed_accuracy, similarity
from ernie_vil.pix2struct.metrics.generated import cider, score_texts
from ernie_vil.pix2struct.metrics.tables import rms, rnss

T = "Crop | North | South\nWheat | 40 | 80\nBarley | 50 | 20"
ZERO = "k | v\noak | 0\nelm | 8"


@pytest.mark.parametrize(
    ("target", "prediction", "expected"),
    [
        (T, "crop | barley | wheat\nsouth | 20 | 80\nnorth | 50 | 40", (1, 1, 1, 1)),
        (T, T.replace("40", "42").replace("50", "55"), (0.9625, 0.7375, 0.7375, 0.7375)),
        (T, T.rpartition("\n")[0], (1, 1, 0.5, 0.666667)),
        (T, T + "\nMillet | 7 | 9", (1, 0.666667, 1, 0.8)),
        (T, T.replace("Barley", "Barly"), (1, 0.958333, 0.958333, 0.958333)),
        (T, "Crop | North | South\nWheat | 80 | 40\nBarley | 20 | 50", (1, 0, 0, 0)),
        (T, "TITLE | Yield\n" + T, (1, 0.8, 1, 0.888889)),
        (T, "TITLE | \n" + T, (1, 0.8, 1, 0.888889)),
        (T, "", (0, 1, 0, 0)),
        (T, T.replace("\n", " <0x0A> "), (1, 1, 0, 0)),
        ("k | v\noak | 25%\nelm | 1,200", "k | v\noak | 0.25\nelm | 1200", (0, 0.9, 0.9, 0.9)),
    ],
)
@pytest.mark.parametrize("as_published", [False, True])
def test_worked_examples(target, prediction, expected, as_published):
    pair, option = (prediction, target), {"as_published": as_published}
    assert (rnss(*pair, **option), *rms(*pair, **option)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("value", "published", "ours"),
    [("0", (0.5, 1), (1, 1)), ("3", (1, 0.5), (0.5, 0.5)), ("0.0", (0.5, 0.5), (1, 1))],
)
def test_worked_examples_with_a_zero(value, published, ours):
    prediction = ZERO.replace("0", value)
    assert rnss(prediction, ZERO, as_published=True) == published[0]
    assert rms(prediction, ZERO, as_published=True) == (published[1],) * 3
    assert rnss(prediction, ZERO) == ours[0]
    assert rms(prediction, ZERO) == (ours[1],) * 3


@pytest.mark.parametrize("metric", [rms, rnss])
@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("target", ["a,b\noak,1", "TITLE | x\na,b\noak,1", "a | b", "", []])
def test_a_reference_that_parses_to_nothing_is_an_error(metric, target, as_published):
    with pytest.raises(InputError, match="no data cells"):
        metric("a,b\nelm,9", target, as_published=as_published)


def test_percentages_give_rnss_nothing_to_compare():
    wrong, true = "k | v\noak | 90%", "k | v\noak | 10%"
    assert rnss(wrong, true) is None
    assert rnss(wrong, true, as_published=True) == 1
    assert "rnss" not in score_texts("table", [wrong], [true])
    scores = score_texts("table", [wrong, T], [true, T])
    assert scores == {"rms_precision": 50, "rms_recall": 50, "rms_f1": 50, "rnss": 100}


def test_ragged_rows_and_repeated_keys():
    assert rms("k | v\noak | 1\noak | 5 | 7\nelm", "k | v\noak | 5") == (1, 1, 1)


def test_the_best_reference_counts():
    assert rms(T, [ZERO, parse_table(T)]).f1 == rnss(T, [ZERO, T]) == 1
    assert anls("oak", ["elm", "Oak"]) == relaxed_accuracy("oak", ["elm", "Oak"]) == 1


def test_a_huge_table_is_refused():
    with pytest.raises(InputError, match="5,000 cells"):
        rms("a | 1\n" * 3000, T)


_VALUES = st.sampled_from(["0", "-3", "12.5", "nan", "inf", "40%", "1,200", "n/a"])


@given(st.lists(st.tuples(_VALUES, _VALUES), min_size=1, max_size=6), st.randoms())
def test_a_table_matches_itself_in_any_order_and_orientation(values, random):
    header, rows = ["k", "north", "south"], [[str(n), *row] for n, row in enumerate(values)]
    table = Table([header, *rows], "Yield")
    shuffled = Table([header, *random.sample(rows, len(rows))], "Yield")
    assert parse_table(str(table)) == table
    assert rms(shuffled.transposed(), str(table)) == (1, 1, 1)
    assert rnss(shuffled, table) == 1


@pytest.mark.parametrize(
    ("target", "prediction", "correct"),
    [
        *[("200", "210", 1), ("25%", "0.25", 1), ("2010", "2019", 1), ("Yes", "yes", 1)],
        *[("200", "211", 0), ("25%", "25", 0), ("0", "0.0", 0), ("1,200", "1200", 0)],
        *[("Yes", "Yes ", 0), ("5", "nan", 0), ("-200", "-190", 1)],
    ],
)
def test_relaxed_accuracy(target, prediction, correct):
    assert relaxed_accuracy(prediction, target) == correct


def test_anls_and_numbers():
    assert anls("Harbor", "harbour") == pytest.approx(0.857143, abs=1e-6)
    assert anls("abxy", "abcd") == 0
    assert similarity("", "") == 1
    assert [parse_number(text) for text in ("1e3", "50%", "$5", "1,200")] == [1000, 0.5, None, None]


@pytest.mark.parametrize("metric", ["exact", "relaxed_accuracy", "anls", "table", "cider"])
def test_an_empty_reference_is_named(metric):
    with pytest.raises(InputError, match="example 2: "):
        score_texts(metric, [T, ""], [T, ""])


def test_cider():
    true = ["a dog runs on grass", "two cats sleep in bed"]
    assert cider(["A dog runs, on grass.", "Two cats sleep in bed!"], true) == pytest.approx(10)
    assert cider([true[0], "nothing alike"], true) == pytest.approx(5)
    with pytest.raises(InputError, match="whole set"):
        cider(true[:1], true[:1])


def test_an_empty_corner_survives_trimming():
    assert parse_table("| a | b\nx | 1 |").rows == [["", "a", "b"], ["x", "1", ""]]
