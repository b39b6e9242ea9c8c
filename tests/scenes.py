"""Small recipes over the demo's generated scenes."""

from ernie_vil.core.settings import merged
from ernie_vil.tasks.workflows import make_recipe


def values_for(task, scenes, output, **groups):
    values = {
        "task": task,
        "model": {"config": "tiny", "vocab": str(scenes / "vocab.txt"), "dropout": 0},
        "data": {
            "root": str(scenes),
            "features": "features.h5",
            "splits": {"train": "train.tsv", "dev": "dev.tsv"},
        },
        "train": {
            "output": str(output),
            "steps": 4,
            "batch_size": 7,
            "learning_rate": 1e-3,
            "workers": 0,
        },
    }
    return merged(values, groups)


def recipe_for(task, scenes, output, *overrides, **groups):
    return make_recipe(values_for(task, scenes, output, **groups), overrides)
