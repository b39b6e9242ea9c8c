"""LiLT's three pretraining tasks: masked tokens, key point location, and alignment.

Of the tokens and the boxes that are picked, 80% are blanked, 10% replaced and 10% kept. A box is
picked for all the tokens that share it, since any one of them would give it away. The losses
weigh the same; the paper does not say.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from paddle import Tensor

from ernie_vil.core.errors import InputError
from ernie_vil.data.epochs import Draw
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.lilt.config import GRID
from ernie_vil.lilt.heads import CELLS
from ernie_vil.lilt.recipe import MaskingSettings
from ernie_vil.lilt.task import PageTask
from ernie_vil.lilt.tokenizer import Tokenizer
from ernie_vil.lilt.windows import Tokens, Windows
from ernie_vil.nn.losses import cross_entropy

UNPICKED, BLANKED, REPLACED, KEPT = range(4)


class Targets(NamedTuple):
    places: np.ndarray
    """Tokens of a page, or rows of a batch."""
    wanted: np.ndarray


@dataclass(frozen=True)
class MaskedInputs:
    windows: Windows
    targets: Mapping[str, Targets]


def mask_page(
    page: Tokens, tokenizer: Tokenizer, rates: MaskingSettings, random: np.random.Generator
) -> tuple[Tokens, dict[str, Targets]]:
    """A replaced box is another of the same page, so that the batch does not decide it."""
    if tokenizer.mask is None:
        raise InputError("the tokenizer has no mask token", remedy="Choose another text model.")
    token_fate = _fates(len(page.ids), rates.token_rate, random)
    others = random.integers(tokenizer.size, size=len(page.ids))
    ids = np.choose(token_fate, [page.ids, tokenizer.mask, others, page.ids])

    distinct, box_of = np.unique(page.boxes, axis=0, return_inverse=True)
    box_of = box_of.ravel()
    box_fate = _fates(len(distinct), rates.box_rate, random)[box_of]
    elsewhere = distinct[random.integers(len(distinct), size=len(distinct))][box_of]
    boxes = np.choose(box_fate[:, None], [page.boxes, 0, elsewhere, page.boxes])

    words, points = np.flatnonzero(token_fate), np.flatnonzero(box_fate)
    visible = (token_fate != BLANKED) & (box_fate != BLANKED)
    checked = np.flatnonzero(visible & (token_fate + box_fate > 0))
    intact = (ids == page.ids) & (boxes == page.boxes).all(1)
    return replace(page, ids=ids, boxes=boxes), {
        "words": Targets(words, page.ids[words]),
        "points": Targets(points, key_points(page.boxes[points])),
        "alignment": Targets(checked, intact[checked].astype(np.int64)),
    }


def key_points(boxes: np.ndarray) -> np.ndarray:
    """[boxes, 3]: the cells of the top left corner, the bottom right corner and the centre."""
    points = np.stack([boxes[:, :2], boxes[:, 2:], (boxes[:, :2] + boxes[:, 2:]) // 2], axis=1)
    cells = np.minimum(points * CELLS // GRID, CELLS - 1)
    return cells[..., 1] * CELLS + cells[..., 0]


class PretrainingTask(PageTask[MaskedInputs]):
    loss_names = ("words", "points", "alignment")

    def collate(self, examples: Sequence[Draw]) -> Batch[MaskedInputs]:
        tokenizer, rates = self.model.tokenizer, self.recipe.masking
        masked = [mask_page(self.tokens(d), tokenizer, rates, self.random(d, 1)) for d in examples]
        windows = self.pack([page for page, _ in masked])
        targets = {}
        for name in self.loss_names:
            own = [found[name] for _, found in masked]
            rows = [rows[one.places] for rows, one in zip(windows.rows, own, strict=True)]
            wanted = np.concatenate([one.wanted.ravel() for one in own])
            targets[name] = Targets(np.concatenate(rows), wanted)
        counts = {name: len(one.wanted) for name, one in targets.items()}
        return Batch(MaskedInputs(windows, targets), counts, len(examples))

    def losses(self, inputs: MaskedInputs, peers: Peers) -> Mapping[str, Tensor]:
        states, heads = self.model(inputs.windows, detach=True), self.model.pretraining
        predict: dict[str, Callable[[Tensor], Tensor]] = {
            "words": lambda x: heads(x, self.model.encoder.text.words.weight),
            "points": lambda x: heads.points(x).reshape([-1, CELLS**2]),
            "alignment": heads.alignment,
        }
        return {
            name: cross_entropy(predict[name](self.model.read(states, rows)), wanted)
            for name, (rows, wanted) in inputs.targets.items()
            if len(rows)
        }

    def validate(self) -> Validation | None:
        if not self.held_out:
            return None
        losses = PretrainingTask(self.model, self.recipe, self.held_out).mean_losses()
        return Validation(-losses["loss"], losses)


def _fates(count: int, rate: float, random: np.random.Generator) -> np.ndarray:
    return random.choice(4, count, p=[1 - rate, 0.8 * rate, 0.1 * rate, 0.1 * rate])
