from pathlib import Path

import pytest

from ernie_vil.tasks import workflows


@pytest.mark.parametrize(("task", "counted"), [("flickr", "captions"), ("vcr", "questions")])
def test_data_is_checked_before_there_is_a_model(reference, task, counted):
    def check(model):
        conf = Path(f"conf/{task}/model_conf_{task}")
        return workflows.check(workflows.read_recipe(conf, [f"model.init={model}"], "check"))

    (whole, no_faults), (found, faults) = check("model"), check("absent")
    assert not no_faults and [str(fault.path) for fault in faults] == ["absent"]
    assert found["train"][counted] == whole["train"][counted]
    assert "mean_tokens" in str(whole) and "tokens" not in str(found) and "cut" not in str(found)


def test_every_absent_file_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, faults = workflows.check(workflows.read_recipe(Path("conf/vqa/base.yaml")))
    assert {Path(fault.path).name for fault in faults} >= {
        "ernie-vil-base",
        "features.h5",
        "v2_OpenEnded_mscoco_train2014_questions.json",
        "v2_mscoco_train2014_annotations.json",
    }
    assert "data/README.md" in faults[-1].remedy
