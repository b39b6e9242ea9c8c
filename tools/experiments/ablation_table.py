"""The tables of scripts/ablate_flickr8k.sh: cloze accuracy and recall for each arm."""

from collections.abc import Mapping
from pathlib import Path

import click
import numpy as np

from ernie_vil.cli.main import run
from ernie_vil.core.files import write_text
from ernie_vil.metrics.intervals import mean_interval
from ernie_vil.metrics.recall import image_ranks, text_ranks
from ernie_vil.tasks.captioned import load_on_captions
from ernie_vil.tasks.pretraining.cloze import KINDS, cloze_hits
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.retrieval.ranking import rank
from ernie_vil.tasks.workflows import read_recipe

ARMS = {"none": "No pretraining", "random": "Random masks", "scene_graph": "Scene-graph masks"}


def row(label: str, hits: Mapping[str, np.ndarray], photos: np.ndarray) -> list[str]:
    """Percentages with 95% intervals, then the paired gain of scene-graph over random masks."""
    columns = [hits[arm] * 1.0 for arm in ARMS if arm in hits]
    intervals = (mean_interval(100 * x, photos) for x in [*columns, columns[-1] - columns[-2]])
    return [label, *("{:.1f} ({:.1f} to {:.1f})".format(*interval) for interval in intervals)]


def table(title: str, arms: list[str], rows: list[list[str]]) -> str:
    header = [title, *(ARMS[arm] for arm in arms), "Scene-graph minus random"]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def cloze_table(recipe: Recipe, folder: Path, nodes: int) -> str:
    arms = ["random", "scene_graph"]  # without pretraining there is no word head to ask
    found = {
        arm: cloze_hits(recipe, folder / arm / "pretrain", "dev", per_kind=nodes) for arm in arms
    }
    rows, shared = [], found["random"]
    for kind in KINDS:
        own = shared.of_kind(kind)
        for photo in ("right", "wrong"):
            hits = {arm: found[arm].hits(right_photo=photo == "right")[own] for arm in arms}
            rows.append(row(f"{own.sum():,} {kind}, {photo} photo", hits, shared.photos[own]))
    return table("Cloze top-1", arms, rows)


def recall_table(recipe: Recipe, folder: Path, shortlist: int) -> str:
    images, texts = {}, {}
    for arm in ARMS:
        model, corpus = load_on_captions(recipe, folder / arm / "retrieval", ["match"], "dev")
        scores, photo_of = rank(model, corpus, shortlist).scores, corpus.photos.of_caption
        images[arm], texts[arm] = image_ranks(scores, photo_of), text_ranks(scores, photo_of)
    rows = [
        row(f"{way} R@{top}", {arm: ranks[arm] <= top for arm in ARMS}, photos)
        for way, ranks, photos in (
            ("Image", images, photo_of),
            ("Text", texts, np.unique(photo_of)),
        )
        for top in (1, 5)
    ]
    return table(f"Retrieval, {photo_of.max() + 1:,} photos", list(ARMS), rows)


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("overrides", nargs=-1)
@click.option("--nodes", default=1000, show_default=True, help="Cloze nodes of each kind.")
@click.option("--shortlist", default=10, show_default=True, help="Pairs to rerank for each query.")
def ablation_table(
    config: Path, folder: Path, overrides: tuple[str, ...], nodes: int, shortlist: int
) -> None:
    """Evaluate the arms in FOLDER on CONFIG's dev split. Prints and saves results.md."""
    recipe = read_recipe(config, overrides)
    tables = f"{cloze_table(recipe, folder, nodes)}\n{recall_table(recipe, folder, shortlist)}"
    write_text(folder / "results.md", tables)
    click.echo(tables, nl=False)


if __name__ == "__main__":
    run(ablation_table)
