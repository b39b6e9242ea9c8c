import json
import pickle

import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.inline_rows import REFER_ROW, InlineRegions
from ernie_vil.formats.refer import read_boxes, read_expressions, write_boxes

BOX = (10, 20, 40.5, 60)


def read(tmp_path, content):
    (tmp_path / "rows").write_bytes(content.encode())
    return list(read_expressions(tmp_path / "rows"))


@pytest.mark.parametrize(
    "content",
    [
        '{"image_id": 7, "expression": "=dog", "bbox": [10, 20, 30.5, 40], '
        '"width": 64, "height": 80}',
        'image,expression,bbox,width,height\n7,=dog,"[10, 20, 30.5, 40]",64,80\n',
        "Dogs\r\nImage;Phrase;X;Y;W;H;Width;Height\r\n\r\n7;=dog;10;20;30,5;40;64;80\r\n",
        "image\ttext\tx_min\ty_min\tx_max\ty_max\twidth\theight\n7\t=dog\t10\t20\t40.5\t60\t64\t80",
    ],
)
def test_a_users_expressions(tmp_path, content):
    (e,) = read(tmp_path, content)
    assert (e.expression_id, e.image, e.text, e.box, e.size) == ("0", "7", "=dog", BOX, (64, 80))


@pytest.mark.parametrize(
    ("columns", "values", "message"),
    [
        ("bbox,width,height", "40 40 60 70,64,80", "leaves the 64 x 80 photo"),
        ("bbox", "0.1 0.2 0.5 0.5", "looks like fractions"),
        ("bbox_xyxy", "30 20 10 40", "no area"),
        ("box", "1 2 3 4", "corners or sides"),
        ("x,y,width,height", "1,2,3,4", "no w"),
        ("bbox,width", "1 2 3 4,64", "height is empty"),
    ],
)
def test_doubtful_boxes_are_refused(tmp_path, columns, values, message):
    with pytest.raises(InputError, match=f":2: .*{message}"):
        read(tmp_path, f"image,expression,{columns}\n7,dog,{values}\n")


def test_refcocos_own_files(tmp_path):
    refs = [
        {"ann_id": ann, "image_id": 7, "split": split, "file_name": "wrong.jpg", "sentences": said}
        for ann, split, said in [
            (
                1,
                "testA",
                [{"sent_id": 4, "sent": "dog", "raw": "DOG"}, {"sent_id": 5, "sent": "x"}],
            ),
            (2, "testB", [{"sent_id": 6, "sent": "cat"}]),
        ]
    ]
    photo = {"id": 7, "file_name": "COCO_train2014_000000000007.jpg", "width": 64, "height": 80}
    objects = [{"id": 1, "bbox": [10, 20, 30.5, 40], "segmentation": [[1, 2]]}]
    path = tmp_path / "refs(unc).p"
    path.write_bytes(pickle.dumps(refs, 0))
    with pytest.raises(InputError, match=r"instances\.json: no such file"):
        list(read_expressions(path))
    (tmp_path / "instances.json").write_text(
        json.dumps({"images": [photo], "annotations": objects})
    )
    found = read_expressions(path, split="test_A")
    assert [(e.expression_id, e.image, e.text, e.box, e.size) for e in found] == [
        ("4", "7", "dog", BOX, (64, 80)),
        ("5", "7", "x", BOX, (64, 80)),
    ]
    with pytest.raises(InputError, match="its object 2 is not in"):
        list(read_expressions(path, split="testB"))


def test_the_originals_rows(reference):
    path = reference / "conf/refcoco_plus/val.filelist"
    e = list(read_expressions(path))[1]
    assert (e.text, e.size, e.box) == ("blue dog", (618, 349), (149, 142.4, 238.9, 184.4))
    assert e.detected == 2 and e.overlaps.tolist() == pytest.approx([0, 0, 0.8893])
    regions = InlineRegions(path, REFER_ROW).read(int(e.image))
    np.testing.assert_array_equal(regions.boxes, e.candidates)


@pytest.mark.parametrize("name", ["out.json", "out.jsonl", "out.csv"])
def test_result_files(tmp_path, name):
    expressions = read(tmp_path, "id,image,expression\n5,a,=dog\n-b,a,cat\n")
    write_boxes(tmp_path / name, expressions, [BOX, (0, 0, 1, 1)])
    assert read_boxes(tmp_path / name, ["-b", "5"]) == [(0, 0, 1, 1), BOX]
    assert ("'=dog" in (tmp_path / name).read_text()) == name.endswith("csv")
    with pytest.raises(InputError, match=r"1 missing \(6\)"):
        read_boxes(tmp_path / name, ["-b", "5", "6"])
