import json
import shutil
from pathlib import Path

import pytest

from ernie_vil import Index, InputError
from ernie_vil.app.own_photos import train_on_photos
from ernie_vil.core.settings import read_yaml
from ernie_vil.formats.id_lists import read_ids
from tests.app.support import command, write_model
from tests.support import REFERENCE
from tests.vision.support import TINY, save_photos

NAMES = [f"{folder}/{number}, é.png" for folder in "ab" for number in range(10)]
SHORT = ["train.steps=2", "train.workers=0"]
OFFLINE = [
    *(f"extract:{key}={value}" for key, value in TINY.items()),
    "align:model.config=tiny",
    "align:model.text_encoder=null",
    f"align:model.vocab={REFERENCE / 'model' / 'vocab.txt'}",
    *SHORT,
]


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_photos(Path("photos"), NAMES)
    write_captions(NAMES)


def write_captions(names):
    rows = [f'"{name}",a {colour} dog on a bench\n' for name in names for colour in ("red", "wet")]
    Path("captions.csv").write_text("image,caption\n" + "".join(rows))


def train(overrides=OFFLINE, **options):
    return train_on_photos(Path("photos"), Path("captions.csv"), Path("out"), overrides, **options)


def test_photos_and_captions_become_a_model_with_its_recall(caplog):
    shutil.copytree("photos/a", "photos/copies")
    Path("photos/broken.jpg").write_bytes(b"text")
    copies = [name.replace("a/", "copies/") for name in NAMES[:10]]
    write_captions([*NAMES, *copies, "broken.jpg"])
    arguments = "train-photos", "photos", "captions.csv", "--out", "out", "--held-out", 8, *OFFLINE
    metrics = json.loads("".join(command(*arguments, "retrieval:train.steps=3")))
    assert metrics == json.loads(Path("out/metrics.json").read_text())
    assert "left out 1 of its 31 photos" in caplog.text

    trained, held = (set(read_ids(Path(f"out/{split}.jsonl"))) for split in ("train", "dev"))
    assert not trained & held and trained | held == {*NAMES, *copies}
    assert held & set(copies) and len(held & set(NAMES)) == 8
    assert all((a in held) == (b in held) for a, b in zip(NAMES, copies, strict=False))
    assert (metrics["photos"], metrics["captions"]) == (len(held), 2 * len(held))
    assert Path("out/pretrain/step_2").is_dir() and Path("out/retrieval/step_3").is_dir()
    assert read_yaml(Path("out/align/settings.yaml"))["train"]["batch_size"] == 16
    assert len(Index.build("index", "out/features.h5", metrics["model"]).search("a dog")) == 10

    weights = Path("out/retrieval/step_3/model.safetensors").stat()
    assert json.loads("".join(command(*arguments, "retrieval:train.steps=3"))) == metrics
    assert Path("out/retrieval/step_3/model.safetensors").stat().st_mtime_ns == weights.st_mtime_ns
    with pytest.raises(InputError, match="others held out"):
        train(held_out=4)
    assert set(read_ids(Path("out/dev.jsonl"))) == held


def test_training_goes_on_from_a_model_with_its_extractor():
    metrics = train(SHORT, init=write_model(Path("start")))
    assert metrics["photos"] == 4 and metrics["image_retrieval_by_chance"]["r1"] == 25
    assert metrics["features"]["extractor"]["size"] == TINY["size"]
    assert not Path("out/align").exists()


@pytest.mark.parametrize(
    ("names", "overrides", "message"),
    [
        ([*NAMES, "x.png", "y.png"], [], r"2 of its 22 photos that are missing.*x\.png"),
        (["1, é.png", *NAMES], [], "ambiguous"),
        (NAMES[:9], [], "only 9 different photos"),
        (NAMES, ["pretrian:train.steps=1"], "Did you mean pretrain"),
        (NAMES, ["retrieval:train.step=1"], r"unknown setting train\.step"),
        (NAMES, ["train.output=x"], "set by this command"),
    ],
)
def test_mistakes_are_found_before_any_long_work(names, overrides, message):
    write_captions(names)
    with pytest.raises(InputError, match=message):
        train([*OFFLINE, *overrides])
    assert not Path("out").exists()
