"""The original's `model_conf_TASK` and `task_*.json`, turned into the values of a recipe."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.core.settings import merged
from ernie_vil.core.shipped import shipped_or_local
from ernie_vil.formats.model_conf import Entry, read_model_conf, read_task_file
from ernie_vil.tasks.recipe import Recipe

Purpose = Literal["train", "evaluate", "check"]
Keys = Mapping[str, str | None]
"""Each of the original's keys with the recipe's key, or with None if it does nothing."""

_CONF_KEYS: Keys = {
    "output_model_path": "train.output",
    "num_train_steps": "train.steps",
    "BATCH_SIZE": "train.batch_size",
    "LR_RATE": "train.learning_rate",
    "lr_scheduler": "train.schedule",
    "WARMUP_STEPS": "train.warmup_steps",
    "decay_steps": "train.decay_steps",
    "lr_decay_ratio": "train.decay_ratio",
    "WEIGHT_DECAY": "train.weight_decay",
    "SAVE_STEPS": "train.save_steps",
    "MAX_LEN": "data.max_length",
    "layer_decay_rate": "model.layer_decay_rate",
    "text_init_layers": "model.text_init_layers",
    "n_layers": "model.n_layers",
    "lr_decay_dict_file": "model.rate_multipliers_file",
    **dict.fromkeys(("margin", "scale_circle")),  # only retrieval reads them
    **dict.fromkeys(("VALID_STEPS", "hardest", "meansum", "use_circle_loss", "use_sigmoid")),
    **dict.fromkeys(("task_group_json", "use_fuse", "use_experimental_executor", "nccl_comm_num")),
}
_TASK_KEYS: Keys = {
    "max_region_num": "data.max_regions",
    "fusion_method": "model.network.fusion",
    "task_weight": None,  # only VCR has two losses to weigh
    **dict.fromkeys(("prob", "Proprocessor", "tokenizer_name", "data_func", "task_name")),
    **dict.fromkeys(("vocab_path", "tagger_path", "nltk_data_path", "valid_filelist")),
    **dict.fromkeys(("shufflekeep_across_task", "shuffle_every_epoch")),
}
_VCR_SUBTASKS = {"VCR_Q-A": "qa", "VCR_QA-R": "qar"}
_VCR_KEYS: Mapping[str, Keys] = {
    "qa": {"max_seq_len": "vcr.qa_max_length", "task_weight": "vcr.qa_weight"},
    "qar": {"max_seq_len": "data.max_length", "task_weight": "vcr.qar_weight"},
}
_SAME_SPLIT = {"test_A": "testA", "test_B": "testB"}


@dataclass(frozen=True, kw_only=True)
class OriginalTask:
    recipe: str
    """Its name in a recipe."""
    subtasks: tuple[str, ...] = ("eval",)
    splits: tuple[str, ...]
    split_key: str = "{}_filelist"
    keys: Keys
    """The task file's keys that only this task has."""

    def split_keys(self) -> Keys:
        return {
            self.split_key.format(name): f"data.splits.{_SAME_SPLIT.get(name, name)}.path"
            for name in self.splits
        }


TASKS = {
    "vcr": OriginalTask(
        recipe="vcr",
        subtasks=("qa", "qar"),
        splits=("train", "val", "test"),
        split_key="annotations_jsonpath_{}",
        keys={
            "feature_lmdb_path": "data.features",
            "gt_feature_lmdb_path": "vcr.ground_truth_features",
            "unisex_names_table": "vcr.names",
            "dropout_rate": "vcr.head_dropout",
            "task_prefix": None,  # the subtask decides the head: a shipped file names the wrong one
            **dict.fromkeys(("task", "num_choice", "use_gt_fea")),  # see `_add_task_file`
        },
    ),
    "vqa": OriginalTask(
        recipe="vqa",
        splits=("train", "vg_train", "val", "test_dev", "test_std"),
        keys={
            "pickle_file": "vqa.answers",
            "num_class": "vqa.answer_count",
            "classifier_hid_size": "model.network.answer_hidden_size",
            "vg_init_epochs": "vqa.extra_epochs",
        },
    ),
    "refcoco_plus": OriginalTask(
        recipe="refcoco", splits=("train", "val", "testA", "testB", "test_A", "test_B"), keys={}
    ),
    "flickr": OriginalTask(
        recipe="retrieval",
        splits=("train", "dev", "test"),
        keys={
            **{f"{s}_image_path": f"data.splits.{s}.features" for s in ("train", "dev", "test")},
            "negative_schema": "retrieval.negatives",
            "hardest_setting_path": "retrieval.hard_negatives",
            "train_caption_path": None,  # negatives come from the training captions themselves
        },
    ),
}


