"""`score` and `embed`, on tiny towers."""

import csv
import json
import shutil
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ernie_vil import InputError
from ernie_vil.app import bulk
from ernie_vil.app.index_file import read_index
from ernie_vil.app.tower_scorer import open_scorer
from ernie_vil.core.files import cache_folder
from ernie_vil.vision.extractor import Extractor
from tests.app.support import command, write_model
from tests.towers.support import TOWERS

NAMES = ["a.png", "b.png", "c.png", "d.png", "e.png"]
TEXTS = ["a red ball", "a blue box", "a small green ring"]


@pytest.fixture(scope="module")
def scorer():
    return open_scorer(Path(TOWERS))


@pytest.fixture(autouse=True)
def folder(scenes, scorer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bulk, "PIECE", 2)
    monkeypatch.setattr(bulk, "open_scorer", lambda path: open_scorer(path) if path else scorer)
    (tmp_path / "photos").mkdir()
    for name, photo in zip(NAMES, sorted((scenes / "photos").iterdir()), strict=False):
        shutil.copy(photo, tmp_path / "photos" / name)
    (tmp_path / "photos" / "broken.jpg").write_text("not a photo")
    return tmp_path


@pytest.fixture
def described(monkeypatch):
    """Counts the photos that go through the network, and stops the run after `limit` of them."""
    state, describe = {"count": 0, "limit": None}, Extractor.describe

    def counting(self, photos, boxes=None):
        if state["count"] == state["limit"]:
            raise RuntimeError("stopped")
        state["count"] += len(photos)
        return describe(self, photos, boxes)

    monkeypatch.setattr(Extractor, "describe", counting)
    monkeypatch.setattr("ernie_vil.vision.collection.thread_count", lambda: 1)
    return state


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def scored(folder, content, *options, name="pairs.csv"):
    (folder / name).write_bytes(content.encode())
    command("score", name, "--photos", "photos", "--out", "out.csv", *options)
    return rows_of("out.csv")


def test_scores_are_the_models_in_the_files_order(folder, scorer, described):
    pairs = [(name, text) for text in TEXTS for name in reversed(NAMES)]
    header, *rows = scored(folder, "image,caption\n" + "".join(f"{n},{t}\n" for n, t in pairs))
    assert described["count"] == len(NAMES)
    assert header == ["image", "caption", "score", "probability"]
    assert [tuple(row[:2]) for row in rows] == pairs
    given = [text for _, text in pairs], [folder / "photos" / name for name, _ in pairs]
    numbers = np.array([row[2:] for row in rows], float)
    np.testing.assert_allclose(numbers[:, 0], scorer.score(*given), atol=1e-3)
    np.testing.assert_allclose(numbers[:, 1], scorer.probability(*given), rtol=1e-2)


def test_own_columns_are_kept_and_text_stays_text(folder):
    content = '\ufeffMy table\r\n;Photo;Text;score;id\r\n0;a;"=1+1; é";-3.50;007\r\n1;b;a box\r\n'
    header, first, second = scored(folder, content)
    assert header == ["", "Photo", "Text", "input_score", "id", "score", "probability"]
    assert first[:5] == ["0", "a", "'=1+1; é", "-3.50", "007"]
    assert second[:5] == ["1", "b", "a box", "", ""]
    assert np.isfinite([float(first[5]), float(second[5])]).all()


def test_records_with_other_keys_and_several_captions(folder):
    records = [
        {"image": "a.png", "captions": TEXTS[:2]},
        {"image": "a.png", "size": {"w": 3}, "captions": TEXTS[1]},
    ]
    header, *rows = scored(folder, "\n".join(map(json.dumps, records)), name="pairs.jsonl")
    assert header == ["image", "captions", "size", "scored_caption", "score", "probability"]
    assert [row[2:4] for row in rows] == [["", TEXTS[0]], ["", TEXTS[1]], ['{"w": 3}', TEXTS[1]]]
    assert float(rows[1][4]) == pytest.approx(float(rows[2][4]), abs=1e-4)


def test_parquet_keeps_its_other_columns(folder):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = pyarrow.table({"width": [-7], "image": ["a.png"], "caption": ["a ball"]})
    parquet.write_table(table, "pairs.parquet")
    command("score", "pairs.parquet", "--photos", "photos", "--out", "out.csv")
    assert rows_of("out.csv")[1][:3] == ["-7", "a.png", "a ball"]


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("url,caption,width\n{url},a ball,7\n", ["a ball", "7"]),
        ("[a] ball\t{url}\n", ["[a] ball"]),
    ],
)
def test_a_table_of_urls_keeps_its_columns(folder, content, cells):
    url = "https://example.com/ball.png"
    shutil.copy("photos/a.png", f"photos/{zlib.crc32(url.encode())}.png")
    header, row = scored(folder, content.format(url=url))
    assert header[:2] == ["url", "caption"] and row[:-2] == [url, *cells]
    assert np.isfinite(float(row[-2]))


def test_a_data_sets_own_layout(folder):
    header, row = scored(folder, "b.png#0\ta ball\n", name="tokens.txt")
    assert header[:3] == ["image", "sentence_id", "caption"]
    assert row[:3] == ["b.png", "b.png#0", "a ball"]


