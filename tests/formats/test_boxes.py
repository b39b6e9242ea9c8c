import json

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.boxes import read_boxes
from tests.support import SHARED

CORNERS = [[10, 20, 40, 60], [1.5, 2, 4.5, 6]]
SIZED = [[10, 20, 30, 40], [1.5, 2, 3, 4]]
FRAME = {"width": 640, "height": 480}


def read(tmp_path, text):
    (tmp_path / "boxes").write_text(text)
    return plain(read_boxes(tmp_path / "boxes"))


def plain(found):
    return {name: (boxes.corners.tolist(), boxes.frame) for name, boxes in found.items()}


@pytest.mark.parametrize(
    "text",
    [
        "image,x1,y1,x2,y2\n7,10,20,40,60\n7,1.5,2,4.5,6\n",
        "\ufeffMy boxes\r\nFilename;XMin;YMin;XMax;YMax\r\n7;10;20;40;60\r\n\r\n7;1,5;2;4,5;6",
        "image,x,y,w,h\n7,10,20,30,40\n7,1.5,2,3,4\n",
        "image,x,y,width,height\n7,10,20,30,40\n7,1.5,2,3,4\n",
        f'image,boxes\n7,"{CORNERS}"\n',
        json.dumps({"image": "7", "boxes": CORNERS}),
        json.dumps([{"det_id": n, "image_id": 7, "box": box} for n, box in enumerate(SIZED)]),
    ],
)
def test_forms_of_one_file(tmp_path, text):
    assert read(tmp_path, text) == {"7": (CORNERS, None)}


def test_expressions_that_share_a_box_give_it_once(tmp_path):
    rows = [{"image_id": 7, "bbox": SIZED[index], **FRAME} for index in (0, 0, 1, 0)]
    assert read(tmp_path, "\n".join(map(json.dumps, rows))) == {"7": (CORNERS, (640, 480))}


@pytest.mark.parametrize("indent", [None, 2])
def test_coco_instances(tmp_path, indent):
    images = [{"id": number, "file_name": f"{number}.jpg", **FRAME} for number in (7, 8)]
    annotations = [{"image_id": 7, "bbox": box} for box in SIZED]
    text = json.dumps({"info": {}, "images": images, "annotations": annotations}, indent=indent)
    assert read(tmp_path, text) == {"7.jpg": (CORNERS, (640, 480))}


def test_vcr_keeps_repeats_because_sentences_point_at_positions(tmp_path):
    (tmp_path / "film").mkdir()
    (tmp_path / "film/a.1@0.jpg").touch()
    metadata = {"boxes": [[*box, 0.99] for box in CORNERS * 2], "segms": [], **FRAME}
    (tmp_path / "film/a.1@0.json").write_text(json.dumps(metadata))
    assert plain(read_boxes(tmp_path)) == {"film/a.1@0.jpg": (CORNERS * 2, (640, 480))}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,x1,y1,x2,y2\n", "holds no boxes"),
        ("image,label\na,dog\n", ":2: the row has no box"),
        ("image,x1,y1,x2,y2\na,50,50,10,10\n", ":2: a box of a ends before it starts"),
        ("image,x1,y1,x2,y2\na,1,2,nan,4\n", ":2: cannot read 'nan' in x2"),
        ("image,x1,y1,x2,y2\na,0.1,0.2,0.5,1\n", "shares of the photo"),
        ("image,bbox,width,height\na,1 2 3 4,3,4\na,1 2 5 6,5,6\n", ":3: a has another width"),
        ('{"image": "a", "boxes": [1, 2, 3, 4]}', ":1: boxes is not a list of boxes"),
        ("image,boxes\na,1 2 3 4 0.9\n", ":2: boxes is not a list of boxes"),
        ('{"images": [], "annotations": [{"image_id": 1}]}', "image 1 is not among"),
    ],
)
def test_mistakes_name_their_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.shared
def test_official_coco_instances():
    path = SHARED / "data/coco-50/instances_val2017.json"
    annotations = json.loads(path.read_text())["annotations"]
    assert sum(len(boxes.corners) for boxes in read_boxes(path).values()) == len(annotations)
