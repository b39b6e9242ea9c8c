"""VQA as the commands see it."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.model_folder import CARD, find_model
from ernie_vil.data.identity import common_identity
from ernie_vil.data.packing import PackedBatch
from ernie_vil.data.training_record import Digests
from ernie_vil.engine import processes
from ernie_vil.engine.predicting import predict_all
from ernie_vil.engine.task import Validation
from ernie_vil.formats.id_lists import require_same_ids
from ernie_vil.formats.vqa import Question
from ernie_vil.formats.vqa_answers import TEST_QUESTIONS, write_answers
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.metrics.vqa import question_accuracies, vqa_accuracy
from ernie_vil.model.building import load_model, read_tokenizer, start_model
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.saved import read_card
from ernie_vil.tasks.annotated import Example, pack, require_readable
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.vqa.head import PHOTOS_TO_AVERAGE, prepare_answer_head
from ernie_vil.tasks.vqa.questions import (
    Credit,
    Questions,
    commonest_answers,
    given_answers,
    open_questions,
    training_examples,
)
from ernie_vil.tasks.vqa.recipe import VqaRecipe
from ernie_vil.tasks.vqa.task import VqaTask

logger = logging.getLogger(__name__)

_CALIBRATION_QUESTIONS = 2000
_LIST_REMEDY = "Set vqa.answers to the list that it was trained with (trainval_label2ans.pkl)."


def build(recipe: VqaRecipe) -> VqaTask:
    given, settings = given_answers(recipe), recipe.vqa

    def labelled(splits: Sequence[str], *, training: bool) -> Questions:
        rows = open_questions(recipe, splits, given, training=training)
        rows.is_labelled(required=True)
        return rows

    questions = labelled(recipe.data.train, training=True)
    mixed = settings.extra_splits and settings.extra_epochs
    extra = labelled(settings.extra_splits, training=True) if mixed else None
    answers = given or commonest_answers(questions, settings.answer_count)
    credit = Credit.of(questions, answers)
    if not credit.best.any():
        problem = "no training question has an answer that is in the answer list"
        raise InputError(problem, settings.answers, remedy="Set vqa.answers=null to build a list.")
    features = common_identity([(r.features_path, r.identity) for r in (questions, extra) if r])
    model = start_model(
        recipe.model,
        ["vqa"],
        features,
        questions.features_path,
        recipe.train.seed,
        answers=answers,
        region_slots=recipe.data.max_regions,
    )
    photos = map(
        questions.regions, range(0, len(questions), 1 + len(questions) // PHOTOS_TO_AVERAGE)
    )
    prepare_answer_head(model, credit.mean.clip(0.1 / len(questions), 0.9), photos)
    init = recipe.model.init
    if (
        "vqa" in model.trained_heads
        and not given
        and init
        and not (find_model(init) / CARD).exists()
    ):
        raise InputError("its head's answers are unknown", recipe.model.init, remedy=_LIST_REMEDY)
    validate = calibrate = None
    if recipe.data.validation:
        held_out = labelled([recipe.data.validation], training=False)
        require_readable(model, held_out)
        validate = partial(_validate, model, held_out)
        calibrate = partial(_calibrate, model, held_out)
    examples = training_examples(questions, extra, answers, model.tokenizer)
    return VqaTask(model, recipe, examples, validate, examples.count - len(questions), calibrate)


def evaluate(recipe: VqaRecipe, path: Path, split: str, out: Path | None) -> Metrics:
    model, given = load_model(path, ["vqa"], recipe.model), given_answers(recipe)
    if model.answers is None:  # the original keeps the list apart from the weights
        count = model.config.answer_count
        if len(given or ()) != count:
            problem = f"its head has {count:,} answers, and vqa.answers names {len(given or ()):,}"
            raise InputError(problem, path, remedy=_LIST_REMEDY)
        model.answers = given
    rows = open_questions(recipe, [split], given or model.answers, training=False)
    require_readable(model, rows)
    labelled, (items, questions) = rows.is_labelled(), each_once(rows)
    ids = [question.question_id for question in questions]
    if out:
        require_same_ids(ids, ids, "question ids", out)
    answers, _ = best_answers(model, rows, items)
    metrics: Metrics = {}
    if labelled:
        photos = rows.photos()
        accuracies = question_accuracies(questions, answers)
        metrics |= percent_report(accuracies, [photos[item] for item in items])
        metrics |= vqa_accuracy(questions, answers)
    else:
        logger.info(f"The split {split} has no answers, so there is no accuracy to report.")
    if out and processes.rank() == 0:
        write_answers(out, ids, answers, split_ids=ids)
        if _is_for_server(split, labelled) and len(ids) != TEST_QUESTIONS:
            logger.warning(
                f"warning: VQA v2's evaluation server will refuse {out}: it answers {len(ids):,} "
                f"questions, and the server wants all {TEST_QUESTIONS:,} of test2015, for "
                "test-dev too."
            )
    features = rows.identity.model_dump(exclude={"class_names"})
    return metrics | {"questions": len(questions), "features": features}


def check(recipe: VqaRecipe, split: str) -> Metrics:
    answers = given_answers(recipe)
    training = split in (*recipe.data.train, *recipe.vqa.extra_splits)
    rows = open_questions(recipe, [split], answers, training=training)
    labelled = rows.is_labelled(required=training or split == recipe.data.validation)
    found = rows.summary(read_tokenizer(recipe.model))
    if labelled and not answers and recipe.data.splits.keys() >= set(recipe.data.train):
        trained_on = open_questions(recipe, recipe.data.train, None, training=True)
        answers = commonest_answers(trained_on, recipe.vqa.answer_count)
    if labelled and answers:
        best = float(Credit.of(rows, answers).best.mean())
        found |= {"answers": len(answers), "best_possible_accuracy": round(100 * best, 2)}
    return found


def digests(recipe: VqaRecipe, split: str, training: bool) -> Digests:
    answers: Sequence[str] | None = given_answers(recipe)
    if not (answers or training) and (init := recipe.model.init):  # as in `evaluate`
        answers = (
            read_card(folder).answers if ((folder := find_model(init)) / CARD).exists() else None
        )
    return open_questions(recipe, [split], answers, training=training).digests()


def training_splits(recipe: VqaRecipe) -> list[str]:
    return [*recipe.data.train, *(recipe.vqa.extra_splits if recipe.vqa.extra_epochs else ())]


def best_answers(
    model: ErnieVil, rows: Questions, items: Sequence[int]
) -> tuple[list[str], list[float]]:
    """Each question's answer, and its logit."""
    names, data = model.answers or (), rows.data

    def example(item: int) -> Example:
        return Example(model.tokenizer.encode(rows[item].text, data.max_length), rows.regions(item))

    def collate(batch: range) -> PackedBatch:
        return pack([example(items[index]) for index in batch], data.max_regions)

    def predict(batch: PackedBatch) -> Iterator[tuple[int, float]]:
        logits = model.answer_logits(batch)
        return zip(logits.argmax(1).tolist(), logits.max(1).tolist(), strict=True)

    found = predict_all(len(items), collate, predict)
    return [names[label] for label, _ in found], [logit for _, logit in found]