class Converted:
    """A recipe's values, with the entry that each came from."""

    def __init__(self, task: str, model_conf: Path) -> None:
        self.task, self.model_conf = task, model_conf
        self.entries: dict[str, Entry] = {}
        self.task_files: list[Path] = []
        self.overrides: list[str] = []
        """Those that use the recipe's keys, and are still to be applied."""

    def add(self, entries: Mapping[str, Entry], keys: Keys) -> None:
        for key, entry in entries.items():
            if key not in keys:
                raise entry.error(f"unknown setting {key}", suggest(key, keys))
            if (ours := keys[key]) and entry.value not in ("", None):
                self.entries[ours] = entry

    def values(self) -> dict[str, Any]:
        # The original keeps every checkpoint of SAVE_STEPS, and saves no others.
        train = {"output": f"output_{self.task}", "keep_checkpoints": 0, "save_minutes": 0}
        values: dict[str, Any] = {"task": TASKS[self.task].recipe, "train": train, "data": {}}
        if "data.splits.vg_train.path" in self.entries:
            values["vqa"] = {"extra_splits": ["vg_train"]}
        for key, entry in self.entries.items():
            split = re.match(r"data\.splits\.\w+", key)
            if split and f"{split[0]}.path" not in self.entries:
                continue  # images without captions, which `require_split` reports if it matters
            value = entry.value
            if key == "train.decay_steps":
                value = re.findall(r"[^;,\s]+", value)
            elif isinstance(value, str) and value.removeprefix("./").startswith("conf/"):
                value = str(shipped_or_local(Path(value)))
            for part in reversed(key.split(".")):
                value = {part: value}
            values = merged(values, value)
        return values

    def in_own_words(self, error: InputError) -> InputError:
        """An error about a recipe's key, with the key and the file that the user wrote."""
        named, _, problem = error.problem.partition(": ")
        named = re.sub(r"\.\d+\b", "", named)
        overridden = {override.partition("=")[0] for override in self.overrides}
        if named in self.entries and named not in overridden:
            entry = self.entries[named]
            return entry.error(f"{entry.key}: {problem}", f"Correct {entry.key}.")
        return error

    def require_training(self, recipe: Recipe) -> None:
        for split in recipe.data.train:
            self.require_split(split, recipe.data.splits)
        if not recipe.train.steps and not recipe.train.epochs:
            raise InputError("num_train_steps is not set", self.model_conf, remedy="Add it.")

    def require_split(self, split: str, defined: Iterable[str]) -> str:
        """The recipe's name for one of the original's splits, which must be among `defined`."""
        task, name = TASKS[self.task], _SAME_SPLIT.get(split, split)
        if name in defined:
            return name
        if split not in task.splits:
            raise InputError(
                f"{self.task} has no split {split}", remedy=suggest(split, task.splits)
            )
        key = task.split_key.format(split)
        raise InputError(f"{key} is not set", self.task_files[-1], remedy=f"Add {key}.")


def is_model_conf(path: Path) -> bool:
    return "model_conf" in path.name and path.suffix.lower() not in (".yaml", ".yml")


def convert(
    model_conf: Path,
    overrides: Sequence[str],
    purpose: Purpose,
    task: str | None = None,
    subtask: str | None = None,
) -> Converted:
    """Read a `model_conf` and the task files beside it. Overrides may use its keys too."""
    model_conf = shipped_or_local(model_conf)
    entries = read_model_conf(model_conf)
    task = task or _task_of(model_conf)
    _require_known(task, subtask)
    converted = Converted(task, model_conf)
    for override in overrides:
        key, equals, value = override.partition("=")
        if equals and "." not in key and not value.startswith("{"):
            entries[key] = Entry(key, value, None)
        else:
            converted.overrides.append(override)
    circle = {"margin": "retrieval.margin", "scale_circle": "retrieval.scale"}
    converted.add(entries, {**_CONF_KEYS, **(circle if task == "flickr" else {})})
    converted.task_files = _task_files(model_conf, task, purpose, subtask)
    for path in converted.task_files:
        _add_task_file(converted, path, subtask if path == converted.task_files[-1] else None)
    if task == "vqa" and "vqa.answers" not in converted.entries:
        _borrow_answers(converted)
    return converted


def require_task(task: str, subtask: str | None, recipe: Recipe, path: Path) -> None:
    """For a YAML recipe that stands in a `model_conf`'s place."""
    _require_known(task, subtask)
    if recipe.task != TASKS[task].recipe:
        problem = f"is a recipe for {recipe.task}, not for {task}"
        raise InputError(problem, path, remedy=f"Give one like conf/{task}/base.yaml.")


def split_in_recipe(split: str, recipe: Recipe) -> str:
    """A recipe's name for one of the original's splits. VQA's server takes all of `test`."""
    renamed = {**_SAME_SPLIT, "test_dev": "test", "test_std": "test"}
    return split if split in recipe.data.splits else renamed.get(split, split)


