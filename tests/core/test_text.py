"""Text files as Excel, Notepad and old Macs save them."""

import gzip
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_lines, read_text
from ernie_vil.core.text import decode_text, split_lines

ROWS = ["image,caption", "1.jpg,A waiter’s tray in a café", "2.jpg,A “closed” sign, £5"]


def lines_of(path):
    return [text for _, text in read_lines(path)]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_every_save_of_a_table_gives_the_same_text(tmp_path, name, encoding, ending):
    content = (ending.join(ROWS) + ending).encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert lines_of(tmp_path / name) == ROWS
    assert read_text(tmp_path / name, max_bytes=1000) == "\n".join(ROWS) + "\n"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        *(
            "A café",
            "a café\r\n",
            "image,caption\r\n0.jpg,a café\r\n",
            "The dog’s bowl",
            "€3 a cup",
        ),
        *("A piñata", "It is 20° outside", "½ a pie", "A “stop” sign", "Zoë – asleep…", "naïve"),
    ],
)
def test_a_short_caption_with_one_special_character(text, encoding):
    assert decode_text(text.encode(encoding), "1.txt") == text.replace("\r", "")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("一只狗在草地上奔跑，旁边有一个孩子", "gbk"), ("Собака бежит по траве", "cp1251")],
)
def test_other_alphabets_are_not_read_as_western(text, encoding):
    assert decode_text(text.encode(encoding), "1.txt") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [65533, 65534, 65535, 65536, 3_000_000])
def test_the_first_special_character_may_come_anywhere(tmp_path, before, encoding):
    text = ("a dog runs\n" * 300_000)[:before] + "’s bowl"
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt", max_bytes=1 << 22) == text


def test_a_stray_carriage_return_does_not_end_a_line(tmp_path):
    (tmp_path / "a.tsv").write_bytes(b"1\ta dog\n2\ta\rcat\n")
    assert lines_of(tmp_path / "a.tsv") == ["1\ta dog", "2\ta\rcat"]


def test_damage_far_into_a_file_is_refused_with_its_line(tmp_path):
    (tmp_path / "a.txt").write_bytes("café\n".encode() * 20_000 + b"caf\xe9\n")
    with pytest.raises(InputError, match=r"a\.txt:20001: holds a damaged character"):
        lines_of(tmp_path / "a.txt")


@pytest.mark.parametrize(("name", "kind"), [("a.xlsx", "Excel workbook"), ("a.csv", "zip|sheet")])
def test_a_workbook_is_refused_by_name(tmp_path, name, kind):
    with zipfile.ZipFile(tmp_path / name, "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(InputError, match=kind):
        lines_of(tmp_path / name)


@settings(max_examples=100, derandomize=True)
@given(st.lists(st.text("ab\n", max_size=5).map(str.encode)))
def test_lines_do_not_depend_on_where_blocks_end(blocks):
    assert list(split_lines(blocks, Path(), 10_000)) == b"".join(blocks).splitlines(keepends=True)
