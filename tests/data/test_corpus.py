import json
import os
from dataclasses import replace

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import file_digest
from ernie_vil.data import array_cache
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.features import open_features
from ernie_vil.data.masking import Kind
from ernie_vil.data.sources import DataSettings
from ernie_vil.data.store import StoreWriter
from ernie_vil.data.tokenizer import WordPiece
from ernie_vil.scene_graph import parser

ROWS = "image,caption\ntrain_0000,a red ball above a box\ntrain_0001,a blue kite\n"


@pytest.fixture
def read(scenes, tmp_path):
    def read(*sources, rows=None, vocab=scenes / "vocab.txt", training=True, **settings):
        graphs = settings.pop("graphs", True)
        if rows:
            (tmp_path / "captions.csv").write_text(rows)
        splits = {"train": sources or "captions.csv"}
        data = DataSettings(
            **{"root": tmp_path, "features": scenes / "features.h5", "splits": splits, **settings}
        )
        return Corpus(data, ["train"], WordPiece.read(vocab), training=training, graphs=graphs)

    return read


def words(corpus, caption):
    return " ".join(corpus.tokenizer.tokens[token] for token in corpus.tokens(caption))


def photos(corpus):
    return {corpus.image_name(caption) for caption in range(len(corpus))}


def copy_store(source, path, change):
    features = open_features([source])
    with StoreWriter(path, features.identity) as store:
        for position in reversed(range(len(features))):
            store.add(change(features.read(position)))


def test_a_corpus_is_parsed_once_and_again_for_another_parser(read, monkeypatch):
    first = read(rows=ROWS)
    assert Kind.RELATION in first.nodes(0)[:, 0]
    monkeypatch.setattr(parser, "parse_captions", lambda texts: map(parser.SceneGraph, texts))
    assert (read().nodes(0) == first.nodes(0)).all()
    monkeypatch.setattr(parser, "parser_identity", lambda: "another")
    assert len(read().nodes(0)) == 0


