import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ernie_vil
from ernie_vil import Index, InputError
from ernie_vil.app import own_photos
from ernie_vil.app.own_photos import train_on_photos
from ernie_vil.core.settings import read_yaml
from ernie_vil.data.store_reader import Store
from ernie_vil.formats.id_lists import read_ids
from tests.app.support import command, write_model
from tests.support import REFERENCE
from tests.towers.support import TOWERS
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
    table = command(*arguments, "retrieval:train.steps=3")
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert table[3].split() == ["After", *(f"{x:.1f}" for x in metrics["image_retrieval"].values())]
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
    assert command(*arguments, "retrieval:train.steps=3") == table
    assert Path("out/retrieval/step_3/model.safetensors").stat().st_mtime_ns == weights.st_mtime_ns
    with pytest.raises(InputError, match="others held out"):
        train(held_out=4)
    assert set(read_ids(Path("out/dev.jsonl"))) == held


def test_training_goes_on_from_a_model_with_its_extractor():
    metrics = train(SHORT, init=write_model(Path("start")))
    assert metrics["photos"] == 4 and metrics["image_retrieval_by_chance"]["r1"] == 5
    assert metrics["features"]["extractor"]["size"] == TINY["size"]
    assert not Path("out/align").exists()


def test_photos_that_the_start_has_seen_are_not_held_out_under_any_name():
    write_captions(NAMES[:12])
    train()
    seen = set(read_ids(Path("out/train.jsonl")))
    Path("out").rename("first")
    Path("photos/a").rename("photos/renamed")
    write_captions([name.replace("a/", "renamed/") for name in NAMES])
    train(SHORT, init=Path("first/retrieval"))
    aside = {name for split in ("dev", "choose") for name in read_ids(Path(f"out/{split}.jsonl"))}
    assert len(aside) == 6 and not seen & {name.replace("renamed/", "a/") for name in aside}


@pytest.mark.parametrize("chosen", ["start", "align"])
def test_on_towers_the_chosen_model_is_handed_back_with_an_index(chosen, monkeypatch):
    monkeypatch.setattr(own_photos, "clearly_best", lambda ranks: chosen)
    metrics = train([f"extract:encoder={TOWERS}", *SHORT])
    splits = [set(read_ids(Path(f"out/{split}.jsonl"))) for split in ("train", "choose", "dev")]
    assert sorted(name for split in splits for name in split) == sorted(NAMES)
    assert metrics["ranked_among"] == len(NAMES)
    scores = [
        ernie_vil.load(model).score("a red dog", Path("photos", NAMES[0]))
        for model in ("out/retrieval", TOWERS if chosen == "start" else "out/align")
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)
    assert train([f"extract:encoder={TOWERS}", *SHORT]) == metrics
    save_photos(Path("photos"), ["later.png"], first_seed=99)
    assert "1 photos added, 0 removed" in command("index", "--out", "out/index")[0]
    assert len(Index("out/index")) == len(NAMES) + 1 and len(Store(Path("out/features.h5"))) == 20


def test_a_gain_must_stand_out_from_noise():
    photos, start = np.arange(20).repeat(2), np.full(40, 2)
    lucky, better = np.r_[1, 1, 1, 1, 9, 9, start[6:]], np.r_[np.ones(20), start[20:]]
    ranks = {"start": (start, photos), "lucky": (lucky, photos)}
    assert own_photos.clearly_best(ranks) == "start"
    assert own_photos.clearly_best(ranks | {"better": (better, photos)}) == "better"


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
