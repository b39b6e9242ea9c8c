import json
import re
from pathlib import Path

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.tasks import original_recipes, workflows
from tests.support import ROOT

# The original's table: rate, steps, warm-up, decays, batch, length and layer decay.
SHIPPED = {
    "vcr": (2e-5, 26640, 6654, (13308, 19962), 64, 80, 0),
    "vqa": (1e-4, 50200, 3710, (15100, 22590), 16, 16, 0.9),
    "refcoco_plus": (2e-5, 26640, 940, (3290, 4700, 7050), 32, 80, 0.9),
    "flickr": (1e-5, 90600, 9060, (54360, 72480), 4, 48, 0),
}
SPLITS = {
    "vcr": ["val", "test"],
    "vqa": ["val", "test_dev", "test_std"],
    "refcoco_plus": ["val", "test_A", "test_B", "testA", "testB"],
    "flickr": ["dev", "test"],
}


def read(task, *overrides, purpose="train"):
    return workflows.read_recipe(Path(f"conf/{task}/model_conf_{task}"), overrides, purpose)


def edit(name, group=0, **changes):
    groups = json.loads(Path(name).read_text())
    groups[group] |= changes
    Path(name).write_text(json.dumps(groups))


def append(name, text):
    Path(name).write_text(Path(name).read_text() + text)


@pytest.mark.parametrize("task", SHIPPED)
def test_shipped_settings_from_any_directory(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe = read(task)
    train, rest = recipe.train, (recipe.data.max_length, recipe.model.layer_decay_rate)
    rates = train.learning_rate, train.steps, train.warmup_steps, train.decay_steps
    assert (*rates, train.batch_size, *rest) == SHIPPED[task]
    assert (train.weight_decay, train.decay_ratio) == (0.01, 0.2 if "refcoco" in task else 0.1)


@pytest.mark.parametrize(("task", "split"), [(t, s) for t in SPLITS for s in SPLITS[t]])
def test_each_shipped_split_reads_its_own_data(task, split, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for subtask in original_recipes.TASKS[task].subtasks:
        path = Path(f"conf/{task}/model_conf_{task}")
        converted = original_recipes.convert(path, [], "evaluate", task, subtask)
        recipe = workflows.converted_recipe(converted)
        (source,) = recipe.data.sources(converted.require_split(split, recipe.data.splits))
        named = source.path.name if task == "vcr" else source.path.read_text()
        assert split.replace("_", "") in named.replace("_", "")


def test_settings_that_never_arrived_in_the_original(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vqa = read("vqa")
    assert vqa.model.rate_multipliers_file.read_text().count("\t2.5") == 4
    assert (vqa.vqa.extra_splits, vqa.vqa.extra_epochs) == (("vg_train",), 2)
    retrieval = read("flickr", "scale_circle=8").retrieval
    assert (retrieval.scale, retrieval.margin, retrieval.negatives) == (8, 0.3, ("ei",) * 20)


@pytest.mark.parametrize(
    "path", sorted([*ROOT.glob("conf/vcr/*.yaml"), *ROOT.glob("conf/flickr/*.yaml")])
)
def test_shipped_recipes_load(path):
    recipe = workflows.read_recipe(path)
    assert recipe.data.sources(*recipe.data.train, recipe.data.validation)
    assert recipe.train.in_steps(1000).warmup_steps > 0


@pytest.mark.parametrize(
    ("name", "examples", "epochs"),
    [
        *[(f"flickr/{size}", 145_000, 40) for size in ("base", "large")],
        *[(f"vqa/{size}", 658_111, 15) for size in ("base", "large")],
        *[(f"refcoco_plus/{size}", 120_191, 30) for size in ("base", "large")],
        ("vcr/base", 2 * 212_923, 4),  # each question is seen for its answer and its rationale
        ("vcr/large", 2 * 212_923, 6),
    ],
)
def test_shipped_recipes_run_for_their_published_epochs(name, examples, epochs):
    plan = workflows.read_recipe(Path(f"conf/{name}.yaml")).train
    train = plan.in_steps(-(-examples // plan.batch_size))
    assert train.steps * train.batch_size / examples == pytest.approx(epochs, rel=0.01)
    assert train.warmup_steps < min(train.decay_steps) <= max(train.decay_steps) < train.steps


def test_inert_keys_change_nothing(reference):
    before = read("vcr")
    lines = "VALID_STEPS hardest meansum use_circle_loss use_sigmoid task_group_json use_fuse"
    lines += " use_experimental_executor nccl_comm_num margin"
    append("conf/vcr/model_conf_vcr", "".join(f"{key}=1\n" for key in lines.split()))
    keys = "data_func task_name vocab_path tagger_path nltk_data_path valid_filelist"
    keys += " shufflekeep_across_task shuffle_every_epoch"
    edit("conf/vcr/task_vcr.json", **dict.fromkeys(keys.split(), "x"))
    assert read("vcr") == before


def test_overrides_take_either_name(reference):
    assert read("vcr", "BATCH_SIZE=3") == read("vcr", "train.batch_size=3") != read("vcr")


def test_vcr_subtasks_keep_their_own_settings(reference):
    edit("conf/vcr/task_vcr.json", 1, task_weight=0.5)
    for group in 0, 1:
        edit("conf/vcr/task_vcr.json", group, use_gt_fea=False)
    recipe = read("vcr")
    assert [recipe.max_length(subtask) for subtask in recipe.vcr.subtasks] == [60, 80]
    assert (recipe.vcr.qa_weight, recipe.vcr.qar_weight) == (1, 0.5)
    assert not recipe.vcr.ground_truth_features


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "BATCHSIZE=2",
            r"model_conf_flickr:14: unknown setting BATCHSIZE\nDid you mean BATCH_SIZE",
        ),
        ("LR_RATE=fast", r"model_conf_flickr:14: LR_RATE: .*'fast'\nCorrect LR_RATE"),
        ('decay_steps="3;x"', r"model_conf_flickr:14: decay_steps: "),
    ],
)
def test_errors_name_the_key_and_line(reference, line, message):
    append("conf/flickr/model_conf_flickr", line)
    with pytest.raises(InputError) as caught:
        read("flickr")
    assert re.search(message, str(caught.value))


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        ("flickr", {"trian_filelist": "x"}, "Did you mean train_filelist"),
        ("flickr", {"negative_schema": ["ei", "xx"]}, "negative_schema: .*'xx'"),
        ("flickr", {"train_filelist": 3}, "train_filelist: "),
        ("vcr", {"feature_lmdb_path": "other"}, "feature_lmdb_path is 'other' for one subtask"),
        ("vcr", {"num_choice": 5}, "num_choice is 5"),
        ("vcr", {"task": "VCR_QA"}, "task is VCR_QA"),
    ],
)
def test_errors_name_the_task_file(reference, task, changes, message):
    edit(f"conf/{task}/task_{task}.json", **changes)
    with pytest.raises(InputError) as caught:
        read(task)
    assert caught.value.path.name == f"task_{task}.json"
    assert re.search(message, str(caught.value))


def test_check_reads_training_and_inference_files(reference):
    found, faults = workflows.check(read("flickr", "model.init=model", purpose="check"))
    assert (set(found), found["dev"]["captions"], faults) == ({"train", "dev"}, 8, [])
