import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import FeatureIdentity, open_features
from ernie_vil.data.store import StoreWriter
from ernie_vil.data.tokenizer import WordPiece
from ernie_vil.formats.vcr import read_vcr
from ernie_vil.formats.vcr_results import read_submission
from ernie_vil.model.saved import read_card
from ernie_vil.tasks import workflows
from ernie_vil.tasks.vcr.inputs import Wording, pack_images
from ernie_vil.tasks.vcr.questions import Example
from tests.feature_files import regions, write_lmdb
from tests.support import REFERENCE, ROOT, ernie_vil, run

CONF = Path("conf/vcr/model_conf_vcr")
VAL = Path("data/vcr/val.jsonl")
TOKENIZER = WordPiece.read(REFERENCE / "model/vocab.txt")
QUESTION = next(read_vcr(REFERENCE / VAL))


def recipe(*overrides, task="vcr"):
    values = {
        "task": task,
        "model": {"init": "model"},
        "data": {
            "root": "data/vcr",
            "features": "detected.lmdb",
            "splits": {"train": "val.jsonl", "val": "val.jsonl", "test": "test.jsonl"},
            "allow_trained_on": True,
        },
        "vcr": {"ground_truth_features": "gt.lmdb", "names": "unisex_names_table.csv"},
        "train": {
            "output": "run",
            "steps": 6,
            "batch_size": 3,
            "learning_rate": 1e-3,
            "workers": 0,
        },
    }
    return workflows.make_recipe(values, overrides)


def log(folder, name="metrics.jsonl"):
    return [json.loads(line) for line in Path(folder, name).read_text().splitlines()]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def expected_probabilities(subtask):
    rows = np.loadtxt(f"expected/vcr_{subtask}_val.tsv")
    return rows[rows[:, 0].argsort(), 3:]


@given(st.lists(st.integers(0, 30), min_size=5, max_size=5), st.integers(5, 50))
def test_each_choice_is_cut_on_its_own_longer_part_first(lengths, limit):
    choices = tuple(("dog",) * length for length in lengths[1:])
    question = replace(QUESTION, question=("table",) * lengths[0], answer_choices=choices)
    wording = Wording(TOKENIZER, recipe(f"vcr.qa_max_length={limit}", "vcr.names=null"))
    for text, choice in zip(wording.choices(question, None), choices, strict=True):
        first, second = list(question.question), list(choice)
        while len(first) + len(second) > limit - 3:  # BERT's rule
            (first if len(first) > len(second) else second).pop()
        assert [TOKENIZER.tokens[i] for i in text.tokens] == [
            "[CLS]",
            *first,
            "[SEP]",
            *second,
            "[SEP]",
        ]
        assert text.segments.tolist() == [0] * (len(first) + 2) + [1] * (len(second) + 1)


@pytest.mark.parametrize("slots", [2, 4, 6, 100])
def test_ground_truth_boxes_get_the_slots_first(slots):
    detected, truth = regions("a"), regions("b", width=320.0, height=240.0)
    images, _ = pack_images([Example(QUESTION, detected, truth)], slots)
    kept = truth.features[: slots - 1]
    expected = np.concatenate([detected.features[: slots - 1 - len(kept)], kept])
    np.testing.assert_array_equal(images.features[1:], expected)
    np.testing.assert_allclose(
        images.locations[-1, :4], truth.boxes[len(kept) - 1] / ([320, 240] * 2), rtol=1e-6
    )
    n, m = len(detected.boxes) + 1, len(truth.boxes) + 1
    whole = (n * detected.features.mean(0) + m * truth.features.mean(0)) / (n + m)
    np.testing.assert_allclose(images.features[0], whole, atol=1e-6)


def test_an_epoch_shows_each_question_once_for_each_subtask(reference):
    task = workflows.workflow_of("vcr").build(recipe())
    plans = [task.plan(step) for step in range(task.steps_per_epoch)]
    assert [{turn.subtask for turn in plan} for plan in plans] == [{"qa"}, {"qar"}] * 2
    shown = sorted((turn.subtask, turn.draw.item) for plan in plans for turn in plan)
    assert shown == [(subtask, item) for subtask in ("qa", "qar") for item in range(5)]


@pytest.mark.parametrize("task", ["vcr", "vcr_pretrain"])
def test_processes_and_accumulation_change_nothing(reference, task):
    settings = recipe("data.validation=val", task=task)
    Path("recipe.yaml").write_text(settings.model_dump_json(exclude_unset=True))
    workflows.train(settings)
    workflows.train(
        recipe("data.validation=val", "train.accumulation=2", "train.output=parts", task=task)
    )
    ernie_vil("finetune", "recipe.yaml", "train.output=two", env={"NPROC": "2"})
    for other in "parts", "two":
        assert [row["loss"] for row in log(other)] == pytest.approx(
            [row["loss"] for row in log("run")], abs=1e-4
        )
        assert log(other, "validation.jsonl")[0]["score"] == pytest.approx(
            log("run", "validation.jsonl")[0]["score"], abs=1e-4
        )


def test_processes_share_an_evaluation_with_each_question_once(reference):
    rows = log("data/vcr", "val.jsonl") * 3  # several batches, the last of them short
    write_rows(VAL, [row | {"annot_id": f"val-{i}"} for i, row in enumerate(rows)])
    arguments = "evaluate", CONF, "--model", "model", "--split", "val", "--out", "all.csv"
    printed = json.loads(ernie_vil(*arguments, env={"NPROC": "2"}).stdout)
    answers, rationales = read_submission(Path("all.csv"), [f"val-{i}" for i in range(15)])
    under_true = rationales[np.arange(15), [row["answer_label"] for row in rows]]
    np.testing.assert_allclose(answers, np.tile(expected_probabilities("qa"), (3, 1)), atol=1e-4)
    np.testing.assert_allclose(
        under_true, np.tile(expected_probabilities("qar"), (3, 1)), atol=1e-4
    )
    scored = json.loads(run("python", ROOT / "tools/score_vcr.py", VAL, "--csv", "all.csv").stdout)
    assert scored.items() <= printed.items() and "q_ar" in scored


