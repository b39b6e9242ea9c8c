import json
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from ernie_vil.core.errors import InputError
from ernie_vil.lilt.formats.page_files import read_pages, read_sheets
from ernie_vil.lilt.formats.pages import MAX_WORDS, Mention, Page
from tests.support import SHARED

BOXES = [[10, 20, 50, 30], [60, 20, 80, 30]]
WORDS = [{"text": "Name:", "box": BOXES[0]}, {"text": "Ada", "box": BOXES[1]}]
FIELDS = [
    {"id": 4, "label": "question", "linking": [[4, 7]], "words": WORDS[:1]},
    {"id": 5, "label": "answer", "linking": [[4, 5]], "words": [{"text": "", "box": [0] * 4}]},
    {"id": 7, "label": "ANSWER", "linking": [[4, 7]], "words": WORDS[1:]},
]
PLAIN = {"width": 100, "height": 200, "words": WORDS}


def read(folder, content, name="page.json", **options):
    text = content if isinstance(content, str) else json.dumps(content)
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return read_pages([folder / name], **options)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        [PLAIN],
        {"pages": [PLAIN]},
        "\ufeff" + json.dumps(PLAIN, indent=2).replace("\n", "\r\n"),
        f"\n{json.dumps(PLAIN)}\n\n{json.dumps(PLAIN)}\n",
        {"Size": [100, 200], "Tokens": ["Name:", "Ada"], "BBoxes": BOXES},
        PLAIN | {"words": [WORDS[0], {"text": "Ada", "box": [[60, 21], [79, 20], [80, 30]]}]},
    ],
)
def test_words_and_boxes_in_their_usual_forms(content, tmp_path):
    page = read(tmp_path, content)[-1]
    assert (page.words, page.boxes.tolist(), page.size) == (("Name:", "Ada"), BOXES, (100, 200))
    assert page.entities is None


TAGGED = {"size": [100, 200], "tokens": ["Name:", "", "Ada", "King"], "bboxes": BOXES * 2}
TAGS = ["O", "B-QUESTION", "B-ANSWER", "I-ANSWER"]


@pytest.mark.parametrize(
    "tags",
    [
        {"ner_tags": ["B-QUESTION", "O", "B-ANSWER", "I-ANSWER"]},
        {"labels": ["S-question", "O", "B-answer", "E-answer"]},
        {"label": ["question", "other", "answer", "answer"]},
        {"ner_tags": [1, 0, 2, 3], "tag_names": TAGS},
    ],
)
def test_a_tag_for_each_word_gives_the_entities(tags, tmp_path):
    (page,) = read(tmp_path, TAGGED | tags)
    assert page.words == ("Name:", "Ada", "King") and page.label is None
    assert page.entities == (Mention("question", (0,)), Mention("answer", (1, 2)))


def test_numbered_tags_need_their_names(tmp_path, caplog):
    (page,) = read(tmp_path, TAGGED | {"ner_tags": [1, 0, 2, 3]})
    assert page.entities is None and "numbers without names" in caplog.text
    info = {"features": {"ner_tags": {"feature": {"names": TAGS}}}}
    (tmp_path / "dataset_info.json").write_text(json.dumps(info))
    (page,) = read_pages([tmp_path])
    assert [entity.kind for entity in page.entities] == ["question", "answer"]
    with pytest.raises(InputError, match="4 words but 1 tags"):
        read(tmp_path, TAGGED | {"ner_tags": ["O"]})


