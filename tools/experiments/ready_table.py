"""The tables of scripts/train_ready.sh, as Markdown.

Figures are percentages. Brackets hold the 95% interval, from resampling photos, of the paired
difference from the towers.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

import ernie_vil
from ernie_vil.app.api import Model
from ernie_vil.cli.main import run
from ernie_vil.core.files import read_json
from ernie_vil.data.features import open_features
from ernie_vil.formats.caption_pairs import read_caption_pairs
from ernie_vil.formats.captions import Caption, read_captions
from ernie_vil.formats.id_lists import read_ids
from ernie_vil.formats.refer import read_expressions
from ernie_vil.formats.vqa import read_questions
from ernie_vil.metrics.boxes import HIT_IOU, iou
from ernie_vil.metrics.calibration import calibration_report
from ernie_vil.metrics.caption_pairs import kind_differences, kind_report, pair_hits, wrong_photos
from ernie_vil.metrics.intervals import difference_interval, percent_report
from ernie_vil.metrics.vqa import most_frequent_answers, question_accuracies
from ernie_vil.tasks.refcoco.expressions import target_in
from ernie_vil.towers.siglip import DEFAULT

TOWERS = Path(DEFAULT)
ARMS = {
    "Towers with adapters and the hub penalty": "align",
    "Joint part without graphs": "no-graphs",
    "With graph masks": "masks",
    "With all the graph's signal: the ready model": "ready",
}


def load(name: Path, store: Path) -> Model:
    """A model that keeps the text tower's outputs, since every arm reads the same texts."""
    model = ernie_vil.load(name, features=store)
    for each in (model, *map(model._part, model.network.parts)):
        assert each.encoder.towers
        each.encoder.towers.remember = True
    return model


def search_hits(name: Path, store: Path, captions: Sequence[Caption]) -> np.ndarray:
    folder = store.parents[1] / "indexes" / f"{name.name}-{store.stem}"
    index = ernie_vil.Index.build(folder, store, name, rebuild=True)
    index.scorer._inputs.remember = True  # type: ignore[attr-defined]
    return np.array([index.search(x.text, top=1)[0].photo == x.image for x in captions])


def caption_hits(model: Model, folder: Path) -> tuple[np.ndarray, np.ndarray, list[str], list[str]]:
    """With each pair's own photo and with a wrong one; then the pairs' kinds and photos."""
    pairs = list(read_caption_pairs(folder))
    photos = [pair.image for pair in pairs]
    sides = [[p.text for p in pairs], [p.false_text for p in pairs]]
    sides += [[p.second_text for p in pairs]] if pairs[0].second_text else []  # type: ignore[misc]
    own, wrong = (
        pair_hits(*(model.score(texts, shown) for texts in sides))
        for shown in (photos, [photos[at] for at in wrong_photos(photos)])
    )
    return own, wrong, [pair.kind for pair in pairs], photos


def _gain(hits: np.ndarray, base: np.ndarray, photos: Sequence[str]) -> str:
    _, low, high = difference_interval(hits, base, photos)
    return f"{100 * hits.mean():.1f}" + f" [{100 * low:+.1f}, {100 * high:+.1f}]" * (
        hits is not base
    )


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def _head(*cells: str) -> list[str]:
    return ["", _row(*cells), "|---" * len(cells) + "|"]


def ranking_tables(flickr: Path, dev: Path, out: Path) -> Iterator[str]:
    names = set(read_ids(flickr / "Flickr_8k.devImages.txt"))
    coco_store = out / "features/coco-dev.h5"
    files = {str(x["id"]): x["file_name"] for x in read_json(dev / "captions.json")["images"]}
    coco = [
        x._replace(image=files.get(x.image, x.image)) for x in read_captions(dev / "captions.json")
    ]
    sets = {
        "flickr8k-dev": [
            x for x in read_captions(flickr / "Flickr8k.token.txt") if x.image in names
        ],
        "coco-dev": coco,
    }
    yield from _head(
        "Model", "SugarCrepe", "With a wrong photo", "SugarCrepe++", "Flickr8k R@1", "COCO R@1"
    )
    base: dict[str, Any] = {}
    by_kind, calibrated = [], []
    for title, name in {"Towers": TOWERS, **{k: out / x for k, x in ARMS.items()}}.items():
        model, cells, is_end = load(name, coco_store), [], name in (TOWERS, out / "ready")
        for folder in ("sugarcrepe", "sugarcrepe-pp"):
            own, wrong, kinds, photos = caption_hits(model, dev / folder)
            report, first = kind_report(own, kinds, photos), base.setdefault(folder, own)
            gain = kind_differences(own, first, kinds, photos)
            interval = f" [{gain['low']:+.1f}, {gain['high']:+.1f}]" * (own is not first)
            cells.append(f"{report['accuracy']:.1f}{interval}")
            if folder == "sugarcrepe":
                cells.append(f"{kind_report(wrong, kinds, photos)['accuracy']:.1f}")
                by_kind += [(title, report["kinds"])] * is_end
        for key, captions in sets.items():
            hits = search_hits(name, out / f"features/{key}.h5", captions)
            cells.append(_gain(hits, base.setdefault(key, hits), [x.image for x in captions]))
        yield _row(title, *cells)
        if is_end:
            photos, labels = [x.image for x in coco], np.arange(len(coco)) % 2
            shown = np.where(labels, np.arange(len(coco)), wrong_photos(photos))
            chances = model.probability([x.text for x in coco], [photos[at] for at in shown])
            calibrated.append(_row(title, *calibration_report(chances, labels).values()))
    yield from _head("SugarCrepe", *by_kind[0][1])
    for title, found in by_kind:
        yield _row(title, *(f"{each['accuracy']:.1f}" for each in found.values()))
    yield from [*_head("Probabilities", "Calibration error", "Brier score"), *calibrated]


