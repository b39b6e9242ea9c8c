"""Time PIXEL's renderer beside Pillow, and training steps at base size beside Transformers.

    python tools/benchmarks/benchmark_pixel.py
        TREEBANK.conllu [--peer PYTHON_WITH_TORCH] [WORKLOAD ...]

`render` draws every sentence once, from a new renderer with empty caches. `pretrain` takes full
rows of the treebank's text, so neither side pads; `tag` takes random sentences, which Transformers
pads to the longest. Our steps include rendering; the peer is handed the pixels.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ernie_vil import pixel
from ernie_vil.cli.main import run
from ernie_vil.core import runtime
from ernie_vil.core.settings import validate
from ernie_vil.engine.stepper import Stepper
from ernie_vil.pixel.formats.conll import read_sentences
from ernie_vil.pixel.model.recipe import Recipe
from ernie_vil.pixel.model.training import PixelTask

BATCHES = {"pretrain": 2, "tag": 8}
PEER = Path(__file__).with_name("benchmark_pixel_peer.py")


def per_second(work: Callable[[Any], object], items: Sequence[Any]) -> float:
    start = time.perf_counter()
    for item in items:
        work(item)
    return round(len(items) / (time.perf_counter() - start))


def time_rendering(treebank: Path) -> dict[str, float]:
    sentences = [sentence.words for sentence in read_sentences(treebank)]
    texts = [" ".join(words) for words in sentences]
    renderer = pixel.Renderer()
    found = {
        "sentences_per_second": per_second(renderer.render, texts),
        "word_lists_per_second": per_second(pixel.Renderer().render_words, sentences),
    }
    letters = {ord(letter) for text in texts for letter in text}
    best = max(renderer.fonts, key=lambda font: sum(code in font.characters for code in letters))
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(best.content)
        font = ImageFont.truetype(
            file.name, 40 / 3, best.index, layout_engine=ImageFont.Layout.BASIC
        )

    def with_pillow(text: str) -> np.ndarray:
        sheet = Image.new("L", (16 * (int(font.getlength(text) + 4) // 16 + 2), 16), 255)
        ImageDraw.Draw(sheet).text((2, 12), text, 0, font, anchor="ls")
        return np.asarray(sheet)

    peer = per_second(with_pillow, texts)
    return {
        **found,
        "pillow_per_second": peer,
        "ratio": round(found["sentences_per_second"] / peer, 2),
    }


def time_training(name: str, treebank: Path, steps: int, peer: str | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        data = treebank
        if name == "pretrain":  # as one line, which is cut into full rows
            data = Path(folder) / "text.txt"
            words = (word for sentence in read_sentences(treebank) for word in sentence.words)
            data.write_text(" ".join(words), encoding="utf-8")
        plan = {"output": folder, "steps": steps + 1, "batch_size": BATCHES[name]}
        values = {
            "task": name,
            "data": {"train": data},
            "train": plan,
            "head": {"max_patches": 529},
        }
        seconds, batches = time_ours(validate(Recipe, values, None))
        real = sum(len(item.rows[0]) for items in batches[1:] for item in items)
        found = {"batch": BATCHES[name], "patches": real // steps, "seconds": round(seconds, 3)}
        if not peer:
            return found
        np.savez(Path(folder) / "steps.npz", allow_pickle=False, **padded(name, batches))
        command = [peer, str(PEER), name, f"{folder}/steps.npz", str(runtime.thread_count())]
        theirs = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {**found, "transformers_seconds": round(theirs, 3), "ratio": round(theirs / seconds, 2)}


def time_ours(recipe: Recipe) -> tuple[float, list[list[Any]]]:
    """The mean of all steps but the first, and every step's examples."""
    task, settings = PixelTask(recipe), recipe.train.in_steps(1)
    stepper, times, batches = Stepper(task, settings), [], []
    for step in range(settings.steps):
        start = time.perf_counter()
        batch = task.collate(task.plan(step))
        assert stepper.update(step, [batch]).applied
        times.append(time.perf_counter() - start)
        batches.append(batch.inputs)
    return float(np.mean(times[1:])), batches


def padded(name: str, batches: list[list[Any]]) -> dict[str, np.ndarray]:
    """[steps, rows, 529, ...]: patches, which are real, and their masks or tags."""
    shape = len(batches), len(batches[0]), 529
    patches, real = np.full((*shape, 16, 16), 255, np.uint8), np.zeros(shape, bool)
    labels = np.full(shape, 0 if name == "pretrain" else -100)
    for step, row in np.ndindex(shape[:2]):
        item = batches[step][row]
        size = len(item.rows[0])
        patches[step, row, :size], real[step, row, :size] = item.rows[0][..., 0], True
        if name == "pretrain":  # ViT-MAE masks 133 places in every row, so padding makes them up
            labels[step, row, :size] = item.details
            labels[step, row, size : size + 133 - item.count] = 1
        else:
            labels[step, row, item.wanted - 1] = item.details.tags
    return {"patches": patches, "real": real, "labels": labels}


@click.command(help=__doc__)
@click.argument("treebank", type=click.Path(path_type=Path))
@click.argument("workloads", nargs=-1, type=click.Choice(["render", *BATCHES]))
@click.option("--peer", help="A Python that has torch and transformers.")
@click.option(
    "--steps", type=click.IntRange(1), default=3, help="Timed steps, after one that is not."
)
def main(treebank: Path, workloads: tuple[str, ...], peer: str | None, steps: int) -> None:
    for name in workloads or ("render", *BATCHES):
        found = (
            time_rendering(treebank)
            if name == "render"
            else time_training(name, treebank, steps, peer)
        )
        click.echo(json.dumps({"workload": name, **found}))


if __name__ == "__main__":
    run(main)
