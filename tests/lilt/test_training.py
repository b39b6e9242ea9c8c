import json
from pathlib import Path

import numpy as np
import pytest

from ernie_vil import lilt
from ernie_vil.core.errors import InputError
from ernie_vil.lilt.initialisation import layout_start
from ernie_vil.lilt.training import TRAINING, build_task, read_splits
from ernie_vil.nn.weights import weights_digest
from tests.lilt.support import REFERENCE, made_up_form, recipe, starting_from
from tests.support import ROOT

FORMS = [made_up_form(seed) for seed in range(4)]


def fitted(settings):
    task = build_task(settings)
    checkpoint = task.fit(settings)
    task.model.eval()
    return task, lilt.Model(task.model, "in memory"), lilt.load(checkpoint)


def test_tags_and_links_are_learnt_and_survive_saving(trained):
    before, after = lilt.Model(trained.model, "in memory"), lilt.load(trained.recipe.train.output)
    scores = after.evaluate(trained.pages)
    assert [scores[name]["f1"] for name in ("entities", "relations", "pairs")] == [100] * 3
    assert scores["nearest_question"]["f1"] == 50
    assert scores["trained_on"] == f"{len(trained.pages)} of these {len(trained.pages)} examples"
    assert before.tag(trained.pages) == after.tag(trained.pages)


def test_a_page_of_many_windows_is_learnt_with_links_across_them(tmp_path):
    inputs = {"window": 10, "overlap": 2, "boxes": "word"}
    settings = recipe(tmp_path, "forms", [made_up_form(0, 4)], inputs=inputs)
    task, _, model = fitted(settings)
    assert len(task.collate(task.plan(0)).inputs.windows.lengths) > 3
    assert model.network.inputs.boxes == "word"
    assert model.evaluate(task.pages)["pairs"]["f1"] == 100


def test_classes_are_learnt_and_survive_saving(tmp_path):
    pages = [form | {"label": label} for form, label in zip(FORMS, "abca", strict=True)]
    task, before, after = fitted(recipe(tmp_path, "classify", pages, inputs={"window": 16}))
    assert [ranked[0].label for ranked in after.classify(task.pages)] == list("abca")
    assert before.classify(task.pages) == after.classify(task.pages)
    assert after.evaluate(task.pages)["accuracy"] == 100


def test_pretraining_learns_its_three_tasks_and_starts_fine_tuning(tmp_path):
    rates = {"token_rate": 0.5, "box_rate": 0.5}
    settings = recipe(tmp_path, "pretrain", FORMS[:2], masking=rates)
    task = build_task(settings)
    first = task.plan(0)
    task.plan = lambda step: first  # the same masks every time
    start = task.mean_losses()
    checkpoint = task.fit(settings)
    end = task.mean_losses()
    assert all(end[name] < start[name] / 4 for name in ("words", "points", "alignment")), end
    task.model = lilt.load(checkpoint).network
    assert task.mean_losses() == pytest.approx(end)
    model = starting_from(checkpoint)
    tuned = build_task(recipe(tmp_path, "forms", FORMS, model=model)).model
    assert weights_digest(tuned.encoder) == weights_digest(task.model.encoder)


def test_resuming_recomputing_and_workers_change_nothing(tmp_path):
    def run(name, steps, **more):
        settings = recipe(
            tmp_path,
            "forms",
            FORMS,
            model={"dropout": 0.1, "attention_dropout": 0.1},
            data={"jitter": 0.1, "held_out": 1},
            train={"output": tmp_path / name, "steps": steps, "batch_size": 2, **more},
        )
        return weights_digest(lilt.load(TRAINING.train(settings)).network)

    run("resumed", 2, recompute=True, workers=1)
    assert run("resumed", 4) == run("whole", 4)
    last = json.loads((tmp_path / "whole" / "validation.jsonl").read_text())
    assert "relations" in str(last)


def test_a_published_tagger_keeps_its_head_for_the_same_kinds(tmp_path):
    model = starting_from(REFERENCE / "tagger")
    task = build_task(recipe(tmp_path, "forms", FORMS, model=model))
    assert weights_digest(task.model.tags) == weights_digest(lilt.load(model["init"]).network.tags)
    tags = task.collate(task.plan(0)).inputs.tags
    assert task.model.card.heads.tags[tags[0]] == "B-HEADER"


def test_frozen_words_stay_and_a_joined_model_trains(trained, tmp_path):
    lilt.join(trained.recipe.train.output, REFERENCE / "bert", tmp_path / "joined", layers=1)
    model = starting_from(tmp_path / "joined") | {"frozen_words": True}
    _, _, after = fitted(recipe(tmp_path, "forms", FORMS, model=model, train={"steps": 2}))
    first, last = lilt.load(tmp_path / "joined").network.encoder, after.network.encoder
    assert weights_digest(first.layout) == weights_digest(trained.model.encoder.layout)
    assert weights_digest(first.text.words) == weights_digest(last.text.words)
    assert weights_digest(first.layout) != weights_digest(last.layout)


def test_held_out_pages_are_not_trained_on(tmp_path):
    pages, aside = read_splits(recipe(tmp_path, "forms", FORMS, data={"held_out": 1}).data)
    assert len(aside) == 1 and len({page.name for page in pages + aside}) == len(pages) + 1 == 4


@pytest.mark.parametrize(
    ("task", "pages", "changes", "message"),
    [
        ("forms", [{"words": ["a"], "boxes": [[0, 0, 1, 1]]}], {}, "has no annotated entities"),
        ("classify", FORMS, {}, "pages.jsonl:1: has no class"),
        ("forms", FORMS, {"forms": {"links": ["key", "value"]}}, "no training page links"),
        ("forms", FORMS, {"data": {"held_out": 4}}, "leaves none"),
        ("forms", FORMS, {"model": {"init": "x"}}, "either model.init or model.text_encoder"),
        ("forms", FORMS, {"model": {"layers": 3}}, "has 2 layers, not 3"),
    ],
)
def test_a_run_that_cannot_work_is_refused(task, pages, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        TRAINING.train(recipe(tmp_path, task, pages, **changes))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "conf/lilt").iterdir()))
def test_shipped_recipes_are_read_from_anywhere(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert TRAINING.read_recipe(Path("conf/lilt", name)).train.in_steps(10).steps > 0


def test_a_new_layout_stream_starts_with_near_coordinates_alike(tmp_path):
    config = build_task(recipe(tmp_path, "forms", FORMS)).model.card.network
    base = config.model_copy(update={"box_width": 128, "layout_width": 192, "heads": 12})
    table = layout_start(base)["encoder.layout.x.weight"]
    assert (np.diff(table[[400, 402, 410, 440, 700]] @ table[400]) < 0).all()
