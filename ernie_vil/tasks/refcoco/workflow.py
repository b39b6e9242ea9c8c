"""Referring expressions as the commands see them."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ernie_vil.core.progress import progress_bar
from ernie_vil.data.packing import PackedBatch
from ernie_vil.data.training_record import Digests
from ernie_vil.engine import processes
from ernie_vil.engine.predicting import predict_all
from ernie_vil.engine.task import Validation
from ernie_vil.formats.id_lists import require_same_ids
from ernie_vil.formats.refer import Box, write_boxes
from ernie_vil.metrics.boxes import CONVENTION, HIT_IOU
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.model.building import load_model, read_tokenizer, start_model
from ernie_vil.model.network import ErnieVil
from ernie_vil.tasks.annotated import Example, pack, require_readable
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.refcoco.expressions import Candidates, boxes_for
from ernie_vil.tasks.refcoco.presence import calibrate_presence
from ernie_vil.tasks.refcoco.recipe import RefcocoRecipe
from ernie_vil.tasks.refcoco.task import RefcocoTask, SoftmaxRefcocoTask, region_logits

logger = logging.getLogger(__name__)

# A batch, and for each of its expressions the candidates' corners and whether each is a hit.
_Collated = tuple[PackedBatch, list[tuple[np.ndarray, np.ndarray]]]


class Choice(NamedTuple):
    box: Box
    """In the expression's frame."""
    hit: bool
    covered: bool
    """Whether any candidate would have been a hit."""
    logit: float


def build(recipe: RefcocoRecipe) -> RefcocoTask:
    train = Candidates(recipe, recipe.data.train, training=True)
    train.rows.is_labelled(required=True)
    path, seed = train.rows.features_path, recipe.train.seed
    decided = {
        "boxes_compete": recipe.refcoco.loss == "softmax",
        "region_slots": recipe.data.max_regions,
    }
    model = start_model(recipe.model, ["refcoco"], train.identity, path, seed, **decided)  # type: ignore[arg-type]
    if model.encoder.towers and (presence := calibrate_presence(model.encoder.towers, train)):
        model.calibrations["refcoco"] = presence
    validate = None
    if recipe.data.validation:
        held_out = _held_out(model, recipe, recipe.data.validation)
        held_out.rows.is_labelled(required=True)
        validate = partial(_validate, model, held_out)
    task = SoftmaxRefcocoTask if model.config.boxes_compete else RefcocoTask
    return task(model, recipe, train.examples(model.tokenizer), validate)


def evaluate(recipe: RefcocoRecipe, path: Path, split: str, out: Path | None) -> Metrics:
    model = load_model(path, ["refcoco"], recipe.model)
    candidates = _held_out(model, recipe, split)
    rows = candidates.rows
    labelled, expressions = rows.is_labelled(), list(rows)
    if out:
        ids = [expression.expression_id for expression in expressions]
        require_same_ids(ids, ids, "expression ids", out)
    choices = choose_boxes(model, candidates)
    metrics: Metrics = {}
    if labelled:
        metrics |= percent_report([choice.hit for choice in choices], rows.photos())
        metrics |= {"covered": _percent([c.covered for c in choices]), "scorer": CONVENTION}
    else:
        logger.info(f"The split {split} has no target boxes, so there is no accuracy to report.")
    if helped := sum(e.overlaps is not None and len(e.overlaps) != e.detected for e in expressions):
        metrics["rows_with_ground_truth_boxes"] = helped
        logger.warning(
            f"warning: {helped:,} rows list ground-truth boxes, which stay candidates as in the "
            "original. Published accuracies are on detected boxes alone."
        )
    if out and processes.rank() == 0:
        write_boxes(out, expressions, [choice.box for choice in choices])
    features = rows.identity.model_dump(exclude={"class_names"})
    return metrics | {"expressions": len(expressions), "features": features}


def check(recipe: RefcocoRecipe, split: str) -> Metrics:
    training = split in recipe.data.train
    candidates = Candidates(recipe, [split], training=training)
    labelled = candidates.rows.is_labelled(required=training or split == recipe.data.validation)
    found = candidates.rows.summary(read_tokenizer(recipe.model))
    items = progress_bar(range(len(candidates.rows)), "Reading boxes")
    overlaps = [candidates.of(item)[2] for item in items]
    found["mean_candidates"] = round(float(np.mean(list(map(len, overlaps)))), 1)
    if labelled:
        found["covered"] = _percent([bool(each.max() >= HIT_IOU) for each in overlaps])
    return found


def digests(recipe: RefcocoRecipe, split: str, training: bool) -> Digests:
    return Candidates(recipe, [split], training=training).rows.digests()


def _held_out(model: ErnieVil, recipe: RefcocoRecipe, split: str) -> Candidates:
    candidates = Candidates(recipe, [split], training=False)
    require_readable(model, candidates.rows)
    return candidates


def choose_boxes(model: ErnieVil, candidates: Candidates) -> list[Choice]:
    data = candidates.rows.data

    def collate(items: range) -> _Collated:
        examples, options = [], []
        for expression, regions, overlaps in map(candidates.of, items):
            tokens = model.tokenizer.encode(expression.text, data.max_length)
            examples.append(Example(tokens, regions))
            options.append((boxes_for(expression, regions), overlaps >= HIT_IOU))
        return pack(examples, data.max_regions), options

    def predict(collated: _Collated) -> Iterator[Choice]:
        batch, options = collated
        for logits, (boxes, hits) in zip(region_logits(model, batch), options, strict=True):
            best = logits.argmax()
            box = tuple(boxes[best].tolist())
            yield Choice(box, bool(hits[best]), bool(hits.any()), float(logits[best]))

    return predict_all(len(candidates.rows), collate, predict)


def _validate(model: ErnieVil, candidates: Candidates) -> Validation:
    accuracy = _percent([choice.hit for choice in choose_boxes(model, candidates)])
    return Validation(accuracy, {"accuracy": accuracy})


def _percent(flags: Sequence[bool]) -> float:
    return round(100 * float(np.mean(flags)), 2)


WORKFLOW = Workflow(
    recipe=RefcocoRecipe,
    build=build,
    evaluate=evaluate,
    check=check,
    digests=digests,
    movable=["refcoco.ground_truth_features"],
)
