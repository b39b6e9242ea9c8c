"""Folders of derived files, which are made once and made again if they are damaged."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from ernie_vil.core.files import PARTIAL_SUFFIX, atomic_path, file_digest, write_json

_MANIFEST = "manifest.json"
_DIGESTED_BYTES = 1 << 16  # of larger files only the size is checked, so that a start stays quick


def cached_folder(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`folder`, once `fill` has written its files. Only one of a job's processes runs that."""
    if not _is_whole(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not _is_whole(folder):
                for killed in folder.parent.glob(f".{folder.name}.*{PARTIAL_SUFFIX}"):
                    shutil.rmtree(killed, ignore_errors=True)
                with atomic_path(folder) as partial:
                    partial.mkdir()
                    fill(partial)
                    write_json(partial / _MANIFEST, _contents(partial))
    return folder


def write_stamp(status: os.stat_result) -> str:
    """Changes with every write to a file: no tool can set an inode's change time back."""
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _is_whole(folder: Path) -> bool:
    """A full disk, a cleaner or a copy that was stopped leaves files missing or cut short."""
    try:
        return json.loads((folder / _MANIFEST).read_bytes()) == _contents(folder)
    except (OSError, ValueError):
        return False


def _contents(folder: Path) -> dict[str, str | int]:
    sizes = {file: file.stat().st_size for file in folder.iterdir()}
    return {
        file.name: size if size > _DIGESTED_BYTES else file_digest(file)
        for file, size in sizes.items()
        if file.name != _MANIFEST and not file.name.startswith(".")
    }
