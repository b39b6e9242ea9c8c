import csv
import json

import pytest

from ernie_vil.core.errors import InputError
from tests.app.support import command

REFERENCES = """image,caption
photos/1.jpg,a dog on a couch
photos/1.jpg,a brown dog
photos/2.jpg,a man wearing a hat
photos/3.jpg,a boat
"""


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "references.csv").write_text(REFERENCES)

    def run(captions, *options, name="captions.csv"):
        (tmp_path / name).write_text(captions)
        (line,) = command("compare", name, "references.csv", *options)
        return json.loads(line)

    return run


def test_captions_meet_the_references_of_their_photo(compare, tmp_path):
    summary = compare("image,caption\n2.jpg,a man\n1.jpg,dogs on couches\n", "--out", "scores.csv")
    # 1 of the man's 3 tuples, and 3 of the dog's 4.
    assert summary == {
        "f1": round(50 * (2 / 4 + 6 / 7), 2),
        "precision": 100,
        "recall": round(50 * (1 / 3 + 3 / 4), 2),
        "objects_f1": round(50 * (2 / 3 + 1), 2),
        "attributes_f1": 0,
        "relations_f1": 50,
        "captions": 2,
        "photos": 2,
        "photos_without_caption": 1,
    }
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["image"], row["f1"]) for row in csv.DictReader(file)]
    assert rows == [("2.jpg", "50.0"), ("1.jpg", "85.71")]


def test_a_photo_counts_once_and_a_denial_is_not_the_fact(compare):
    captions = "image,caption\n3,a boat\n3,boats\n2,a man not wearing a hat\n"
    summary = compare(captions)
    assert (summary["f1"], summary["relations_f1"]) == (round(50 * (1 + 1 / 3), 2), 0)


def test_results_in_the_layout_of_cocos_server_are_read(compare):
    results = json.dumps([{"image_id": 3, "caption": "a boat"}])
    assert compare(results, name="results.json")["f1"] == 100


def test_a_caption_without_references_is_refused(compare):
    with pytest.raises(InputError, match=r"captions\.csv:3: .* has no caption of 9\.jpg"):
        compare("image,caption\n1.jpg,a dog\n9.jpg,a cat\n")
