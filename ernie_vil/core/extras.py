"""Importing a package that only one of the project's extras installs."""

import importlib
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError


def import_extra(
    module: str, extra: str, source: str | Path | None = None, otherwise: str = ""
) -> Any:
    """`source` is the file that needs it, and `otherwise` a way to do without."""
    try:
        return importlib.import_module(module)
    except ImportError:
        problem = f"{'reading it' if source else 'this'} needs {module.partition('.')[0]}"
        remedy = f'In the project\'s folder, run pip install ".[{extra}]". {otherwise}'
        raise InputError(problem, source, remedy=remedy.strip()) from None
