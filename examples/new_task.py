"""A new task in one file: give a text about a photo one of several labels, as in entailment.

    python examples/new_task.py MODEL FEATURES.h5 train.csv dev.csv --out runs/mine [key=value ...]

The tables have the columns image, text and label. The package's trainer brings checkpoints,
resuming, accumulation and logs; settings are those of a recipe's `train` group, such as steps=500.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

import ernie_vil
import ernie_vil.nn  # before Paddle: it sets threads and BLAS for full speed on a CPU

# isort: split
import paddle
import paddle.nn.functional as F

from ernie_vil.cli.main import run
from ernie_vil.core.files import file_digest, write_json
from ernie_vil.core.settings import validate, with_overrides
from ernie_vil.data.epochs import Draw, Epochs
from ernie_vil.data.packing import PackedBatch
from ernie_vil.engine import trainer
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.engine.task import Batch, Peers, Task, Validation
from ernie_vil.formats.tables import read_table
from ernie_vil.formats.weights import read_safetensors
from ernie_vil.nn.weights import load_weights, write_safetensors
from ernie_vil.tasks.predicting import predict_all

COLUMNS = {"image": (), "text": (), "label": ()}
WEIGHTS = "classifier.safetensors"
Inputs = tuple[PackedBatch, np.ndarray]


class Classifier(paddle.nn.Layer):
    def __init__(self, model: ernie_vil.Model, labels: int) -> None:
        super().__init__()
        self.encoder = model.encoder
        self.head = paddle.nn.Linear(self.encoder.config.co_hidden_size, labels)

    def forward(self, batch: PackedBatch) -> paddle.Tensor:
        # "first" computes the last layer for [CLS] and the whole image only; "all" is every slot.
        return self.head(self.encoder.fuse(self.encoder(batch, "first", "first")))


class Classification(Task[Draw, Inputs]):
    loss_names = ("label",)

    def __init__(
        self, model: ernie_vil.Model, train: Path, dev: Path, settings: TrainSettings
    ) -> None:
        self.pack, self.digest = model.batch, file_digest(train)
        self.train_rows, self.dev_rows = read_rows(train), read_rows(dev)
        self.labels = sorted({label for _, _, label in self.train_rows})
        self.epochs = Epochs(len(self.train_rows), settings.batch_size, settings.seed)
        paddle.seed(settings.seed)
        self.model = Classifier(model, len(self.labels))

    def plan(self, step: int) -> Sequence[Draw]:
        return self.epochs.at(step)

    def collate(self, examples: Sequence[Draw]) -> Batch[Inputs]:
        images, texts, labels = zip(*(self.train_rows[e.item] for e in examples), strict=True)
        targets = np.array([self.labels.index(label) for label in labels])
        return Batch((self.pack(texts, images), targets), {"label": len(texts)}, len(texts))

    def losses(self, inputs: Inputs, peers: Peers) -> dict[str, paddle.Tensor]:
        logits, targets = self.model(inputs[0]), paddle.to_tensor(inputs[1])
        return {"label": F.cross_entropy(logits, targets, reduction="sum")}

    def validate(self) -> Validation:
        images, texts, labels = zip(*self.dev_rows, strict=True)
        chosen = predict_all(
            len(labels),
            lambda rows: self.pack([texts[i] for i in rows], [images[i] for i in rows]),
            lambda batch: self.model(batch).argmax(1).tolist(),
        )
        accuracy = 100 * float(np.mean(np.array(self.labels)[chosen] == np.array(labels)))
        return Validation(accuracy, {"accuracy": accuracy})

    def save(self, folder: Path) -> None:
        write_safetensors(self.model, folder / WEIGHTS)
        write_json(folder / "labels.json", self.labels)

    def restore(self, folder: Path) -> None:
        load_weights(self.model, read_safetensors(folder / WEIGHTS), folder / WEIGHTS)

    def identity(self) -> dict[str, str]:
        return {"training data": self.digest}


def read_rows(path: Path) -> list[tuple[str, ...]]:
    return [tuple(map(row.text, COLUMNS)) for row in read_table(path, COLUMNS)]


@click.command(help=__doc__)
@click.argument(
    "paths", nargs=4, type=click.Path(path_type=Path), metavar="MODEL FEATURES TRAIN DEV"
)
@click.argument("overrides", nargs=-1)
@click.option("--out", required=True, help="The run folder.")
def main(paths: tuple[Path, ...], overrides: tuple[str, ...], out: str) -> None:
    folder, features, train, dev = paths
    defaults = {"output": out, "steps": 1000, "warmup_steps": 10}
    settings = validate(TrainSettings, with_overrides(defaults, overrides), None)
    task = Classification(ernie_vil.load(folder, features=features), train, dev, settings)
    recipe = {"model": str(folder), "train": settings.model_dump(mode="json")}
    task.restore(trainer.train(task, settings, recipe))
    task.model.eval()
    click.echo(json.dumps(task.validate().metrics))


if __name__ == "__main__":
    run(main)
