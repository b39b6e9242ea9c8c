"""The manual's route from pretraining to the four benchmarks, command by command."""

import csv
import json
import pickle
import re
import shlex
from pathlib import Path

from tests.app.support import command
from tests.support import REFERENCE, ROOT, run
from tests.vision.support import TINY_OPTIONS, save_photos

CAPTIONS = ["a dog on a table", "a red ball", "a man near a dog", "two people"]
BOXES = [[2, 3, 20, 25], [25, 5, 30, 30]]
FRAME = {"width": 60, "height": 40}
ONE_STEP = ["train.steps=1", "train.batch_size=2", "train.workers=0"]
TINY_START = ["model.config=tiny", "model.text_encoder=null"]


def save(name, value):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(value))


def write_corpora():
    """Of 1,000 photos the recipe holds out one. Here it is told to hold out one of four."""
    for seed, name in (100, "cc3m"), (110, "sbu"):
        folder = save_photos(Path("data", name, "00000"), [f"{n:09}.jpg" for n in range(4)], seed)
        for number, caption in enumerate(CAPTIONS):
            (folder / f"{number:09}.txt").write_text(caption)
    recipe = (ROOT / "conf/pretrain/base.yaml").read_text()
    Path("conf/pretrain").mkdir(parents=True)
    Path("conf/pretrain/base.yaml").write_text(recipe.replace("0.999", "0.5"))


def write_flickr():
    save_photos(Path("data/flickr30k/images"), [f"{n}.jpg" for n in range(6)], 200)
    photos = [
        {
            "filename": f"{n}.jpg",
            "split": split,
            "sentences": [{"raw": CAPTIONS[n % 4], "sentid": n}],
        }
        for n, split in enumerate(["train", "val", "test"] * 2)
    ]
    save("data/flickr30k/dataset_flickr30k.json", {"images": photos})


def write_vqa():
    for part, numbers in ("train2014", [1, 2, 3]), ("val2014", [4]), ("test2015", [5]):
        names = [f"COCO_{part}_{number:012}.jpg" for number in numbers]
        save_photos(Path("data/coco", part), names, 300 + numbers[0])
        rows = [{"image_id": n, "question_id": n * 1000, "question": "Is it?"} for n in numbers]
        save(f"data/vqa/v2_OpenEnded_mscoco_{part}_questions.json", {"questions": rows})
        labels = {
            "question_type": "is",
            "answer_type": "yes/no",
            "answers": [{"answer": "no"}] * 10,
        }
        if part != "test2015":
            annotations = [row | labels for row in rows]
            save(f"data/vqa/v2_mscoco_{part}_annotations.json", {"annotations": annotations})
    save_photos(Path("data/visual_genome/images/VG_100K"), ["1.jpg"], 310)
    asked = {"image_id": 1, "qa_id": 7, "question": "Is it?", "answer": "No."}
    save("data/visual_genome/question_answers.json", [{"id": 1, "qas": [asked]}])


def write_refcoco():
    images = [{"id": n, "file_name": f"COCO_train2014_{n:012}.jpg", **FRAME} for n in (1, 2, 3)]
    objects = [{"id": n, "image_id": n, "bbox": BOXES[0]} for n in (1, 2, 3)]
    save("data/refcoco_plus/instances.json", {"images": images, "annotations": objects})
    detections = [{"det_id": 0, "image_id": n, "box": box} for n in (1, 2, 3) for box in BOXES]
    save("data/refcoco_plus/res101_coco_minus_refer_notime_dets.json", detections)
    refs = [
        {"ann_id": n, "image_id": n, "split": split, "sentences": [{"sent_id": n, "sent": "dog"}]}
        for n, split in enumerate(["train", "val", "testA"], 1)
    ]
    Path("data/refcoco_plus/refs(unc).p").write_bytes(pickle.dumps(refs))


def write_vcr():
    row = json.loads((REFERENCE / "data/vcr/val.jsonl").read_text().splitlines()[0])
    boxes = [[x, y, x + w, y + h, 0.9] for x, y, w, h in BOXES * 2]
    for seed, split in enumerate(["train", "val", "test"], 400):
        save_photos(Path("data/vcr/vcr1images"), [f"film/{split}.jpg"], seed)
        save(f"data/vcr/vcr1images/film/{split}.json", {"boxes": boxes, **FRAME})
        row |= {"annot_id": f"{split}-0", "img_id": f"{split}-0", "img_fn": f"film/{split}.jpg"}
        shown = {key: x for key, x in row.items() if split != "test" or not key.endswith("_label")}
        save(f"data/vcr/{split}.jsonl", shown)


def test_the_route_ends_in_four_result_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for write in write_corpora, write_flickr, write_vqa, write_refcoco, write_vcr:
        write()
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/submissions.md").read_text(), re.DOTALL)
    smaller = {
        "scripts/run_pretraining.sh": [
            *ONE_STEP,
            *TINY_START,
            f"model.vocab={REFERENCE}/model/vocab.txt",
        ],
        "run_finetuning.sh": ONE_STEP,
        "run_inference.sh": [],
    }
    for program, *words in map(shlex.split, "".join(blocks).replace("\\\n", "").splitlines()):
        if program == "ernie-vil":
            command(*words, *TINY_OPTIONS)
        else:
            run(program, ROOT / words[0], *words[1:], *smaller[words[0]])

    flickr = json.loads(Path("out/flickr.tsv.metrics.json").read_text())
    assert (flickr["mode"], flickr["photos"], "trained_on" in flickr) == ("exact", 2, False)
    assert json.loads(Path("out/vqa.json").read_text()) == [{"question_id": 5000, "answer": "no"}]
    assert json.loads(Path("out/refcoco.json.metrics.json").read_text())["covered"] == 100
    with open("out/vcr.submission.csv") as file:
        header, row = csv.reader(file)
    assert (len(header), row[0]) == (1 + 4 + 16, "test-0")
    assert Path("runs/pretrain_base/validation.jsonl").exists()
