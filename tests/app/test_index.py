import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

import ernie_vil
from ernie_vil import Index, InputError
from ernie_vil.app import index_file
from ernie_vil.app.indexing import update_index
from ernie_vil.app.results import best_first
from ernie_vil.data.store import StoreWriter
from ernie_vil.data.store_reader import Store
from tests.app.support import command, write_model
from tests.support import REFERENCE
from tests.support import ernie_vil as run_command
from tests.vision.support import save_photos

NAMES = ["a/1.png", "b/1.png", "=2+2.PNG", "<b>.png", "été 猫.webp", "6.png", "7.png", "8.png"]
CAPTIONS = ["a red dog", "a wet child", "a tall man", "a blue bench", "=the horse <b>", "a red dog"]
QUERY = "a red dog on the bench"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """An index of photos and captions, for the tests that change nothing."""
    folder = tmp_path_factory.mktemp("index")
    rows = [f"{name}\t{text}\n" for name, text in zip(NAMES, CAPTIONS, strict=False)]
    (folder / "captions.tsv").write_text("image\tcaption\n" + "".join(rows))
    photos, model = save_photos(folder / "photos", NAMES), write_model(folder / "model")
    return Index.build(folder / "index", photos, model, captions=folder / "captions.tsv")


@pytest.fixture
def copy(made, tmp_path, monkeypatch):
    """The same in the working directory, to change."""
    shutil.copytree(made.folder.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    update_index(Path("index"), Path("photos"), Path("model"), captions=Path("captions.tsv"))


def ranked(names, scores):
    return [names[at] for at in np.argsort(-scores)]


def photos_of(hits):
    return [hit.photo for hit in hits]


def test_a_search_reranks_the_shortlist(made):
    model, regions = made.model, [made.regions(name) for name in NAMES]
    scores = model.score(QUERY, regions)
    by_cosine = ranked(NAMES, model.embed_images(regions) @ model.embed_texts(QUERY))
    assert by_cosine != ranked(NAMES, scores)
    hits = made.search(QUERY)
    assert photos_of(hits) == ranked(NAMES, scores)
    np.testing.assert_allclose([hit.score for hit in hits], np.sort(scores)[::-1], atol=1e-3)
    assert photos_of(made.search(QUERY, rerank=0)) == by_cosine
    shortlisted = [name for name in ranked(NAMES, scores) if name in by_cosine[:4]]
    assert photos_of(made.search(QUERY, top=3, rerank=4)) == shortlisted[:3]
    assert len(made.search(QUERY, top=5, rerank=1)) == 5


def test_captions_are_found_for_an_indexed_photo_or_a_new_one(made):
    texts = CAPTIONS[:5]
    wanted = ranked(texts, made.model.score(texts, made.regions("b/1.png")))
    for image in ("b/1.png", made.photo_folder / "b/1.png"):
        hits = made.search_captions(image)
        assert [hit.caption for hit in hits] == wanted
        assert photos_of(hits) == [NAMES[texts.index(text)] for text in wanted]
    with pytest.raises(InputError, match="ambiguous"):
        made.search_captions("1.png")


def test_eight_clients_get_the_answers_of_one(made):
    queries = [*CAPTIONS, QUERY] * 3
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(made.search, queries)) == list(map(made.search, queries))


def test_only_indexed_photos_are_given_out(made):
    assert made.photo_file(NAMES[4]).read() == (made.photo_folder / NAMES[4]).read_bytes()
    for name in ("../captions.tsv", str(made.folder.parent / "captions.tsv"), "", "a"):
        with pytest.raises(InputError, match="holds no photo"):
            made.photo_file(name)


def test_a_namesake_does_not_stand_in_for_a_deleted_photo(copy):
    Path("photos/a/1.png").rename("photos/1.png")
    with pytest.raises(InputError, match=r"a/1\.png is not there"):
        Index("index").photo_file("a/1.png")


