"""The original's settings: `model_conf_TASK`, which is parsed and never run, and `task_*.json`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json, read_text
from ernie_vil.core.settings import MAX_BYTES

_ASSIGNMENT = re.compile(
    r"""(?:export\s+)? (?P<key>\w+) \ ?=\ ?
        (?: "(?P<double>[^"]*)" | '(?P<single>[^']*)' | (?P<bare>(?:[^\s"'\#][^\s"']*?)?) )
        ;? (?:\s+\#.*)?""",
    re.VERBOSE,
)
_MAX_LINE = 4096


@dataclass(frozen=True)
class Entry:
    """A setting, with the place that a message about it names."""

    key: str
    value: Any
    path: Path | None
    line: int | None = None

    def error(self, problem: str, remedy: str) -> InputError:
        return InputError(problem, self.path, self.line, remedy)


def read_model_conf(path: Path) -> dict[str, Entry]:
    """`KEY=value` lines, whose values stay text. As in a shell, a key's last value counts."""
    entries = {}
    for line, text in enumerate(
        map(str.strip, read_text(path, max_bytes=MAX_BYTES).splitlines()), 1
    ):
        if not text or text.startswith("#"):
            continue
        if len(text) > _MAX_LINE or not (found := _ASSIGNMENT.fullmatch(text)):
            remedy = 'Write one KEY=value a line, and "quote" a value that has spaces.'
            raise InputError(f"cannot read {text[:80]!r}", path, line, remedy)
        value = found["double"] or os.path.expanduser(found["bare"] or "")
        if re.search(r"[$`]", value):
            problem = f"{found['key']} needs a shell to expand {value[:80]}; this file is never run"
            remedy = f"Write the value itself, or add {found['key']}=VALUE to the command."
            raise InputError(problem, path, line, remedy)
        entries[found["key"]] = Entry(found["key"], found["single"] or value, path, line)
    if not entries:
        raise InputError("holds no settings", path, remedy="Write one KEY=value a line.")
    return entries


def read_task_file(path: Path) -> list[dict[str, Entry]]:
    """One group of settings for each subtask."""
    groups = read_json(path, max_bytes=MAX_BYTES)
    groups = [groups] if isinstance(groups, dict) else groups
    if not (groups and isinstance(groups, list) and all(isinstance(g, dict) for g in groups)):
        remedy = 'Write it as [{"key": value, ...}], like the files in conf/.'
        raise InputError("not a list of task settings", path, remedy=remedy)
    return [{key: Entry(key, value, path) for key, value in group.items()} for group in groups]
