"""What a corpus of millions needs: preparation that goes on, and work that is not repeated."""

import numpy as np
import pytest

from ernie_vil.data import array_cache, corpus, neighbours
from ernie_vil.data.array_cache import folder_digest
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.sources import DataSettings
from ernie_vil.data.tokenizer import WordPiece


@pytest.mark.parametrize(("stage", "chunks_left"), [(2, 3 + 4), (6, 3)])
def test_tokenising_and_parsing_go_on(stage, chunks_left, scenes, tmp_path, monkeypatch):
    """Each of the two stages splits its texts in four chunks."""
    monkeypatch.setattr(corpus, "_CHUNK", 7)
    data = DataSettings(root=scenes, features="features.h5", splits={"dev": "dev.tsv"})
    tokenizer, calls, split = WordPiece.read(scenes / "vocab.txt"), [], WordPiece.split

    def read(cache):
        monkeypatch.setenv("ERNIE_VIL_CACHE", str(tmp_path / cache))
        found = Corpus(data, ["dev"], tokenizer, training=True, graphs=True)
        parts = found.tokens, found.nodes, found.image_name
        return [[part(at) for part in parts] for at in range(len(found))]

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == stage:
            raise KeyboardInterrupt
        return split(*arguments)

    expected = read("whole")
    monkeypatch.setattr(WordPiece, "split", interrupted)
    with pytest.raises(KeyboardInterrupt):
        read("parts")
    np.testing.assert_equal(read("parts"), expected)
    assert len(calls) == stage + chunks_left
    assert not list((tmp_path / "parts" / "unfinished").iterdir())


def test_a_download_is_listed_again_only_when_a_shard_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(array_cache, "_SETTLED_SECONDS", 0)
    (tmp_path / "00000_stats.json").write_text("{}")
    (tmp_path / "00000").mkdir()
    (tmp_path / "00000" / "1.txt").write_text("a dog")
    listings = []

    def list_files():
        listings.append(sorted(tmp_path.glob("*/*.txt")))
        return listings[-1]

    first = folder_digest(tmp_path, list_files)
    assert folder_digest(tmp_path, list_files) == first and len(listings) == 1
    (tmp_path / "00000" / "2.txt").write_text("a cat")
    assert folder_digest(tmp_path, list_files) != first


def test_searching_clusters_finds_nearly_the_exact_neighbours(monkeypatch):
    random = np.random.default_rng(0)
    items = random.normal(size=(60, 16))[random.integers(60, size=4000)]
    items = (items + 0.5 * random.normal(size=items.shape)).astype(np.float32)
    items /= np.linalg.norm(items, axis=1, keepdims=True)
    exact = neighbours.nearest_others(items, items, 10)
    monkeypatch.setattr(neighbours, "MOST_EXACT_ITEMS", 1000)
    found = neighbours.nearest_others(items, items, 10)
    assert (found[:, :, None] == exact[:, None]).any(2).mean() > 0.95
    many = neighbours.nearest_others(items, items, 2000)  # more than the searched clusters hold
    assert many.min() >= 0 and not (many == np.arange(4000)[:, None]).any()
