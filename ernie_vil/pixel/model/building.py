"""The network that a run starts with: a saved model where it fits, and new weights elsewhere."""

import logging
import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import paddle

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import Settings, validate
from ernie_vil.nn.weights import initialise, load_weights
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.fonts import Font, find_fonts
from ernie_vil.pixel.model.encoder import sinusoids
from ernie_vil.pixel.model.network import Pixel
from ernie_vil.pixel.model.published import Saved
from ernie_vil.pixel.model.recipe import Recipe
from ernie_vil.pixel.render import Look, Renderer

logger = logging.getLogger(__name__)

S = TypeVar("S", bound=Settings)
_POSITIONS = "positions.weight"
_MAY_CHANGE = ("hidden_dropout_prob", "attention_probs_dropout_prob", "norm_pix_loss")


def first_card(recipe: Recipe, start: Saved | None) -> Card:
    """What the recipe sets, over what the saved model has."""
    if start is None:
        card = Card(task=recipe.task, network=recipe.network, head=recipe.head)
    else:
        saved, same_task = start.card, start.card.task == recipe.task
        for name in recipe.network.model_fields_set - set(_MAY_CHANGE):
            ours, theirs = getattr(recipe.network, name), getattr(saved.network, name)
            if ours != theirs and (saved.task == "pretrain" or not name.startswith("decoder_")):
                problem = f"network.{name} is {ours}, but this model has {theirs}"
                raise InputError(problem, start.folder, remedy="Take the size out of the recipe.")
        # Labels decide these anew.
        earlier = saved.with_head(regression=None, unanswerable=None).head
        card = Card(
            task=recipe.task,
            network=_over(saved.network, recipe.network),
            head=_over(earlier, recipe.head) if same_task else recipe.head,
            labels=saved.labels if same_task else (),
            numbered=saved.numbered and same_task,
        )
    if card.max_patches <= card.network.positions:
        return card
    positions = (math.isqrt(card.max_patches - 1) + 1) ** 2
    return card.model_copy(
        update={"network": card.network.model_copy(update={"positions": positions})}
    )


def first_renderer(recipe: Recipe, start: Saved | None) -> Renderer:
    names = recipe.render.fonts or (["saved"] if start else None)
    if names and "saved" in names and not start:
        raise InputError("render.fonts has `saved`, but init is not set", remedy="Name the fonts.")
    saved = start.processor if start else []
    fonts: list[str | Font] | None = names and [  # type: ignore[assignment]
        font for name in names for font in (saved if name == "saved" else [name])
    ]
    return Renderer(find_fonts(fonts), _over(start.card.look if start else Look(), recipe.render))


def first_network(card: Card, renderer: Renderer, start: Saved | None, seed: int) -> Pixel:
    network, config = Pixel(card, renderer), card.network
    names = [name for name, _ in network.named_parameters()]
    weights = _kept(start, card) if start else {}
    new = [name for name in names if name.split(".")[0] not in {x.split(".")[0] for x in weights}]
    # 0.02 at PIXEL's width. Narrower layers need more to pass their input on.
    initialise(network, 0.02 * (768 / config.hidden_size) ** 0.5, seed, skip=set(names) - set(new))
    if start is None:
        # Ink is sparse. This makes a patch about as loud as its position.
        initialise(network.encoder.patches, 0.2 / config.num_channels**0.5, seed)
    for name, parameter in network.named_parameters():
        if name.endswith(_POSITIONS) and name in new:
            weights[name] = sinusoids(config.positions, parameter.shape[1])
        elif name.endswith(_POSITIONS) and start:
            weights[name] = _stretched(start, name, config.positions)
        elif name in ("head.arcs", "head.relations") and name in new:
            weights[name] = np.zeros(parameter.shape, np.float32)
    load_weights(network, weights, start.folder if start else "", optional=new)
    return network


def _over(saved: S, given: Settings) -> S:
    changes = given.model_dump(include=set(type(saved).model_fields), exclude_unset=True)
    return validate(type(saved), saved.model_dump() | changes, None)


def _kept(start: Saved, card: Card) -> dict[str, np.ndarray]:
    """The encoder, and the head if it does the same job."""

    def job(one: Card) -> tuple[object, ...]:
        return one.task, one.labels, one.head.pooling == "class"

    if job(start.card) == job(card):
        return dict(start.weights)
    logger.info("The encoder comes from %s, and the head is new", start.folder)
    return _encoder_only(start.weights)


def _encoder_only(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: array for name, array in weights.items() if name.startswith("encoder.")}


def _stretched(start: Saved, name: str, positions: int) -> np.ndarray:
    """A larger table, by bicubic interpolation of the square grid."""
    table = start.weights[name]
    count, side = len(table) - 1, math.isqrt(len(table) - 1)
    if count == positions:
        return table
    if side * side != count:
        problem = f"its {count} positions are no square grid, and cannot be stretched"
        raise InputError(problem, start.folder, remedy=f"Set head.max_patches={count} or less.")
    grid = paddle.to_tensor(table[1:].T.reshape(1, -1, side, side))
    larger = paddle.nn.functional.interpolate(grid, [math.isqrt(positions)] * 2, mode="bicubic")
    return np.concatenate([table[:1], larger.numpy().reshape(-1, positions).T])
