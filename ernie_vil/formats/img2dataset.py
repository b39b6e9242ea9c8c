"""Photos that each have a `.txt` caption beside them, in folders or tar shards."""

import os
import tarfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path, PurePosixPath

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_text
from ernie_vil.core.text import decode_text
from ernie_vil.formats.photos import find_photos, is_shard, photos_and_shards

MAX_CAPTION_BYTES = 1 << 20


def read_pairs(path: Path) -> Iterator[tuple[str, str]]:
    """(photo id, caption). The caption is empty where a photo has none."""
    for file, photos in groupby(find_photos(path), key=lambda photo: photo.path):
        in_shard = None
        for photo in photos:
            if photo.member:
                in_shard = _shard_captions(Path(file)) if in_shard is None else in_shard
                member = photo.id.rpartition(f"{os.path.basename(file)}/")[2]
                yield photo.id, in_shard.get(os.path.splitext(member)[0], "")
            elif source := _source(photo.path):
                yield photo.id, read_text(source, max_bytes=MAX_CAPTION_BYTES).strip()
            else:
                yield photo.id, ""


def caption_sources(path: Path) -> list[Path]:
    """The shards, and the caption files that have a photo."""
    return list(dict.fromkeys(filter(None, map(_source, photos_and_shards(path)))))


def _source(file: str) -> Path | None:
    stem = os.path.splitext(file)[0]
    names = [file] if is_shard(file) else [f"{stem}.txt", f"{stem}.TXT"]
    return next((Path(name) for name in names if os.path.isfile(name)), None)


def _shard_captions(path: Path) -> dict[str, str]:
    """Member name without its extension -> caption. `find_photos` has checked the archive."""
    captions = {}
    with tarfile.open(path, "r:") as shard:
        for member in shard:
            stem, suffix = os.path.splitext(PurePosixPath(member.name.lstrip("/")))
            if suffix.lower() != ".txt" or not member.isfile() or stem.startswith("._"):
                continue
            if member.size > MAX_CAPTION_BYTES:
                problem = f"{member.name} is larger than the limit of {MAX_CAPTION_BYTES:,} bytes"
                raise InputError(problem, path, remedy="Remove it from the shard.")
            file = shard.extractfile(member)
            content = file.read() if file else b""
            captions[stem] = decode_text(content, path / member.name.lstrip("/")).strip()
    return captions