def test_tesseracts_table_gives_pages_lines_and_literal_quotes(tmp_path):
    rows = [
        "level page_num block_num par_num line_num word_num left top width height conf text",
        "1 1 0 0 0 0 0 0 100 200 -1 ",
        "4 1 1 1 1 0 10 20 70 10 -1 ",
        '5 1 1 1 1 1 10 20 40 10 95.5 "Name:',
        '5 1 1 1 2 1 60 20 20 10 95.5 Ada"',
        "5 1 2 1 1 1 0 0 100 3 95 ",
        "1 2 0 0 0 0 0 0 300 400 -1 ",
    ]
    (tmp_path / "scan.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    (tmp_path / "notes.tsv").write_text("name\tdate\n")
    first, blank = read_pages([tmp_path])
    assert (first.words, first.boxes.tolist()) == (('"Name:', 'Ada"'), BOXES)
    assert (first.size, first.segments) == ((100, 200), (0, 1))
    assert (blank.words, blank.size) == ((), (300, 400))


def test_funsd_takes_its_size_from_the_scan_and_xfund_from_the_file(tmp_path):
    (tmp_path / "images").mkdir()
    Image.new("L", (100, 200)).save(tmp_path / "images" / "7.png")
    xfund = {"documents": [{"document": FIELDS, "img": {"width": 100, "height": 200}}]}
    for page in read(tmp_path, {"form": FIELDS}, "annotations/7.json") + read(tmp_path, xfund):
        assert (page.words, page.size, page.segments) == (("Name:", "Ada"), (100, 200), (0, 2))
        assert page.entities == (Mention("question", (0,)), Mention("answer", (1,)))
        assert page.links == ((0, 1),)


def test_paddleocr_lines_are_split_and_the_extent_is_said_to_stand_in(tmp_path, caplog):
    corners = [[10, 5], [90, 5], [90, 25], [10, 25]]
    line = json.dumps([{"transcription": "日期 May", "label": "question", "points": corners}])
    page = read(tmp_path, f"a.jpg\t{line}\r\n\r\nb.jpg\t{line}\r\n", "train.txt")[1]
    assert page.name.endswith("train.txt:3") and page.words == ("日", "期", "May")
    assert page.boxes[:, ::2].tolist() == [[10, 30], [30, 50], [60, 90]]
    assert page.size == (90, 25) and "the extent of the boxes is used" in caplog.text
    Image.new("L", (100, 200)).save(tmp_path / "b.jpg")
    assert read_pages([tmp_path / "train.txt"])[1].size == (100, 200)


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ([80, 20, 60, 30], r"box \[80, 20, 60, 30\] of word 2 \('Ada'\) is inverted"),
        ([60, 20, 180, 30], r"word 2 \('Ada'\) leaves the 100 x 200 page"),
        ([-9, 20, 80, 30], "leaves the"),
        ([60, 20, 80], r"word 2 \('Ada'\) has \[60, 20, 80\] for a box"),
        ([60, 20, 80, float("nan")], "for a box"),
        (None, "has None for a box"),
    ],
)
def test_a_wrong_box_is_named(box, message, tmp_path):
    with pytest.raises(InputError, match=f"page.json: .*{message}"):
        read(tmp_path, PLAIN | {"words": [WORDS[0], {"text": "Ada", "box": box}]})


def test_boxes_are_repaired_on_request(tmp_path, caplog):
    content = PLAIN | {"words": [{"text": "Ada", "box": [180, 30, 60, 20]}]}
    assert read(tmp_path, content, repair=True)[0].boxes.tolist() == [[60, 20, 100, 30]]
    assert "word 1 ('Ada') is inverted" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no pages"),
        ('{"words": [', "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ({"text": "Ada"}, 'has no list "words"'),
        ({"words": ["a"]}, "its words have no boxes"),
        ({"words": ["a"], "boxes": []}, "1 words but 0 boxes"),
        ({"words": [{"box": BOXES[0]}]}, "word 1 is None, which is not text"),
        (PLAIN | {"height": 0}, "the page's size is"),
        ({"form": FIELDS[:1]}, r"field 1 has the link \[4, 7\]"),
        ({"form": FIELDS * 2}, "two fields have the id 4"),
        ({"form": [3]}, "field 1 has no text"),
        ("a.jpg\t[]\nb.jpg", ":2: not a row of a PaddleOCR label file"),
    ],
)
def test_a_wrong_file_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_page_has_a_limit():
    with pytest.raises(InputError, match="over the limit"):
        Page.of(["a"] * (MAX_WORDS + 1), [])


def test_subfolders_name_classes(tmp_path):
    read(tmp_path, PLAIN, "memo/a.json")
    read(tmp_path, PLAIN | {"label": "letter"}, "memo/b.json")
    (tmp_path / "memo" / "._a.json").write_bytes(b"\0")
    assert [page.label for page in read_pages([tmp_path])] == ["memo", "letter"]


def write_pdf(path, page_keys, matrix, shown="(Total due) Tj", *, root="", font=""):
    text = f"BT /F 20 Tf {matrix} Tm {shown} ET"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{root}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R{page_keys}/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        f"<</Length {len(text)}>>\nstream\n{text}\nendstream",
        font or "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    content, table = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(content):010} 00000 n \n"
        content += f"{number} 0 obj\n{body}\nendobj\n"
    path.write_text(
        f"{content}{table}trailer<</Size 6/Root 1 0 R>>\nstartxref\n{len(content)}\n%%EOF"
    )
    return path


@pytest.mark.parametrize("boxes", ["0 0 400 500]", "20 30 400 500]/CropBox[50 70 390 440]"])
@pytest.mark.parametrize(
    ("turn", "matrix"), [(0, "1 0 0 1"), (90, "0 1 -1 0"), (180, "-1 0 0 -1"), (270, "0 -1 1 0")]
)
def test_a_pdfs_boxes_lie_where_another_renderer_puts_the_ink(boxes, turn, matrix, tmp_path):
    file = write_pdf(tmp_path / "a.PDF", f"/MediaBox[{boxes}/Rotate {turn}", f"{matrix} 200 300")
    sheets = read_sheets(file)
    page, picture = next(sheets)
    assert page.words == ("Total", "due")
    photo = picture()
    rows, columns = np.nonzero(photo.pixels[..., 0] < 128)
    ink = (
        np.array([columns.min(), rows.min(), columns.max(), rows.max()])
        * page.size[0]
        / photo.width
    )
    np.testing.assert_allclose([*page.boxes[0, :2], *page.boxes[1, 2:]], ink, atol=6)


