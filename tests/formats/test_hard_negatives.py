import pickle

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.hard_negatives import (
    HardNegatives,
    read_hard_negatives,
    write_hard_negatives,
)
from tests.support import REFERENCE


def read(tmp_path, pool):
    content = {"train_image_list": [4, 5, 6], "train_hard_pool": pool}
    (tmp_path / "pool.pkl").write_bytes(pickle.dumps(content))
    return read_hard_negatives(tmp_path / "pool.pkl")


def test_writes_back_what_the_original_has(tmp_path):
    original = REFERENCE / "data/flickr/hard_negative.pkl"
    negatives = read_hard_negatives(original)
    assert (negatives.images, negatives.pool.tolist()) == (["67", "5"], [[0, 1], [1, 0]])
    write_hard_negatives(tmp_path / "pool.pkl", negatives)
    assert pickle.loads((tmp_path / "pool.pkl").read_bytes()) == pickle.loads(original.read_bytes())


def test_names_survive(tmp_path):
    write_hard_negatives(
        tmp_path / "p", HardNegatives(["007", "é.jpg"], np.array([[0, 1], [1, 0]]))
    )
    assert read_hard_negatives(tmp_path / "p").images == ["007", "é.jpg"]


def test_an_image_is_never_its_own_negative(tmp_path):
    negatives = read(tmp_path, np.array([[1.0, 0, 2], [1, 2, 0], [0, 1, 2]]))
    assert negatives.pool.tolist() == [[0, 1, 2], [1, 2, 0], [2, 0, 1]]


@pytest.mark.parametrize(
    "pool", [[[0, 1], [1, 3], [2, 0]], [[0, 1]], [[0], [1, 2], [2]], [[0, 0.5]] * 3, None]
)
def test_bad_pools(tmp_path, pool):
    with pytest.raises(InputError, match="pool"):
        read(tmp_path, pool)
