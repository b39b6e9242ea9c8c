"""Generated regions, and the files that the published converters would write for them."""

import base64
import pickle
import zlib

import lmdb
import numpy as np

from ernie_vil.formats.regions import Regions

CLASSES = 50


def regions(image_id, seed=0, feature_size=8, **changes):
    random = np.random.default_rng([zlib.crc32(image_id.encode(errors="replace")), seed])
    count = int(random.integers(2, 6))
    values = {
        "image_id": image_id,
        "width": 640.0,
        "height": 480.0,
        "boxes": random.uniform(0, 480, (count, 4)).astype("f"),
        "features": random.normal(size=(count, feature_size)).astype("f"),
    }
    return Regions(**values | changes)


def distributions(image):
    return np.random.default_rng(1).dirichlet([0.3] * CLASSES, len(image.boxes)).astype("f")


def b64(array):
    return base64.b64encode(array.tobytes()).decode()


def tsv_row(image, columns=6):
    """Columns as in bottom-up-attention (6), ViLBERT (7), LXMERT (10) and VOLTA (13)."""
    count, probs = len(image.boxes), distributions(image)
    arrays = [count, b64(image.boxes), b64(image.features)]
    if columns < 10:
        fields = [image.image_id, int(image.width), int(image.height), *arrays, b64(probs)]
    else:
        best = [b64(probs.argmax(1).astype("int64")), b64(probs.max(1))]
        attributes = [b64(np.zeros(count, "int64")), b64(np.ones(count, "f"))]
        fields = [image.image_id, int(image.height), int(image.width), *best, *attributes, *arrays]
        fields += [b64(probs), b64(np.zeros((count, 401), "f")), ""]
    return "\t".join(map(str, fields[:columns]))


def write_tsv(path, images, columns=6):
    path.write_text("".join(tsv_row(image, columns) + "\n" for image in images))
    return path


def lmdb_record(image, *, arrays=False, prefix="image"):
    pack = (lambda array: array) if arrays else b64
    number = int if arrays else lambda value: str(int(value))
    return {
        "image_id": f"/somewhere/{image.image_id}.jpg",
        f"{prefix}_w": number(image.width),
        f"{prefix}_h": number(image.height),
        "num_boxes": number(len(image.boxes)),
        "boxes": pack(image.boxes),
        "features": pack(image.features),
        "cls_prob": pack(distributions(image)),
    }


def write_raw_lmdb(path, values):
    with (
        lmdb.open(str(path), map_size=1 << 26) as environment,
        environment.begin(write=True) as txn,
    ):
        for key, value in values.items():
            txn.put(key, value)
    return path


def write_lmdb(path, images, **variant):
    values = {one.image_id.encode(): pickle.dumps(lmdb_record(one, **variant)) for one in images}
    return write_raw_lmdb(path, values | {b"keys": pickle.dumps(list(values))})


def assert_same(found, expected, dtype="float32"):
    assert (found.image_id, found.width, found.height) == (
        expected.image_id,
        expected.width,
        expected.height,
    )
    np.testing.assert_array_equal(found.boxes, expected.boxes, strict=True)
    np.testing.assert_array_equal(found.features, expected.features.astype(dtype), strict=True)
