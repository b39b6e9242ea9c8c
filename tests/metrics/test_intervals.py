import numpy as np
import pytest

from ernie_vil.metrics.intervals import difference_interval, mean_interval

HITS = np.arange(400) % 2 == 0


def test_agrees_with_the_normal_approximation():
    margin = 1.96 * np.sqrt(0.25 / 400)
    assert mean_interval(HITS) == pytest.approx((0.5, 0.5 - margin, 0.5 + margin), abs=0.005)
    assert mean_interval(HITS) == mean_interval(HITS)


def test_repeating_a_photos_examples_adds_no_certainty():
    photos = [f"{photo:03}.jpg" for photo in np.repeat(np.arange(400), 5)]
    assert mean_interval(np.repeat(HITS, 5), photos) == pytest.approx(mean_interval(HITS))


def test_pairing_removes_what_two_systems_share():
    better = HITS | (np.arange(400) < 20)
    mean, low, high = difference_interval(better, HITS)
    assert mean == 0.025 and 0 < low < mean < high < 0.05
