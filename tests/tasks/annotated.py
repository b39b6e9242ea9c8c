"""Generated photos and small recipes for the tests of VQA and referring expressions."""

import json
from pathlib import Path

import numpy as np
import yaml

from ernie_vil.core.settings import merged
from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.store import StoreWriter
from ernie_vil.formats.regions import Regions
from ernie_vil.tasks import workflows
from tests.support import REFERENCE

COLOURS = ("red", "blue", "striped", "wooden")
QUARTERS = np.array([[0, 0, 50, 50], [50, 0, 100, 50], [0, 50, 50, 100], [50, 50, 100, 100]], "f")


def photo(number, colours, boxes=QUARTERS, side=100):
    """A COCO photo whose features say each box's colour."""
    return Regions(
        image_id=f"COCO_train2014_{number:012d}.jpg",
        width=side,
        height=side,
        boxes=np.array(boxes, "f"),
        features=np.eye(8, dtype="f")[list(colours)] * 4,
    )


def write_store(name, photos, extractor="one"):
    identity = FeatureIdentity(feature_size=8, extractor={"detector": extractor})
    with StoreWriter(Path(name), identity) as store:
        for one in photos:
            store.add(one)


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def read_rows(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def write_recipe(task, **changes):
    """recipe.yaml, for the reference run's tiny network from random weights."""
    values = {
        "task": task,
        "model": {
            "config": str(REFERENCE / "model/ernie_vil_config.json"),
            "vocab": str(REFERENCE / "model/vocab.txt"),
            "network": {"initializer_range": 0.15},
        },
        "data": {"features": "features.h5", "allow_trained_on": True},  # the photos repeat
        "train": {"output": "run", "steps": 2, "learning_rate": 5e-3, "workers": 0},
    }
    Path("recipe.yaml").write_text(yaml.safe_dump(merged(values, changes)))


def recipe(*overrides):
    return workflows.read_recipe(Path("recipe.yaml"), overrides)


def build(*overrides):
    settings = recipe(*overrides)
    return workflows.workflow_of(settings.task).build(settings)


def train(*overrides):
    return workflows.train(recipe(*overrides))


def evaluate(model, split, *overrides, out=None):
    return workflows.evaluate(recipe(*overrides), Path(model), split, out and Path(out))


def losses(run):
    return [row["loss"] for row in read_rows(f"{run}/metrics.jsonl")]
