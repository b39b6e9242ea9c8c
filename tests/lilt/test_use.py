"""The Python API and the commands."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from PIL import Image

from ernie_vil import lilt
from ernie_vil.app.pictures.forms import form_picture
from ernie_vil.cli.main import cli
from ernie_vil.core.errors import InputError
from ernie_vil.lilt.predicting import MIN_LINK_SCORE
from tests.lilt.support import REFERENCE, made_up_form, recipe, write_pages
from tests.support import ROOT, ernie_vil

FORM = made_up_form(0)
WORDS = [word for field in FORM["form"] for word in field["words"]]
PAIRS = [(FORM["form"][n]["text"], FORM["form"][n + 1]["text"]) for n in (2, 4)]


@pytest.fixture(scope="module")
def model(trained):
    return lilt.load(trained.recipe.train.output)


def command(*arguments):
    result = CliRunner().invoke(cli, ["lilt", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_results_are_in_the_pages_own_units_and_numbering(model):
    words = WORDS[::-1]
    boxes = np.array([word["box"] for word in words]) * 4
    form = model.tag(lilt.Page.of([word["text"] for word in words], boxes, (2400, 3200)))
    assert [(pair.question.text, pair.answer.text) for pair in form.pairs] == PAIRS
    assert all(0.5 < pair.score <= 1 for pair in form.pairs)
    header = form.entities[0]
    assert (header.kind, header.box, header.words) == (
        "header",
        (1200, 40, 1480, 104),
        (len(words) - 1,),
    )


def test_one_page_or_many_and_from_threads(model):
    pages = [made_up_form(seed) for seed in range(4)]
    together = model.encode(pages)
    with ThreadPoolExecutor(4) as pool:
        for alone, wanted in zip(pool.map(model.encode, pages), together, strict=True):
            np.testing.assert_allclose(alone, wanted, atol=1e-4)
    assert together[0].shape == (len(WORDS), 24 + 6)
    assert model.tag([]) == []


def test_a_blank_page_has_nothing(model):
    blank = lilt.Page.of([], [], (10, 10))
    assert model.tag(blank).as_json()["entities"] == []
    assert model.encode(blank).shape == (0, 30)


def test_the_last_words_of_a_long_page_are_read(model):
    boxes = [[n % 30 * 20, n // 30 * 20, n % 30 * 20 + 9, n // 30 * 20 + 9] for n in range(900)]
    first, second = model.encode([lilt.Page.of(["No:"] * 899 + [end], boxes) for end in "AB"])
    assert len(first) == 900 and np.abs(first[-1] - second[-1]).max() > 1e-3


def test_a_tagger_without_a_relation_head_takes_the_nearest_question(model, tmp_path):
    network = lilt.load(model.name).network
    heads = network.card.heads.model_copy(update={"links": None})
    network.card = network.card.model_copy(update={"heads": heads})
    del network.links
    network.save(tmp_path)
    pairs = lilt.load(tmp_path).tag(FORM).pairs
    assert [pair.score for pair in pairs] == [None, None]
    assert pairs[0].question == pairs[1].question


def test_mistakes_are_named(model, tmp_path):
    two = write_pages(tmp_path / "two.jsonl", [FORM, FORM])
    (tmp_path / "model.json").write_text('{"format_version": 1}')
    for mistake, message in [
        (lambda: model.classify(FORM), "has no head for classes"),
        (lambda: model.evaluate([{"form": [FORM["form"][0] | {"label": "key"}]}]), "labels key"),
        (lambda: model.tag(two), "holds 2 pages"),
        (lambda: model.tag([3]), "page 1 is of type int"),
        (lambda: model.tag(FORM, min_score=50), "min_score is 50"),
        (lambda: lilt.load(tmp_path / "absent"), "no such model folder"),
        (lambda: lilt.load(tmp_path), "not a LiLT model"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()


def test_tag_prints_a_line_and_draws_a_picture_for_each_page(model, tmp_path):
    page = {"width": 600, "height": 800, "words": WORDS}
    file = write_pages(tmp_path / "pages.jsonl", [page, page])
    lines = command("tag", "--model", model.name, file, "--draw", tmp_path / "drawn").splitlines()
    found = json.loads(lines[1])
    assert found["page"] == f"{file}:2" and found["words"] == WORDS
    assert [(pair["question"], pair["answer"]) for pair in found["pairs"]] == PAIRS
    assert found["entities"][found["pairs"][0]["entities"][1]]["kind"] == "answer"
    picture = Image.open(tmp_path / "drawn" / "pages.jsonl.2.tagged.png")
    assert (0x1D, 0x4E, 0xD8) in {colour for _, colour in picture.getcolors(1 << 16)}
    assert f"default: {MIN_LINK_SCORE}" in " ".join(command("tag", "--help").split())


def test_words_beyond_ascii_are_drawn_as_themselves():
    pages = [lilt.Page.of([word], [[10, 10, 90, 30]], (100, 100)) for word in "éж"]
    first, second = (form_picture(lilt.Form(page, (), ())).image().tobytes() for page in pages)
    assert first != second


def test_evaluate_classify_and_join(model, trained, tmp_path):
    scores = json.loads(command("evaluate", "--model", model.name, *trained.recipe.data.train))
    assert scores["entities"]["by_kind"]["answer"]["support"] == 8
    file = write_pages(tmp_path / "page.json", [FORM])
    found = json.loads(command("classify", "--model", REFERENCE / "classifier", file))
    assert sum(found["probabilities"].values()) == pytest.approx(1, abs=1e-3)
    command("join", model.name, REFERENCE / "bert", "--out", tmp_path / "joined", "--layers", 1)
    assert lilt.load(tmp_path / "joined").encode(FORM).shape == (len(WORDS), 30)


def test_two_processes_train_and_validate(tmp_path):
    forms = [made_up_form(seed) for seed in range(4)]
    settings = recipe(tmp_path, "forms", forms, data={"held_out": 1}, train={"steps": 2})
    file = tmp_path / "recipe.yaml"
    file.write_text(yaml.safe_dump(settings.model_dump(mode="json", exclude_unset=True)))
    result = ernie_vil("lilt", "train", file, f"train.output={tmp_path}/two", env={"NPROC": "2"})
    both, alone = (lilt.load(x).encode(FORM) for x in (result.stdout.strip(), lilt.train(file)))
    np.testing.assert_allclose(both, alone, atol=0.02)


def test_the_manuals_example_runs(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/lilt.md").read_text(), re.DOTALL))
    (tmp_path / "words.json").write_text(blocks["json"])
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "lilt-funsd").symlink_to(model.name)
    exec(blocks["python"], found := {})
    assert found["forms"][0].entities == model.tag(found["page"]).entities != ()
