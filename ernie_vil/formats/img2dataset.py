"""Photos that each have a `.txt` caption beside them, in folders or tar shards."""

import os
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_text, require_file

MAX_CAPTION_BYTES = 1 << 20
_PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}


def read_pairs(path: Path) -> Iterator[tuple[str, str]]:
    """(photo, caption). A photo is named from `path` down, as `00000/1.jpg` or `0.tar/1.jpg`."""
    if not path.is_dir():
        yield from _read_shard(require_file(path), path.name)
        return
    for folder, names in _walk(path):
        prefix = "" if folder == path else f"{folder.relative_to(path).as_posix()}/"
        for photo, caption in _pair_up(names):
            text = read_text(folder / caption, max_bytes=MAX_CAPTION_BYTES) if caption else ""
            yield prefix + photo, text.strip()
        for name in names:
            if name.lower().endswith(".tar"):
                yield from _read_shard(folder / name, prefix + name)


def caption_sources(path: Path) -> list[Path]:
    """The caption files that have a photo, and the shards."""
    files = []
    for folder, names in _walk(path):
        files += [folder / caption for _, caption in _pair_up(names) if caption]
        files += [folder / name for name in names if name.lower().endswith(".tar")]
    return files


def _walk(path: Path) -> Iterator[tuple[Path, list[str]]]:
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield Path(folder), sorted(names)


def _pair_up(names: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Each photo among `names`, with its caption file if it has one."""
    parts = [os.path.splitext(name) for name in names if not os.path.basename(name).startswith(".")]
    captions = {stem: stem + suffix for stem, suffix in parts if suffix.lower() == ".txt"}
    for stem, suffix in parts:
        if suffix.lower() in _PHOTO_SUFFIXES:
            yield stem + suffix, captions.get(stem)


def _read_shard(path: Path, shard_name: str) -> Iterator[tuple[str, str]]:
    try:
        with tarfile.open(path, "r:") as shard:
            members = {member.name: member for member in shard if member.isfile()}
            for photo, caption in _pair_up(members):
                file = shard.extractfile(members[caption]) if caption else None
                content = file.read(MAX_CAPTION_BYTES + 1) if file else b""
                if len(content) > MAX_CAPTION_BYTES:
                    problem = f"{caption} is larger than the limit of {MAX_CAPTION_BYTES:,} bytes"
                    raise InputError(problem, path, remedy="Remove it from the shard.")
                yield (
                    f"{shard_name}/{photo.removeprefix('./')}",
                    content.decode("utf-8-sig").strip(),
                )
    except tarfile.TarError as error:
        remedy = "Download the shard again, or remove it."
        raise InputError(f"damaged tar file ({error})", path, remedy=remedy) from None
    except UnicodeDecodeError:
        raise InputError(f"{caption} is not UTF-8 text", path, remedy="Save it as UTF-8.") from None
