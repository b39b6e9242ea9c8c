import json
import shutil
import tarfile
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import ernie_vil
from ernie_vil.cli.main import cli
from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.metrics.generated import score_texts
from ernie_vil.pix2struct.reader import Generated, Pix2Struct, Request
from tests import support
from tests.pix2struct.support import COLOURS, REFERENCE, TINY, bar_table


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def test_a_bad_image_fails_the_command_and_loses_no_table(bars, bars_run, tmp_path):
    (tmp_path / "notes.png").write_text("not an image")
    charts = bars / "red.png", tmp_path / "notes.png", bars / "blue.png"
    arguments = "chart", "table", *charts, "--model", bars_run, "--format", "jsonl"
    result = support.ernie_vil(*arguments, status=2)
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {"chart": f"{x}.png", "table": bar_table(x), "complete": True} for x in ("red", "blue")
    ]
    assert "notes.png: not a photo" in result.stderr and "1 of 3 images" in result.stderr


def test_widgets_in_images_of_two_sizes_can_be_shuffled(bars, tmp_path):
    small, large = str(bars / "red.png"), str(REFERENCE / "harvest.png")
    rows = [(small, [1, 1, 9, 9]), (large, [50, 50, 90, 90])]
    data = tmp_path / "pairs.json"
    data.write_text(json.dumps([{"image": x, "target": "a", "box": box} for x, box in rows]))
    options = "--model", TINY, "--max-tokens", 2, "--shuffle-images"
    assert json.loads(invoke("pix2struct", "evaluate", data, *options).stdout)["count"] == 2


def test_formats_and_a_table_cut_short(bars, bars_run):
    table = "chart", "table", "--model", bars_run, bars / "red.png"
    assert invoke(*table).stdout == "k,v\nred,1\n"
    assert (
        invoke(*table, bars / "blue.png").stdout
        == "red.png\nk,v\nred,1\n\nblue.png\nk,v\nblue,3\n\n"
    )
    assert (
        invoke(*table, "--format", "markdown").stdout == "| k | v |\n| --- | --- |\n| red | 1 |\n"
    )
    cut = invoke(*table, "--format", "jsonl", "--max-tokens", 5)
    assert json.loads(cut.stdout) == {"chart": "red.png", "table": "k | v", "complete": False}
    assert "red.png: cut short after 5 tokens" in cut.stderr


def test_rows_that_do_not_fit_the_header_are_named_and_not_filled_up(bars, tmp_path, monkeypatch):
    written = Generated("Year | Men | Women \n 2019 | 4 | 5 \n 2020 | 6", True, 20, 0)
    reader = SimpleNamespace(tables=lambda charts, max_tokens: [written])
    monkeypatch.setattr(Pix2Struct, "load", lambda *_, **__: reader)
    table = "chart", "table", bars / "red.png"
    result = invoke(*table)
    assert result.stdout == "Year,Men,Women\n2019,4,5\n2020,6\n"
    assert "red.png: rows that do not fit the header: 2" in result.stderr
    assert json.loads(invoke(*table, "--format", "jsonl").stdout)["uneven_rows"] == [2]
    invoke(*table, "--out", tmp_path)
    assert [file.name for file in tmp_path.glob("red*")] == ["red.uneven.csv"]


def test_a_folder_of_tables_is_continued_and_never_overwritten(bars, bars_run, tmp_path):
    table = "chart", "table", "--model", bars_run, "--out", tmp_path / "out"
    invoke(*table, bars, "--max-tokens", 5)
    (tmp_path / "out/red.csv").write_text("mine")
    assert "1 of 3 tables are already" in invoke(*table, bars).stderr
    files = {file.name: file.read_text() for file in (tmp_path / "out").iterdir()}
    assert (files["red.csv"], files["blue.csv"]) == ("mine", "k,v\nblue,3\n")
    assert "red.cut.csv" in files and "blue.cut.csv" not in files
    with pytest.raises(InputError, match="two charts have one name"):
        invoke(*table, bars / "red.png", shutil.copy(bars / "red.png", tmp_path / "red.jpg"))


def test_a_folder_of_shards_is_not_passed_over_in_silence(bars, tmp_path):
    with tarfile.open(tmp_path / "charts.tar", "w") as shard:
        shard.add(bars / "red.png", "red.png")
    with pytest.raises(InputError, match="Unpack"):
        invoke("chart", "table", tmp_path, "--model", TINY)


def test_generate_draws_the_prompt_the_choices_and_the_box():
    model, image = ernie_vil.Pix2Struct.load(TINY), REFERENCE / "0.png"
    box = (0, 0, 500, 200)
    requests = [Request(image), Request(image, "Is it?"), Request(image, "Is it? (a) y (b) n", box)]
    expected = [result.text for result in model.generate_all(requests, max_tokens=30)]
    generate = "pix2struct", "generate", image, "--model", TINY, "--max-tokens", 30, "--json"
    asked = "--prompt", "Is it?"
    forms = [(), asked, (*asked, "--choice", "y", "--choice", "n", "--box", *box)]
    assert [json.loads(invoke(*generate, *x).stdout)["text"] for x in forms] == expected
    assert len(set(expected)) == 3


def test_predictions_never_replace_the_data(bars, tmp_path):
    data = shutil.copytree(bars, tmp_path / "data")
    for out, message in ((data / "pairs.jsonl", "would replace it"), (tmp_path, "is a folder")):
        with pytest.raises(InputError, match=message):
            invoke("pix2struct", "evaluate", data, "--model", TINY, "--max-tokens", 2, "--out", out)


def test_train_and_evaluate_in_two_processes(bars, tmp_path):
    data = (f"data.pairs.{split}={bars}" for split in ("train", "val"))
    changes = *data, f"train.output={tmp_path}", "train.steps=2", "train.batch_size=3"
    arguments = "pix2struct", "train", "conf/pix2struct/tiny.yaml", *changes, "model.max_patches=4"
    trained = support.ernie_vil(*arguments, env={"NPROC": "2"}, cwd=tmp_path)
    assert trained.stdout.split() == [str(tmp_path / "step_2")]
    out = tmp_path / "answers.json"
    options = "--model", tmp_path, "--limit", 2, "--max-tokens", 3, "--metric", "anls", "--out", out
    evaluated = support.ernie_vil("pix2struct", "evaluate", bars, *options, env={"NPROC": "2"})
    scores = json.loads(evaluated.stdout)
    assert (scores["count"], scores["anls"], {*scores["kinds"]}) == (2, 0, {*list(COLOURS)[:2]})
    assert [row["questionId"] for row in json.loads(out.read_text())] == [1, 2]
    assert scores["trained_on"] == "2 of these 2 examples"


@pytest.mark.download
@pytest.mark.parametrize("fast", [False, True])
def test_deplot_reads_a_chart(fast):
    table = ernie_vil.Pix2Struct.load(fast=fast).table(REFERENCE / "harvest.png")
    true = "TITLE | Harvest\nCrop | Tonnes\nWheat | 42\nBarley | 27\nOats | 15"
    assert table.complete and score_texts("table", [table.text], [true])["rms_f1"] > 95
