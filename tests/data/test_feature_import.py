import gzip

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.data import store
from ernie_vil.data.feature_import import import_features
from ernie_vil.data.features import open_features
from tests.feature_files import assert_same, regions, tsv_row, write_lmdb, write_tsv
from tests.support import REFERENCE, ernie_vil

IMAGES = [regions(str(number)) for number in range(60)]


@pytest.fixture(autouse=True)
def _small_shards_and_threads(monkeypatch):
    monkeypatch.setattr(store, "MAX_BUFFERED_BYTES", 3000)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_store_holds_what_the_sources_do(tmp_path, dtype):
    rows = "\n".join(tsv_row(image, 13) for image in IMAGES[:50])
    (tmp_path / "a.gz").write_bytes(gzip.compress(rows.encode()))
    sources = [tmp_path / "a.gz", write_lmdb(tmp_path / "b", IMAGES[49:], arrays=True)]
    report = import_features(sources, tmp_path / "s.h5", extractor="bottom-up", dtype=dtype)
    assert (report.imported, report.repeated, report.skipped) == (60, 1, [])
    imported, direct = open_features([tmp_path / "s.h5"]), open_features(sources)
    assert imported.identity.extractor == {"name": "bottom-up"}
    for position, image in enumerate(IMAGES):
        assert_same(imported.read(position), image, dtype)
    np.testing.assert_array_equal(imported.read(3).class_ids, direct.read(3).class_ids)
    np.testing.assert_allclose(imported.read(3).class_probs, direct.read(3).class_probs, atol=1e-3)


def test_a_subset(tmp_path):
    import_features([write_tsv(tmp_path / "a", IMAGES)], tmp_path / "all.h5")
    only = tmp_path / "ids"
    only.write_bytes(b"\xef\xbb\xbfCOCO_val2014_000000000025.jpg\r\n\r\n3 \r\n99\r\n")
    for source in tmp_path / "a", tmp_path / "all.h5":
        out = tmp_path / f"subset of {source.name}"
        with pytest.raises(InputError, match="ids:4: no source has the image 99"):
            import_features([source], out, only=only)
        assert len(import_features([source], out, only=only, skip_bad=True).skipped) == 1
        assert list(open_features([out]).image_ids()) == ["3", "25"]


def test_an_error_leaves_no_store_and_an_old_one_unchanged(tmp_path):
    bad, out = tmp_path / "bad", tmp_path / "out" / "s.h5"
    bad.write_text("\n".join(map(tsv_row, IMAGES[1:]))[:-9])
    with pytest.raises(InputError, match="bad:59: image 59"):
        import_features([bad], out)
    assert not list(out.parent.glob("[!.]*"))
    import_features([write_tsv(tmp_path / "good", IMAGES[:1])], out)
    before = out.read_bytes()
    with pytest.raises(InputError, match="bad:59"):
        import_features([bad], out)
    assert out.read_bytes() == before and list(out.parent.glob("[!.]*")) == [out]


def test_skipping_counts_and_lists_even_an_odd_first_row(tmp_path):
    rows = [tsv_row(regions("odd", feature_size=4)), *map(tsv_row, IMAGES[:9]), "cut\t1"]
    (tmp_path / "a").write_text("\n".join(rows))
    report = import_features([tmp_path / "a"], tmp_path / "s.h5", skip_bad=True)
    assert report.imported == 9
    first, second = (tmp_path / "s.h5.skipped.txt").read_text().splitlines()
    assert "a:1: image odd" in first and "a:11: expected 6, 7, 10 or 13" in second


def test_overflow_is_not_skipped(tmp_path):
    path = write_tsv(tmp_path / "a", [IMAGES[0], regions("1", features=IMAGES[1].features * 1e6)])
    with pytest.raises(InputError, match=r"a:2: image 1: .*\n.*--float32"):
        import_features([path], tmp_path / "s.h5", skip_bad=True)
    assert import_features([path], tmp_path / "s.h5", dtype="float32").imported == 2


def test_a_clashing_id_replaces_nothing_unasked(tmp_path):
    out, clash = tmp_path / "s.h5", write_tsv(tmp_path / "b", [regions("1", seed=1)])
    import_features([write_tsv(tmp_path / "a", IMAGES[:2])], out)
    assert import_features([tmp_path / "a"], out).repeated == 2
    with pytest.raises(InputError, match="b:1: image 1 differs"):
        import_features([clash], out)
    import_features([clash], out, replace=True)
    assert_same(open_features([out]).read(1), regions("1", seed=1), "float16")


def test_the_command(tmp_path):
    original = REFERENCE / "data/vcr/detected.lmdb"
    (tmp_path / "cut.mdb").write_bytes((original / "data.mdb").read_bytes()[:50_000])
    result = ernie_vil("import-features", "cut.mdb", "--out", "s.h5", status=2, cwd=tmp_path)
    assert "cut.mdb: the LMDB is cut short" in result.stderr and not (tmp_path / "s.h5").exists()
    result = ernie_vil("import-features", original, "--out", "s.h5", cwd=tmp_path)
    assert result.stdout == "s.h5: 4 images imported, 0 already there, 0 skipped\n"
