import json
import re
import statistics
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner

from ernie_vil.cli.pix2struct_data import make_data
from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.generators import maths, writing
from ernie_vil.pix2struct.generators.lettering import Lettering
from ernie_vil.pix2struct.generators.maths import Maths
from ernie_vil.pix2struct.generators.writing import invent_for, write_examples
from ernie_vil.pix2struct.pairs import read_pairs

WORDS = [f"word{number:03}" for number in range(40)]


def make(*arguments):
    result = CliRunner().invoke(make_data, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def targets(folder):
    return [pair.targets[0] for pair in read_pairs(folder)]


def test_reading_uses_every_passage_and_holds_some_out(tmp_path):
    (book := tmp_path / "book.txt").write_text("\r\n".join([*WORDS, "汉" * 16]), "utf-8-sig")
    out = tmp_path / "out"
    make("reading", book, "--characters", 16, "--count", 18, "--val", 2, "--out", out)
    assert sorted(" ".join(targets(out / "train") + targets(out / "val")).split()) == WORDS


def test_text_stays_inside_the_image_and_stands_out():
    lettering = Lettering(width=120)
    for draw in map(Random, range(10)):
        image = np.asarray(lettering.draw("a " + "W" * 20 + " jig saw", draw).convert("L"), int)
        assert np.ptp(image) > 70
        assert np.ptp(image[[0, -1]]) == np.ptp(image[:, -1]) == 0


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("汉字", [], "no font has"),
        ("שלום עולם", [], "make screenshots"),
        ("", [], "found 0 usable passages"),
        ("One passage", [], "--val 0"),
        ("One passage", ["--font", __file__], "not a font"),
        ("One passage", ["--font-sizes", 30, 10], "smaller size first"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, text, options, message):
    (book := tmp_path / "book.txt").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        make("reading", book, *options, "--out", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [book]


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        make("maths", "--out", tmp_path)
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_the_same_files_on_any_number_of_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_PART", 2)

    def files(workers, seed):
        out = tmp_path / f"{workers}-{seed}"
        write_examples(Maths(Lettering()), out, train=5, val=2, seed=seed, workers=workers)
        return {path.relative_to(out): path.read_bytes() for path in out.rglob("*/*.*")}

    assert files(1, 0) == files(2, 0) != files(1, 1)


def test_invented_content_keeps_to_one_split():
    draw = Random(0)
    train, val = (
        {invent_for(s, lambda: draw.randrange(50)) for _ in range(200)} for s in ("train", "val")
    )
    assert not train & val


def test_own_questions(tmp_path):
    rows = [
        {"passage": "Ann has 3 cats.", "question": f"And {n} more?", "answer": 3 + n}
        for n in (1, 2)
    ]
    (path := tmp_path / "sums.json").write_text(json.dumps(rows))
    make("maths", "--questions", path, "--count", 2, "--val", 0, "--out", tmp_path / "out")
    assert sorted(targets(tmp_path / "out/train")) == ["4", "5"]


def solve(kind, question):
    """Works each answer out again from the question's words alone."""
    n = [Fraction(text) for text in re.findall(r"-?\d+(?:\.\d+)?", question.replace("- ", "-"))]
    said = set(re.findall(r"[a-z]+", question))
    if kind == "arithmetic":
        return [eval(re.sub(r"[\d.]+", r"Fraction('\g<0>')", question[8:-1]))]
    if kind == "comparison":
        return "Yes" if (n[0] > n[1] if "greater" in said else n[0] < n[1]) else "No"
    if kind in ("ranking", "sorting"):
        n.sort(reverse=bool(said & {"largest", "falling"}))
        return n if kind == "sorting" else [n[("second" in said) + 2 * ("third" in said)]]
    if kind == "summary":
        ways = {"sum": sum, "mean": statistics.mean, "median": statistics.median, "range": np.ptp}
        return [ways[word](n) for word in said & set(ways)]
    if kind == "percentage":
        return [n[0] * n[1] / 100 if "%" in question else 100 * n[1] / n[0]]
    if kind == "equation":
        return [(n[2] - n[1]) / n[0]]
    if kind == "division":
        return [n[0] % n[1] if "remainder" in said else n[0] / (n[0] / n[1]).numerator]
    *story, last = question.split(". ")
    scores = {re.search(r"[A-Z]\w+", s)[0]: int(re.search(r"\d+", s)[0]) for s in story}
    if last.startswith("Which"):
        return (max if "most" in said else min)(scores, key=scores.get)
    named = [scores[word] for word in last.rstrip("?").split() if word in scores]
    if "over" in said:
        return [sum(score > n[-1] for score in scores.values())]
    return [named[0] - named[1] if "more" in said else sum(named)]


@pytest.mark.parametrize("kind", maths.KINDS)
def test_generated_answers_are_right(kind):
    for draw in map(Random, range(200)):
        question, answer = maths.KINDS[kind](draw)
        expected = solve(kind, question)
        assert not re.search(r"E[+-]|\.\d*0\b|-0(?!\.)", answer)
        found = answer if isinstance(expected, str) else list(map(Fraction, answer.split(", ")))
        assert found == expected, question