def _require_known(task: str, subtask: str | None) -> None:
    if task not in TASKS:
        raise InputError(f"unknown task {task}", remedy=suggest(task, TASKS))
    if subtask and subtask not in TASKS[task].subtasks:
        remedy = suggest(subtask, TASKS[task].subtasks)
        raise InputError(f"{task} has no subtask {subtask}", remedy=remedy)


def _task_of(model_conf: Path) -> str:
    named = [task for task in TASKS if task in model_conf.name]
    found = named or [task for task in TASKS if any(model_conf.parent.glob(f"task_{task}*.json"))]
    if len(found) != 1:
        remedy = f"Name it model_conf_TASK, for one of {', '.join(TASKS)}."
        raise InputError("cannot tell which task this file is for", model_conf, remedy=remedy)
    return found[0]


def _task_files(model_conf: Path, task: str, purpose: Purpose, subtask: str | None) -> list[Path]:
    """The files to read. The last is needed, and wins over one before it."""
    training = model_conf.with_name(f"task_{task}.json")
    inference = model_conf.with_name(f"task_{task}_{subtask or 'eval'}.json")
    if purpose == "train" or (task == "vcr" and not subtask):
        files = [training]
    elif purpose == "check":
        files = [path for path in (inference, training) if path.exists()] or [training]
    elif subtask == "qar":  # without labels, it needs Q->A too
        files = [*filter(Path.exists, [model_conf.with_name("task_vcr_qa.json")]), inference]
    else:
        files = [inference]
    if not files[-1].is_file():
        remedy = f"It names the data, and belongs beside {model_conf.name}. conf/{task}/ has one."
        raise InputError("no such file", files[-1], remedy=remedy)
    return files


def _add_task_file(converted: Converted, path: Path, subtask: str | None) -> None:
    task, groups = TASKS[converted.task], read_task_file(path)
    keys = {**_TASK_KEYS, **task.split_keys(), **task.keys}
    if converted.task != "vcr":
        if len(groups) > 1:
            raise InputError(f"holds {len(groups)} tasks", path, remedy="Keep only one.")
        converted.add(groups[0], keys)
        return
    subtasks: list[str] = []
    for group in groups:
        subtasks.append(_vcr_subtask(group, path))
        _require_same_data(groups[0], group, keys)
        if not _uses_ground_truth(group):
            converted.entries.pop("vcr.ground_truth_features", None)
            group = {key: entry for key, entry in group.items() if key != "gt_feature_lmdb_path"}
        converted.add(group, {**keys, **_VCR_KEYS[subtasks[-1]]})
    if subtask and subtask not in subtasks:
        name = next(name for name in _VCR_SUBTASKS if _VCR_SUBTASKS[name] == subtask)
        raise InputError(f"holds no task {name}", path, remedy=f'Set "task" to "{name}".')
    chosen = [subtask] if subtask else subtasks
    converted.entries["vcr.subtasks"] = replace(groups[0]["task"], value=chosen)


def _vcr_subtask(group: Mapping[str, Entry], path: Path) -> str:
    name = str(group["task"].value) if "task" in group else "not set"
    if name not in _VCR_SUBTASKS:
        raise InputError(f"task is {name}", path, remedy=suggest(name, _VCR_SUBTASKS))
    if (choices := group.get("num_choice")) and choices.value not in (4, "4"):
        raise choices.error(f"num_choice is {choices.value}", "VCR has 4.")
    return _VCR_SUBTASKS[name]


def _uses_ground_truth(group: Mapping[str, Entry]) -> bool:
    switch = group.get("use_gt_fea")
    if switch and switch.value not in (True, False):
        raise switch.error(f"use_gt_fea is {switch.value!r}", "Write true or false, unquoted.")
    if switch and switch.value and "gt_feature_lmdb_path" not in group:
        raise switch.error("use_gt_fea is true, with no gt_feature_lmdb_path", "Add the path.")
    return not switch or bool(switch.value)


def _require_same_data(first: Mapping[str, Entry], other: Mapping[str, Entry], keys: Keys) -> None:
    for key in sorted(first.keys() & other.keys()):
        if (keys.get(key) or key == "use_gt_fea") and first[key].value != other[key].value:
            problem = (
                f"{key} is {first[key].value!r} for one subtask, {other[key].value!r} for the other"
            )
            raise other[key].error(problem, "Only max_seq_len and task_weight may differ.")


def _borrow_answers(converted: Converted) -> None:
    """The original names the answer list only for inference. A model folder carries its own."""
    inference = converted.model_conf.with_name("task_vqa_eval.json")
    if inference.is_file() and (entry := read_task_file(inference)[0].get("pickle_file")):
        converted.entries["vqa.answers"] = entry
