import json
from pathlib import Path

import pytest

from ernie_vil import InputError
from ernie_vil.app.web.guard import Limits
from ernie_vil.app.web.library import Library
from tests.app.support import ANSWERS, command, write_model
from tests.vision.support import save_photos

NAMES = ["=1.jpg", "b/2.png"]


def test_an_int8_export_stands_in_for_its_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_photos(Path("photos"), NAMES)
    rows = "".join(f"{name},a dog {name},what?,no,=the dog,2,3,20,15\n" for name in NAMES)
    Path("rows.csv").write_text("image,caption,question,answer,expression,x,y,w,h\n" + rows)
    command("export", write_model(Path("model")), "--out", "int8", "--int8")
    model, photo = ["--model", "int8"], ["--photo", "photos/b/2.png"]

    command("index", "photos", *model, "--out", "index")
    found = map(json.loads, command("search", "index", "a dog", "--json"))
    assert sorted(hit["photo"] for hit in found) == NAMES
    assert {row.split("\t")[1] for row in command("ask", "what?", *model, *photo)} == set(ANSWERS)
    assert len(command("ground", "a dog", *model, *photo)[0].split()) == 5
    for task, out in {"retrieval": "scores.tsv", "vqa": "a.json", "refcoco": "boxes.csv"}.items():
        data = {"features": "index/index_features.h5", "splits": {"dev": "rows.csv"}}
        recipe = {"task": task, "data": data, "train": {"output": "out"}}
        Path("recipe.yaml").write_text(json.dumps(recipe))
        command("evaluate", "recipe.yaml", *model, "--split", "dev", "--out", out)
    assert "\t'=1.jpg\t" in Path("scores.tsv").read_text()
    assert ",'=1.jpg,'=the dog," in Path("boxes.csv").read_text()

    with pytest.raises(InputError, match="an export does not give its attention"):
        command("draw", "attention", "a dog", *model, *photo, "--out", "a.png")
    served = Library.open(Path("index"), [], Limits())
    assert (served.able("ask"), served.able("attention")) == (["int8"], [])
