import json
import sys

from ernie_vil.data.features import FeatureIdentity
from tests.app.support import write_model
from tests.support import ROOT, run
from tests.tasks.annotated import COLOURS, photo, write_store


def test_the_example_learns_a_label_that_only_the_photo_shows(tmp_path):
    write_store(tmp_path / "f.h5", [photo(number, [number % 4] * 4) for number in range(48)])
    write_model(tmp_path / "model", features=FeatureIdentity(feature_size=8))
    for name, numbers in (("train.csv", range(32)), ("dev.csv", range(32, 48))):
        rows = [f"{number},what color,{COLOURS[number % 4]}\n" for number in numbers]
        (tmp_path / name).write_text("image,text,label\n" + "".join(rows))
    example = ROOT / "examples" / "new_task.py"
    arguments = "model f.h5 train.csv dev.csv --out run steps=40 batch_size=8 learning_rate=0.002"
    result = run(sys.executable, example, *arguments.split(), cwd=tmp_path)
    assert json.loads(result.stdout) == {"accuracy": 100}
    assert json.loads((tmp_path / "run/best/labels.json").read_text()) == sorted(COLOURS)