def test_an_edit_that_keeps_the_size_and_time_is_seen(read, tmp_path):
    before, path = read(rows=ROWS), tmp_path / "captions.csv"
    status = path.stat()
    path.write_text(ROWS.replace("blue kite", "pink tent"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert words(read(), 1) == "[CLS] a pink tent [SEP]"
    assert read().key != before.key


def test_another_vocabulary_is_seen(read, scenes, tmp_path):
    (tmp_path / "vocab.txt").write_text(
        "\n".join(reversed((scenes / "vocab.txt").read_text().split()))
    )
    before, after = read(rows=ROWS), read(vocab=tmp_path / "vocab.txt")
    assert words(before, 1) == words(after, 1)
    assert (before.tokens(1) != after.tokens(1)).any()


def test_a_rewritten_store_is_seen(read, scenes, tmp_path):
    read(rows=ROWS)
    copy_store(scenes / "features.h5", tmp_path / "other.h5", lambda image: image)
    corpus = read(features="other.h5")
    assert corpus.features.read(corpus.positions[1]).image_id == "train_0001.png"


def test_two_corpora_may_use_the_same_photo_names(read, scenes, tmp_path):
    copy_store(scenes / "features.h5", tmp_path / "other.h5", lambda image: replace(image, width=7))
    corpus = read("captions.csv", {"path": "captions.csv", "features": "other.h5"}, rows=ROWS)
    assert [corpus.features.read(at).width == 7 for at in corpus.positions] == [
        False,
        False,
        True,
        True,
    ]


def test_a_users_graph_replaces_the_parsers(read, tmp_path):
    graph = {
        "text": "a blue kite",
        "objects": [{"name": "x", "span": [2, 11]}],
        "attributes": [],
        "relations": [],
    }
    (tmp_path / "graphs.jsonl").write_text(json.dumps(graph))
    corpus = read({"path": "captions.csv", "graphs": "graphs.jsonl"}, rows=ROWS)
    assert corpus.nodes(1).tolist() == [[Kind.OBJECT, 2, 4, 0, 0, 0, 0]]
    assert (corpus.nodes(0) == read().nodes(0)).all()


def test_checking_reads_the_users_graphs(read, tmp_path):
    def check(graph):
        (tmp_path / "graphs.jsonl").write_text(json.dumps(graph))
        return read({"path": "captions.csv", "graphs": "graphs.jsonl"}, graphs=False).summary()

    assert "captions_with_given_graph" not in read(rows=ROWS).summary()
    assert check(parser.SceneGraph("a blue kite").to_record())["captions_with_given_graph"] == 1
    with pytest.raises(InputError, match=r"graphs.jsonl:1: expected a list"):
        check({"text": "a blue kite"})
    with pytest.raises(InputError, match="no graph's text is a caption"):
        check(parser.SceneGraph("A blue kite.").to_record())


def test_loose_captions_are_read_again_only_when_one_changes(read, tmp_path, monkeypatch):
    folder, opened = tmp_path / "loose", []
    folder.mkdir()
    for name, content in {"0.png": "", "0.txt": "a box", "1.png": "", "1.txt": "a kite"}.items():
        (folder / f"train_000{name}").write_text(content)
    monkeypatch.setattr(array_cache, "_SETTLED_SECONDS", -1)
    monkeypatch.setattr(array_cache, "file_digest", lambda f: opened.append(f) or file_digest(f))
    assert read("loose").key == read("loose").key and len(opened) == 2
    (folder / "train_0001.txt").write_text("a red tent")
    assert read("loose").text(1) == "a red tent"
    (folder / "train_0001.txt").rename(folder / "train_0002.txt")
    (folder / "train_0001.png").rename(folder / "train_0002.png")
    assert read("loose").image_name(1) == "train_0002.png"


def test_a_photo_without_features_is_skipped_only_in_training_and_within_the_limit(read, caplog):
    with pytest.raises(InputError, match=r"captions.csv:4: 1 of 3 photos have no features: dead"):
        read(rows=ROWS + "dead,a box\n")
    assert read(max_missing=0.5).summary()["photos_without_features"] == 1
    with pytest.raises(InputError, match="no features: dead"):
        read(max_missing=0.5, training=False)


def test_excluded_photos_stay_out_of_training_only(read, tmp_path):
    (tmp_path / "test.txt").write_text("train_0001.png\nelsewhere.png\n")
    corpus = read(rows=ROWS, exclude="test.txt")
    assert photos(corpus) == {"train_0000"}
    assert corpus.summary()["photos_excluded"] == 1
    assert len(read(exclude="test.txt", training=False)) == 2


def test_an_exclusion_list_that_matches_nothing_is_reported(read, tmp_path, caplog):
    (tmp_path / "test.txt").write_text("elsewhere.png\n")
    with caplog.at_level("INFO", "ernie_vil"):
        assert len(read(rows=ROWS, exclude="test.txt")) == 2
    assert "left out 0 photos" in caplog.text


def test_splits_by_list_and_by_range(read, scenes, tmp_path):
    (tmp_path / "list.txt").write_text("train_0009\ntrain_0002\ntrain_0005\n")
    path = scenes / "train.tsv"
    assert photos(read({"path": path, "images": "list.txt", "first_images": 2})) == {
        "train_0009.png",
        "train_0002.png",
    }
    most, rest = (
        photos(read({"path": path, "photo_range": part})) for part in ([0, 0.75], [0.75, 1])
    )
    assert (len(most), len(rest), len(most | rest)) == (18, 6, 24)


def test_long_captions_are_cut_keeping_sep_and_special_tokens_stay_text(read):
    assert words(read(rows=ROWS, max_length=4), 0) == "[CLS] a red [SEP]"
    assert (
        words(read(rows=ROWS.replace("blue", "[MASK]")), 1)
        == "[CLS] a [UNK] [UNK] [UNK] kite [SEP]"
    )
