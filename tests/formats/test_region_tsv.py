import base64

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import open_features
from ernie_vil.formats.region_tsv import decode_array
from tests.feature_files import assert_same, b64, distributions, regions, tsv_row, write_tsv
from tests.support import REFERENCE

IMAGES = [regions("a"), regions("b")]


@pytest.mark.parametrize(
    ("columns", "target"), [(6, "none"), (7, "distribution"), (10, "top"), (13, "distribution")]
)
def test_layouts(tmp_path, columns, target):
    source = open_features([write_tsv(tmp_path / "f.tsv", IMAGES, columns)])
    assert (source.identity.class_target, source.identity.extractor) == (target, None)
    found, probs = source.read(1), distributions(IMAGES[1])
    assert_same(found, IMAGES[1])
    if target != "none":
        kept = 1 if target == "top" else 32
        np.testing.assert_array_equal(found.class_ids, np.argsort(-probs)[:, :kept])
    if target == "distribution":
        np.testing.assert_array_equal(found.class_probs, -np.sort(-probs)[:, :32])


def test_the_originals_file():
    path = REFERENCE / "data/flickr/dev_features.tsv"
    source, rows = open_features([path]), [row.split("\t") for row in path.read_text().splitlines()]
    assert list(source.image_ids()) == [row[0] for row in rows]
    for position, (_, width, height, count, boxes, features) in enumerate(rows):
        found = source.read(position)
        assert (found.width, found.height) == (int(width), int(height))
        assert found.features.shape == (int(count), 2048)
        assert found.boxes.tobytes() == base64.b64decode(boxes)
        assert found.features.tobytes() == base64.b64decode(features)


def test_a_file_as_people_save_it(tmp_path):
    fields = tsv_row(IMAGES[1]).split("\t")
    python_3 = "\t".join([*fields[:4], *(str(field.encode()) for field in fields[4:])])
    header = "\ufeffImage_ID\timage_w\timage_h\tnum_boxes\tboxes\tfeatures"
    quoted = "".join(f' "{field}"\t' for field in tsv_row(IMAGES[0]).split("\t"))
    (tmp_path / "f").write_bytes("\r\n".join([header, "", quoted, python_3]).encode())
    source = open_features([tmp_path / "f"])
    assert source.find(["b", "a", "Image_ID"]).tolist() == [1, 0, -1]
    assert_same(source.read(0), IMAGES[0])
    assert_same(source.read(1), IMAGES[1])


def test_a_header_in_another_order_is_refused(tmp_path):
    header = "image_id\timage_h\timage_w\tnum_boxes\tboxes\tfeatures\n"
    (tmp_path / "f").write_text(header + tsv_row(IMAGES[0]))
    with pytest.raises(InputError, match="f:1: the header"):
        open_features([tmp_path / "f"])


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (0, "", "no readable image id"),
        (1, "wide", "image b: image_w is 'wide'"),
        (2, "0", "image b: image_h is '0'"),
        (3, "2.5", "image b: num_boxes"),
        (3, "99", "image b: boxes holds .* expected 99 x 4"),
        (4, "a\tb\tc", "found 8"),
        (5, "", "image b: features holds 0 values"),
        (5, b64(IMAGES[1].features)[:-3], "image b: features cannot be decoded"),
        (5, "!!!!" + b64(IMAGES[1].features), "image b: features cannot be decoded"),
        (5, b64(IMAGES[1].features[:, :4]), "image b is unlike the first: feature_size is 4"),
        (5, b64(IMAGES[1].features * np.float32("nan")), "image b: features holds NaN"),
    ],
)
def test_a_bad_row_is_named(tmp_path, column, value, message):
    fields = tsv_row(IMAGES[1]).split("\t")
    fields[column] = value
    (tmp_path / "f").write_text(tsv_row(IMAGES[0]) + "\n\n" + "\t".join(fields))
    with pytest.raises(InputError, match=message) as caught:
        open_features([tmp_path / "f"]).read(1)
    assert (caught.value.path, caught.value.line) == (tmp_path / "f", 3)


def test_a_transposed_array_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds 4 x 3 values, expected 3 x 4"):
        decode_array(np.zeros((4, 3)), (3, 4), "boxes", tmp_path)
