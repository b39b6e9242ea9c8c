import html
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import ernie_vil
from ernie_vil.app.report import captions, questions
from ernie_vil.app.report.page import write_report
from ernie_vil.app.report.tables import tables
from ernie_vil.tasks import workflows
from tests.app.browser import chromium_page
from tests.app.support import command
from tests.scenes import recipe_for
from tests.tasks import annotated
from tests.vision.support import save_photos

MARKUP = "=1+1 </h3><img src=x onerror=alert(1)>"
ODD_NAME = "=<b onmouseover=alert(1)>.png"


def shown(page):
    return html.unescape(re.sub(r"<[^>]*>", " ", page.read_text()))


def agrees_with_evaluate(findings, recipe, split):
    metrics = workflows.evaluate(recipe, recipe.train.output, split)
    return findings.metrics == {name: metrics[name] for name in findings.metrics}


@pytest.fixture(scope="module")
def pretrained(scenes, tmp_path_factory):
    output = tmp_path_factory.mktemp("report") / "run"
    recipe = recipe_for(
        "pretrain", scenes, output, "data.validation=dev", "pretraining.contrast=true"
    )
    workflows.train(recipe)
    return recipe


def test_retrieval_errors_are_the_lowest_ranks(pretrained, scenes):
    run = pretrained.train.output
    recipe = recipe_for("retrieval", scenes, run)
    findings = captions.retrieval(recipe, run, "dev", 3)
    assert agrees_with_evaluate(findings, recipe, "dev")
    rows = [line.split("\t") for line in (scenes / "dev.tsv").read_text().splitlines()[1:]]
    names = sorted({name for name, _ in rows})
    model = ernie_vil.load(run, features=scenes / "features.h5")
    scores = model.score_all([text for _, text in rows], names)
    ranks = [
        (row >= row[names.index(name)]).sum() for row, (name, _) in zip(scores, rows, strict=True)
    ]
    by_photo, by_caption = findings.mistakes
    assert by_photo.worst[0].facts == {"Rank of its photo": f"{max(ranks)} of 8"}
    for mistake in by_photo.worst:
        at = int(mistake.place.rpartition(":")[2]) - 2
        assert [mistake.figures[0].photo, mistake.text] == rows[at]
        assert mistake.figures[1].photo == names[scores[at].argmax()]
    for mistake in by_caption.worst:
        best = scores[:, names.index(mistake.figures[0].photo)].argmax()
        assert mistake.facts["Ranked first"] == rows[best][1]


def test_cloze_errors_are_what_the_model_fills_in(pretrained, scenes):
    run = pretrained.train.output
    (cloze,) = captions.pretraining(pretrained, run, "dev", 5).mistakes
    model, chances = ernie_vil.load(run, features=scenes / "features.h5"), []
    for mistake in cloze.worst:
        truth, predicted = mistake.facts.values()
        assert mistake.text.replace("___", truth) in (scenes / "dev.tsv").read_text()
        blanked = mistake.text.replace("___", " ".join(["___"] * len(truth.split())))
        best = model.fill(blanked, mistake.figures[0].photo)[0]
        assert predicted == f"{best.words} ({best.probability:.0%})" and best.words != truth
        chances.append(best.probability)
    assert len(chances) == 5 and chances == sorted(chances, reverse=True)


