"""The commands behind `run_finetuning.sh` and `run_inference.sh`, with the original's arguments."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from ernie_vil.cli.training import PATH


def takes_model(command: Callable[..., None]) -> Callable[..., None]:
    for name in ("params", "config", "vocab", "model_conf"):
        command = click.argument(name, type=PATH)(command)
    return command


takes_overrides = click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")


@click.command()
@click.argument("task")
@takes_model
@takes_overrides
def run_finetuning(
    task: str, model_conf: Path, vocab: Path, config: Path, params: Path, overrides: tuple[str, ...]
) -> None:
    """Fine-tune, as the original's run_finetuning.sh.

    TASK is vcr, vqa, refcoco_plus or flickr. task_TASK.json, beside MODEL_CONF, names the data.
    MODEL_CONF may also be a YAML recipe, and VOCAB and CONFIG may be - for the model's own.
    The same command again resumes. Prints the last checkpoint.
    """
    from ernie_vil.engine.processes import launch_if_needed
    from ernie_vil.tasks import original_recipes, workflows

    model = [*_model_files(vocab, config), f"model.init={params}"]
    if _is_recipe(model_conf):
        recipe = workflows.read_recipe(model_conf, [*model, *overrides])
        original_recipes.require_task(task, None, recipe, model_conf)
    else:
        converted = original_recipes.convert(model_conf, [*model, *overrides], "train", task)
        recipe = workflows.converted_recipe(converted)
        converted.require_training(recipe)
    launch_if_needed(sys.argv[1:])
    click.echo(workflows.train(recipe))


@click.command()
@click.argument("task")
@click.argument("subtask")
@click.argument("split")
@takes_model
@click.argument("result_file", type=click.Path(path_type=Path, dir_okay=False))
@takes_overrides
def run_inference(
    task: str,
    subtask: str,
    split: str,
    model_conf: Path,
    vocab: Path,
    config: Path,
    params: Path,
    result_file: Path,
    overrides: tuple[str, ...],
) -> None:
    """Predict a split, as the original's run_inference.sh.

    SUBTASK is qa or qar for vcr, and eval for vqa, refcoco_plus and flickr.
    task_TASK_SUBTASK.json, beside MODEL_CONF, names the data, unless that is a YAML recipe.
    Metrics are printed, and saved as RESULT_FILE.metrics.json.
    """
    from ernie_vil.core.errors import InputError
    from ernie_vil.engine.processes import launch_if_needed, rank
    from ernie_vil.engine.results import save_metrics
    from ernie_vil.tasks import original_recipes, workflows

    # The original scores all pairs, whatever heads a model has.
    exact = ["retrieval.shortlist=null"] if task == "flickr" else []
    # It also predicts any split. Figures for one that was trained on are marked.
    settings = [*_model_files(vocab, config), *exact, "data.allow_trained_on=true", *overrides]
    if _is_recipe(model_conf):
        as_given = workflows.read_recipe(model_conf, overrides)
        original_recipes.require_task(task, subtask, as_given, model_conf)
        one_subtask = [f"vcr.subtasks={subtask}"] if task == "vcr" else []
        recipe = workflows.read_recipe(model_conf, [*one_subtask, *settings], "evaluate")
        split = original_recipes.split_in_recipe(split, recipe)
    else:
        converted = original_recipes.convert(model_conf, settings, "evaluate", task, subtask)
        recipe = workflows.converted_recipe(converted)
        split = converted.require_split(split, recipe.data.splits)
    result_file.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(result_file.parent, os.W_OK):  # better said now than after hours of scoring
        raise InputError(
            "cannot write here", result_file.parent, remedy="Choose another RESULT_FILE."
        )
    launch_if_needed(sys.argv[1:])
    metrics = workflows.evaluate(recipe, params, split, result_file)
    if rank() == 0:
        click.echo(json.dumps(metrics, indent=2))
        save_metrics(result_file.with_name(f"{result_file.name}.metrics.json"), metrics)


def _model_files(vocab: Path, config: Path) -> list[str]:
    from ernie_vil.core.shipped import shipped_or_local

    files = {"model.vocab": vocab, "model.config": config}
    named = {key: path for key, path in files.items() if path != Path("-")}
    return [f"{key}={shipped_or_local(path)}" for key, path in named.items()]


def _is_recipe(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")
