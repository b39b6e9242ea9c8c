"""Commands that take a recipe."""

import json
import pkgutil
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ernie_vil.cli.options import print_json

if TYPE_CHECKING:
    from ernie_vil.tasks.original_recipes import Purpose
    from ernie_vil.tasks.recipe import Recipe

PATH = click.Path(path_type=Path)


def takes_recipe(command: Callable[..., None]) -> Callable[..., None]:
    command = click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")(command)
    return click.argument("config", type=PATH, callback=_readable)(command)


def _readable(_: click.Context, __: click.Parameter, config: Path) -> Path:
    """Refuse broken or oversized YAML now, not after the seconds that loading Paddle takes."""
    if config.suffix.lower() in (".yaml", ".yml") and config.is_file():
        from ernie_vil.core.settings import read_yaml

        read_yaml(config)
    return config


def start(config: Path, overrides: tuple[str, ...], purpose: "Purpose" = "train") -> "Recipe":
    """Read a two-stream recipe, then become one of as many processes as were asked for."""
    from ernie_vil.engine.processes import launch_if_needed
    from ernie_vil.tasks.workflows import read_recipe

    recipe = read_recipe(config, overrides, purpose)
    launch_if_needed(sys.argv[1:])
    return recipe


def show_metrics(metrics: dict[str, Any], folder: Path) -> None:
    from ernie_vil.engine.processes import rank
    from ernie_vil.engine.results import save_metrics

    if rank() == 0:
        click.echo(json.dumps(metrics, indent=2))
        save_metrics(folder / "metrics.json", metrics)


def train_command(name: str, training: str, summary: str) -> click.Command:
    """`training` is the import path of an `engine.recipes.Training`, or of a module like one."""
    resumes = "The same command again resumes. Prints the last checkpoint."

    @click.command(name, help=f"{summary}\n\n{resumes}")
    @takes_recipe
    def command(config: Path, overrides: tuple[str, ...]) -> None:
        from ernie_vil.engine.processes import launch_if_needed

        family = pkgutil.resolve_name(training)
        recipe = family.read_recipe(config, overrides)
        launch_if_needed(sys.argv[1:])
        click.echo(family.train(recipe))

    return command


def prints_scores(evaluate: Callable[..., object]) -> Callable[..., None]:
    """Makes a family's evaluate command, which runs on as many processes as were asked for."""

    @wraps(evaluate)
    def command(**options: Any) -> None:
        from ernie_vil.engine.processes import launch_if_needed

        launch_if_needed(sys.argv[1:])
        print_json(evaluate(**options), indent=2)

    return command


pretrain = train_command("pretrain", "ernie_vil.tasks.workflows", "Pretrain on captioned photos.")
finetune = train_command(
    "finetune",
    "ernie_vil.tasks.workflows",
    "Fine-tune for retrieval, VQA, VCR, referring expressions, classification or your own task.",
)


@click.command()
@takes_recipe
@click.option("--model", type=PATH, required=True, help="A model folder, a run or a hub name.")
@click.option("--split", required=True, help="One of the recipe's splits.")
@click.option("--out", type=PATH, help="The benchmark's result file.")
def evaluate(
    config: Path, overrides: tuple[str, ...], model: Path, split: str, out: Path | None
) -> None:
    """Score a model, and write a leaderboard file.

    Metrics are printed, and saved as metrics.json beside --out, or else in the recipe's run folder.
    An earlier one becomes metrics.1.json, and so on.
    """
    from ernie_vil.tasks import workflows

    recipe = start(config, overrides, "evaluate")
    show_metrics(
        workflows.evaluate(recipe, model, split, out), out.parent if out else recipe.train.output
    )


@click.command()
@takes_recipe
def check(config: Path, overrides: tuple[str, ...]) -> None:
    """Read a recipe's data and say what is there and what is missing."""
    from ernie_vil.core.errors import InputError
    from ernie_vil.tasks import workflows

    found, faults = workflows.check(workflows.read_recipe(config, overrides, "check"))
    click.echo(json.dumps(found, indent=2))
    if faults:
        by_remedy: dict[str | None, dict[str, None]] = {}
        for fault in faults:
            alone = InputError(fault.problem, fault.path, fault.line)
            by_remedy.setdefault(fault.remedy, {})[str(alone)] = None
        lines = [line for remedy, problems in by_remedy.items() for line in (*problems, remedy)]
        raise InputError("\n".join(filter(None, lines)))


@click.command()
@takes_recipe
@click.option("--out", type=PATH, required=True, help="The pool, as the original's pickle.")
@click.option("--model", type=PATH, help="Rank by this model's contrastive heads, not by features.")
@click.option(
    "--size",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    help="Negatives for each photo.",
)
def mine(
    config: Path, overrides: tuple[str, ...], out: Path, model: Path | None, size: int
) -> None:
    """Find hard negatives among a recipe's training photos."""
    from ernie_vil.tasks.retrieval.mining import mine_to_file
    from ernie_vil.tasks.workflows import read_recipe

    mine_to_file(read_recipe(config, overrides), model, size, out)
