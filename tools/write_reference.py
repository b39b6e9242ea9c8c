"""Write docs/settings.md and docs/commands.md from the code."""

import ast
import inspect
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
from pydantic_core import PydanticUndefined, to_jsonable_python

from ernie_vil.cli.main import COMMANDS, cli
from ernie_vil.core.settings import Settings
from ernie_vil.data.sources import Source
from ernie_vil.lilt.recipe import Recipe as LiltRecipe
from ernie_vil.model.config import NetworkConfig
from ernie_vil.pix2struct import recipe as pix2struct
from ernie_vil.pixel.model import recipe as pixel
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.registry import TASKS, workflow_of

_SETTINGS_INTRODUCTION = """# Settings

A recipe is a YAML file that names its `task` and holds the groups below. Any value can be replaced
on the command line, as in `train.steps=100` or `retrieval.negatives=[hi,ei]`. An unknown key is an
error, and so is a YAML alias. The shipped recipes in `conf/` can be named from any folder.

These environment variables apply to every command:

| Variable | Meaning |
|---|---|
| `NPROC` | Processes on this machine. By default, one for each GPU in `CUDA_VISIBLE_DEVICES` |
| `OMP_NUM_THREADS` | Threads of each process. By default, its share of the cores |
| `ERNIE_VIL_CACHE` | The cache, by default `~/.cache/ernie-vil`. You may delete it between runs |
| `PYTHON` | The Python that the shell scripts use |
"""
_COMMANDS_INTRODUCTION = """# Commands

Results go to standard output, and progress to standard error. Bad input gives one message and exit
status 2. `--help` after a command also gives the range of each number.
"""
_SET_BY_TRAINING = (
    "words",
    "photos_per_text",
    "region_slots",
    "boxes_compete",
    "reference_captions",
)


def settings_page() -> str:
    groups: dict[tuple[str, type[Settings]], list[str]] = {}
    for task in TASKS:
        for group in _groups(workflow_of(task).recipe):
            groups.setdefault(group, []).append(task)
    sections, shared = [_SETTINGS_INTRODUCTION], dict(_groups(Recipe))
    for (name, kind), tasks in groups.items():
        if shared.get(name) is kind:
            sections.append(_section(f"`{name}`", kind))
        else:
            title = f"`{name}` in {' and '.join(f'`{task}`' for task in tasks)} recipes"
            sections.append(_section(title, kind, own_only=name in shared))
    sections.append(_section("A source, in `data.splits`", Source))
    sections.append(_section("The network: `model.config` and `model.network`", NetworkConfig))
    for name, kind in _groups(LiltRecipe):
        if name != "train":
            sections.append(_section(f"`{name}` in [LiLT](lilt.md) recipes", kind))
    sections.append(_section("Pix2Struct: `model`", pix2struct.ModelSettings))
    sections.append(_section("Pix2Struct: `model.network`", pix2struct.NetworkConfig))
    sections.append(_section("Pix2Struct: a source, in `data`", pix2struct.Source))
    pixel_groups = (group for group in _groups(pixel.Recipe) if group[0] != "train")
    sections += [_section(f"PIXEL: `{name}`", kind) for name, kind in pixel_groups]
    return "\n".join(sections)


def commands_page() -> str:
    root = click.Context(cli, info_name="ernie-vil", **cli.context_settings)
    sections = [_COMMANDS_INTRODUCTION]
    for context in _commands(root):
        command, title = context.command, context.command_path.removeprefix("ernie-vil ")
        formatter = click.HelpFormatter(width=100)
        usage = (piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]")
        formatter.write_usage(context.command_path, " ".join(usage), prefix="")
        command.format_help_text(context, formatter)
        if options := list(_options(context)):
            formatter.write_paragraph()
            with formatter.indentation():
                formatter.write_dl(options)
        sections.append(f"## {title}\n\n```text\n{formatter.getvalue().strip()}\n```\n")
    return "\n".join(sections)


def _commands(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    if not isinstance(group, click.Group):
        yield context
        return
    for name in COMMANDS if group is cli else group.commands:
        command = group.get_command(context, name)
        assert command is not None
        yield from _commands(click.Context(command, context, name))


def _options(context: click.Context) -> Iterator[tuple[str, str]]:
    """Each option's name and help, without the range of its values."""
    for option in context.command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            name = record[0].replace("INTEGER", "N").replace(" RANGE", "")
            yield (
                name,
                re.sub(r"(; )?[\d.<=]*x[<>]=?[\d.]+(?=])", "", record[1]).removesuffix("  []"),
            )


def _groups(recipe: type[Settings]) -> list[tuple[str, type[Settings]]]:
    kinds = ((name, field.annotation) for name, field in recipe.model_fields.items())
    return [
        (name, kind) for name, kind in kinds if inspect.isclass(kind) and issubclass(kind, Settings)
    ]


def _section(title: str, kind: type[Settings], *, own_only: bool = False) -> str:
    notes = _notes(kind)
    rows = [f"## {title}\n", "| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in kind.model_fields.items():
        if own_only and name not in kind.__annotations__:
            continue
        if kind is NetworkConfig and name in _SET_BY_TRAINING:
            continue
        default = field.get_default(call_default_factory=True)
        shown = (
            "required"
            if default is PydanticUndefined
            else f"`{json.dumps(to_jsonable_python(default), separators=(',', ':'))}`"
        )
        meaning = notes.get(name, "")
        if get_origin(field.annotation) is Literal:
            meaning += (
                f" One of {', '.join(f'`{choice}`' for choice in get_args(field.annotation))}."
            )
        rows.append(f"| `{name}` | {shown} | {meaning.strip()} |")
    return "\n".join(rows) + "\n"


def _notes(kind: type[Settings]) -> dict[str, str]:
    """The string below each field."""
    notes = {}
    for base in reversed(kind.__mro__[: kind.__mro__.index(Settings)]):
        definition = ast.parse(inspect.getsource(base)).body[0]
        assert isinstance(definition, ast.ClassDef)
        for field, after in pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                notes[ast.unparse(field.target)] = " ".join(ast.literal_eval(after.value).split())
    return notes


PAGES = {"settings.md": settings_page, "commands.md": commands_page}

if __name__ == "__main__":
    for file_name, page in PAGES.items():
        (Path(__file__).parents[1] / "docs" / file_name).write_text(page(), encoding="utf-8")