def pointing_table(coco: Path, out: Path) -> Iterator[str]:
    store = open_features([path := out / "features/referring.h5"])
    expressions = list(read_expressions(coco / "refer_val.jsonl"))
    photos = [str(x.image) for x in expressions]
    regions = dict(zip(photos, map(store.read, store.find(photos).tolist()), strict=True))
    classes, draw = store.identity.class_names or (), random.Random(0)
    present, absent = [], []
    for photo, own in regions.items():
        assert own.class_ids is not None and own.class_probs is not None
        seen = set(own.class_ids[:, 0].tolist())
        present += [(classes[n], photo) for n in set(own.class_ids[own.class_probs[:, 0] > 0.9, 0])]
        others = [name for n, name in enumerate(classes) if n not in seen and name != "N/A"]
        absent += [(name, photo) for name in draw.sample(others, 3)]
    yield from _head(
        "Pointing",
        "Accuracy",
        "Expressions under 0.5",
        "Present classes under 0.5",
        "Absent classes under 0.5",
    )
    base = None
    for title, name in {"Towers": TOWERS, "Ready model": out / "ready"}.items():
        model = load(name, path)
        found = [best for (best,) in model.ground([x.text for x in expressions], photos, top=1)]
        targets = (target_in(regions[p], x) for p, x in zip(photos, expressions, strict=True))
        hits = np.array(
            [
                iou(np.array([x.box]), box)[0] >= HIT_IOU
                for x, box in zip(found, targets, strict=True)
            ]
        )
        base, doubts = hits if base is None else base, [found]
        for things in (present, absent):
            phrases = [f"{'an' if thing[0] in 'aeiou' else 'a'} {thing}" for thing, _ in things]
            doubts.append([x[0] for x in model.ground(phrases, [p for _, p in things], top=1)])
        shares = (np.mean([(x.probability or 0) < 0.5 for x in some]) for some in doubts)
        cells = (f"{100 * x:.0f}" * (found[0].probability is not None) for x in shares)
        yield _row(title, _gain(hits, base, photos), *cells)


def answering_table(coco: Path, out: Path) -> Iterator[str]:
    train, val = (
        list(
            read_questions(
                coco / f"vqa_{split}_questions.json", coco / f"vqa_{split}_annotations.json"
            )
        )
        for split in ("train", "val")
    )
    model, photos = load(out / "ready", out / "features/vqa.h5"), [str(x.image) for x in val]
    texts, shuffled = [x.text for x in val], [photos[at] for at in wrong_photos(photos)]
    answers = {
        "Ready model": [x[0].text for x in model.answer(texts, photos, top=1)],
        "With shuffled photos": [x[0].text for x in model.answer(texts, shuffled, top=1)],
        "The commonest answer for the type of question": most_frequent_answers(train, val),
    }
    yield from _head("Answering", "Accuracy", "95% interval")
    for title, given in answers.items():
        mean, low, high = percent_report(question_accuracies(val, given), photos).values()
        yield _row(title, f"{mean:.1f}", f"{low:.1f} to {high:.1f}")


@click.command(help=__doc__)
@click.argument("flickr", type=Path)
@click.argument("coco", type=Path)
@click.argument("dev", type=Path)
@click.argument("out", type=Path)
def ready_table(flickr: Path, coco: Path, dev: Path, out: Path) -> None:
    for table in (
        ranking_tables(flickr, dev, out),
        pointing_table(coco, out),
        answering_table(coco, out),
    ):
        for line in table:
            click.echo(line)


if __name__ == "__main__":
    run(ready_table)
