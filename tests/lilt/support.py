"""Tiny recorded models, and made-up forms for them to learn."""

import json
import random
from pathlib import Path

import numpy as np

from ernie_vil.core.settings import merged, validate
from ernie_vil.lilt.recipe import Recipe

REFERENCE = Path(__file__).parent / "reference"
RECORDED = dict(np.load(REFERENCE / "outputs.npz"))
FIELDS = ["No:", "Date:", "Total:", "Name:"]
VALUES = ["4711", "3 May", "12.50", "Ada"]


def field(number, label, text, x, y, links=()):
    words = []
    for word in text.split():
        words.append({"text": word, "box": [x, y, x + 10 * len(word), y + 16]})
        x += 10 * len(word) + 6
    return {"id": number, "label": label, "text": text, "words": words, "linking": list(links)}


def made_up_form(seed, rows=2):
    """In FUNSD's layout. An answer lies to the right of its question, but nearer to the next."""
    draw = random.Random(seed)
    x, y = draw.randrange(20, 200), draw.randrange(60, 200)
    fields = [field(0, "header", "Invoice", 300, 10), field(1, "other", "May", 500, 780)]
    for row in range(rows):
        link = [len(fields), len(fields) + 1]
        fields += [
            field(
                link[0], "question", draw.choice(FIELDS), x + 170 * (row % 2), y + 40 * row, [link]
            ),
            field(link[1], "answer", draw.choice(VALUES), x + 260, y + 40 * row, [link]),
        ]
    return {"width": 600, "height": 800, "form": fields}


def write_pages(path, pages):
    path.write_text("".join(json.dumps(page) + "\n" for page in pages))
    return path


def starting_from(model):
    return {"text_encoder": None, "layers": None, "init": str(model)}


def recipe(folder, task, pages, **changes):
    values = {
        "task": task,
        "model": {"text_encoder": str(REFERENCE / "roberta"), "dropout": 0, "attention_dropout": 0},
        "data": {"train": write_pages(folder / "pages.jsonl", pages)},
        "train": {"output": folder / "run", "steps": 80, "learning_rate": 0.01, "workers": 0},
    }
    values["model"] |= {"link_rate": 1, "layers": 1}
    return validate(Recipe, merged(values, changes), None)
