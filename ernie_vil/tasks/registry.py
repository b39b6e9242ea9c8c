"""From a recipe's `task` to its code. Built-in tasks are short names for import paths."""

import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.tasks.base import Workflow
from ernie_vil.tasks.table.task import TableTask
from ernie_vil.tasks.table.workflow import table_workflow

TASKS = {
    "pretrain": "ernie_vil.tasks.pretraining.workflow:WORKFLOW",
    "align": "ernie_vil.tasks.align:WORKFLOW",
    "retrieval": "ernie_vil.tasks.retrieval.workflow:WORKFLOW",
    "caption_pairs": "ernie_vil.tasks.caption_pairs.workflow:WORKFLOW",
    "vcr": "ernie_vil.tasks.vcr.workflow:WORKFLOW",
    "vcr_pretrain": "ernie_vil.tasks.vcr.pretraining:WORKFLOW",
    "vqa": "ernie_vil.tasks.vqa.workflow:WORKFLOW",
    "refcoco": "ernie_vil.tasks.refcoco.workflow:WORKFLOW",
    "classify": "ernie_vil.tasks.table.classify:Classify",
}
_IMPORT_PATH = re.compile(r"(\w+(?:\.\w+)*):(\w+)")
_HOW = "Name a task of your own as module:Class, with module.py here or on PYTHONPATH."


def workflow_of(task: object, source: Path | None = None) -> Workflow[Any]:
    found = find_task(task, source)
    return found if isinstance(found, Workflow) else table_workflow(found)


def is_task_name(task: object) -> bool:
    """Without importing it. Runs of the parser and of the sibling models may name other tasks."""
    return str(task) in TASKS or bool(_IMPORT_PATH.fullmatch(str(task)))


def find_task(task: object, source: Path | None = None) -> Workflow[Any] | type[TableTask]:
    """What a short name, or a path such as `my_tasks:Rating`, refers to."""
    path = _IMPORT_PATH.fullmatch(TASKS.get(str(task), str(task)))
    if not path:
        problem = "task is not set" if task is None else f"unknown task {task!r}"
        raise InputError(problem, source, remedy=f"{suggest(str(task), TASKS)} {_HOW}")
    module, name = path.groups()
    if (
        str(task) not in TASKS and os.getcwd() not in sys.path
    ):  # the installed command leaves it out
        sys.path.append(os.getcwd())
    try:
        found = getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # one of the module's own imports: its author needs the traceback
        raise InputError(f"task {task}: no module {module}", source, remedy=_HOW) from None
    if isinstance(found, Workflow):
        return found
    if not (isinstance(found, type) and issubclass(found, TableTask)):
        problem = f"task {task}: {module} has no subclass of ernie_vil.TableTask named {name}"
        raise InputError(problem, source, remedy=_HOW)
    if lacking := sorted(found.__abstractmethods__):
        remedy = f"Add {', '.join(lacking)} to {name}."
        raise InputError(f"task {task} is incomplete", source, remedy=remedy)
    return found
