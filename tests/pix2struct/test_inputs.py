import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.chart_text import parse_table
from ernie_vil.pix2struct.header import TABLE_PROMPT, Font, with_header
from ernie_vil.pix2struct.pairs import read_pairs
from ernie_vil.pix2struct.patches import Request, grid, prepare
from ernie_vil.pix2struct.table_formats import as_csv, as_markdown
from tests.pix2struct.support import bar_chart, write_rows
from tests.support import SHARED

FONT = Font()


def patches(image, prompt="", box=None, budget=64):
    return prepare(Request(image, prompt, box), FONT, budget, 4096)


@pytest.mark.parametrize(
    ("size", "budget", "expected"),
    [
        ((600, 800), 2048, (39, 52)),
        ((600, 800), 4096, (55, 73)),
        ((100, 100), 2048, (45, 45)),
        ((1, 5000), 2048, (1, 2048)),
        ((1, 5000), 4096, (1, 4095)),  # column 4096 has no place in the table
    ],
)
def test_grids_are_the_originals(size, budget, expected):
    assert grid(*size, budget, 4096) == expected


@given(st.integers(1, 10**6), st.integers(1, 10**6), st.integers(1, 8192))
def test_a_grid_keeps_to_its_budget_and_tables(height, width, budget):
    rows, columns = grid(height, width, budget, 256)
    assert 1 <= rows * columns <= budget and max(rows, columns) < 256


@pytest.mark.parametrize("size", [(1, 5000), (5000, 1), (1, 1)])
def test_a_strip_under_a_header_stays_small(size):
    strip = Image.new("RGB", size, "red")
    stacked = with_header(strip, TABLE_PROMPT, FONT)
    assert stacked.width * stacked.height <= 32_000_000
    assert stacked.getpixel((0, stacked.height - 1)) == (255, 0, 0)
    assert not patches(Image.new("RGB", size, "white")).pixels.any()


def test_every_form_of_an_image_gives_the_same_patches(tmp_path):
    image = bar_chart("black", 2)
    clear = Image.new("RGBA", image.size)  # as plotting libraries save it: black, but transparent
    clear.putalpha(image.convert("L").point(lambda value: 255 - value))
    clear.save(content := io.BytesIO(), "PNG")
    image.save(tmp_path / "a.png")
    for form in (clear, content.getvalue(), np.asarray(image), str(tmp_path / "a.png")):
        np.testing.assert_array_equal(patches(form).pixels, patches(image).pixels)
    assert patches(image).pixels.std() > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([b"text"], "not a photo"),
        ([np.zeros((3, 4, 4))], r"an image is float64 \[3, 4, 4\]"),
        ([bar_chart("red", 1), "x" * 4001], "limit of 4,000"),
        ([bar_chart("red", 1), "", (40, 0, 50, 9)], "marks nothing in an image of 32 x 32"),
    ],
)
def test_bad_requests_say_why(arguments, message):
    with pytest.raises(InputError, match=message):
        patches(*arguments)


def test_tables_in_hidden_folders_are_passed_over(tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    for name in ("a.png", "a.csv", ".ipynb_checkpoints/a-checkpoint.csv"):
        (tmp_path / name).write_text("k,v\noak,1\n")
    assert [pair.id for pair in read_pairs(tmp_path)] == ["a"]


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "png/b.png", "documents/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        bar_chart("red", 1).save(tmp_path / name)
    return tmp_path


def test_task_forms_read_alike_from_jsonl_and_csv(folder):
    rows = [
        {"image": "a.png", "question": "Which?", "choices": ["sun", "moon"], "answer": "moon"},
        {"image": "a.png", "box": [1, 2, 9, 8], "caption": "a button"},
        {"image": "png/b.png", "expression": "left", "box": [0, 0, 4, 4],
         "candidates": [[0, 0, 4, 4], [5, 0, 9, 4]]},
        {"image": "a.png", "answer": "k | v\nx | 1"},
    ]  # fmt: skip
    (folder / "rows.csv").write_text(
        "\ufeffImage;Question;Choices;Answer;Box;Caption;Candidates\r\n"
        "a.png;Which?;sun|moon;moon;;;\r\na.png;;;;1 2 9 8;a button;\r\n"
        'png\\b.png;left;;;0 0 4 4;;[[0, 0, 4, 4], [5, 0, 9, 4]]\r\na.png;;;"k | v\nx | 1";;;\r\n'
    )
    for file in (write_rows(folder / "rows.jsonl", rows), folder / "rows.csv"):
        assert [(x.prompt, x.targets, x.box, x.rivals, x.metric) for x in read_pairs(file)] == [
            ("Which? (a) sun (b) moon", ("moon",), None, (), "exact"),
            ("", ("a button",), (1, 2, 9, 8), (), "cider"),
            ("left", ("true",), (0, 0, 4, 4), ((5, 0, 9, 4),), "exact"),
            (TABLE_PROMPT, ("k | v\nx | 1",), None, (), "table"),
        ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"image": "gone.png"}, "no image gone.png"),
        ({"choices": ["x", "y"], "answer": "b"}, "'b' is not among the choices"),
        ({"box": [5, 5, 3, 9]}, "the box .* is empty"),
        ({"candidates": [[0, 0, 1, 1]]}, "candidates need an expression"),
    ],
)
def test_a_faulty_row_is_named(folder, row, message):
    with pytest.raises(InputError, match=f"pairs.jsonl:2: {message}"):
        write_rows(folder / "pairs.jsonl", [{"image": "a.png"}, {"image": "a.png", **row}])
        read_pairs(folder)


