import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.vision import geometry

spans = st.lists(st.integers(0, 40), min_size=2, max_size=2, unique=True).map(sorted)


@given(spans, spans)
def test_pooling_is_the_mean_over_the_box_s_pixels(across, down):
    patches = np.random.default_rng(0).random((4, 4))
    pixels = patches.repeat(10, axis=0).repeat(10, axis=1)
    box = np.array([[across[0], down[0], across[1], down[1]]]) / 40
    pooled = geometry.pooling_shares(box, 4) @ patches.ravel()
    np.testing.assert_allclose(pooled, pixels[slice(*down), slice(*across)].mean(), rtol=1e-5)


def test_points_and_overhanging_boxes_read_the_patches_that_they_touch():
    boxes = np.array([[0.7, 0.2, 0.7, 0.2], [1, 1, 1, 1], [-0.5, 0.5, 1.5, 1.2]])
    expected = [[0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0.5, 0.5]]
    np.testing.assert_allclose(geometry.pooling_shares(boxes, 2), expected)


@given(st.lists(st.floats(0, 1), min_size=64, max_size=64), st.floats(0, 1))
def test_separate_boxes_are_kept_best_first_within_the_limits(scores, threshold):
    scores = np.array(scores)
    kept = geometry.choose(geometry.grid(64), scores, threshold=threshold, fewest=10, most=36)
    count = np.clip((scores > threshold).sum(), 10, 36)
    assert list(scores[kept]) == sorted(scores, reverse=True)[:count]


def test_repeats_are_taken_last():
    boxes = np.array([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.52], [0.5, 0.5, 1, 1]])
    scores = np.array([0.9, 0.8, 0.1])
    chosen = [list(geometry.choose(boxes, scores, threshold=0.2, fewest=n, most=9)) for n in (1, 3)]
    assert chosen == [[0], [0, 2, 1]]
