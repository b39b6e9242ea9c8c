"""Writes a generator's examples. Each is a function of (seed, split, index)."""

import json
import multiprocessing
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import NamedTuple, Protocol, TypeVar

from PIL import Image

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import new_folder, write_json
from ernie_vil.core.progress import progress_bar

FORMAT_VERSION = 1
_HELD_OUT_ONE_IN = 10
_PART = 200
_IMAGES_IN_A_FOLDER = 10_000

T = TypeVar("T")


class Example(NamedTuple):
    image: Image.Image
    target: str
    kind: str
    prompt: str = ""


class Draw(Random):
    """The chance behind one example."""

    def __new__(cls, *_: object) -> "Draw":
        return super().__new__(cls)  # which takes one argument at most before Python 3.11

    def __init__(self, seed: int, split: str, index: int) -> None:
        super().__init__(f"{seed} {split} {index}")
        self._turn = _checksum(seed) + index

    def in_turn(self, sources: Sequence[T]) -> T:
        """No source comes twice before all have come once."""
        return sources[self._turn % len(sources)]


class Generator(Protocol):
    def examples(self, split: str, draws: Iterable[Draw]) -> Iterator[Example]:
        """One example for each draw. `train` and `val` share no content."""


def split_sources(sources: Sequence[T], what: str, *, hold_out: bool) -> dict[str, list[T]]:
    """Hold out a tenth of the user's material, chosen by content and not by seed."""
    ordered = sorted({str(source): source for source in sources}.values(), key=_checksum)
    if len(ordered) < 1 + hold_out:
        remedy = (
            "Give more, or set --val 0." if ordered else "Check that these are the right files."
        )
        raise InputError(f"found {len(ordered)} usable {what}", remedy=remedy)
    count = max(1, len(ordered) // _HELD_OUT_ONE_IN) if hold_out else 0
    return {"val": ordered[:count], "train": ordered[count:]}


def invent_for(split: str, invent: Callable[[], T]) -> T:
    """Invent until the result belongs to `split`. Under any seed, it belongs to the same one."""
    while True:
        content = invent()
        if (_checksum(content) % _HELD_OUT_ONE_IN == 0) == (split == "val"):
            return content


def write_examples(
    generator: Generator, out: Path, *, train: int, val: int, seed: int = 0, workers: int = 1
) -> None:
    """Make `out/train` and `out/val`, each with images and `pairs.jsonl`: whole or not at all."""
    counts = {split: count for split, count in (("train", train), ("val", val)) if count}
    with new_folder(out) as folder, ExitStack() as stack:
        parts = [
            _Part(folder, split, seed, range(start, min(count, start + _PART)))
            for split, count in counts.items()
            for start in range(0, count, _PART)
        ]
        results: Iterable[list[str]] = (_write_part(part, generator) for part in parts)
        if min(workers, len(parts) - 1) > 1:
            context = multiprocessing.get_context("spawn")
            pool = ProcessPoolExecutor(workers, context, _receive, (generator,))
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(_write_part, parts)
        progress = stack.enter_context(progress_bar(None, "Generating", train + val, unit="images"))
        for part, lines in zip(parts, results, strict=True):
            with (folder / part.split / "pairs.jsonl").open("a", encoding="utf-8") as file:
                file.writelines(lines)
            progress.update(len(lines))
        about = {"format_version": FORMAT_VERSION, "generator": type(generator).__name__}
        write_json(folder / "about.json", {**about, "seed": seed, **counts})


class _Part(NamedTuple):
    folder: Path
    split: str
    seed: int
    indices: range


_received: list[Generator] = []


def _receive(generator: Generator) -> None:
    """In a worker, once: a generator may hold a whole library of text."""
    _received.append(generator)


def _write_part(part: _Part, generator: Generator | None = None) -> list[str]:
    draws = (Draw(part.seed, part.split, index) for index in part.indices)
    examples = (generator or _received[0]).examples(part.split, draws)
    lines = []
    for index, (image, target, kind, prompt) in zip(part.indices, examples, strict=True):
        name = f"{index // _IMAGES_IN_A_FOLDER:04}/{index:08}.png"
        path = part.folder / part.split / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, compress_level=3)
        row = {"image": name, "target": target, "kind": kind}
        lines.append(json.dumps({**row, "prompt": prompt} if prompt else row) + "\n")
    return lines


def _checksum(content: object) -> int:
    return zlib.crc32(str(content).encode(errors="replace"))
