"""The first and the last step of scripts/train_ready.sh."""

from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
import safetensors.numpy

from ernie_vil.cli.main import run
from ernie_vil.core.files import atomic_path, write_text
from ernie_vil.core.model_folder import WEIGHTS
from ernie_vil.data.training_record import TrainingRecord
from ernie_vil.formats.id_lists import read_ids
from ernie_vil.formats.refer import read_expressions
from ernie_vil.formats.vqa import read_questions
from ernie_vil.model.building import load_model
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.saved import save_description

PARTS = ("vqa", "refcoco")
SPLITS = ("train", "val")


@click.group(help=__doc__)
def ready_model() -> None: ...


@ready_model.command()
@click.argument("flickr", type=Path)
@click.argument("coco", type=Path)
@click.argument("out", type=Path)
@click.argument("photos", type=click.IntRange(1))
def prepare(flickr: Path, coco: Path, out: Path, photos: int) -> None:
    """Link each stage's photos into a folder of its own, so that no other is extracted."""
    train = list(read_ids(flickr / "Flickr_8k.trainImages.txt"))[:photos]
    write_text(out / "flickr8k/photos.txt", "".join(f"{name}\n" for name in train))
    _link(flickr, ["Flickr8k.token.txt"], out / "flickr8k")
    _link(flickr / "images", train, out / "photos/flickr8k-train")
    _link(
        flickr / "images", read_ids(flickr / "Flickr_8k.devImages.txt"), out / "photos/flickr8k-dev"
    )
    asked = (x.image for s in SPLITS for x in read_questions(coco / f"vqa_{s}_questions.json"))
    pointed = (x.image for s in SPLITS for x in read_expressions(coco / f"refer_{s}.jsonl"))
    for name, numbers in {"vqa": asked, "referring": pointed}.items():
        files = {f"COCO_train2014_{int(str(number)):012}.jpg" for number in numbers}
        _link(coco / "images", files, out / "photos" / name)


@ready_model.command()
@click.argument("out", type=Path)
def assemble(out: Path) -> None:
    """Write OUT/ready: the pretrained model, with the two fine-tuned ones inside it, in float16."""
    model = load_model(out / "pretrain")
    for head in {"regions", *PARTS} & set(model.heads):
        del model.heads[head]
    model.answers, model.parts = None, {part: out / part for part in PARTS}
    record = TrainingRecord()
    with atomic_path(out / "ready") as folder:
        _write(model, folder)
        for part in PARTS:
            _write(load_model(out / part), folder / part)
            record = record.adding(TrainingRecord.read(out / part).kinds)
        record.write(folder)


def _write(model: ErnieVil, folder: Path) -> None:
    folder.mkdir()
    arrays = {name: values.numpy().astype(np.float16) for name, values in model.named_parameters()}
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(arrays))
    save_description(model, folder)


def _link(source: Path, names: Iterable[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(source / name)


if __name__ == "__main__":
    run(ready_model)
