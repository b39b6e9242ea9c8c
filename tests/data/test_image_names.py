import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.data import image_names
from ernie_vil.data.image_names import NameIndex

COCO = "COCO_train2014_000000000025.jpg"


def find(names, ids):
    index = NameIndex(lambda: [one.encode() for one in ids])
    return [ids[one] if one >= 0 else None for one in index.find(names, ids.__getitem__)]


@pytest.mark.parametrize(
    ("name", "image_id"),
    [
        ("a", "a.jpg"),
        ("a.JPG", "a.jpg"),
        ("a.png", "a.jpg"),
        ("a.b.jpg", "a.b"),
        ("a", "x/y/a.jpeg"),
        ("y/a.jpg", "x/y/a.jpg"),
        ("y\\a.jpg", "y/a.jpg"),
        ("caf\xe9.jpg", "x/cafe\u0301.jpg"),
        ("25", COCO),
        ("25", f"train2014/{COCO}"),
        ("25", "000000000025.JPG"),
        ("25", "COCO_train2014_000000000025"),
        ("0", "000000000000.jpg"),
        ("train2017/000000000025.jpg", COCO),
    ],
)
def test_matches_either_way_round(name, image_id):
    assert find([name], ["other", image_id]) == [image_id]
    assert find([image_id], ["other", name]) == [name]


@pytest.mark.parametrize(
    ("name", "image_id"),
    [
        ("train/1.jpg", "val/1.jpg"),
        ("clip.001", "clip.002"),
        ("A.jpg", "a.jpg"),
        ("007", "7"),
        ("25", "IMG_25.jpg"),
        ("25.jpg", COCO),
        ("5", COCO),
        ("ab", "\u6261"),  # equal as bytes in memory, and so by Python's hash of text
    ],
)
def test_other_photos_do_not_match(name, image_id):
    assert find([name], [image_id]) == find([image_id], [name]) == [None]


def test_the_closest_match_counts(monkeypatch):
    monkeypatch.setattr(image_names, "_CHUNK", 2)
    ids = ["a.png", "a.jpg", "x/a.jpg", "25.jpg", COCO, "y/b.jpg", "y/b.png"]
    names = ["none", "a.jpg", "a.PNG", "root/x/a.jpg", "25", "b.png", "a.jpg"]
    assert find(names, ids) == [None, "a.jpg", "a.png", "x/a.jpg", "25.jpg", "y/b.png", "a.jpg"]
    assert find([], ids) == []
    assert find(["a"], []) == [None]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("a", ["a.jpg", "a.png"]),
        ("1.jpg", ["x/1.jpg", "y/z/1.jpg"]),
        ("25", [COCO, "COCO_val2014_000000000025.jpg"]),
    ],
)
def test_an_ambiguous_name_is_an_error(name, ids):
    with pytest.raises(InputError, match=f"{name} is ambiguous: it matches {ids[0]}, {ids[1]}"):
        find([name], ids)


def test_two_photos_never_share_one_image():
    assert find(["a.png", "a.jpg", "a", "x/a.jpg"], ["a.jpg"]) == [None, *["a.jpg"] * 3]
    assert find([f"a/{COCO}", f"b/{COCO}", "25"], ["25"]) == ["25"] * 3
    with pytest.raises(InputError, match=r"train/1.jpg and val/1.jpg are ambiguous"):
        find(["train/1.jpg", "val/1.jpg"], ["1.jpg"])
