import re
from pathlib import Path

import pytest

import ernie_vil
from ernie_vil.app import ready
from ernie_vil.vision.collection import extract_photos
from tests.app.support import write_model
from tests.support import ROOT
from tests.vision.support import save_photos


@pytest.mark.parametrize(
    ("page", "printed"), [("api.md", "['dog', 'bench']"), ("search.md", "2.jpg")]
)
def test_the_python_examples_run(page, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    photos, run = save_photos(Path("photos"), ["1.jpg", "2.jpg"]), Path("runs/mine")
    Path("captions.csv").write_text("image,caption\n1.jpg,a dog\n")
    monkeypatch.setattr(ready, "FOLDER", write_model(run / "pretrain").absolute())
    model = ernie_vil.load(write_model(run / "retrieval", ["match", "contrast"]))
    extract_photos(photos, run / "features.h5", model.reader.extractor)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    exec("".join(examples), {})
    assert printed in capsys.readouterr().out
