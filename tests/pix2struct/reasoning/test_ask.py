import json
import os
import shutil
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from ernie_vil.cli.chart import chart
from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.reader import Pix2Struct
from tests.pix2struct.reasoning.servers import completion, llama_server, scripted

TABLE = "TITLE | Yield \n Crop | Tonnes \n Wheat | 40 \n Barley | 50"


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    """A stand-in for the network, for which a chart's file holds its own table."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "png").mkdir()
    for name, text in {
        "a": TABLE,
        "b": TABLE.replace("50", "70"),
        "cat": "A cat",
        "bad": "",
    }.items():
        (tmp_path / f"png/{name}.png").write_text(text)
    seen = []

    def write(image, text, max_tokens):
        seen.append(image.name)
        if not image.read_text():
            return InputError("not an image", image)
        return SimpleNamespace(text=text, complete=len(text) <= max_tokens)

    model = SimpleNamespace(
        tables=lambda images, max_tokens: (write(x, x.read_text(), max_tokens) for x in images),
        generate_all=lambda requests, max_tokens: (
            write(request.image, request.prompt.upper(), max_tokens) for request in requests
        ),
    )
    monkeypatch.setattr(Pix2Struct, "load", lambda *_, **__: model)
    return seen


def ask(*arguments):
    result = CliRunner().invoke(chart, ["ask", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.strip()


def last_value(request):
    return completion(request.body["messages"][-1]["content"].split("\n\n")[0].split()[-1])


def test_the_server_gets_the_table_and_its_replies_vote(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-host")
    replies = iter(
        ["while True: pass", "ans = 40 + 50", "The answer is 80.", "The answer is 90.0."]
    )
    with scripted(lambda _: completion(next(replies))) as (address, requests):
        found = json.loads(ask("png/a.png", "Sum?", "--server", address, "--samples", 2, "--json"))
    assert (found["answer"], found["votes"], found["table"]) == ("90", 2, TABLE)
    assert [attempt["answer"] for attempt in found["attempts"]] == ["", "90", "80", "90"]
    assert [request.body["temperature"] for request in requests[1:]] == [0, 0.4, 0, 0.4]
    assert requests[1].body["messages"][-1]["content"] == (
        "Title: Yield\nHeader: Crop | Tonnes\nRow 1: Wheat | 40\nRow 2: Barley | 50"
        "\n\nQuestion: Sum?\nWrite only a Python program that sets ans."
    )
    assert requests[1].body["messages"][:-1] == requests[-1].body["messages"][:-1]
    assert not any("Authorization" in request.headers for request in requests)


def test_a_checkpoint_answers_by_itself():
    assert ask("png/a.png", "which?", "--model", "matcha") == "WHICH?"
    with pytest.raises(InputError, match="wrote a table"):
        ask("png/a.png", TABLE, "--model", "my-deplot")


def test_no_address_is_assumed(network):
    with pytest.raises(InputError, match="Give --server"):
        ask("png/a.png", "Which?")
    assert not network


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["png/cat.png", "Which?"], "no table was found"),
        (["png/bad.png", "Which?"], "not an image"),
        (["png/a.png", " "], "question is empty"),
        (["png/a.png", "Which?", "--method", "pot"], "no answer: the program failed"),
        (["png/a.png", "Which?", "--key-variable", "sk-secret"], "^the variable of --key-variable"),
    ],
)
def test_no_answer_is_an_error(arguments, message):
    with (
        scripted(lambda _: completion("Sorry!")) as (address, _),
        pytest.raises(InputError, match=message),
    ):
        ask(*arguments, "--server", address)


def write_questions(path, *rows):
    path.write_text(
        json.dumps([dict(zip(("imgname", "query", "label"), r, strict=True)) for r in rows])
    )
    return ["--questions", path, "--out", "out.jsonl", "--method", "cot"]


def test_a_file_continues_after_a_failure(tmp_path, network):
    rows = [("a.png", "Last?", "51"), ("b.png", "Last?", "70"), ("a.png", "First?", "40")]
    options, out = write_questions(tmp_path / "test_human.json", *rows), tmp_path / "out.jsonl"
    replies = iter([last_value, lambda _: (401, {})])
    with (
        scripted(lambda r: next(replies)(r)) as (address, _),
        pytest.raises(InputError, match="401"),
    ):
        ask(*options, "--server", address)
    out.write_text(out.read_text() + '{"format_version": 1, "sett')
    with scripted(last_value) as (address, requests):
        report = json.loads(ask(*options, "--server", address, "--parallel", 2))
        assert json.loads(ask(*options, "--server", address)) == report
        with pytest.raises(InputError, match="other settings"):
            ask(*options, "--server", address, "--samples", 3)
    assert (report["questions"], report["relaxed_accuracy"]) == (3, 66.67)
    assert sum(bool(request.body) for request in requests) == 2
    assert network == ["a.png", "b.png"]
    assert len([json.loads(line) for line in out.read_text().splitlines()]) == 3


def test_a_table_too_long_for_the_server_does_not_block_the_rest(tmp_path):
    options = write_questions(tmp_path / "q.json", ("b.png", "Last?", "7"), ("a.png", "Last?", "5"))

    def respond(request):
        if "70" in request.body["messages"][-1]["content"]:
            return 400, {"error": {"message": "exceeds the available context size"}}
        return last_value(request)

    with scripted(respond) as (address, _), pytest.raises(InputError, match=r"context, for b\.png"):
        ask(*options, "--server", address)
    assert json.loads((tmp_path / "out.jsonl").read_text())["chart"] == "a.png"


def test_given_tables_and_an_unreadable_chart(tmp_path, network):
    options = write_questions(
        tmp_path / "q.json", ("bad.png", "Last?", "1"), ("a.png", "Last?", "9")
    )
    (tmp_path / "tables.jsonl").write_text(json.dumps({"chart": "a.png", "table": "k | v\nx | 9"}))
    with scripted(last_value) as (address, _):
        server = ["--server", address, "--tables", "tables.jsonl"]
        assert ask("png/a.png", "Last?", *server) == "9"
        result = CliRunner().invoke(chart, ["ask", *map(str, options), *server])
    assert json.loads(result.stdout)["relaxed_accuracy"] == 50
    assert "cannot be read" in str(result.exception)
    assert network == ["bad.png"]


@pytest.mark.parametrize("label", ["42%", "$5", "1,200"])
def test_a_reference_with_its_unit_can_be_matched(tmp_path, label):
    options = write_questions(tmp_path / "q.json", ("a.png", "How much?", label))
    with scripted(lambda _: completion(f"The answer is {label}.")) as (address, _):
        assert json.loads(ask(*options, "--server", address))["relaxed_accuracy"] == 100


def test_another_file_is_never_taken_for_out(tmp_path):
    options = write_questions(tmp_path / "q.json", ("a.png", "yes", "Yes"))
    before = (tmp_path / "q.json").read_text()
    with pytest.raises(InputError, match="not a file of answers"):
        ask(*options, "--model", "matcha", "--out", "q.json")
    assert (tmp_path / "q.json").read_text() == before
    assert json.loads(ask(*options, "--model", "matcha"))["relaxed_accuracy"] == 100


@pytest.mark.download
def test_a_real_language_model(tmp_path, monkeypatch):
    program = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        pytest.skip("needs llama.cpp: put llama-server on PATH, or its path in LLAMA_SERVER")
    from tools.make_gguf import convert

    convert("HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path / "model.gguf")
    monkeypatch.setenv("LOCAL_KEY", "a-local-key")
    with llama_server(program, tmp_path / "model.gguf", "a-local-key") as address:
        question = ["png/b.png", "How many tonnes of barley?", "--server", address]
        with pytest.raises(InputError, match="wants an API key"):
            ask(*question)
        options = ["--key-variable", "LOCAL_KEY", "--reply-tokens", 64, "--timeout", 600, "--json"]
        found = json.loads(ask(*question, *options))
    assert found["answer"] == "70"