def test_an_update_follows_the_folder_and_equals_a_fresh_index(copy):
    before = Index("index")
    hits = before.search(QUERY)
    Path("photos/6.png").unlink()
    save_photos(Path("photos"), ["7.png", "c/new.png"], first_seed=50)
    Path("photos/broken.jpg").write_bytes(b"text")
    Path("captions.tsv").write_text("7.png\ta striped cat\n8.png\ta wet child\n")
    assert command("index", "--out", "index") == [
        "index: 8 photos and 2 captions; 2 photos added, 2 removed, 1 skipped"
    ]
    assert "broken.jpg" in Path("index/index_skipped.csv").read_text()
    updated, fresh = (
        Index("index"),
        Index.build("fresh", "photos", "model", captions="captions.tsv"),
    )
    for search in (
        lambda index: index.search(QUERY, rerank=0),
        lambda index: index.search_captions("7.png", rerank=0),
    ):
        assert photos_of(search(updated)) == photos_of(search(fresh))
        scores = [[hit.score for hit in search(index)] for index in (updated, fresh)]
        np.testing.assert_allclose(*scores, atol=1e-2)
    assert before.search(QUERY) == hits
    assert update_index(Path("index"), drop_captions=True).encoded == 0
    with pytest.raises(InputError, match="holds no captions"):
        Index("index").search_captions("7.png")


def test_another_model_is_refused_until_the_index_is_rebuilt(copy):
    stored = Path("index/index.safetensors").read_bytes()
    write_model(Path("model"), seed=1)  # as when training goes on in the same folder
    for attempt in (lambda: Index("index"), lambda: Index.build("index", "photos", "model")):
        with pytest.raises(InputError, match=r"(?s)made with another model.*--rebuild"):
            attempt()
    assert Path("index/index.safetensors").read_bytes() == stored
    rebuilt = Index.build("index", rebuild=True)
    (best,) = rebuilt.search(QUERY, top=1, rerank=0)
    cosine = rebuilt.model.embed_texts(QUERY) @ rebuilt.model.embed_images(
        rebuilt.regions(best.photo)
    )
    assert best.score * rebuilt.model.network.config.contrast_temperature == pytest.approx(
        cosine, 1e-3
    )


def test_a_moved_index_works_and_a_moved_model_is_asked_for(copy, made):
    Path("index").rename("elsewhere")
    Path("model").rename("moved")
    with pytest.raises(InputError, match="no longer there"):
        Index("elsewhere")
    assert Index("elsewhere", "moved").search(QUERY) == made.search(QUERY)


def test_a_copied_project_uses_its_own_photos_and_model(made, tmp_path):
    shutil.copytree(made.folder.parent, tmp_path / "copy")
    save_photos(tmp_path / "copy/photos", ["new.png"], first_seed=70)
    assert update_index(tmp_path / "copy/index").encoded == 1
    index = Index(tmp_path / "copy/index")
    assert (index.photo_folder, index.model.folder) == (
        tmp_path / "copy/photos",
        tmp_path / "copy/model",
    )
    modes = {
        (index.folder / name).stat().st_mode for name in (index_file.FILE, index_file.OWN_STORE)
    }
    assert len(modes) == 1


def test_similar_photos_include_copies_but_not_the_indexed_photo_itself(copy):
    shutil.copy("photos/6.png", "photos/copy.png")
    index = Index.build("index")
    by_name = index.search_similar("6.png", top=3)
    assert by_name[0].photo == "copy.png" and by_name[0].score == pytest.approx(1, abs=1e-3)
    assert "6.png" not in photos_of(by_name) and len(by_name) == 3
    lines = command("search", "index", "--like", "photos/6.png", "--top", 2)
    assert {Path(line.split("\t")[1]).name for line in lines} == {"6.png", "copy.png"}


