import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.formats import tables
from ernie_vil.formats.tables import escape_formula, read_table, unescape_formula, write_csv

COLUMNS = {"image": ("file_name",), "text": ()}
ROWS = [("a.jpg", "a dog, wet"), ("b.jpg", 'a "stop" sign')]


def read(tmp_path, content, required=COLUMNS, optional=None):
    path = tmp_path / "table"
    path.write_bytes(content.encode())
    return list(read_table(path, required, optional))


def pairs(rows):
    return [(row.text("image"), row.text("text")) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        'image,text\na.jpg,"a dog, wet"\nb.jpg,"a ""stop"" sign"',
        '\ufeffImage;TEXT\r\na.jpg;a dog, wet\r\n;\r\n\r\nb.jpg;a "stop" sign\r\n',
        'My photos\n\nFile Name\ttext\tnote\na.jpg\ta dog, wet\nb.jpg\ta "stop" sign\tx\n',
        'sep=|\ntext | image\na dog, wet | a.jpg\na "stop" sign | b.jpg\n',
        ',image,text,,\n0,a.jpg, "a dog, wet",,\n,image,text,,\n1,b.jpg,a "stop" sign,,\n',
        '{"image": "a.jpg", "text": "a dog, wet"}\n\n'
        '{"Text": "a \\"stop\\" sign", "IMAGE": "b.jpg"}',
        '[\n{"image": "a.jpg", "text": "a dog, wet"},\n'
        '{"file_name": "b.jpg", "text": "a \\"stop\\" sign"}]',
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, content):
    assert pairs(read(tmp_path, content)) == ROWS


CELLS = st.text('ab é,;|"\n=', min_size=1, max_size=12).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS), max_size=5), st.sampled_from(",;|"))
def test_reads_whatever_the_csv_module_writes(tmp_path_factory, rows, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([("image", "text"), *rows])
    assert pairs(read(tmp_path_factory.mktemp("csv"), content.getvalue())) == rows


def test_a_row_is_placed_at_its_first_line(tmp_path):
    rows = read(tmp_path, 'image\ttext\na\t"one\n\ntwo"\nb\tthree\n')
    assert [(row.line, row.text("text")) for row in rows] == [(2, "one\n\ntwo"), (5, "three")]


def test_unquoted_tsv_and_single_columns_keep_their_text(tmp_path):
    assert pairs(read(tmp_path, 'image\ttext\na\t"Stop" it says\n')) == [("a", '"Stop" it says')]
    rows = read(tmp_path, 'text\na dog, wet\n"a cat, dry"\n', {"text": ()})
    assert [row.text("text") for row in rows] == ["a dog, wet", "a cat, dry"]


def test_gzip(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"image,text\na,b\n"))
    assert pairs(read_table(tmp_path / "t.csv.gz", COLUMNS)) == [("a", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "empty"),
        ("photo,text\na,b\n", "no header with the columns image, text"),
        ("image,text\na,a dog, wet\n", ":2: expected 2 fields"),
        ("image,text\na\n", ":2: expected 2 fields"),
        ("image,text,Text\na,b,c\n", "two columns"),
        ('image,text\na,"open\nb,swallowed\n', ":2: a quoted cell is not closed"),
        ('image\ttext\na\t"open\nb\tsix feet 2"\n', ":2: a quoted cell is not closed"),
        ("image,text\n,b\n", ":2: image is empty"),
        ('{"image": "a", "text": "b"}\n{"image": "c"}', ":2: no text among the keys image"),
        ('{"image": "a", "text": {"b": 1}}', "should be text"),
        ('{"image": "a", "text": "b"}\n{"image', ":2: not valid JSON"),
        ('{"image": ' + "[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_tables_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        pairs(read(tmp_path, content))


def test_an_oversized_document_is_refused_before_its_line_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_DOCUMENT_BYTES", 1000)
    monkeypatch.setattr(tables, "_LONGEST_JSON_ROW", 100)
    row = '{"image": "a", "text": "b"}'
    assert len(read(tmp_path, f"{row}\n" * 100)) == 100
    monkeypatch.delattr(tables, "read_lines")
    with pytest.raises(InputError, match="larger than the limit of 1,000 bytes"):
        read(tmp_path, f"[{','.join([row] * 100)}]")


def test_numbers(tmp_path):
    good, ambiguous, endless = read(
        tmp_path, "n;box\n12,5;[1, 2.5]\n1,234;1 2 3\nnan;x\n", {"n": (), "box": ()}
    )
    assert (good.number("n"), good.numbers("box", 2)) == (12.5, [1, 2.5])
    for row in (ambiguous, endless):
        with pytest.raises(InputError, match="as a number"):
            row.number("n")
    with pytest.raises(InputError, match="holds 3 numbers, expected 2"):
        ambiguous.numbers("box", 2)


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", ["=a", "b"], [["=1+1", -2], ["@x", " +3"], ["-y", "plain"]])
    with open(tmp_path / "t.csv", newline="") as file:
        cells = list(csv.reader(file))
    assert cells == [["'=a", "b"], ["'=1+1", "-2"], ["'@x", "' +3"], ["'-y", "plain"]]


@given(st.text("'= -a", max_size=5))
def test_escaping_can_be_undone(text):
    assert unescape_formula(escape_formula(text)) == text
