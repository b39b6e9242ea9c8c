"""The whole pipeline on generated scenes: features, graphs, pretraining, retrieval and recall."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ernie_vil.app.scenes import write_scenes
from ernie_vil.engine import processes
from ernie_vil.tasks import workflows
from ernie_vil.tasks.base import Metrics

logger = logging.getLogger(__name__)

_TRAIN_PHOTOS, _DEV_PHOTOS = 2000, 100


def run_demo(out: Path, overrides: Sequence[str] = ()) -> Metrics:
    """Each stage goes on from where it stopped. `overrides` apply to both training stages."""
    data = out / "scenes"
    with processes.main_first():
        if not data.exists():
            logger.info(f"1/4 Drawing {_TRAIN_PHOTOS + _DEV_PHOTOS:,} captioned scenes in {data}")
            write_scenes(data, _TRAIN_PHOTOS, _DEV_PHOTOS)
    shared = [f"data.root={data}", *overrides]

    logger.info("2/4 Parsing the captions, and pretraining with scene-graph masks")
    settings = [f"model.vocab={data / 'vocab.txt'}", f"train.output={out / 'pretrain'}", *shared]
    pretrained = workflows.train(workflows.read_recipe(Path("conf/demo/pretrain.yaml"), settings))

    logger.info("3/4 Fine-tuning for retrieval")
    settings = [f"model.init={pretrained}", f"train.output={out / 'retrieval'}", *shared]
    recipe = workflows.read_recipe(Path("conf/demo/retrieval.yaml"), settings)
    tuned = workflows.train(recipe)

    logger.info(
        f"4/4 Ranking {_DEV_PHOTOS} held-out photos. By chance, r1 would be {100 / _DEV_PHOTOS:g}"
    )
    return workflows.evaluate(recipe, tuned, "dev")
