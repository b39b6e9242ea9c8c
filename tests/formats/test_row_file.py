import gzip
import os
import pickle
from pathlib import Path

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats import big_file, row_file
from ernie_vil.formats.filelist import read_filelist
from ernie_vil.formats.row_file import RowFile


def test_rows_and_places_across_parts(tmp_path):
    plain, empty, packed = tmp_path / "a", tmp_path / "b", tmp_path / "c.GZ"
    plain.write_bytes("\ufeff1\tcafé\t\r\n\r\n\t\t\n2\tx".encode())
    empty.touch()
    packed.write_bytes(gzip.compress(b"\n3\ty\n"))
    (tmp_path / "all.filelist").write_bytes(b"\xef\xbb\xbfa\r\n\r\nb \r\nc.GZ\t1\r\n")
    for paths in [tmp_path / "all.filelist"], [Path(f"{plain},{empty}"), packed]:
        rows = pickle.loads(pickle.dumps(RowFile(paths)))
        assert [(rows.fields(row), rows.place(row)) for row in range(len(rows))] == [
            (["1", "café", ""], (plain, 1)),
            (["2", "x"], (plain, 4)),
            (["3", "y"], (packed, 2)),
        ]
    with pytest.raises(IndexError):
        rows.fields(-1)


@pytest.mark.parametrize("digested_bytes", [0, 1000])
def test_index_is_reused_but_never_stale(tmp_path, monkeypatch, digested_bytes):
    monkeypatch.setattr(big_file, "MAX_DIGESTED_BYTES", digested_bytes)
    path = tmp_path / "rows"
    path.write_text("a\nbcd\n")
    before, fingerprint = path.stat(), RowFile([path]).fingerprint
    with monkeypatch.context() as patch:
        patch.delattr(row_file, "scan_rows")
        assert RowFile([path]).fields(1) == ["bcd"]
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # until the file system's clock ticks
        path.write_text("abc\nd\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert RowFile([path]).fields(1) == ["d"]
    assert RowFile([path]).fingerprint != fingerprint


def test_a_file_rewritten_while_in_use_is_not_misread(tmp_path):
    path = tmp_path / "rows"
    path.write_text("a\nb\n")
    rows = RowFile([path])
    assert rows.fields(0) == ["a"]
    path.write_text("longer\nrows\n")
    with pytest.raises(InputError, match="changed while it was being read"):
        rows.fields(1)


def test_more_parts_than_are_kept_open(tmp_path, monkeypatch):
    monkeypatch.setattr(big_file, "MAX_KEPT_OPEN", 2)
    for number in range(20):
        (tmp_path / f"{number:02}").write_text(f"{number}\n")
    rows, open_before = RowFile(sorted(tmp_path.iterdir())), len(os.listdir("/dev/fd"))
    assert [rows.fields(row) for row in range(20)] == [[str(row)] for row in range(20)]
    assert len(os.listdir("/dev/fd")) <= open_before + 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gz", gzip.compress(b"1\t2\n" * 9)[:-9], "damaged gzip"),
        ("a", "1\t2\n".encode("utf-16"), "a:1: not UTF-8"),
        ("a", b"1\t2\r3\t4\r", "carriage return"),
        ("a", b"1\n" + b"x" * 200, "a:2: a row is longer"),
        ("a.filelist", b"\nabsent\n", "a.filelist:2: no such file: absent"),
        ("a.filelist", b"\n", "lists no files"),
    ],
)
def test_bad_files(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(row_file, "MAX_ROW_BYTES", 100)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        RowFile([tmp_path / name])


def test_the_originals_filelist_is_relative_to_the_working_directory(reference):
    assert read_filelist(Path("conf/vqa/val.filelist")) == [Path("data/vqa/val_part")]


@pytest.mark.parametrize("name", ["places.npy", "unpacked", "keys", "digest", "manifest.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"\0")])
def test_a_damaged_index_is_made_again(tmp_path, monkeypatch, name, damage):
    monkeypatch.setenv("ERNIE_VIL_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "rows.gz").write_bytes(gzip.compress(b"1\ta\n2\tb\n"))
    digest = row_file.IndexedRows(path).digest
    damage(next((tmp_path / "cache").rglob(name)))
    rows = row_file.IndexedRows(path)
    assert (rows.fields(1), rows.keys(), rows.digest) == (["2", "b"], [b"1", b"2"], digest)
