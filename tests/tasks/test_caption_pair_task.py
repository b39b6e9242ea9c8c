import csv
import json
from pathlib import Path

import numpy as np
import pytest

import ernie_vil
from ernie_vil.core.errors import InputError
from ernie_vil.data.features import open_features
from ernie_vil.formats.captions import read_captions
from ernie_vil.metrics.caption_pairs import wrong_photos
from ernie_vil.tasks import workflows
from tests.scenes import recipe_for


@pytest.fixture(scope="module")
def model(scenes, tmp_path_factory):
    output = tmp_path_factory.mktemp("run")
    return workflows.train(recipe_for("retrieval", scenes, output, retrieval={"contrast": True}))


def shipped_recipe(scenes, root, split, *overrides):
    """Each true caption is set against the one before it, as SugarCrepe and as SugarCrepe++."""
    captions = list(read_captions(scenes / f"{split}.tsv"))[:12]
    items = [
        {"filename": row.image, "caption": row.text, "negative_caption": captions[n - 1].text}
        for n, row in enumerate(captions)
    ]
    files = {
        "sugarcrepe/swap_obj.json": dict(enumerate(items[:4])),
        "sugarcrepe/add_att.json": dict(enumerate(items[4:])),
        "sugarcrepe-pp/swap_obj.json": [{**it, "caption2": it["negative_caption"]} for it in items],
    }
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(json.dumps(content))
    paths = f"data.root={root}", f"data.features={scenes / 'features.h5'}", "data.max_length=48"
    return workflows.read_recipe(Path("conf/caption_pairs/sugarcrepe.yaml"), [*paths, *overrides])


def test_pairs_get_the_score_that_the_api_gives(scenes, model, tmp_path):
    recipe, out = shipped_recipe(scenes, tmp_path, "dev"), tmp_path / "out.csv"
    metrics = workflows.evaluate(recipe, model, "sugarcrepe", out)
    rows = list(csv.DictReader(out.read_text().splitlines()))
    photos, features = [row["image"] for row in rows], open_features([scenes / "features.h5"])
    regions = [features.read(int(position)) for position in features.find(photos)]
    loaded = ernie_vil.load(model)
    for report, images in (
        (metrics["wrong_photo"], [regions[index] for index in wrong_photos(photos)]),
        (metrics, regions),
    ):
        true, false = (
            loaded.score([row[f"{side}_caption"] for row in rows], images)
            for side in ("true", "false")
        )
        by_kind = 100 * np.array([(true > false)[:8].mean(), (true > false)[8:].mean()])
        assert [kind["accuracy"] for kind in report["kinds"].values()] == pytest.approx(by_kind)
        assert report["accuracy"] == pytest.approx(by_kind.mean())
    assert [float(row["true_score"]) for row in rows] == pytest.approx(true, abs=1e-3)

    out.write_text(out.read_text().replace(",1\n", ",0\n"))  # a model that is never right
    recipe = shipped_recipe(scenes, tmp_path, "dev", f"caption_pairs.against={out}")
    against = workflows.evaluate(recipe, model, "sugarcrepe")["against"]
    assert against["difference"] == metrics["accuracy"] > 0


def test_a_second_caption_that_ties_loses_the_pair(scenes, model, tmp_path):
    metrics = workflows.evaluate(shipped_recipe(scenes, tmp_path, "dev"), model, "sugarcrepe_pp")
    assert (metrics["accuracy"], metrics["ties"]) == (0, 12)


def test_captions_that_were_trained_on_are_refused(scenes, model, tmp_path):
    with pytest.raises(InputError, match="allow_trained_on"):
        workflows.evaluate(shipped_recipe(scenes, tmp_path, "train"), model, "sugarcrepe")


def test_check_counts_the_kinds_and_training_is_refused(scenes, model, tmp_path):
    recipe = shipped_recipe(scenes, tmp_path, "dev", f"model.init={model}")
    found, faults = workflows.check(recipe)
    assert not faults
    assert found["sugarcrepe"]["kinds"] == {"add_att": 8, "swap_obj": 4}
    with pytest.raises(InputError, match="only for evaluation"):
        workflows.train(recipe)
