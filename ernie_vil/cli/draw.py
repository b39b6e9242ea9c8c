"""`ernie-vil draw`: boxes, a caption's graph, masks and attention."""

from pathlib import Path

import click

from ernie_vil.cli.questions import checked_photo
from ernie_vil.cli.training import PATH

out_option = click.option("--out", type=PATH, required=True, help="A .svg, .png, .jpg or .webp.")
model_option = click.option("--model", type=PATH, required=True, help="A model or run folder.")
features_option = click.option("--features", type=PATH, help="A store that holds the photo.")


@click.group()
def draw() -> None:
    """Draw boxes, a caption's graph, what masking hides, or attention."""


@draw.command()
@click.argument("photo", callback=checked_photo)
@out_option
@features_option
@click.option("--model", type=PATH, help="Extract regions as for this model.")
@click.option("--top", type=click.IntRange(1), help="Draw only the first N regions.")
def boxes(
    photo: str, out: Path, features: Path | None, model: Path | None, top: int | None
) -> None:
    """Draw a photo's regions, with their classes.

    They come from --features, or from the extractor of --model, or from the default extractor.
    """
    from ernie_vil.app.api import load
    from ernie_vil.app.pictures.boxes import backdrop, regions_picture
    from ernie_vil.app.pictures.canvas import require_picture_name
    from ernie_vil.core.errors import InputError
    from ernie_vil.data.features import open_features
    from ernie_vil.formats.photos import read_photo
    from ernie_vil.vision.extractor import Extractor

    require_picture_name(out, Path(photo))
    if features:
        store = open_features([features])
        if (position := int(store.find([photo])[0])) < 0:
            raise InputError(f"holds no image {photo}", features, remedy="Check the name.")
        regions, names = store.read(position), store.identity.class_names
    else:
        extractor = load(model).reader.extractor if model else Extractor()
        (regions,) = extractor.describe([read_photo(Path(photo), shrink_to=extractor.shrink_to)])
        names = extractor.identity.class_names
    regions_picture(backdrop(photo), regions, names, top).save(out)


@draw.command()
@click.argument("caption")
@click.option("--out", type=PATH, required=True, help="A .svg file.")
def graph(caption: str, out: Path) -> None:
    """Draw a caption's objects, attributes and relations."""
    from ernie_vil.core.errors import InputError
    from ernie_vil.core.files import write_text
    from ernie_vil.scene_graph.drawing import graph_svg
    from ernie_vil.scene_graph.parser import parse

    if out.suffix.lower() != ".svg":
        raise InputError("graphs are drawn as SVG only", out, remedy="End the name with .svg.")
    write_text(out, graph_svg(parse(caption)))


@draw.command()
@click.argument("caption")
@click.argument("overrides", nargs=-1, metavar="[masking.KEY=VALUE]...")
@out_option
@model_option
@click.option("--photo", callback=checked_photo, help="Hide regions of this photo too.")
@features_option
@click.option(
    "--count",
    type=click.IntRange(1, 32),
    default=4,
    show_default=True,
    help="How many random masks to draw.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Seed of the random masks.")
def masking(
    caption: str,
    overrides: tuple[str, ...],
    out: Path,
    model: Path,
    photo: str | None,
    features: Path | None,
    count: int,
    seed: int,
) -> None:
    """Draw what pretraining hides of a caption and its photo.

    The vocabulary is the model's. So are the rates, if --model is a pretraining run's folder.
    """
    from ernie_vil.app.api import load
    from ernie_vil.app.pictures.boxes import backdrop
    from ernie_vil.app.pictures.canvas import require_picture_name
    from ernie_vil.app.pictures.masking import masking_picture, masking_settings
    from ernie_vil.scene_graph.parser import parse

    require_picture_name(out, Path(photo) if photo else None)
    settings, loaded = masking_settings(model, overrides), load(model, features=features)
    regions, pixels = (loaded.regions(photo), backdrop(photo)) if photo else (None, None)
    masking_picture(
        parse(caption), loaded.tokenizer, pixels, regions, settings, count=count, seed=seed
    ).save(out)


@draw.command()
@click.argument("caption")
@out_option
@model_option
@click.option(
    "--photo",
    callback=checked_photo,
    required=True,
    help="A photo's file, or its id in --features.",
)
@features_option
@click.option(
    "--word",
    "words",
    multiple=True,
    help="A word to show. May be repeated.  [default: the objects]",
)
@click.option(
    "--layer", type=click.IntRange(1), help="Use only this co-layer.  [default: the mean of all]"
)
def attention(
    caption: str,
    out: Path,
    model: Path,
    photo: str,
    features: Path | None,
    words: tuple[str, ...],
    layer: int | None,
) -> None:
    """Draw which regions the words of a caption attend to."""
    from ernie_vil.app.api import load
    from ernie_vil.app.pictures.attention import attention_picture, word_attention
    from ernie_vil.app.pictures.boxes import backdrop
    from ernie_vil.app.pictures.canvas import require_picture_name

    require_picture_name(out, Path(photo))
    loaded = load(model, features=features)
    regions = loaded.regions(photo)
    attended = word_attention(loaded, caption, regions, words, layer)
    attention_picture(backdrop(photo), regions, caption, attended).save(out)
