"""Official annotation files: one JSON object that holds long lists of records."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import MAX_DOCUMENT_BYTES, parse_json, read_text
from ernie_vil.formats.tables import Row


def read_document(path: Path, shrink: Callable[[dict[str, Any]], Any]) -> Any:
    """Parse a file, passing each object through `shrink` so that unused parts do not pile up."""
    text = read_text(path, max_bytes=MAX_DOCUMENT_BYTES)
    try:
        return json.loads(text, object_hook=shrink)
    except (ValueError, RecursionError):
        return parse_json(text, path)  # fails as well, and says where


def document_rows(document: object, key: str, path: Path) -> Iterator[Row]:
    """The objects listed under `key` of an official JSON file, with their keys as they are."""
    records = document.get(key) if isinstance(document, dict) else None
    if not isinstance(records, list):
        raise InputError(f'has no list "{key}"', path, remedy="Check that this is the right file.")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            problem = f'entry {number} of "{key}" is not an object'
            raise InputError(problem, path, remedy="Correct or remove it.")
        yield Row(record, path, number, True)


def is_document(lines: Sequence[str], *keys: str) -> bool:
    """Whether `first_lines` begin one JSON object with a list under a key, rather than JSONL."""
    if not lines or not lines[0].lstrip().startswith("{"):
        return False
    spans_lines = len(lines) > 1 and not lines[0].rstrip().endswith("}")
    if spans_lines:
        return not lines[1].startswith('{"') or lines[0].rstrip().endswith("[")
    return any(re.search(rf'"{key}"\s*:\s*\[', lines[0]) for key in keys)
