import os

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.vision.collection import Summary, extract_photos
from ernie_vil.vision.extractor import Extractor, ExtractorSettings
from tests.vision.support import TINY, noise, save_photos, stored

NAMES = ["a.bmp", "b.png", "one/same.PNG", "two/same.PNG", "été/猫.png", "z.png"]


@pytest.fixture(scope="module")
def extractor():
    return Extractor(ExtractorSettings(**TINY))


@pytest.fixture
def folder(tmp_path):
    return save_photos(tmp_path / "photos", NAMES)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "features.h5"


def assert_describes(regions, extractor, photo, boxes=None):
    (expected,) = extractor.describe([photo], boxes and [np.array(boxes)])
    np.testing.assert_allclose(regions.features, expected.features, atol=5e-3)
    np.testing.assert_allclose(regions.boxes, expected.boxes, atol=1e-3)


def test_each_photo_is_stored_under_its_path(folder, store, extractor):
    assert extract_photos(folder, store, extractor) == Summary(extracted=6)
    found = stored(store)
    for seed, name in enumerate(NAMES):
        assert_describes(found[name], extractor, noise(seed))


def test_the_store_follows_content_not_names_or_times(folder, store, extractor):
    extract_photos(folder, store, extractor)
    before = (folder / "a.bmp").stat()
    save_photos(folder, ["a.bmp", "new.png"], first_seed=50)
    os.utime(folder / "a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "b.png").unlink()
    (folder / "z.png").touch()
    assert extract_photos(folder, store, extractor) == Summary(extracted=2, unchanged=4, removed=1)
    found = stored(store)
    assert found.keys() == {*NAMES, "new.png"} - {"b.png"}
    assert_describes(found["a.bmp"], extractor, noise(50))


def test_a_photo_that_went_bad_loses_its_old_features(folder, store, extractor):
    extract_photos(folder, store, extractor)
    (folder / "b.png").write_text("<html>404</html>")
    with pytest.raises(InputError, match=r"b\.png: not a photo"):
        extract_photos(folder, store, extractor, strict=True)
    assert "b.png" not in stored(store)
    assert list(extract_photos(folder, store, extractor).skipped) == ["b.png"]


@pytest.mark.parametrize("outage", ["dead links", "empty files", "zeros", "empty mount point"])
def test_photos_that_are_away_for_a_while_keep_their_features(outage, folder, store, extractor):
    names = [f"{number}.png" for number in range(10)]
    disk = save_photos(folder / "disk", names)
    extract_photos(folder, store, extractor)
    for path in list(disk.iterdir()):
        path.unlink()
        if outage == "dead links":
            path.symlink_to("/no/such/disk")
        elif outage != "empty mount point":
            path.write_bytes(bytes(99 * (outage == "zeros")))
    assert len(extract_photos(folder, store, extractor).skipped) == 10
    assert len(stored(store)) == 16
    extract_photos(folder, store, extractor, prune=True)
    assert stored(store).keys() == set(NAMES)


def test_a_wrong_folder_or_other_settings_leave_the_store_alone(folder, store, extractor):
    extract_photos(folder, store, extractor)
    with pytest.raises(InputError, match="6 of its 6 photos are not in"):
        extract_photos(folder / "one", store, extractor)
    with pytest.raises(InputError, match="size is 70, expected 126"):
        extract_photos(folder, store, ExtractorSettings(**TINY | {"size": 70}))
    assert stored(store).keys() == set(NAMES)
    extract_photos(folder / "one", store, extractor, prune=True)
    assert list(stored(store)) == ["same.PNG"]


def test_shards_divide_the_photos_and_keep_each_other_s(folder, store, extractor):
    counts = [extract_photos(folder, store, extractor, shard=(i, 3)).extracted for i in range(3)]
    assert sum(counts) == 6 and max(counts) < 6
    assert extract_photos(folder, store, extractor) == Summary(unchanged=6)


def test_given_boxes_are_scaled_to_the_photo_and_edits_are_noticed(folder, store, extractor):
    boxes = folder / "boxes.csv"
    header = "image,x1,y1,x2,y2,width,height\n"
    boxes.write_text(header + "a,60,0,120,40,120,160\nb.png,1,2,3,4,,\nlost,1,2,3,4,,\n")
    summary = extract_photos(folder, store, extractor, boxes=boxes)
    assert summary == Summary(extracted=2, skipped={"lost": "no such photo"})
    assert_describes(stored(store)["a.bmp"], extractor, noise(0), [[30, 0, 60, 10]])
    boxes.write_text(header + "a,60,0,120,40,120,160\nb.png,1,2,30,40,,\n")
    assert extract_photos(folder, store, extractor, boxes=boxes) == Summary(1, unchanged=1)
    assert_describes(stored(store)["b.png"], extractor, noise(1), [[1, 2, 30, 40]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("same,1,2,3,4", "same is ambiguous"),
        ("lost,1,2,3,4", "names photos that are not in"),
        ("b,1,2,3,4\nb.png,1,2,3,5", "named in two ways"),
        ("b,100,200,300,400", "outside its 60 x 40 pixels"),
    ],
)
def test_boxes_that_do_not_fit_the_photos_are_refused(folder, store, extractor, rows, message):
    (folder / "boxes.csv").write_text(f"image,x1,y1,x2,y2\n{rows}\n")
    with pytest.raises(InputError, match=message):
        extract_photos(folder, store, extractor, boxes=folder / "boxes.csv")
    assert not store.exists()
