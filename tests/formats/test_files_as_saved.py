"""Captions, questions, answers and boxes as other programs and people really save them."""

import csv
import json
import sys
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.formats.boxes import read_boxes
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.cells import parse_list
from ernie_vil.formats.refer import read_expressions
from ernie_vil.formats.tables import MAX_CHARACTERS
from ernie_vil.formats.vqa import read_questions
from ernie_vil.formats.vqa_answers import read_answer_list
from ernie_vil.scene_graph.sources import read_texts
from tests.support import ernie_vil

PAIRS = [("1.jpg", "A dog"), ("1.jpg", "It's wet, too"), ("2.jpg", "A cat")]
RECORDS = [{"image": image, "caption": text} for image, text in PAIRS]
COLUMNS = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "file"
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return save


def captions(path):
    return [(caption.image, caption.text) for caption in read_captions(path)]


@pytest.mark.parametrize(
    "content",
    [
        "filepath\ttitle\n1.jpg\tA dog\n1.jpg\tIt's wet, too\n2.jpg\tA cat\n",
        'image,caption,Caption 2,title\n1.jpg,A dog,"It\'s wet, too",x\n2.jpg,A cat,,y\n',
        "image;caption_0;caption_1\n1.jpg;A dog;It's wet, too\n2.jpg;A cat\n",
        "caption2;caption;image\nIt's\xa0wet, too;\x1b[32mA dog\x1b[0m;1.jpg\n;A cat\0;2.jpg\n",
        "image;caption;caption\n1.jpg;A dog;It's wet, too\n2.jpg;;A cat\n",
        'image,captions\n1.jpg,"[\'A dog\'\n ""It\'s wet, too""]"\n2.jpg,[\'A cat\']\n3.jpg,[]\n',
        "1.jpg\t['A dog', \"It's wet, too\"]\n2.jpg\tA cat\n",
        '{"image": "1.jpg", "caption1": "A dog", "caption2": "It\'s wet, too"}\n'
        '{"image": "2.jpg", "caption1": "A cat", "caption2": NaN}',
    ],
)
def test_tables_of_captions(save, content):
    assert captions(save(content)) == PAIRS


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        {"name": "TextCaps", "data": [{"image_path": i, "caption_str": t} for i, t in PAIRS]},
        {"annotations": RECORDS},
        {"images": RECORDS},
        {"1.jpg": ["A dog", "It's wet, too"], "2.jpg": "A cat"},
        {"1.jpg": [{"caption": "A dog"}, {"caption": "It's wet, too"}], "2.jpg": {"text": "A cat"}},
        COLUMNS,
        {name: dict(enumerate(cells)) for name, cells in COLUMNS.items()},
        dict(enumerate(RECORDS)),
        {"columns": list(COLUMNS), "index": [0, 1, 2], "data": PAIRS},
    ],
)
def test_json_documents_of_captions(save, document, indent):
    assert captions(save(json.dumps(document, indent=indent))) == PAIRS


def test_a_document_of_several_splits_is_not_taken_for_one(save):
    with pytest.raises(InputError, match="among the keys train, test"):
        captions(save({"train": RECORDS, "test": RECORDS}))


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.text("ab '\",\\\n[]éNone", max_size=60), min_size=1, max_size=6))
def test_a_list_is_read_however_it_was_printed(items):
    arrays = np.array(items), np.array(items, object)
    printed = [json.dumps(items), str(items), str(tuple(items)), str(list(arrays[0]))]
    for text in [*printed, *map(str, arrays), *map(repr, arrays)]:
        assert parse_list(text, InputError) == items


@pytest.mark.parametrize("text", ["[Photo] A dog [left]", "[sic]", "('Tis) a dog (wet)", "[1]"])
def test_brackets_alone_make_no_list(text):
    assert parse_list(text, InputError) is None


@pytest.mark.parametrize("text", ["['a' 'b' ... 'z']", "['a', 'b', ..., 'z']", "['It's' 'b']"])
def test_a_shortened_or_broken_list_is_refused(text):
    with pytest.raises(InputError, match="cannot read the list"):
        parse_list(text, InputError)


