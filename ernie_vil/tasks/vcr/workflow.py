"""VCR as the commands see it."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ernie_vil.core.progress import progress_bar
from ernie_vil.data.training_record import Digests
from ernie_vil.engine import processes
from ernie_vil.formats.id_lists import require_same_ids
from ernie_vil.formats.splits import has_labels
from ernie_vil.formats.vcr import VcrQuestion
from ernie_vil.formats.vcr_results import write_result_rows, write_submission
from ernie_vil.metrics.vcr import SCORER
from ernie_vil.model.building import (
    load_model,
    read_tokenizer,
    require_features,
    require_heads,
    start_model,
)
from ernie_vil.model.network import ErnieVil
from ernie_vil.tasks.base import Metrics, Workflow, require_length
from ernie_vil.tasks.vcr.inputs import Wording
from ernie_vil.tasks.vcr.predictions import Predictions, predict
from ernie_vil.tasks.vcr.questions import Questions
from ernie_vil.tasks.vcr.recipe import Subtask, VcrRecipe
from ernie_vil.tasks.vcr.task import VcrTask

logger = logging.getLogger(__name__)

_BOTH: tuple[Subtask, ...] = ("qa", "qar")


def build(recipe: VcrRecipe) -> VcrTask:
    questions = training_questions(recipe)
    heads, seed = _heads(recipe.vcr.subtasks), recipe.train.seed
    model = start_model(recipe.model, heads, questions.identity, questions.features_path, seed)
    return VcrTask(model, recipe, questions, validation_questions(model, recipe), questions.key())


def training_questions(recipe: VcrRecipe) -> Questions:
    questions = Questions(recipe, recipe.data.train, training=True)
    questions.require_labels()
    return questions


def validation_questions(model: ErnieVil, recipe: VcrRecipe) -> Questions | None:
    if not recipe.data.validation:
        return None
    questions = held_out(model, recipe, recipe.data.validation)
    questions.require_labels()
    return questions


def held_out(model: ErnieVil, recipe: VcrRecipe, split: str) -> Questions:
    require_length(model, max(map(recipe.max_length, _BOTH)))
    questions = Questions(recipe, [split], training=False)
    require_features(model, questions.identity, questions.features_path)
    return questions


def evaluate(recipe: VcrRecipe, path: Path, split: str, out: Path | None) -> Metrics:
    """`out` is the leaderboard's CSV or, if the recipe has one subtask, the original's rows."""
    subtasks: Sequence[Subtask] = list(dict.fromkeys(recipe.vcr.subtasks))
    model = load_model(path, _heads(subtasks), recipe.model)
    examples = held_out(model, recipe, split)
    questions = examples.all_questions()
    if not out:
        examples.require_labels()
    labelled = has_labels(questions, examples.sources[0].path)
    rows, submission = (out, None) if len(subtasks) == 1 else (None, out)
    if rows and subtasks == ["qar"] and not labelled:  # the answer must be predicted first
        subtasks, submission = _BOTH, rows.with_name(f"{rows.name}.submission.csv")
        require_heads(list(model.heads), _heads(subtasks), path)
    ids = [question.annot_id for question in questions]
    require_same_ids(ids, ids, "annot_ids", examples.sources[-1].path)  # files may overlap
    found = predict(
        model, recipe, examples, subtasks, "each answer" if submission else "true answer"
    )
    if submission and processes.rank() == 0:
        assert found.answers is not None and found.rationales is not None
        write_submission(submission, ids, found.answers, found.rationales, split_ids=ids)
        logger.info(f"The leaderboard's file is {submission}")
        if examples.rows_left_out:
            logger.warning(
                f"warning: the split leaves out {examples.rows_left_out:,} questions of its file, "
                "and the leaderboard wants them all"
            )
    if rows and processes.rank() == 0:
        _write_rows(rows, questions, found)
    return {
        **({**found.accuracy(questions), "scorer": SCORER} if labelled else {}),
        "questions": len(questions),
        "features": examples.identity.model_dump(exclude={"class_names"}),
    }


def check(recipe: VcrRecipe, split: str) -> Metrics:
    training = split in recipe.data.train
    examples = Questions(recipe, [split], training=training)
    if training or split == recipe.data.validation:
        examples.require_labels()
    wording = Wording(read_tokenizer(recipe.model), recipe)
    measures = np.empty((len(examples), 2, 4, 2), np.int32)
    labelled = 0
    for item in progress_bar(range(len(examples)), "Measuring"):
        question = examples.question(item)
        labelled += question.is_labelled
        measures[item] = [
            [(len(text.tokens), text.is_cut) for text in wording.choices(question, answer)]
            for answer in (None, question.answer_label or 0)
        ]
    return {
        "questions": len(examples),
        "labelled": labelled,
        "photos": examples.photo_count(),
        "photos_without_features": examples.photos_missing,
        "photos_excluded": examples.photos_excluded,
        **{
            subtask: {
                "mean_tokens": round(float(measures[:, i, :, 0].mean()), 1),
                "choices_cut": int(measures[:, i, :, 1].sum()),
            }
            for i, subtask in enumerate(_BOTH)
        },
        "features": examples.identity.model_dump(exclude={"class_names"}),
    }


def digests(recipe: VcrRecipe, split: str, training: bool) -> Digests:
    return Questions(recipe, [split], training=training).digests()


def _heads(subtasks: Sequence[Subtask]) -> list[str]:
    return [f"vcr_{subtask}" for subtask in dict.fromkeys(subtasks)]


def _write_rows(path: Path, questions: Sequence[VcrQuestion], found: Predictions) -> None:
    """Rationales are those under the true answer or, without labels, the predicted one."""
    labels = [question.answer_label for question in questions]
    probabilities = found.answers
    if found.rationales is not None:
        given = labels if found.answers is None else found.answers.argmax(1)
        probabilities = found.rationales_under(given)
        labels = [question.rationale_label for question in questions]
    assert probabilities is not None
    write_result_rows(path, [question.number for question in questions], probabilities, labels)


WORKFLOW = Workflow(
    recipe=VcrRecipe,
    build=build,
    evaluate=evaluate,
    check=check,
    digests=digests,
    movable=["vcr.ground_truth_features", "vcr.names"],
)
