"""A checkpoint that Transformers saved, and bar charts that a tiny model learns in seconds."""

import json
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from ernie_vil.core.settings import merged, validate
from ernie_vil.pix2struct.recipe import Recipe
from ernie_vil.pix2struct.task import TRAINING

REFERENCE = Path(__file__).with_name("reference")
TINY = REFERENCE / "tiny"
COLOURS = {"red": 1, "green": 2, "blue": 3}


def bar_chart(colour, height):
    image = Image.new("RGB", (32, 32), "white")
    ImageDraw.Draw(image).rectangle((8, 32 - 9 * height, 24, 32), colour)
    return image


def bar_table(colour):
    return f"k | v \n {colour} | {COLOURS[colour]}"


def write_rows(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def write_bars(folder):
    folder.mkdir()
    for colour, height in COLOURS.items():
        bar_chart(colour, height).save(folder / f"{colour}.png")
    rows = ({"image": f"{x}.png", "target": bar_table(x), "kind": x} for x in COLOURS)
    write_rows(folder / "pairs.jsonl", rows)
    return folder


def recipe(data, output, /, **changes):
    sizes = {"width": 32, "heads": 2, "head_size": 16, "ffn_width": 64, "positions": 16}
    values = {
        "model": {
            "network": {**sizes, "encoder_layers": 1, "decoder_layers": 1},
            "max_patches": 4,
            "table_prompt": "",
        },
        "data": {"bars": {"train": data, "val": data}},
        "train": {
            "output": output, "steps": 120, "batch_size": 3, "learning_rate": 1e-2,
            "warmup_steps": 5, "workers": 0,
        },
    }  # fmt: skip
    return validate(Recipe, merged(values, changes), None)


@pytest.fixture(scope="session")
def bars(tmp_path_factory):
    return write_bars(tmp_path_factory.mktemp("charts") / "bars")


@pytest.fixture(scope="session")
def bars_run(bars):
    """A run whose model reads `bars`."""
    return TRAINING.train(recipe(bars, bars.with_name("run"))).parent
