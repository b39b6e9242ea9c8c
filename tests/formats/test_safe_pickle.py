import pickle
from collections import OrderedDict
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.safe_pickle import load_pickle, loads
from tests.support import REFERENCE

PATH = Path("x.pkl")
ARRAYS = [
    np.arange(6, dtype="f").reshape(2, 3),
    np.asfortranarray(np.arange(6).reshape(2, 3)),
    np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
    np.arange(3, dtype=">i2"),
    np.array(["cat", "café"]),
    np.array([True, False]),
    np.array(["cat", None], object),
    np.empty((0, 4)),
]


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_and_arrays_come_back(protocol):
    plain = OrderedDict(a=[1, 2.5, None, "é", b"\xff", b""], b=({3}, np.int64(7), np.float32(0.5)))
    found, arrays = loads(pickle.dumps([plain, ARRAYS], protocol), PATH, "")
    assert found == plain
    for array, expected in zip(arrays, ARRAYS, strict=True):
        assert type(array) is np.ndarray
        np.testing.assert_array_equal(array, expected, strict=True)


def test_python_2_text_and_arrays():
    content = (
        b"\x80\x02(U\x05caf\xc3\xa9cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n"
        b"K\x00\x85U\x01b\x87R(K\x01K\x02\x85cnumpy\ndtype\nU\x02f4K\x00K\x01\x87R"
        b"(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89"
        b"U\x08\x00\x00\x80\x3f\xc3\xa9\x20\xc0tbl."
    )
    text, array = loads(content, PATH, "")
    assert text == "café"
    assert array.tobytes() == b"\x00\x00\x80\x3f\xc3\xa9\x20\xc0"


def test_the_originals_files():
    for path in REFERENCE.glob("data/*/*.pkl"):
        assert load_pickle(path) == pickle.loads(path.read_bytes())
    assert len(load_pickle(REFERENCE / "data/vqa/label2ans.pkl")) == 3129


def test_nothing_is_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(InputError, match=r"x.pkl: key 7: the pickle names _?io.open"):
        loads(pickle.dumps(Touch()), PATH, "key 7")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("value", [Fraction(1, 2), np.zeros(1, [("a", "O")])])
def test_other_types_are_refused(value):
    with pytest.raises(InputError, match="neither plain data nor an array"):
        loads(pickle.dumps(value), PATH, "")


def test_every_truncation_is_refused():
    content = pickle.dumps({"a": ARRAYS[0]}, 2)
    for size in range(len(content)):
        with pytest.raises(InputError):
            loads(content[:size], PATH, "")
