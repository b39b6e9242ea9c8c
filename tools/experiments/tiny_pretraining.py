"""The first and last step of scripts/pretrain_pix2struct_tiny.sh."""

import html
from dataclasses import replace
from pathlib import Path
from pydoc_data.topics import topics

import click

from ernie_vil.cli.main import run
from ernie_vil.core.files import atomic_path


@click.group()
def tiny_pretraining() -> None:
    pass


@tiny_pretraining.command()
@click.argument("out", type=Path)
def sources(out: Path) -> None:
    """Write the language reference that comes with Python as one text, and as pages."""
    seen: set[str] = set()  # topics repeat each other, and a held-out page must be new
    with atomic_path(out) as folder:
        folder.mkdir()
        for name, text in topics.items():
            paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
            prose = [p for p in paragraphs if p.endswith(".") and p.isascii() and p not in seen]
            seen.update(prose)
            if len(prose) >= 5:
                page = "".join(f"<p>{html.escape(paragraph)}</p>\n" for paragraph in prose)
                (folder / f"{name}.html").write_text(f"<h1>{name}</h1>\n{page}")
        (folder / "text.txt").write_text("\n".join(sorted(seen)))


@tiny_pretraining.command()
@click.argument("config", type=Path)
@click.argument("overrides", nargs=-1)
def report(config: Path, overrides: tuple[str, ...]) -> None:
    """Print the saved model's scores on held-out data, with the right and with wrong images."""
    from ernie_vil.engine.history import read_validations
    from ernie_vil.pix2struct.evaluation import evaluate
    from ernie_vil.pix2struct.reader import Pix2Struct
    from ernie_vil.pix2struct.recipe import ModelSettings
    from ernie_vil.pix2struct.task import TRAINING, Pix2StructTask

    recipe = TRAINING.read_recipe(config, overrides)
    folder = recipe.train.output
    saved = ModelSettings(start=str(folder), max_tokens=recipe.model.max_tokens)
    untrained, trained = (
        Pix2StructTask(recipe),
        Pix2StructTask(recipe.model_copy(update={"model": saved})),
    )
    model, charts = Pix2Struct.load(folder), trained.held_out["tables"].pairs
    click.echo("| Held-out charts | RMS F1 | RNSS | Exact tables |\n|---|---|---|---|")
    for label, shuffle in (("With their images", False), ("With images shuffled", True)):
        table, exact = (
            evaluate(model, charts, metric, shuffle_images=shuffle, max_tokens=48)
            for metric in ("table", "exact")
        )
        figures = (table["rms_f1"], table["rnss"], exact["exact"])
        click.echo(f"| {label} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")

    early = read_validations(folder)[0]
    click.echo(
        f"\n| Held-out loss | Untrained | Step {early['step']} | Saved | Saved, wrong images |"
    )
    click.echo("|---|---|---|---|---|")
    for name, held_out in trained.held_out.items():
        losses = [untrained.held_out[name].mean_losses()["text"], early["metrics"]["losses"][name]]
        losses.append(held_out.mean_losses()["text"])
        pairs = held_out.pairs
        held_out.pairs = [replace(pair, image=pairs[n - 1].image) for n, pair in enumerate(pairs)]
        losses.append(held_out.mean_losses()["text"])
        click.echo(f"| {name} | {' | '.join(f'{loss:.3f}' for loss in losses)} |")


if __name__ == "__main__":
    run(tiny_pretraining)
