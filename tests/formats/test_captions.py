import csv
import io
import json
import tarfile
import zlib

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.captions import caption_files, read_captions
from ernie_vil.formats.id_lists import read_ids
from ernie_vil.formats.photos import find_photos
from tests.support import SHARED

PAIRS = [("a.jpg", "A dog , wet ."), ("a.jpg", '" Sit " it says'), ("b.jpg", "A café")]
PHOTOS = [("a.jpg", [PAIRS[0][1], PAIRS[1][1]]), ("b.jpg", [PAIRS[2][1]])]


def lines(template):
    return "".join(template.format(n=n, image=i, text=t) + "\n" for n, (i, t) in enumerate(PAIRS))


def karpathy(splits):
    sentences = iter({"raw": text, "sentid": n} for n, (_, text) in enumerate(PAIRS))
    photos = [
        {
            "filename": name,
            "imgid": 9,
            "split": split,
            "sentences": [next(sentences) for _ in texts],
        }
        for (name, texts), split in zip(PHOTOS, splits, strict=True)
    ]
    return {"images": photos, "dataset": "flickr30k"}


COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b.jpg"}],
    "annotations": [
        {"id": n, "image_id": 1 + n // 2, "caption": text} for n, (_, text) in enumerate(PAIRS)
    ],
}
FILES = {
    "original": lines("{image}\t{n}\t{text}"),
    "token": lines("{image}#{n}\t{text}"),
    "two columns": lines("{image}\t{text}"),
    "flickr30k kaggle": "image_name| comment_number| comment\n" + lines("{image}| {n}| {text}"),
    "flickr8k kaggle": 'image,caption\na.jpg,"A dog , wet ."\n'
    'a.jpg,""" Sit "" it says"\nb.jpg,A café',
    "own tsv": "Caption\tPhoto\n" + lines("{text}\t{image}"),
    "own jsonl": "\n".join(json.dumps({"file_name": i, "text": t}) for i, t in PAIRS),
    "vilbert": "\n".join(json.dumps({"sentences": t, "id": 5, "img_path": i}) for i, t in PHOTOS),
    "karpathy": json.dumps(karpathy(["val", "val"])),
    "coco": json.dumps(COCO),
    "coco indented": json.dumps(COCO, indent=2),
}


def read(tmp_path, content, split=None):
    path = tmp_path / "captions"
    path.write_bytes(content.encode())
    return list(read_captions(path, split))


def pairs(captions):
    return [(caption.image, caption.text) for caption in captions]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("messy", [False, True])
def test_each_layout(tmp_path, name, messy):
    content = "\ufeff\r\n" + FILES[name].replace("\n", "\r\n\r\n") if messy else FILES[name]
    captions = read(tmp_path, content)
    assert pairs(captions) == PAIRS
    assert len({caption.sentence_id for caption in captions}) == 3


@pytest.mark.parametrize("name", ["original", "token", "flickr30k kaggle", "own tsv"])
def test_a_title_is_passed_over(tmp_path, name):
    assert pairs(read(tmp_path, "Captions of 2024\n" + FILES[name])) == PAIRS


def test_the_originals_filelist(reference):
    path = reference / "conf/flickr/dev.filelist"
    captions = list(read_captions(path))
    assert len(captions) == 8
    assert captions[2] == ("5", "2", "A blue bench behind the woman .", 3)
    assert [file.name for file in caption_files(path)] == ["dev.filelist", "flickr.dev.data"]


def test_kaggles_row_without_a_second_bar(tmp_path):
    content = "image_name| comment_number| comment\nx.jpg| 4   A cat naps .\ny.jpg| 0| On | off\n"
    assert [caption[:3] for caption in read(tmp_path, content)] == [
        ("x.jpg", "x.jpg#4", "A cat naps ."),
        ("y.jpg", "y.jpg#0", "On | off"),
    ]


def test_splits(tmp_path):
    content = json.dumps(karpathy(["restval", "test"]))
    assert pairs(read(tmp_path, content, "train")) == PAIRS[:2]
    assert pairs(read(tmp_path, content, "test")) == PAIRS[2:]
    with pytest.raises(InputError, match="no split dev\nChoose from: restval, test"):
        read(tmp_path, content, "dev")
    assert pairs(read(tmp_path, "image,caption,Split\na,x,Train\nb,y,VAL\n", "dev")) == [("b", "y")]


@pytest.mark.parametrize("name", [name for name in FILES if name != "karpathy"])
def test_a_file_without_splits_is_never_taken_whole_as_one(tmp_path, name):
    with pytest.raises(InputError, match="has no column split, so its test rows"):
        read(tmp_path, FILES[name], "test")


def test_rows_with_a_missing_or_mistyped_split_are_named(tmp_path, caplog):
    with pytest.raises(InputError, match=":2: no split, though other rows have one"):
        read(tmp_path, '{"image":"a","text":"x","split":"val"}\n{"image":"b","text":"y"}', "val")
    with caplog.at_level("INFO", "ernie_vil"):
        content = "image,caption,split\na,x,train\nb,y,train.\nc,z,trian\n"
        assert pairs(read(tmp_path, content, "train")) == [("a", "x"), ("b", "y")]
    assert "trian 1" in caplog.text


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("name", ["original", "token", "two columns"])
def test_a_layout_saved_again_by_a_spreadsheet(tmp_path, name, quoting):
    saved = io.StringIO()
    rows = [line.split("\t") for line in FILES[name].splitlines()]
    csv.writer(saved, "excel-tab", quoting=quoting).writerows(rows)
    assert pairs(read(tmp_path, saved.getvalue() + "\t\t\r\n")) == PAIRS