@pytest.mark.parametrize(
    "content",
    [
        'http://x/1.jpg\t"A" dog\nhttp://x/get?id=2\tA cat\n',
        'url\tcaption\nhttp://x/1.jpg\t"A" dog\nhttp://x/get?id=2\tA cat\n',
        'TEXT,URL\n"""A"" dog",http://x/1.jpg\nA cat,http://x/get?id=2\n',
        [{"url": "http://x/1.jpg", "alt": '"A" dog'}, {"url": "http://x/get?id=2", "alt": "A cat"}],
    ],
)
def test_photos_named_by_url_get_the_ids_of_conceptual_captions(save, content):
    ids = [str(zlib.crc32(url)) for url in (b"http://x/1.jpg", b"http://x/get?id=2")]
    assert captions(save(content)) == list(zip(ids, ['"A" dog', "A cat"], strict=True))


def test_parquet_of_img2dataset_and_of_datasets(tmp_path, monkeypatch):
    path = tmp_path / "0.parquet"
    fetched = {"key": ["001", "002"], "status": ["success", "failed_to_download"]}
    table = {"caption": ["A dog", "Gone"], "url": ["u", "v"], "error_message": [None, "404"]}
    pq.write_table(pa.table(table | fetched), path)
    assert captions(path) == [("001", "A dog")]
    pictures = [{"bytes": b"...", "path": name} for name in ("1.jpg", "2.jpg")]
    texts = [["A dog", "It's wet, too"], ["A cat"]]
    pq.write_table(pa.table({"image": pictures, "caption": texts}), path)
    assert captions(path) == PAIRS
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged Parquet file"):
        captions(path)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"needs pyarrow\n.*\[parquet\]"):
        captions(path)


def test_questions_and_expressions_in_parquet(tmp_path):
    row = {"image": 7, "text": "the dog", "answers": ["a", "b"], "bbox": [1.5, 2, 30, 40]}
    pq.write_table(pa.Table.from_pylist([row]), path := tmp_path / "0.parquet")
    assert [(x.image, x.answers) for x in read_questions(path)] == [("7", ("a", "b"))]
    assert [x.box for x in read_expressions(path)] == [(1.5, 2, 31.5, 42)]


def test_txt_captions_in_windows_encodings(tmp_path):
    for name, encoding in (("1", "cp1252"), ("2", "utf-16")):
        (tmp_path / f"{name}.jpg").touch()
        (tmp_path / f"{name}.txt").write_text("A waiter’s tray\r\n", encoding)
    assert [text for _, text in captions(tmp_path)] == ["A waiter’s tray"] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('image,caption\n1.jpg,"A dog\n2.jpg,A cat\n3.jpg,A TV of 32"\n', ":2: a quoted cell"),
        ('caption;image_id\n"A dog;17\nA TV of 32";18\n', ":2: a quoted cell"),
        ("image,caption,notes\n1.jpg,A wet dog, shaking\n2.jpg,A cat\n", ":2: the ',' in"),
        ("image,caption,notes\n2.jpg,A cat,\n1.jpg,A wet dog, shaking\n", ":3: the ',' in"),
        ("image,caption,notes\n2.jpg,A cat,Ann's\n1.jpg,A wet dog, shaking,\n", ":3: the ',' in"),
        ("image,caption,notes\n1.jpg,A wet dog,shaking,\n2.jpg,A cat,Ann's\n", ":2: expected 3"),
        ("1.jpg\ta dog with 2 balls\tflickr\n", "no known layout"),
        ("0\t1.jpg\tA dog\n", "no known layout"),
        ("1.jpg\t640\t480\n", "no known layout"),
    ],
)
def test_text_that_slipped_into_other_cells_is_refused(save, content, message):
    with pytest.raises(InputError, match=message):
        captions(save(content))


def test_line_breaks_and_leading_spaces_that_a_program_wrote_are_kept(tmp_path):
    rows = [("1.jpg", "A dog,\nwet, on 2 legs\nin 2019, May", "x"), ("2.jpg", "A cat", " by Ann")]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "caption", "notes"), *rows])
    assert captions(tmp_path / "a.csv") == [row[:2] for row in rows]


@pytest.mark.parametrize("content", ["1.jpg#0\tA dog\n", "image,caption\n1.jpg,A dog\n", "A dog\n"])
def test_parse_never_takes_a_photos_name_for_words(save, content):
    assert list(read_texts(save(content), None)) == ["A dog"]


def test_other_caption_columns_are_named(save, caplog):
    assert captions(save("image,caption,caption_id,false_caption\n1,A dog,7,A cat\n"))
    assert "come from caption, and not from false_caption." in caplog.text


