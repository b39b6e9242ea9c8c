"""A recipe's referring expressions, their candidate boxes and their training targets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.data.annotations import Annotations, Reader
from ernie_vil.data.array_cache import content_digest, key_of
from ernie_vil.data.features import open_features
from ernie_vil.data.identity import common_identity
from ernie_vil.data.sources import Source
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.formats.inline_rows import REFER_ROW
from ernie_vil.formats.refer import Expression, instances_of, leaves_frame, read_expressions
from ernie_vil.formats.regions import Regions
from ernie_vil.metrics.boxes import HIT_IOU, iou, rescale
from ernie_vil.tasks.annotated import Example, Examples, describe_place
from ernie_vil.tasks.refcoco.recipe import RefcocoRecipe


class Candidates:
    """Expressions with the boxes to choose among. Annotated boxes join only in training."""

    def __init__(self, recipe: RefcocoRecipe, splits: Sequence[str], *, training: bool) -> None:
        reader = Reader("expressions", REFER_ROW, _read, _depends_on, _restore)
        self.rows = rows = Annotations(reader, recipe.data, splits, training=training)
        self.identity, self.key = rows.identity, rows.key
        self._training, self._room = training, recipe.data.max_regions - 1
        self._annotated: dict[str | None, int] = {}
        paths = [recipe.data.root / path for path in recipe.refcoco.ground_truth_features]
        if training and paths:
            self._store = store = open_features(paths)
            parts = [(rows.features_path, rows.identity), (paths[0], store.identity)]
            extractor = common_identity(parts).extractor
            self.identity = rows.identity.model_copy(update={"extractor": extractor})
            names = list(dict.fromkeys(filter(None, map(rows.photo, range(len(rows))))))
            self._annotated = dict(zip(names, store.find(names).tolist(), strict=True))
            if absent := [name for name in names if self._annotated[name] < 0]:
                problem = f"{len(absent):,} training photos are not in it: {list_some(absent)}"
                remedy = "Extract them with --boxes, or set refcoco.ground_truth_features=[]."
                raise InputError(problem, paths[0], remedy=remedy)
            self.key = key_of(rows.key, store.fingerprint)

    def of(self, item: int) -> tuple[Expression, Regions, np.ndarray]:
        """An expression, its regions, and each region's IoU with the target (0 if it has none)."""
        expression, regions = self.rows[item], self.rows.regions(item)
        detected = len(regions.boxes) if expression.detected is None else expression.detected
        if (position := self._annotated.get(self.rows.photo(item))) is not None:
            regions = _joined(regions, self._store.read(position))
        if not len(regions.boxes):
            remedy = "Extract its features again, with at least one box."
            raise InputError(f"{regions.image_id} has no boxes", *self.rows.place(item), remedy)
        if expression.overlaps is not None:
            overlaps = expression.overlaps
        elif expression.box is None:
            overlaps = np.zeros(len(regions.boxes))
        else:
            target = target_in(regions, expression)
            if leaves_frame(target.tolist(), frame_of(regions)):
                problem = f"the box leaves the {regions.width:g} x {regions.height:g} photo"
                remedy = "If the photo was resized, give the width and height of the box's frame."
                raise InputError(problem, *self.rows.place(item), remedy)
            overlaps = iou(regions.boxes, target)
        if self._training and len(overlaps) > max(detected, self._room):
            # Annotated boxes are kept before detected ones, and the best of them before all.
            annotated = detected + np.argsort(-overlaps[detected:], kind="stable")
            kept = np.sort(np.concatenate([annotated, np.arange(detected)])[: self._room])
            regions = replace(regions, boxes=regions.boxes[kept], features=regions.features[kept])
            overlaps = overlaps[kept]
        return expression, regions, overlaps[: self._room]

    def examples(self, tokenizer: Tokenizer) -> Examples:
        self.rows.report_cuts(tokenizer)

        def load(item: int) -> Example:
            expression, regions, overlaps = self.of(item)
            x1, y1, x2, y2 = target_in(regions, expression)
            whole = min(1, (x2 - x1 + 1) * (y2 - y1 + 1) / (regions.width * regions.height))
            targets = np.append(whole, overlaps)
            tokens = tokenizer.encode(expression.text, self.rows.data.max_length)
            return Example(tokens, regions, np.where(targets >= HIT_IOU, targets, 0))

        return Examples(len(self.rows), load, partial(describe_place, self.rows), self.key)


def frame_of(regions: Regions) -> tuple[float, float]:
    return regions.width, regions.height


def target_in(regions: Regions, expression: Expression) -> np.ndarray:
    """The target's corners in the frame of the features."""
    assert expression.box is not None
    return rescale(expression.box, expression.size or frame_of(regions), frame_of(regions))


def boxes_for(expression: Expression, regions: Regions) -> np.ndarray:
    """The regions' corners in the expression's frame."""
    return rescale(regions.boxes, frame_of(regions), expression.size or frame_of(regions))


def _joined(detected: Regions, annotated: Regions) -> Regions:
    boxes = rescale(annotated.boxes, frame_of(annotated), frame_of(detected))
    return replace(
        detected,
        boxes=np.concatenate([detected.boxes, boxes], dtype=np.float32),
        features=np.concatenate([detected.features, annotated.features]),
        class_ids=None,
        class_probs=None,
    )


def _read(source: Source) -> Iterator[Expression]:
    return read_expressions(source.path, source.labels, split=source.split)


def _depends_on(source: Source, inline: bool) -> object:
    instances = instances_of(source.path, source.labels)
    return instances and content_digest(instances)


def _restore(values: dict[str, Any]) -> Expression:
    array = partial(np.array, dtype=np.float32)
    for name, kind in {"box": tuple, "size": tuple, "candidates": array, "overlaps": array}.items():
        if values[name] is not None:
            values[name] = kind(values[name])  # type: ignore[operator]
    return Expression(**values)
