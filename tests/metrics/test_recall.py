import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.metrics import recall as module
from ernie_vil.metrics.recall import image_ranks, recall, text_ranks


def test_a_worked_example():
    scores = np.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7]])
    assert recall(scores, np.array([0, 0, 1])) == {
        "image_retrieval": pytest.approx(
            {"r1": 200 / 3, "r5": 100, "r10": 100, "mean_rank": 4 / 3}
        ),
        "text_retrieval": {"r1": 50, "r5": 100, "r10": 100, "mean_rank": 1.5},
    }


def test_a_constant_model_gets_no_credit():
    result = recall(np.zeros((60, 12)), np.arange(60) // 5)
    assert result["image_retrieval"] == {"r1": 0, "r5": 0, "r10": 0, "mean_rank": 12}
    assert result["text_retrieval"]["mean_rank"] == 56


@given(st.integers(1, 9), st.integers(1, 6), st.integers(0, 10**6))
def test_ranks_equal_those_of_a_sorted_list_with_ties_against_the_truth(captions, images, seed):
    random = np.random.default_rng(seed)
    scores = random.choice([-np.inf, 0, 1, 2], size=(captions, images))
    truth = random.integers(images, size=captions)

    def rank(values, is_true):
        return [true for _, true in sorted(zip(-values, is_true, strict=True))].index(True) + 1

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_BLOCK_CELLS", 7)
        by_caption = [rank(scores[c], np.arange(images) == truth[c]) for c in range(captions)]
        assert image_ranks(scores, truth).tolist() == by_caption
        by_image = [rank(scores[:, image], truth == image) for image in np.unique(truth)]
        assert text_ranks(scores, truth).tolist() == by_image


def test_nan_is_an_error():
    with pytest.raises(InputError, match="NaN"):
        recall(np.array([[1, np.nan]]), np.array([0]))
