"""Every head learns a small set, and is the same after saving and loading."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from PIL import Image
from safetensors.numpy import load_file

from ernie_vil import InputError, pixel
from ernie_vil.cli.pixel import pixel as command
from ernie_vil.pixel.config import Card
from ernie_vil.pixel.model import training
from ernie_vil.pixel.model.heads.base import windows
from ernie_vil.pixel.model.training import TRAINING
from tests.support import ROOT, ernie_vil

TREES = [
    "Ada/PROPN/2/nsubj saw/VERB/0/root the/DET/4/det saw/NOUN/2/obj",
    "Dogs/NOUN/2/nsubj bark/VERB/0/root ./PUNCT/2/punct",
    "the/DET/2/det bark/NOUN/3/nsubj fell/VERB/0/root",
    "Иди/VERB/0/root домой/ADV/1/advmod",
]
LONG = "It rained all day and then some more. " * 2 + "Later Zoe sang."
QUESTIONS = [
    ("Who left?", "Maria stayed, Peter left.", "Peter"),
    ("Who stayed?", "Maria stayed, Peter left.", "Maria"),
    ("Who sang?", LONG, "Later Zoe"),
    ("מי?", "אתמול דוד המלך הלך", "דוד המלך"),
    ("Why?", "Maria stayed, Peter left.", ""),
]
FILES = {
    "trees.conllu": "".join(
        "".join(
            "{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n".format(n, *word.split("/"))
            for n, word in enumerate(tree.split(), 1)
        )
        + "\n"
        for tree in TREES
    ),
    "names.conll": "Ada B-PER\nKing I-PER\nleft O\n\nto O\nRome B-LOC\n\nRome B-PER\nsang O\n",
    "pairs.csv": "text,text2,label\ncat,cat,same\ncat,dog,other\ndog,dog,same\nsun,it,odd\n",
    "grades.csv": "text,label\nawful,0.5\nso so,2\ngood,3.5\nsuperb,5\n",
    "questions.jsonl": "".join(
        json.dumps({"question": q, "context": c, "answer": a}) + "\n" for q, c, a in QUESTIONS
    ),
    "text.txt": "Pixels are all we see here\n\nНикаких словарей нет\n\n" * 6,
}
NETWORK = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_channels": 1,
    "intermediate_size": 32,
    "hidden_dropout_prob": 0,
    "attention_probs_dropout_prob": 0,
    "decoder_hidden_size": 32,
    "decoder_num_hidden_layers": 1,
    "positions": 25,
    "decoder_num_attention_heads": 2,
    "decoder_intermediate_size": 32,
}
RUNS = {
    "pos": ("tag", "trees.conllu", "accuracy", "head.word_pooling=mean"),
    "ner": ("tag", "names.conll", "f1"),
    "parse": ("parse", "trees.conllu", "las"),
    "pairs": ("classify", "pairs.csv", "accuracy"),
    "max": ("classify", "pairs.csv", "accuracy", "head.pooling=max"),
    "grades": ("classify", "grades.csv", "spearman", "head.pooling=class"),
    "answer": ("answer", "questions.jsonl", "exact_match", "train.steps=120"),
    "pretrain": ("pretrain", "text.txt", "loss", "train.steps=130"),
}


class Runs:
    """Each model is trained once, by the first test that asks for it."""

    def __init__(self, folder):
        self.folder, self.trained, self.recipe = folder, {}, folder / "recipe.yaml"
        for name, text in FILES.items():
            (folder / name).write_text(text, encoding="utf-8")
        train = {"steps": 60, "learning_rate": 0.01, "warmup_steps": 5, "workers": 0}
        values = {"network": NETWORK, "render": {"fonts": "noto"}, "train": train}
        self.recipe.write_text(yaml.safe_dump({**values, "data": {"root": str(folder)}}))

    def settings(self, name, output):
        task, file, _, *others = RUNS[name]
        return f"task={task}", f"data.train={file}", f"train.output={output}", *others

    def __getitem__(self, name):
        if name not in self.trained:
            recipe = TRAINING.read_recipe(self.recipe, self.settings(name, self.folder / name))
            task = training.PixelTask(recipe)
            task.fit(recipe)
            task.model.eval()
            self.trained[name] = pixel.Model(task.model)
        return self.folder / name


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return Runs(tmp_path_factory.mktemp("pixel"))


def cli(*arguments, status=0, **options):
    result = CliRunner().invoke(
        command, list(map(str, arguments)), catch_exceptions=False, **options
    )
    assert result.exit_code == status, result.output
    return result.stdout


@pytest.mark.parametrize("name", [name for name in RUNS if name != "pretrain"])
def test_a_head_overfits_and_survives_reloading(runs, name):
    model, (_, file, metric, *_) = pixel.load(runs[name]), RUNS[name]
    assert model.evaluate(runs.folder / file)[metric] == pytest.approx(100)
    assert model.predict_file(runs.folder / file) == runs.trained[name].predict_file(
        runs.folder / file
    )


def test_pretraining_learns_to_draw_what_is_hidden(runs, tmp_path):
    model, text = pixel.load(runs["pretrain"]), "Pixels are all we see here"
    result = model.reconstruct(text, ["all"])
    assert result.mask.nonzero()[0].tolist() == model.renderer.render(text).patches_of(11, 14)
    assert result.loss < 0.3  # a flat grey scores 1
    assert np.abs(result.predicted.astype(int) - result.patches)[result.mask].mean() < 20
    before = runs.trained["pretrain"].reconstruct(text, ["all"])
    np.testing.assert_array_equal(result.predicted, before.predicted)
    assert model.evaluate(runs.folder / "text.txt")["loss"] < 0.3
    printed = cli("reconstruct", text, "--model", runs["pretrain"], "--out", tmp_path / "a.png")
    assert len(json.loads(printed)["masked"]) == 3
    assert Image.open(tmp_path / "a.png").size == (len(result.mask) * 32, 112)
    with pytest.raises(InputError, match="a row holds 25"):
        model.reconstruct(text * 3)


def test_the_python_api_takes_one_text_or_many(runs, caplog):
    names = pixel.load(runs["ner"])
    assert names.tag("Ada King left").entities == (pixel.Entity("PER", "Ada King", 0, 2),)
    assert [x.tags for x in names.tag([["to", "Rome"], "Rome sang"])] == [
        ("O", "B-LOC"),
        ("B-PER", "O"),
    ]
    assert len(names.tag("word " * 300).tags) == 300
    assert names.tag("ᚠ left").missing == "ᚠ"
    assert "U+16A0" in caplog.text
    assert pixel.load(runs["parse"]).parse("Dogs bark.").heads == (2, 0, 2)
    pairs = pixel.load(runs["pairs"])
    assert [x.label for x in pairs.classify("cat", ["cat", "dog"])] == ["same", "other"]
    assert [x.truncated for x in pairs.classify(["cat", LONG, LONG], [LONG, "cat", LONG])] == [
        True
    ] * 3
    assert pixel.load(runs["grades"]).classify("good").label == pytest.approx(3.5, abs=0.2)
    answer = pixel.load(runs["answer"]).answer("Who sang?", LONG)
    assert LONG[answer.start : answer.end] == answer.text == "Later Zoe"
    short, long = names.encode(["Hi", LONG])
    assert long.states.shape == (len(long.strip), 32)
    np.testing.assert_allclose(short.states, names.encode("Hi").states, atol=1e-5)
    with pytest.raises(InputError, match="trained to tag"):
        names.classify("a")
    with pytest.raises(InputError, match="cannot pair 2 texts with 3"):
        pairs.classify(["a", "b"], ["a", "b", "c"])


@pytest.mark.parametrize("count", [5, 25, 26, 40, 333])
def test_windows_give_every_patch_a_place_with_context(count):
    strip = np.arange(count)
    rows, places = windows(strip, Card(task="tag", network=NETWORK))
    assert all(len(row) <= 25 and row[-1] == count - 1 for row in rows)
    np.testing.assert_array_equal(np.concatenate([[-1, *row] for row in rows])[places], strip)
    assert all(5 <= place % 26 <= 21 for place in places[5:-5])


def test_commands_predict_score_and_write_result_files(runs, tmp_path):
    trees, out = runs.folder / "trees.conllu", tmp_path / "out"
    scores = json.loads(cli("evaluate", trees, "--model", runs["parse"], "--out", out))
    assert "of these" in scores.pop("trained_on")
    assert scores == {"las": 100, "uas": 100, "words": 12}
    assert out.read_text() == trees.read_text()
    printed = cli(
        "predict", "--model", runs["pos"], "--lines", "-", input="Dogs bark.\n\nИди домой\n"
    )
    first, blank, last = map(json.loads, printed.splitlines())
    assert (first["tags"], blank, last["tags"]) == (
        ["NOUN", "VERB", "PUNCT"],
        None,
        ["VERB", "ADV"],
    )
    cli("predict", "--model", runs["pairs"], "--data", runs.folder / "pairs.csv", "--out", out)
    assert out.read_text() == "index\tprediction\n0\tsame\n1\tother\n2\tsame\n3\todd\n"
    cli("evaluate", runs.folder / "questions.jsonl", "--model", runs["answer"], "--out", out)
    assert list(json.loads(out.read_text()).values()) == [answer for *_, answer in QUESTIONS]
    printed = cli("predict", "Who left?", "--context", QUESTIONS[0][1], "--model", runs["answer"])
    assert json.loads(printed)["text"] == "Peter"
    with pytest.raises(InputError, match="would replace the data"):
        cli("evaluate", trees, "--model", runs["pos"], "--out", trees)
    with pytest.raises(InputError, match="none of the labels B-LOC"):
        cli("evaluate", runs.folder / "names.conll", "--model", runs["pos"])


def test_render_works_without_paddle_and_reports_missing_characters(tmp_path):
    out = tmp_path / "strip.png"
    result = ernie_vil("pixel", "render", "Hi עולם ᚠ", "--out", out, env={"PYTHONVERBOSE": "1"})
    found = json.loads(result.stdout)
    assert found["words"][0] == {"text": "Hi", "span": [0, 2], "patches": [0]}
    assert Image.open(out).size == (16 * found["patches"], 16)
    assert "no font has U+16A0 RUNIC LETTER" in result.stderr
    assert "import 'paddle'" not in result.stderr


def test_a_model_keeps_its_fonts_and_notices_a_change(runs, tmp_path):
    pixel.load(runs["pos"]).save(tmp_path / "model")
    card = json.loads((tmp_path / "model/model.json").read_text())
    first, second = (tmp_path / "model/fonts" / font["sha256"] for font in card["fonts"][:2])
    assert first.read_bytes() == (ROOT / "ernie_vil/pixel/noto/NotoSans-Regular.ttf").read_bytes()
    shutil.copy(second, first)
    with pytest.raises(InputError, match="font has changed"):
        pixel.load(tmp_path / "model")


def test_text_that_no_font_draws_is_not_trained_on(runs, tmp_path):
    (tmp_path / "runes.conll").write_text("ᚠᚢ A\nab B\n", encoding="utf-8")
    settings = *runs.settings("ner", tmp_path / "run"), f"data.train={tmp_path / 'runes.conll'}"
    with pytest.raises(InputError, match="2 of 4 characters, over the limit"):
        pixel.train(runs.recipe, *settings)


def test_a_classifier_takes_only_the_form_that_it_was_trained_on(runs, tmp_path):
    pairs = pixel.load(runs["pairs"])
    with pytest.raises(InputError, match="trained on pairs"):
        pairs.classify("cat")
    (tmp_path / "single.csv").write_text("text,label\ncat,same\n")
    with pytest.raises(InputError, match=r"single\.csv:2: this model was trained on pairs"):
        pairs.evaluate(tmp_path / "single.csv")
    with pytest.raises(InputError, match="trained on single texts"):
        pixel.load(runs["grades"]).classify("good", "bad")


def test_numbers_do_not_stand_for_a_models_own_labels(runs, tmp_path):
    (file := tmp_path / "numbers.csv").write_text("text,text2,label\ncat,cat,0\ncat,dog,1\n")
    with pytest.raises(InputError, match="none of the labels 0"):
        pixel.load(runs["pairs"]).evaluate(file)
    changes = f"init={runs['pairs']}", f"data.train={file}", "train.steps=6"
    tuned = pixel.train(runs.recipe, *runs.settings("pairs", tmp_path / "run"), *changes)
    assert pixel.load(tuned).labels == ("0", "1")


def test_one_mistyped_label_does_not_change_the_task(runs, tmp_path):
    for name, text, message in [
        ("grades", FILES["grades.csv"] + "meh,n/a\n", "'n/a' is not a number"),
        ("ner", FILES["names.conll"] * 20 + "it o\n", "'o' in line 181"),
    ]:
        (file := tmp_path / RUNS[name][1]).write_text(text)
        with pytest.raises(InputError, match=message):
            pixel.train(runs.recipe, *runs.settings(name, tmp_path / "run"), f"data.train={file}")


def test_training_says_how_many_texts_are_cut(runs, tmp_path, caplog):
    (file := tmp_path / "long.csv").write_text(f"text,label\n{LONG},a\nshort,b\n")
    settings = *runs.settings("pairs", tmp_path / "run"), f"data.train={file}"
    training.PixelTask(TRAINING.read_recipe(runs.recipe, settings))
    assert "1 of 2 training texts are cut short" in caplog.text


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


def test_fine_tuning_keeps_the_encoder_and_a_head_that_fits(runs, tmp_path):
    def start(init, name, output, *others):
        frozen = f"init={runs[init]}", "train.steps=1", "train.learning_rate=0", "render.fonts=null"
        return weights(
            pixel.train(runs.recipe, *runs.settings(name, tmp_path / output), *frozen, *others)
        )

    pretrained, tagger = weights(runs["pretrain"] / "last"), start("pretrain", "pos", "a")
    assert all(
        np.array_equal(x, pretrained[k]) for k, x in tagger.items() if k.startswith("encoder.")
    )
    again, trained = start("pos", "pos", "b"), weights(runs["pos"] / "last")
    np.testing.assert_array_equal(
        again["head.classifier.weight"], trained["head.classifier.weight"]
    )
    assert start("pos", "ner", "c")["head.classifier.weight"].shape == (32, 4)
    stretched = start("pretrain", "pos", "d", "head.max_patches=40")["encoder.positions.weight"]
    assert stretched.shape == (50, 32)
    # The middle of a 7 x 7 grid is that of a 5 x 5 one.
    np.testing.assert_allclose(stretched[25], pretrained["encoder.positions.weight"][13], atol=1e-5)
    with pytest.raises(InputError, match="hidden_size is 64, but this model has 32"):
        start("pos", "pos", "e", "network.hidden_size=64")


def test_workers_accumulation_recomputation_and_resuming_change_nothing(runs, tmp_path):
    def train(output, *others):
        settings = *runs.settings("parse", tmp_path / output), "train.warmup_steps=0"
        return pixel.train(runs.recipe, *settings, "data.held_out=0.25", "train.steps=4", *others)

    plain = train("plain")
    train("other", "train.steps=2", "train.workers=1", "train.recompute=true")
    other = train("other", "train.accumulation=2")
    for name in ("head.arcs", "encoder.patches.weight"):
        np.testing.assert_allclose(weights(other)[name], weights(plain)[name], atol=2e-4)
    assert json.loads((plain.parent / "validation.jsonl").read_text())["step"] == 4


@pytest.mark.parametrize("path", sorted((ROOT / "conf/pixel").glob("*.yaml")), ids=lambda x: x.stem)
def test_shipped_recipes_are_valid(path):
    assert TRAINING.read_recipe(path).train.in_steps(100).steps > 0
