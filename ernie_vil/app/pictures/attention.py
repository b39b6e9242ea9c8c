"""Which regions a word attends to in the co-layers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ernie_vil.app.api import Model
from ernie_vil.app.pairing import text_list
from ernie_vil.app.pictures.boxes import PALETTE, Mark, boxes_picture, captioned, shrunk
from ernie_vil.app.pictures.canvas import FAINT, Canvas, Text
from ernie_vil.app.results import best_first
from ernie_vil.core.errors import InputError, suggest
from ernie_vil.formats.photos import Photo
from ernie_vil.formats.regions import Regions
from ernie_vil.model.network import TrainableModel
from ernie_vil.nn import paddle
from ernie_vil.nn.attention import Attention
from ernie_vil.scene_graph.graph import Span
from ernie_vil.scene_graph.parser import parse
from ernie_vil.tasks.refcoco.expressions import frame_of

_MARKED, _GAP, _DARKEST = 3, 12, 0.3


def why_no_attention(model: Model) -> str | None:
    if model.heads == ("contrast",):  # they read each stream before the two meet
        return "this model has only contrastive heads, which leave its co-layers untrained"
    if not model.network.config.has_joint_part:
        return "towers alone have no co-layers"
    if not isinstance(model.network, TrainableModel):
        return "an export does not give its attention weights"
    return None


def attention_weights(model: Model, text: str, regions: Regions) -> np.ndarray:
    """[co-layers, heads, tokens, regions + 1]. Tokens count from [CLS]; slot 0 is the photo."""
    if problem := why_no_attention(model):
        remedy = "Give a pretrained or fine-tuned model, as training saved it."
        raise InputError(problem, model.folder, remedy=remedy)
    found = []

    def record(layer: Attention, inputs: Any) -> None:
        x, queries, source, keys = inputs
        q = queries.split_heads(layer.query(x), layer.heads)
        k = keys.split_heads(layer.key(source), layer.heads)
        scores = paddle.matmul(q, k, transpose_y=True)
        found.append(layer.weigh(scores, keys.mask_for(queries, layer.heads)).numpy()[0])

    batch = model.batch(text, regions)
    with model.running():
        blocks = model.encoder.text_co_layers
        hooks = [block.attention.register_forward_pre_hook(record) for block in blocks]
        try:
            model.encoder(batch, "first", "none")
        finally:
            for hook in hooks:
                hook.remove()
    return np.stack(found)


def word_attention(
    model: Model, text: str, regions: Regions, words: Sequence[str] = (), layer: int | None = None
) -> list[tuple[str, np.ndarray]]:
    """Each word with its weights [regions + 1]: the mean over its pieces, the heads and, unless
    `layer` (from 1) names one, the co-layers. The default words are the caption's objects."""
    (text,) = text_list(text)
    spans, weights = _spans(text, words), attention_weights(model, text, regions)
    if layer is not None:
        if not 1 <= layer <= len(weights):
            problem = f"this model has no co-layer {layer}"
            raise InputError(problem, model.folder, remedy=f"Choose from 1 to {len(weights)}.")
        weights = weights[layer - 1 : layer]
    by_piece = weights.mean((0, 1))[1:-1]
    pieces = np.array(model.tokenizer.split([text])[0].spans[: len(by_piece)]).reshape(-1, 2)
    found = [
        (text[start:end], by_piece[own].mean(0))
        for start, end in spans
        if (own := (pieces[:, 0] < end) & (pieces[:, 1] > start)).any()
    ]
    if not found:
        problem = "the model reads none of these words"
        raise InputError(problem, remedy="Give a short caption, as in `a dog on a sofa`.")
    return found


def attention_picture(
    photo: Photo | None,
    regions: Regions,
    text: str,
    attended: Sequence[tuple[str, np.ndarray]],
    side: int = 280,
    columns: int = 3,
) -> Canvas:
    """A panel for each word, lit where it attends, with the weights of its strongest regions."""
    canvas = Canvas(0, 0)
    for number, (word, weights) in enumerate(attended):
        boxes, shares = regions.boxes.tolist(), weights[1:]
        strongest = best_first(shares, _MARKED) if boxes else []
        marks = [
            Mark(boxes[row], f"{shares[row]:.0%}", PALETTE[-1 if place else 0])
            for place, row in enumerate(strongest)
        ]
        lit = photo and _lit(photo, regions, shares, side * 3 // 2)
        picture, panel = boxes_picture(lit, frame_of(regions), marks, side), Canvas(side, 0)
        panel.add(0, 14, Text(word))
        panel.add(0, 22, picture)
        panel.height += 22
        panel.add(0, panel.height - 6, Text(f"whole photo {weights[0]:.0%}", FAINT))
        row, column = divmod(number, columns)
        canvas.add(column * (side + _GAP), row * (panel.height + _GAP), panel)
    return captioned(canvas, text)


def _spans(text: str, words: Sequence[str]) -> list[Span]:
    every = list(re.finditer(r"\w+", text))
    if not words:
        objects = {node.span for node in parse(text).objects if node.span}
        return sorted(objects) or [match.span() for match in every]
    spans = []
    for word in words:
        pattern = rf"(?<!\w){re.escape(word)}(?!\w)"
        if not (found := [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]):
            remedy = suggest(word, (match[0] for match in every))
            raise InputError(f"the caption has no word {word!r}", remedy=remedy)
        spans += found
    return spans


def _lit(photo: Photo, regions: Regions, shares: np.ndarray, side: int) -> Photo:
    """A pixel is as bright as the strongest region over it."""
    pixels = np.asarray(shrunk(photo, side))
    light = np.zeros(pixels.shape[:2], np.float32)
    scale = np.tile(np.divide(light.shape[::-1], frame_of(regions)), 2)
    corners = (regions.boxes * scale).round().clip(0).astype(int)
    for (x1, y1, x2, y2), share in zip(corners, shares, strict=True):
        light[y1:y2, x1:x2] = light[y1:y2, x1:x2].clip(min=share)
    gain = _DARKEST + (1 - _DARKEST) * light / max(float(light.max()), 1e-9)
    return photo._replace(pixels=(pixels * gain[..., None]).astype(np.uint8))