def test_a_list_of_answers_as_pandas_saves_it(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "pairs.csv").write_text("image,answers\na.png,\"['red', 'Red']\"\n")
    assert read_pairs(tmp_path)[0].targets == ("red", "Red")


def test_chartqa_has_questions_and_tables(folder):
    for kind in ("human", "augmented"):
        questions = [{"imgname": "b.png", "query": f"{kind}?", "label": "5.0"}]
        (folder / f"val_{kind}.json").write_text(json.dumps(questions, indent=1))
    assert [(x.prompt, x.targets, x.kind, x.metric) for x in read_pairs(folder)] == [
        (f"{kind}?", ("5.0",), kind, "relaxed_accuracy") for kind in ("human", "augmented")
    ]
    (folder / "tables").mkdir()
    (folder / "tables/b.csv").write_text("Year,Share\n2019,5\n")
    [pair] = read_pairs(folder / "tables")
    assert (pair.image.name, pair.prompt) == ("b.png", TABLE_PROMPT)
    assert pair.targets == ("Year | Share \n 2019 | 5",)


@pytest.mark.parametrize("indent", [None, 2])
def test_docvqa_with_and_without_answers(folder, indent):
    asked = {"questionId": 7, "question": "Who?", "image": "documents/c.png"}
    data = [{**asked, "answers": ["Ann", "ANN B"], "question_types": ["form"]}, asked]
    file = folder / "val_v1.0.json"
    file.write_text(json.dumps({"dataset_name": "docvqa", "data": data}, indent=indent))
    for images in (None, folder / "documents"):
        assert [(x.id, x.targets, x.kind, x.metric) for x in read_pairs(file, images=images)] == [
            ("7", ("Ann", "ANN B"), "form", "anls"),
            ("7", (), "", "anls"),
        ]


@pytest.mark.parametrize(
    "text",
    [
        'Sales\nPlace,Sum\n"Rome, IT",-5\n',
        "\ufeffSales;;\r\n\r\nPlace;Sum;\r\nRome, IT;-5;\r\n;;\r\n",
        "# Exported today\rSales\rPlace\tSum\rRome, IT\t-5",
        "sep=;\nSales\nPlace;Sum\nRome, IT;-5",
        'Sales\nPlace, Sum\n"Rome, IT", "-5"\n',
    ],
)
def test_a_chart_table_reads_as_people_save_it(tmp_path, text):
    (tmp_path / "pies").mkdir()
    bar_chart("red", 1).save(tmp_path / "pies/a.JPG")
    (tmp_path / "pies/a.CSV").write_text(text)
    [pair] = read_pairs(tmp_path)
    assert (pair.kind, pair.targets) == ("pies", ("TITLE | Sales \n Place | Sum \n Rome, IT | -5",))
    (tmp_path / "pies/a.CSV").write_text("Place,Sum\nRome, IT,5\n")
    with pytest.raises(InputError, match="not a table"):
        read_pairs(tmp_path)


@pytest.mark.shared
def test_the_real_chartqa_files():
    kinds = [pair.kind for pair in read_pairs(SHARED / "data/chartqa")]
    assert (kinds.count("human"), kinds.count("augmented")) == (88, 96)


def test_a_column_named_title_keeps_its_header():
    assert as_csv(parse_table("Title | Gross \n Jaws | 470")) == "Title,Gross\nJaws,470\n"


def test_written_tables_keep_text_as_text_and_numbers_as_numbers():
    table = parse_table("TITLE | <b> \n k | v \n =SUM(A1) | -1,200.5% \n -1+cmd|x")
    assert as_csv(table) == "k,v\n'=SUM(A1),\"-1,200.5%\"\n'-1+cmd|x\n"
    assert as_markdown(table).splitlines() == [
        r"**\<b\>**",
        "",
        "| k | v |",
        "| --- | --- |",
        "| =SUM(A1) | -1,200.5% |",
        r"| -1+cmd\|x | ? |",
    ]