def test_ids_that_were_taken_for_numbers(tmp_path):
    for content in ("image_id,sentence_id,caption\n42.0,7.0,dog\n", "42.0\t7.0\tdog\n"):
        assert read(tmp_path, content)[0][:3] == ("42", "7", "dog")
    for name in ("3.91895E+05", "391,895"):
        with pytest.raises(InputError, match=r":2: the id 3.* has been reformatted as a number"):
            read(tmp_path, f"image;caption\n{name};dog\n")


def test_cocos_own_photos_go_by_number(tmp_path):
    document = {
        "images": [{"id": 42, "file_name": "COCO_val2014_000000000042.jpg"}],
        "annotations": [{"id": 7, "image_id": 42, "caption": "shoes\n"}],
    }
    assert read(tmp_path, json.dumps(document)) == [("42", "7", "shoes", 1)]


def test_conceptual_captions_drops_urls_that_share_an_id(tmp_path, caplog):
    first, second, alone = (f"http://x/{word}" for word in ("plumless", "buckeroo", "dog"))
    assert zlib.crc32(first.encode()) == zlib.crc32(second.encode())
    content = f"caption\turl\none\t{first}\na dog\t{alone}\ntwo\t{second}\nthe same dog\t{alone}\n"
    image = str(zlib.crc32(alone.encode()))
    assert pairs(read(tmp_path, content)) == [(image, "a dog"), (image, "the same dog")]
    assert "several URLs" in caplog.text


def test_img2dataset_folders_and_shards_name_photos_as_extraction_does(tmp_path):
    folder = tmp_path / "00000"
    folder.mkdir()
    for name, content in {"1.jpg": "", "1.txt": "a dog", "1.json": "{}", "2.jpg": ""}.items():
        (folder / name).write_text(content)
    with tarfile.open(tmp_path / "00001.tar", "w") as shard:
        shard.add(folder / "1.txt", "./3.txt")
        shard.add(folder / "1.jpg", "./3.jpg")
    found = pairs(read_captions(tmp_path))
    assert found == [("00000/1.jpg", "a dog"), ("00001.tar/3.jpg", "a dog")]
    assert {image for image, _ in found} < {photo.id for photo in find_photos(tmp_path)}
    assert pairs(read_captions(tmp_path / "00001.tar")) == found[1:]
    assert caption_files(tmp_path) == [folder / "1.txt", tmp_path / "00001.tar"]
    # Every start asks for these, so it must not read the headers of millions of members.
    (tmp_path / "00001.tar").write_bytes(b"not an archive")
    assert caption_files(tmp_path) == [folder / "1.txt", tmp_path / "00001.tar"]


def test_ids_that_restart_for_each_photo_are_made_unique(tmp_path):
    captions = read(tmp_path, "7\t0\ta\n7\t1\tb\n8\t0\tc\n")
    assert [caption.sentence_id for caption in captions] == ["0", "1", "8#0"]


def test_empty_captions_are_counted(tmp_path, caplog):
    assert pairs(read(tmp_path, "image,caption\na,\nb,dog\n")) == [("b", "dog")]
    assert "skipped 1 empty captions, of a" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("7\t0\ta\n7\t1\n", ":2: expected image_id<TAB>sentence_id<TAB>caption"),
        ("7\t0\n7\t1\ta\n", ":1: expected image_id<TAB>sentence_id<TAB>caption"),
        ("7\t0\ta\n7\t0\tb\n", ":2: the sentence id 0 of 7 is used twice"),
        ("image,caption,sent_id\na,x,\nb,y,0\n", ":3: some rows have a sentence id"),
        ("id\timage\tcaptoin\n0\t12.jpg\ta dog\n", "no header with the columns"),
        ("a.jpg#0\tdog\na.jpg#1\tdog\tnote\n", ":2: expected file.jpg#number"),
        ("image,caption\n", "holds no captions"),
        ("a.jpg,a dog\n", "no header with the columns image, caption"),
        ('{"images": [], "annotations": [{"bbox": []}]}', "without a caption"),
        ('{"images": [{"filename": "a"}]}', 'no list "sentences"'),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        "a 1.jpg\nb.jpg\n",
        "\ufeffa 1.jpg\r\n\r\nb.jpg \r\na 1.jpg",
        'a 1.jpg,\n,\n"b.jpg",\n',
        "Dev\nn;Image\n1;a 1.jpg\n2;b.jpg",
    ],
)
def test_id_lists(tmp_path, content):
    (tmp_path / "ids").write_bytes(content.encode())
    assert read_ids(tmp_path / "ids") == ["a 1.jpg", "b.jpg"]


@pytest.mark.parametrize("line", ["42,dog", "a.jpg;dog", "a.jpg#0\tdog", '"a","dog"', "4.2E+07"])
def test_a_list_of_something_other_than_names_is_refused(tmp_path, line):
    (tmp_path / "ids").write_text(f"1, é.png\n{line}\n")
    with pytest.raises(InputError, match=r"ids:2: (expected one image|the id)"):
        read_ids(tmp_path / "ids")


@pytest.mark.shared
def test_real_flickr8k():
    folder = SHARED / "data/flickr8k"
    dev = set(read_ids(folder / "Flickr_8k.devImages.txt"))
    assert sum(c.image in dev for c in read_captions(folder / "Flickr8k.token.txt")) == 5000
