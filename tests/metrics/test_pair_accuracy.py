import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.metrics.caption_pairs import kind_differences, kind_report, pair_hits, wrong_photos


def test_a_tie_is_a_miss_and_both_true_captions_must_win():
    hits = pair_hits([2, 1, 2, 2, np.nan], [1, 1, 1, 1, 1], [np.nan, np.nan, 0, 3, 3])
    assert hits.tolist() == [True, False, False, True, False]


def test_kinds_count_equally_and_intervals_are_the_binomial_ones():
    hits, kinds = [1] * 100 + [1, 0] * 200, ["easy"] * 100 + ["hard"] * 400
    report = kind_report(hits, kinds, list(map(str, range(500))))
    assert report["accuracy"] == 75
    assert report["kinds"]["easy"] == {"accuracy": 100, "low": 100, "high": 100, "pairs": 100}
    half_width = 196 * (0.25 / 400) ** 0.5
    assert report["kinds"]["hard"]["high"] == pytest.approx(50 + half_width, abs=0.5)
    assert report["low"] == pytest.approx(75 - half_width / 2, abs=0.3)


def test_pairs_of_one_photo_are_resampled_together():
    hits, photos = [1, 0] * 20, list(map(str, range(40)))
    once, repeated = (kind_report(hits * n, ["k"] * 40 * n, photos * n) for n in (1, 9))
    assert (once["low"], once["high"]) == (repeated["low"], repeated["high"])


def test_a_paired_interval_sees_a_gain_that_separate_ones_hide():
    worse = np.arange(200) % 2 == 0
    better, kinds, photos = worse | (np.arange(200) < 20), ["k"] * 200, list(map(str, range(200)))
    assert kind_report(better, kinds, photos)["low"] < 50
    gain = kind_differences(better, worse, kinds, photos)
    assert gain["difference"] == gain["kinds"]["k"]["difference"] == 5
    assert gain["low"] > 0


@given(st.lists(st.sampled_from("abcdef")).filter(lambda photos: len(set(photos)) > 1))
def test_no_pair_keeps_its_photo_and_every_photo_stands_in(photos):
    wrong = [photos[index] for index in wrong_photos(photos)]
    assert all(map(str.__ne__, photos, wrong))
    assert set(wrong) == set(photos)