def test_a_page_in_chromium_is_whole_and_keeps_text_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [ODD_NAME, "lost.png"]
    photos = [replace(annotated.photo(0, range(4)), image_id=name) for name in names]
    annotated.write_store("features.h5", photos)
    rows = [{"image": name, "question": MARKUP, "answer": "<i>no</i>"} for name in names]
    annotated.write_rows("dev.jsonl", rows)
    annotated.write_rows("train.jsonl", [{**row, "answer": "<u>yes</u>"} for row in rows])
    splits = {"train": "train.jsonl", "test": "none.jsonl", "<s>dev": "dev.jsonl"}
    annotated.write_recipe("vqa", data={"splits": splits}, train={"batch_size": 2})
    annotated.train()
    save_photos(tmp_path / "photos", [ODD_NAME])
    assert command("report", "run", "--photos", "photos") == ["run/report.html"]
    with chromium_page((tmp_path / "run/report.html").as_uri()) as page:
        assert page.locator("h3").all_text_contents() == [MARKUP] * 2
        assert sorted(page.locator("figcaption").all_text_contents()) == names
        assert page.locator("dd").first.text_content() == "<i>no</i>"
        assert "on the split <s>dev" in page.locator("#metrics").text_content()
        assert page.locator("img, b, i, u, s, script").count() == 0
        assert page.locator("figure image").count() == 1
        assert page.locator("#curves path").count() > 0


@pytest.mark.parametrize(
    ("task", "data", "own"),
    [
        ("vqa", {"splits": "conf/vqa/val.filelist"}, {"answers": "data/vqa/label2ans.pkl"}),
        ("refcoco", {"splits": "data/refcoco_plus/val_part"}, {}),
        ("vcr", {"splits": "data/vcr/val.jsonl", "features": "data/vcr/detected.lmdb"}, {}),
    ],
)
def test_annotated_tasks(reference, task, data, own):
    data = {"features": [], **data, "splits": dict.fromkeys(["train", "val"], data["splits"])}
    settings = {"train": {"batch_size": 2, "learning_rate": 1e-9}, task: own}
    annotated.write_recipe(task, model={"init": "model"}, data=data, **settings)
    annotated.train()
    recipe = annotated.recipe()
    findings = getattr(questions, task)(recipe, Path("run"), "val", 100)
    assert agrees_with_evaluate(findings, recipe, "val")
    page = shown(write_report(Path("run"), errors=100))
    for group in findings.mistakes:
        assert group.worst and all(mistake.text in page for mistake in group.worst)
    if task == "vcr":
        for group in findings.mistakes:
            right, chosen = (
                [int(re.findall(r"(\d+)%", it.facts[role])[-1]) for it in group.worst]
                for role in ("Right", "Chosen")
            )
            assert right == sorted(right) and right < chosen
    else:
        count = findings.metrics["questions" if task == "vqa" else "expressions"]
        wrong = len(findings.mistakes[0].worst)
        assert wrong <= round(count * (1 - findings.metrics["accuracy"] / 100))


def test_moved_data_and_runs_that_cannot_be_evaluated(pretrained, scenes, tmp_path):
    run = shutil.copytree(pretrained.train.output, tmp_path / "run", symlinks=True)
    settings = run / "settings.yaml"
    settings.write_text(settings.read_text().replace(f"root: {scenes}", "root: moved"))
    with pytest.raises(ernie_vil.InputError, match=r"add data\.root=FOLDER"):
        write_report(run)
    assert not (run / "report.html").exists()
    assert "was not evaluated" in shown(write_report(run, evaluate=False))
    page = shown(write_report(run, overrides=[f"data.root={scenes}"], split="train"))
    assert "trained on 72 of these 72" in page and "Worst errors: cloze" in page
    settings.write_text(json.dumps({"train": {"steps": 4}}))
    page = shown(write_report(run))
    assert "evaluated by their own command" in page and "learning rate" in page
    with pytest.raises(ernie_vil.InputError, match="Give one of the runs in it"):
        write_report(tmp_path)
    with pytest.raises(ernie_vil.InputError, match="not the name of a page"):
        write_report(run, settings)


def test_groups_with_the_same_figures_share_a_table():
    metrics = {"a_b": {"r1": 50.0}, "c": {"r1": 0.125}, "count": 1200, "types": {"x": 1.0}}
    assert [(it.title, it.columns, it.rows) for it in tables(metrics)] == [
        ("", ["r1"], {"a b": ["50.00"], "c": ["0.125"]}),
        ("", [], {"count": ["1,200"]}),
        ("types", [], {"x": ["1.00"]}),
    ]