def test_bad_rows_get_empty_cells(folder):
    content = "image,caption\nbroken.jpg,a\ngone.jpg,b\na.png,\n,c\nc.png,a ball\n"
    rows = scored(folder, content)[1:]
    assert [row[2:] == ["", ""] for row in rows] == [True, True, True, True, False]
    assert {row[0] for row in rows_of("out.csv.skipped.csv")[1:]} == {"broken.jpg", "gone.jpg"}
    with pytest.raises(InputError, match="no photo could be read"):
        scored(folder, "image,caption\nbroken.jpg,a\n")
    assert rows_of("out.csv")[1:] == rows


def test_vectors_of_photos_and_texts(folder, scorer):
    (folder / "texts.txt").write_text("\n\n".join(TEXTS))
    assert command("embed", "photos", "--out", "p.npz") == ["p.npz: 5 vectors, 1 left out"]
    command("embed", "texts.txt", "--out", "t.npz")
    photos = scorer.embed_images([folder / "photos" / name for name in NAMES])
    for file, names, vectors in (
        ("p.npz", NAMES, photos),
        ("t.npz", TEXTS, scorer.embed_texts(TEXTS)),
    ):
        with np.load(file) as saved:
            assert saved["names"].tolist() == names
            np.testing.assert_allclose(saved["vectors"], vectors, atol=1e-4)
    assert rows_of("p.npz.skipped.csv")[1][0] == "broken.jpg"


def test_an_index_holds_the_same_vectors(folder):
    index = ("index", "photos", "--out", "index", "--model", TOWERS)
    assert command(*index)[0].endswith("5 photos added, 0 removed, 1 skipped")
    assert command(*index)[0].endswith("0 photos added, 0 removed, 1 skipped")
    command("embed", "photos", "--out", "p.npz")
    indexed = read_index(folder / "index").photo_vectors
    np.testing.assert_allclose(np.load("p.npz")["vectors"], indexed, atol=2e-3)


def test_the_hub_column_is_left_out(folder, scorer, monkeypatch):
    expected, plain = scorer.embed_texts(TEXTS), scorer._text_vectors
    monkeypatch.setattr(scorer, "facts", replace(scorer.facts, has_hub_column=True))
    monkeypatch.setattr(
        scorer, "_text_vectors", lambda x: np.pad(plain(x), [(0, 0), (0, 1)], "edge")
    )
    (folder / "texts.csv").write_text("id,query\n" + "".join(f"1,{text}\n" for text in TEXTS))
    command("embed", "texts.csv", "--column", "query", "--out", "t.npz")
    np.testing.assert_allclose(np.load("t.npz")["vectors"], expected, atol=1e-4)


def test_a_model_without_towers_or_calibration(folder):
    model = write_model(folder / "model")
    row = scored(folder, "image,caption\nb.png,a ball\n", "--model", model)[1]
    expected = open_scorer(model).score("a ball", folder / "photos" / "b.png")
    assert (float(row[2]), row[3]) == (pytest.approx(expected, abs=1e-3), "")


@pytest.mark.parametrize("run", ["embed photos", "score pairs.csv --photos photos"])
@pytest.mark.parametrize(("written", "left"), [(None, 3), ("e.png", 3), ("0.png", 4), ("a.png", 5)])
def test_a_stopped_run_repeats_only_pieces_that_changed(folder, described, run, written, left):
    rows = "".join(f"{name},a ball\n" for name in [*NAMES, "0.png"])
    (folder / "pairs.csv").write_text(f"image,caption\n{rows}")
    described["limit"] = 2
    with pytest.raises(RuntimeError, match="stopped"):
        command(*run.split(), "--out", "resumed")
    assert not (folder / "resumed").exists()
    if written:
        shutil.copy("photos/d.png", f"photos/{written}")
    described.update(count=0, limit=None)
    kept = set(cache_folder("unfinished").iterdir())
    command(*run.split(), "--out", "resumed")
    assert described["count"] == left
    assert len(list(cache_folder("unfinished").iterdir())) == len(kept) - 1
    command(*run.split(), "--out", "whole")
    assert (folder / "resumed").read_bytes() == (folder / "whole").read_bytes()


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("score gone.csv --photos photos --out o", "no such file"),
        ("score pairs.csv --photos gone --out o", "no such folder"),
        ("score pairs.csv --photos photos --out photos", "is a folder"),
        ("score pairs.csv --photos photos --out pairs.csv", "would replace it"),
        ("score pairs.csv --photos photos --out pairs.csv/o", "pairs.csv"),
        ("score pairs.csv --photos photos --out o", "no such photo"),
        ("embed gone --out o", "no such file"),
        ("embed photos --out photos/a.png", "would replace it"),
    ],
)
def test_mistakes_are_reported_before_a_model_opens(folder, monkeypatch, run, message):
    monkeypatch.setattr(bulk, "open_scorer", lambda _: pytest.fail("a model was opened"))
    (folder / "pairs.csv").write_text("image,caption\nz.png,a ball\n")
    with pytest.raises((InputError, OSError), match=message):
        command(*run.split())
