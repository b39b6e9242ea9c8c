"""Draw the README's picture from the demo's generated scenes and its pretrained model.

ernie-vil demo --out runs/demo train.steps=500
python tools/experiments/overview.py runs/demo docs/images/overview.svg
"""

from pathlib import Path

import click

from ernie_vil.app.api import load
from ernie_vil.app.pictures.attention import attention_picture, word_attention
from ernie_vil.app.pictures.masking import masking_picture
from ernie_vil.cli.main import run
from ernie_vil.core.files import write_text
from ernie_vil.data.masking import MaskingSettings
from ernie_vil.formats.photos import read_photo
from ernie_vil.scene_graph.drawing import graph_svg
from ernie_vil.scene_graph.parser import parse

_PHOTO, _CAPTION = "dev_0000.png", "an orange tent above a small red box"
_SEED = 35  # its three draws hide each kind of node
_WIDTH, _HEIGHT = 1170, 305


@click.command(help=__doc__)
@click.argument("demo", type=click.Path(path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
def overview(demo: Path, out: Path) -> None:
    model = load(demo / "pretrain", features=demo / "scenes/features.h5")
    graph, regions = parse(_CAPTION), model.regions(_PHOTO)
    photo = read_photo(demo / "scenes/photos" / _PHOTO)
    masks = masking_picture(
        graph, model.tokenizer, settings=MaskingSettings(word_rate=0), count=3, seed=_SEED
    )
    attended = word_attention(model, _CAPTION, regions)
    attention = attention_picture(photo, regions, "", attended, side=200)
    panels = [
        (0, 0, "1. Parse a caption into a graph", graph_svg(graph)),
        (340, 0, "2. Hide its nodes, and predict them", masks.svg()),
        (730, 0, "3. Words learn where to look", attention.svg()),
    ]
    parts = (
        f'<g transform="translate({x} {y})"><text x="16" y="30" font-weight="bold">{heading}</text>'
        f'<g transform="translate(4 36)">{svg}</g></g>\n'
        for x, y, heading, svg in panels
    )
    write_text(
        out,
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="15">\n'
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>\n{"".join(parts)}</svg>\n',
    )


if __name__ == "__main__":
    run(overview)