def test_half_an_emoji_is_dropped_and_a_whole_one_kept(save):
    path = save([{"image": "caf\udce9.jpg", "caption": "A 🐶 tent \ud83d"}])
    assert captions(path) == [("caf\udce9.jpg", "A 🐶 tent")]
    path = save([{"image": "1", "question": "What\ud83d?", "answers": ["a\udc96"]}])
    assert [(x.text, x.answers) for x in read_questions(path)] == [("What?", ("a",))]


def test_an_endless_caption_is_cut_and_an_endless_question_refused(save, caplog):
    path = save("image\ttext\n1.jpg\t" + "a tent " * 300_000)
    assert [len(text) for _, text in captions(path)] == [MAX_CHARACTERS]
    assert "cut 1 captions at 20,000 characters, of 1.jpg" in caplog.text
    with pytest.raises(InputError, match=":2: question has 2,099,999 characters"):
        list(read_questions(path))


@pytest.mark.parametrize("row", ["x\x1b[2J\x9b.jpg,\n1.jpg,a dog", "x\x1b[2J\x9b.jpg,\n"])
def test_warnings_cannot_drive_the_terminal(save, row):
    status = 0 if "dog" in row else 2
    printed = ernie_vil("parse", "--corpus", save(f"image,caption\n{row}"), status=status).stderr
    assert r"x\x1b[2J\x9b.jpg" in printed and "\x1b" not in printed


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        ("image,question,answer,answer2\n1,What?,dog|pup,hound\n", ("dog", "pup", "hound")),
        ("image,question,answers\n1,What?,['dog' 'pup']\n", ("dog", "pup")),
        ("image;question;answers\n1;What?;[{'answer': 'dog'} {'answer': 'pup'}]\n", ("dog", "pup")),
        ("image,question,answer1,answer2,label\n1,What?,cat,dog,dog\n", ("dog",)),
        (json.dumps({"data": [{"image": 1, "question": "?", "answer": 2}]}, indent=1), ("2",)),
    ],
)
def test_answers(save, content, answers):
    assert [question.answers for question in read_questions(save(content))] == [answers]


@pytest.mark.parametrize(
    "content",
    [
        "yes\nred, white\n2\n",
        'Answer\nyes\n"red, white"\n2\n',
        'yes,\n"red, white",\n2,\n,\n',
        "VQA answers, 2024\n\nyes\nred, white\n2\n",
        "# most common first\nyes\nred, white\n2\n",
        'yes,0\n"red, white",1\n2,2\n',
        "2\t2\n0\tyes\n1\tred, white\n",
        "My list\nlabel;answer;count\n1;red, white;5\n0;yes;9\n2;2;1\n",
    ],
)
def test_answer_lists(save, content):
    assert read_answer_list(save(content)) == ["yes", "red, white", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Exported in May\nyes\nno\n", "may be a title"),
        ("our own set\n\nyes\nno\n", "may be a title"),
        ("yes,900\nno,800\n", "several columns"),
        ("answer,label\nyes,0\nno,2\n", "gaps"),
    ],
)
def test_an_answer_list_that_could_shift_the_labels_is_refused(save, content, message):
    with pytest.raises(InputError, match=message):
        read_answer_list(save(content))


BOXES = "image;expression;x;y;w;h;width;height\n"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1;a kite;-500;-400;600;500;640;480", "leaves the 640 x 480 photo"),
        ("1;a kite;1.200;20,5;100;50;4000;3000", ":2: 1.200 in x could be 1.2 or 1200"),
        ("1;a kite;5,5;20;100;50;4000;3000\n2;a dog;1.200;2;9;9;4000;3000", ":3: 1.200 in x"),
        ("1;a kite;1.200;20;100;50;4000;3000", ":2: 1.200 in x"),
    ],
)
def test_boxes_that_may_be_misread_are_refused(save, rows, message):
    with pytest.raises(InputError, match=message):
        list(read_expressions(save(BOXES + rows)))


def test_three_decimals_beside_other_decimal_points_are_decimals(save):
    (expression,) = read_expressions(save(BOXES + "1;a kite;1.250;-2.5;100;50;640;480"))
    assert expression.box == (1.25, -2.5, 101.25, 47.5)


def test_given_boxes_must_say_whether_they_are_corners(save):
    assert read_boxes(save("image,bbox_xyxy\n1,5 6 7 8"))["1"].corners.tolist() == [[5, 6, 7, 8]]
    with pytest.raises(InputError, match="corners or sides"):
        read_boxes(save("image,box\n1,5 6 7 8"))
