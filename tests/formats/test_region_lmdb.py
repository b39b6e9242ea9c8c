import os
import pickle
from fractions import Fraction

import msgpack
import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import open_features
from tests.feature_files import (
    CLASSES,
    assert_same,
    distributions,
    lmdb_record,
    regions,
    write_lmdb,
    write_raw_lmdb,
)
from tests.support import REFERENCE

IMAGES = [regions(name, feature_size=1024) for name in ("9", "10", "3")]


@pytest.mark.parametrize("arrays", [False, True])
@pytest.mark.parametrize("prefix", ["image", "img"])
def test_variants_by_folder_and_by_file(tmp_path, arrays, prefix):
    path = write_lmdb(tmp_path / "f", IMAGES, arrays=arrays, prefix=prefix)
    by_folder, by_file = open_features([path]), open_features([path / "data.mdb"])
    assert by_folder.identity.class_size == CLASSES
    for position, image in enumerate(IMAGES):
        assert_same(by_folder.read(position), image)
        assert_same(by_file.read(position), image)


def test_the_originals_file():
    source = open_features([REFERENCE / "data/vcr/gt.lmdb"])
    found = source.read(source.find(["1000001"])[0])
    assert (found.width, found.height, found.features.shape) == (387, 266, (2, 2048))


def test_without_a_list_of_keys(tmp_path):
    path = write_raw_lmdb(tmp_path / "f", {b"9": pickle.dumps(lmdb_record(IMAGES[0]))})
    assert_same(open_features([path]).read(0), IMAGES[0])


def msgpack_numpy(value):
    def array(one):
        return {b"nd": True, b"type": one.dtype.str, b"shape": one.shape, b"data": one.tobytes()}

    return msgpack.packb(value, default=array)


@pytest.mark.parametrize("dumps", [msgpack_numpy, pickle.dumps])
def test_tensorpack_lists(tmp_path, dumps):
    values = {
        b"%08d" % number: dumps(
            [
                one.features,
                distributions(one),
                one.boxes,
                len(one.boxes),
                480,
                640,
                one.image_id,
                "",
            ]
        )
        for number, one in enumerate(IMAGES)
    }
    path = write_raw_lmdb(tmp_path / "f", values | {b"__keys__": dumps(list(values))})
    source = open_features([path])
    assert_same(source.read(source.find(["10"])[0]), IMAGES[1])


def test_no_truncation_is_a_bus_error(tmp_path):
    content = (write_lmdb(tmp_path / "f", IMAGES) / "data.mdb").read_bytes()
    for size in [0, 30, 200, *range(4096, len(content), 4096), len(content) - 1]:
        (tmp_path / f"{size}.mdb").write_bytes(content[:size])
        with pytest.raises(InputError, match=rf"{size}.mdb: (the LMDB is cut short|not an LMDB)"):
            open_features([tmp_path / f"{size}.mdb"])


def test_a_download_whose_end_is_still_zeros(tmp_path):
    content = (write_lmdb(tmp_path / "f", IMAGES) / "data.mdb").read_bytes()
    for size in range(8192, len(content) - 4096, 4096):
        (tmp_path / f"{size}.mdb").write_bytes(content[:size].ljust(len(content), b"\0"))
        with pytest.raises(InputError, match=f"{size}.mdb"):
            source = open_features([tmp_path / f"{size}.mdb"])
            list(map(source.read, range(3)))


def test_truncation_while_in_use(tmp_path):
    source = open_features([write_lmdb(tmp_path / "f", IMAGES)])
    os.truncate(tmp_path / "f/data.mdb", 8192)
    with pytest.raises(InputError, match="changed while"):
        source.read(2)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (None, "key 10 is listed, but has no record"),
        (Fraction(1), "key 10: the pickle names fractions.Fraction"),
        ([1], "key 10 holds a list"),
        (lmdb_record(IMAGES[1]) | {"features": None}, "image 10: the row has no features"),
        (lmdb_record(IMAGES[1]) | {"boxes": np.zeros((1, 4))}, "image 10: boxes holds 1 x 4"),
    ],
)
def test_a_bad_record_is_named(tmp_path, record, message):
    values = {b"keys": [b"9", b"10"], b"9": lmdb_record(IMAGES[0]), b"10": record}
    write_raw_lmdb(tmp_path / "f", {key: pickle.dumps(one) for key, one in values.items() if one})
    with pytest.raises(InputError, match=f"data.mdb: {message}"):
        open_features([tmp_path / "f"]).read(1)