def test_scans_are_read_by_ocr_in_their_own_units(tmp_path, monkeypatch):
    scan = Image.new("RGB", (800, 736), "white")
    pen = ImageDraw.Draw(scan)
    pen.text((100, 200), "Total due", "black", ImageFont.load_default(40))
    scan.save(
        tmp_path / "fax.tiff", save_all=True, append_images=[Image.new("RGB", scan.size, "white")]
    )
    scan.save(tmp_path / "fax.pdf", resolution=144)
    monkeypatch.setattr("ernie_vil.lilt.formats.page_files._RENDERED_SIDE", 800)
    in_pdf, first, blank = read_pages([tmp_path])
    assert first.words == in_pdf.words == ("Total", "due") and blank.words == ()
    np.testing.assert_allclose(first.boxes[0], [100, 208, 195, 242], atol=14)
    np.testing.assert_allclose(in_pdf.boxes * 2, first.boxes, atol=5)


def test_what_was_typed_into_a_pdfs_fields_is_read(tmp_path):
    field = "<</Subtype/Widget/FT/Tx/F 4/T(sum)/V(12 euros)/DA(/F 20 Tf)/Rect[200 295 380 320]>>"
    root = "/AcroForm<</Fields[]/DR<</Font<</F 5 0 R>>>>>>"
    keys = f"/MediaBox[0 0 400 500]/Annots[{field}]"
    [page] = read_pages([write_pdf(tmp_path / "a.pdf", keys, "1 0 0 1 100 300", root=root)])
    assert sorted(page.words) == ["12", "Total", "due", "euros"] and page.size == (400, 500)
    np.testing.assert_allclose(page.boxes[page.words.index("12")], [200, 183, 222, 203], atol=5)


def pdf_words(folder, shown, font=""):
    file = write_pdf(folder / "a.pdf", "/MediaBox[0 0 400 500]", "1 0 0 1 9 300", shown, font=font)
    return read_pages([file])[0].words


def test_a_line_to_write_on_stays_out_of_the_words(tmp_path):
    assert pdf_words(tmp_path, "(Name: __________) Tj 70 1 Td (Ada_K) Tj") == ("Name:", "Ada_K")


def test_a_pdfs_right_to_left_words_are_not_spelled_backwards(tmp_path):
    font = (
        "<</Type/Font/Subtype/Type1/BaseFont/Own/FirstChar 97/Widths[500 500 500 500 500]"
        "/FontDescriptor<</FontBBox[0 0 1000 1000]>>"
        "/Encoding<</Differences[97/uni05E9/uni05DC/uni05D2/one/two]>>>>"
    )
    assert pdf_words(tmp_path, "(decba) Tj", font) == ("\u05e9\u05dc\u05d212",)


def test_a_pdf_whose_font_names_no_characters_goes_to_ocr(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "ernie_vil.lilt.formats.page_files.recognise", lambda *_: Page.of(["seen"], BOXES[:1])
    )
    assert pdf_words(tmp_path, "<010203> Tj") == ("seen",)


def test_text_printed_twice_to_look_bold_is_read_once(tmp_path):
    assert pdf_words(tmp_path, "(Total) Tj 0.3 0.3 Td (Total) Tj") == ("Total",)


def test_a_lines_words_keep_their_widths_in_any_units(tmp_path):
    line = {"text": "a of the b", "box": [0.1, 0.1, 0.13, 0.11]}
    [page] = read(tmp_path, {"width": 1, "height": 1, "form": [line]})
    np.testing.assert_allclose(page.boxes[:, 2] - page.boxes[:, 0], [0.003, 0.006, 0.009, 0.003])


def test_a_damaged_pdf_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"a\.pdf: cannot read its pages"):
        read(tmp_path, "%PDF-1.4 and no more", "a.pdf")
    monkeypatch.setitem(sys.modules, "pdfplumber", None)
    with pytest.raises(InputError, match=r'pip install "\.\[pdf\]"'):
        read_pages([tmp_path / "a.pdf"])


@pytest.mark.shared
def test_the_real_forms_are_all_read():
    pages = read_pages([SHARED / "data/funsd/training_data"])
    assert len(pages) == 149 and all(page.size_is_known for page in pages)
    assert sum(len(page.words) for page in pages) == 22_512 - 624  # less the empty ones
    pages = read_pages([SHARED / "data/xfund-zh/train.json"])
    assert sum(len(page.entities) for page in pages) == 4641 + 3692 + 229