def _validate(model: ErnieVil, rows: Questions) -> Validation:
    items, questions = each_once(rows)
    found = vqa_accuracy(questions, best_answers(model, rows, items)[0])
    return Validation(found["accuracy"], {"accuracy": found["accuracy"], **found["answer_types"]})


def _calibrate(model: ErnieVil, rows: Questions) -> Calibration:
    items = range(0, len(rows), 1 + len(rows) // _CALIBRATION_QUESTIONS)
    answers, logits = best_answers(model, rows, items)
    credit = question_accuracies([rows[item] for item in items], answers)
    return Calibration.fit(np.array(logits), np.array(credit))


def each_once(rows: Questions) -> tuple[list[int], list[Question]]:
    """Sources may overlap: test-dev's questions are among test-standard's."""
    first: dict[object, tuple[int, Question]] = {}
    for item, question in enumerate(rows):
        first.setdefault((question.question_id, question.text, rows.photo(item)), (item, question))
    return [item for item, _ in first.values()], [question for _, question in first.values()]


def _is_for_server(split: str, labelled: bool) -> bool:
    name = re.sub(r"[\W_]", "", split.lower())
    return name in ("testdev", "teststd") or (name.startswith("test") and not labelled)


WORKFLOW = Workflow(
    recipe=VqaRecipe,
    build=build,
    evaluate=evaluate,
    check=check,
    digests=digests,
    training_splits=training_splits,
    movable=["vqa.answers"],
)
