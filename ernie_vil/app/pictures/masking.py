"""What pretraining hides of a caption and its photo, drawn by the code that does the hiding."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ernie_vil.app.pictures.boxes import Mark, boxes_picture, captioned
from ernie_vil.app.pictures.canvas import FAINT, INK, Canvas, Rectangle, Text
from ernie_vil.core.settings import Settings, read_yaml, validate, with_overrides
from ernie_vil.data.masking import (
    NODE_COLUMNS,
    Kind,
    MaskedText,
    MaskingSettings,
    locate_nodes,
    mask_regions,
    mask_text,
)
from ernie_vil.data.packing import Images
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.engine.run_folder import SETTINGS_FILE
from ernie_vil.formats.photos import Photo
from ernie_vil.formats.regions import Regions
from ernie_vil.scene_graph.drawing import COLOURS, label_width
from ernie_vil.scene_graph.graph import SceneGraph
from ernie_vil.tasks.refcoco.expressions import frame_of

_FILLS = {Kind[name.upper()]: colour for name, colour in COLOURS.items()} | {Kind.WORD: "#fdf3c4"}
_WIDTH, _SIDE, _CHIP, _ROW, _GAP = 720, 150, 24, 48, 16


@dataclass(frozen=True)
class Hidden:
    """One draw of the masks."""

    tokens: np.ndarray
    """The caption's own, with [CLS] and [SEP]."""
    text: MaskedText
    regions: dict[int, bool]
    """The rows of the regions to predict, and whether each one's features were zeroed."""


class _Overridable(Settings):
    masking: MaskingSettings


def masking_settings(run: Path, overrides: Iterable[str] = ()) -> MaskingSettings:
    """Those of a pretraining run, or else the defaults, after `masking.key=value` overrides."""
    saved = read_yaml(run / SETTINGS_FILE) if (run / SETTINGS_FILE).is_file() else {}
    values = with_overrides({"masking": saved.get("masking", {})}, overrides)
    return validate(_Overridable, values, None).masking


def hide(
    graph: SceneGraph,
    tokenizer: Tokenizer,
    regions: Regions | None,
    settings: MaskingSettings,
    draw: random.Random,
) -> Hidden:
    pieces = tokenizer.split([graph.text.encode(errors="replace").decode()])[0]
    tokens = tokenizer.frame(pieces.ids, len(pieces.ids) + 2)
    nodes = np.array(locate_nodes(graph, pieces.spans), np.int64).reshape(-1, NODE_COLUMNS)
    text, picked = mask_text(tokens, nodes, tokenizer, settings, draw), {}
    if regions is not None:
        features = Images.pack([regions]).features
        slots = mask_regions(features, settings.region_rate, draw)
        picked = {slot - 1: not features[slot].any() for slot in slots}
    return Hidden(tokens, text, picked)


def masking_picture(
    graph: SceneGraph,
    tokenizer: Tokenizer,
    photo: Photo | None = None,
    regions: Regions | None = None,
    settings: MaskingSettings | None = None,
    *,
    count: int = 4,
    seed: int = 0,
) -> Canvas:
    """`count` draws: what the model is given, and under each hidden piece what it must predict."""
    canvas, draw = Canvas(0, 0), random.Random(seed)
    for _ in range(count):
        hidden = hide(graph, tokenizer, regions, settings or MaskingSettings(), draw)
        top, left, words = canvas.height + _GAP // 2, 0, _words(hidden, tokenizer)
        if regions is not None:
            marks = [
                Mark(regions.boxes[row].tolist(), colour=INK, opacity=0.9 * zeroed)
                for row, zeroed in hidden.regions.items()
            ]
            picture = boxes_picture(photo, frame_of(regions), marks, _SIDE)
            canvas.add(0, top, picture)
            top, left = top + max(0, picture.height - words.height) // 2, picture.width + _GAP
        canvas.add(left, top, words)
    legend = Canvas(0, 0)
    for kind, fill in _FILLS.items():
        legend.add(legend.width, 0, _chip(kind.name.lower(), fill))
    canvas.add(0, canvas.height + _GAP, legend)
    return captioned(canvas, graph.text)


def _words(hidden: Hidden, tokenizer: Tokenizer) -> Canvas:
    canvas, x, y = Canvas(0, 0), 0, 0
    columns = hidden.tokens.tolist(), hidden.text.tokens.tolist(), hidden.text.kinds.tolist()
    for truth, seen, kind in list(zip(*columns, strict=True))[1:-1]:
        under = tokenizer.piece(truth) if kind else ""
        chip = _chip(tokenizer.piece(seen), _FILLS.get(kind), under)
        if x and x + chip.width > _WIDTH:
            x, y = 0, y + _ROW
        canvas.add(x, y, chip)
        x += chip.width
    return canvas


def _chip(word: str, fill: str | None, under: str = "") -> Canvas:
    width = max(label_width(word), label_width(under)) - (0 if fill else 10)
    chip = Canvas(width + 4, _ROW - 4 if under else _CHIP)
    if fill:
        chip.add(0, 0, Rectangle(width, _CHIP, fill, FAINT))
    chip.add(width / 2, 16, Text(word, centred=True))
    if under:
        chip.add(width / 2, _CHIP + 15, Text(under, FAINT, centred=True))
    return chip