def test_each_column_group_is_conditioned_on_its_own_answer(reference):
    row = log("data/vcr", "val.jsonl")[0]
    write_rows(VAL, [row | {"annot_id": f"val-{i}", "answer_label": i} for i in range(4)])
    workflows.evaluate(recipe(), Path("model"), "val", Path("all.csv"))
    workflows.evaluate(recipe("vcr.subtasks=qar"), Path("model"), "val", Path("rows.tsv"))
    _, rationales = read_submission(Path("all.csv"), [f"val-{i}" for i in range(4)])
    np.testing.assert_allclose(rationales[0], np.loadtxt("rows.tsv")[:, 3:], atol=1e-5)
    assert np.ptp(rationales[0], axis=0).max() > 1e-3


def test_task_pretraining_learns_and_must_be_fine_tuned(reference):
    longer = "data.validation=val", "train.learning_rate=5e-3", "train.validate_steps=4"
    pretraining = recipe(*longer, "train.steps=12", task="vcr_pretrain")
    workflows.train(pretraining)
    scores = [row["score"] for row in log("run", "validation.jsonl")]
    assert scores[-1] > scores[0] + 0.2
    assert workflows.evaluate(pretraining, Path("run"), "val")["loss"] == pytest.approx(
        -max(scores)
    )
    with pytest.raises(InputError, match="no trained vcr_qa head"):
        workflows.evaluate(recipe(), Path("run"), "val")
    tuned = workflows.train(recipe("model.init=run", "train.output=tuned", "train.steps=2"))
    assert read_card(tuned).heads == ("vcr_qa", "vcr_qar")


def test_the_best_checkpoint_is_chosen_by_q_ar(reference):
    settings = recipe(
        "data.validation=val",
        "train.steps=16",
        "train.validate_steps=2",
        "train.batch_size=5",
        "train.learning_rate=3e-3",
    )
    workflows.train(settings)
    scores = [row["score"] for row in log("run", "validation.jsonl")]
    assert (
        workflows.evaluate(settings, Path("run"), "val")["q_ar"]["accuracy"]
        == max(scores)
        > min(scores)
    )


def test_task_pretraining_hides_neither_separators_nor_segments(reference):
    write_lmdb(
        Path("data/vcr/classes.lmdb"),
        [regions(str(1_000_000 + i), feature_size=2048) for i in range(5)],
    )
    stores = "data.features=classes.lmdb", "vcr.ground_truth_features=classes.lmdb"
    rates = "masking.word_rate=1", "masking.region_rate=1"
    task = workflows.workflow_of("vcr_pretrain").build(recipe(*stores, *rates, task="vcr_pretrain"))
    (turn, *_) = task.plan(1)
    masked = task.collate([turn]).inputs
    choices, label = task.choices(turn, task.examples.question(turn.draw.item))
    words = ~np.isin(choices[label].tokens, [TOKENIZER.cls, TOKENIZER.sep])
    assert (~words).sum() == 4 and ((masked.token_kinds > 0) == words).all()
    assert (masked.token_targets == choices[label].tokens[words]).all()
    assert (masked.batch.texts.segments == choices[label].segments).all()
    assert masked.region_targets.shape == (masked.batch.images.lengths[0] - 1, 50)


def test_stores_that_name_photos_by_file_give_the_same_result(reference):
    files = {question.lmdb_key: question.img_fn for question in read_vcr(VAL)}
    published = open_features([Path("data/vcr/detected.lmdb")])
    with StoreWriter(
        Path("data/vcr/own.h5"), FeatureIdentity(feature_size=2048), dtype="float32"
    ) as store:
        for name, position in zip(files.values(), published.find(list(files)), strict=True):
            store.add(replace(published.read(position), image_id=name))
    workflows.evaluate(
        recipe("data.features=own.h5", "vcr.subtasks=qa"), Path("model"), "val", Path("rows")
    )
    np.testing.assert_allclose(np.loadtxt("rows")[:, 3:], expected_probabilities("qa"), atol=1e-4)


def test_check_counts_and_names_what_is_missing(reference):
    found, faults = workflows.check(recipe("vcr.qa_max_length=5"))
    assert not faults and (found["val"]["labelled"], found["test"]["labelled"]) == (5, 0)
    assert found["val"]["qa"] == {"mean_tokens": 5, "choices_cut": 20}
    assert found["val"]["qar"]["choices_cut"] == 0

    write_lmdb(Path("data/vcr/few.lmdb"), [regions("1000000", feature_size=2048)])
    found, faults = workflows.check(
        recipe("vcr.ground_truth_features=few.lmdb", "data.max_missing=1")
    )
    on_first_photo = sum(question.img_id == "val-0" for question in read_vcr(VAL))
    assert found["train"]["questions"] == on_first_photo < 5
    assert "1000001 (in vcr.ground_truth_features)" in found["val"]["error"]


def test_unlabelled_questions_are_not_trained_on(reference):
    with pytest.raises(InputError, match="lack answer_label") as caught:
        workflows.train(recipe("data.train=test"))
    assert (caught.value.path.name, caught.value.line) == ("test.jsonl", 1)