def test_a_store_is_only_read_and_a_change_to_it_is_noticed(copy):
    store = Path(shutil.copy("index/index_features.h5", "store.h5"))
    content = store.read_bytes()
    index = Index.build("second", store, "model")
    assert store.read_bytes() == content and len(index) == len(NAMES)
    with pytest.raises(InputError, match="features but no photos"):
        index.photo_file("6.png")
    with StoreWriter(store, index.features.identity) as writer:
        writer.remove("6.png")
    with pytest.raises(InputError, match="out of date"):
        Index("second")
    index = Index.build("second", photos="photos")
    assert set(photos_of(index.search(QUERY))) == set(NAMES)  # it now follows the folder
    assert len(Store(store)) == len(NAMES) - 1
    assert index.photo_file("7.png").read() == Path("photos/7.png").read_bytes()


def test_a_release_without_contrastive_heads_ranks_as_the_original(tmp_path, caplog):
    caplog.set_level("INFO")
    store = tmp_path / "store.h5"
    command(
        "import-features", REFERENCE / "data/flickr/dev_features.tsv", "--out", store, "--float32"
    )
    index = Index.build(tmp_path / "index", store, REFERENCE / "model")
    assert "scores every candidate" in caplog.text
    hits = index.search("A wet child holding the benchs .", top=3, rerank=1)
    lines = (REFERENCE / "expected" / "flickr_dev.tsv").read_text().splitlines()
    rows = [(float(score), image) for score, image, text in map(str.split, lines) if text == "0"]
    wanted = [(pytest.approx(score, abs=1e-4), image) for score, image in sorted(rows)[::-1]]
    assert [(hit.score, hit.photo) for hit in hits] == wanted[:3]


def test_models_with_one_way_to_score_or_none(made, tmp_path):
    store = made.folder / index_file.OWN_STORE
    index = Index.build(tmp_path / "a", store, write_model(tmp_path / "aligned", ["contrast"]))
    assert index.search(QUERY) == index.search(QUERY, rerank=0)
    with pytest.raises(InputError, match="no trained match head"):
        Index.build(tmp_path / "b", store, write_model(tmp_path / "vqa", ["vqa"]))


def test_a_bad_update_leaves_the_index_usable(copy, made):
    Path("bad.tsv").write_text("no photo here\n")
    save_photos(Path("other"), ["x.png"])
    for arguments, message in [
        ({"captions": "bad.tsv"}, r"bad\.tsv"),
        ({"source": "other"}, "--prune"),
        ({"source": "absent"}, "no such folder or store"),
        ({"source": "captions.tsv"}, "import-features"),
        ({"source": "photos", "photos": "other"}, "--photos"),
    ]:
        with pytest.raises(InputError, match=message):
            Index.build("index", **arguments)
    with FileLock("index/.index.lock"), pytest.raises(InputError, match="being updated"):
        Index.build("index")
    assert Index("index").search(QUERY) == made.search(QUERY)


def test_newer_and_damaged_indexes_are_refused(copy, monkeypatch):
    path = Path("index") / index_file.FILE
    content = path.read_bytes()
    path.write_bytes(content.replace(rb"format_version\":2", rb"format_version\":3"))
    with pytest.raises(InputError, match="index format 3"):
        Index("index")
    path.write_bytes(content[:-9])
    with pytest.raises(InputError, match="damaged index"):
        Index("index")
    path.unlink()
    assert len(Index.build("index", "photos", ernie_vil.load("model"))) == len(NAMES)


def test_the_search_command(made, tmp_path):
    lines = command("search", made.folder, *QUERY.split(), "--top", 2)
    hits = made.search(QUERY, top=2)
    assert lines == [f"{hit.score:.3f}\t{made.photo_folder / hit.photo}" for hit in hits]
    for photo in ("6.png", made.photo_folder / "6.png"):
        rows = map(json.loads, command("search", made.folder, "--photo", photo, "--json"))
        assert [row["caption"] for row in rows] == [
            h.caption for h in made.search_captions("6.png")
        ]
    assert "holds no index" in run_command("search", tmp_path, "dog", status=2).stderr


@given(st.lists(st.integers(-3, 3)), st.integers(1, 9))
def test_the_best_come_first_and_ties_keep_their_order(scores, top):
    wanted = sorted(range(len(scores)), key=lambda at: -scores[at])[:top]
    assert best_first(np.array(scores, float), top) == wanted
