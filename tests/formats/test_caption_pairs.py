import json

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.caption_pairs import (
    CaptionPair,
    read_caption_pairs,
    read_pair_results,
    write_pair_results,
)
from tests.support import SHARED

ITEM = {"filename": "1.jpg", "caption": "A red cup.", "negative_caption": "A blue cup."}


def test_official_folders_take_their_kinds_from_the_file_names(tmp_path):
    (tmp_path / "swap_obj.json").write_text(json.dumps({"0": ITEM, "7": ITEM}, indent=4))
    (tmp_path / "add_att.json").write_text(json.dumps({"3": ITEM}))
    (tmp_path / "replace_att.json").write_text(json.dumps([{"id": 0, **ITEM, "caption2": "Red."}]))
    (tmp_path / "notes.json").write_text("{}")
    pairs = list(read_caption_pairs(tmp_path))
    assert [pair.kind for pair in pairs] == ["add_att", "replace_att", "swap_obj", "swap_obj"]
    assert pairs[1] == CaptionPair("1.jpg", "A red cup.", "A blue cup.", "Red.", "replace_att", 1)


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_bytes(
        b"\xef\xbb\xbfMy pairs\r\nPhoto;TRUE;FALSE;Kind\r\n\r\n1.jpg;a, b;c;Colour\r\n"
    )
    assert list(read_caption_pairs(path)) == [CaptionPair("1.jpg", "a, b", "c", "", "colour", 4)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,true,false\n1.jpg,a,\n", r"bad.csv:2: false_caption is empty"),
        ("image,true,false,kind\n1.jpg,a,b,\n", r"bad.csv:2: kind is empty"),
        ("image,true,false\n", "holds no caption pairs"),
        ("image,caption\n1.jpg,a\n", "false_caption"),
        ('{"0": {"filename": "1.jpg"}}', "entry 1: expected an object with"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        list(read_caption_pairs(tmp_path / "bad.csv"))
    with pytest.raises(InputError, match="none of SugarCrepe's files"):
        list(read_caption_pairs(tmp_path))


def test_results_are_matched_by_content_and_cannot_act_as_formulas(tmp_path):
    pairs = [CaptionPair("1.jpg", text, "b", "", "k", 1) for text in ("=1+1", "a", "other")]
    path = tmp_path / "results.csv"
    write_pair_results(
        path, pairs[:2], np.array([[2, np.nan, 1], [0, np.nan, 1]]), np.array([1, 0])
    )
    assert "'=1+1" in path.read_text()
    assert read_pair_results(path, pairs[1::-1]).tolist() == [False, True]
    with pytest.raises(InputError, match="lacks 1 of the 3 pairs"):
        read_pair_results(path, pairs)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "count", "kinds"), [("sugarcrepe", 1498, 7), ("sugarcrepe-pp", 961, 5)]
)
def test_the_real_files(name, count, kinds):
    pairs = list(read_caption_pairs(SHARED / "data" / "coco-dev" / name))
    assert (len(pairs), len({pair.kind for pair in pairs})) == (count, kinds)
    assert {bool(pair.second_text) for pair in pairs} == {name.endswith("pp")}
