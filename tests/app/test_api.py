import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import paddle
import pytest
from PIL import Image

import ernie_vil
from ernie_vil import InputError, Regions
from ernie_vil.app import blanks, scorer
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.inline_rows import REFER_ROW, VQA_ROW, InlineRegions
from ernie_vil.formats.refer import read_expressions
from ernie_vil.formats.vqa import read_questions
from ernie_vil.formats.vqa_answers import read_answer_list
from ernie_vil.vision.collection import extract_photos
from tests.app.support import ANSWERS, command, write_model
from tests.support import REFERENCE, run
from tests.vision.support import noise, save_photos

TEXTS = ["a red dog", "a wet child holding the horse", "", "a tall man next to the blue bench"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    write_model(folder / "model")
    save_photos(folder / "photos", [f"{number}.png" for number in range(4)])
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return ernie_vil.load(folder / "model")


@pytest.fixture(scope="module")
def regions(model):
    found = model.regions([noise(seed) for seed in range(4)])
    return [replace(r, boxes=r.boxes[:n], features=r.features[:n]) for n, r in enumerate(found, 2)]


def expected(name):
    return json.loads((REFERENCE / "expected" / name).read_text())


def test_importing_and_parsing_leave_paddle_alone():
    code = """if True:
        import sys, ernie_vil
        assert "numpy" not in sys.modules
        one, several = ernie_vil.parse("a red dog"), ernie_vil.parse(iter(["a red dog", ""]))
        assert several[0] == one and isinstance(several[1], ernie_vil.SceneGraph)
        assert "paddle" not in sys.modules
        print(one.attributes[0].name, one.objects[0].name)"""
    assert run(sys.executable, "-c", code).stdout == "red dog\n"


def test_every_exported_name_exists():
    assert [getattr(ernie_vil, name).__name__ for name in ernie_vil.__all__] == ernie_vil.__all__
    assert not hasattr(ernie_vil, "lode")


def test_scores_are_the_originals():
    data = REFERENCE / "data" / "flickr"
    model = ernie_vil.load(REFERENCE / "model", features=data / "dev_features.tsv")
    texts = {row.sentence_id: row.text for row in read_captions(data / "flickr.dev.data")}
    lines = (REFERENCE / "expected" / "flickr_dev.tsv").read_text().splitlines()
    scores, images, sentences = zip(*map(str.split, lines), strict=True)
    found = model.score([texts[sentence] for sentence in sentences], images)
    np.testing.assert_allclose(found, np.array(scores, float), atol=1e-4)


def test_answers_are_the_originals():
    data = REFERENCE / "data" / "vqa"
    names = read_answer_list(data / "label2ans.pkl")
    questions = list(read_questions(data / "val_part", answer_list=names))
    images = inline(data / "val_part", VQA_ROW, questions)
    with pytest.raises(InputError, match="answers are unknown"):
        ernie_vil.load(REFERENCE / "model").answer("what", images[0])
    model = ernie_vil.load(REFERENCE / "model", answers=data / "label2ans.pkl")
    found = model.answer([question.text for question in questions], images, top=len(names))
    logits = expected("vqa_val_logits.json")["first_7_logits"]
    for question, answers in zip(questions, found, strict=True):
        scores = {answer.text: answer.score for answer in answers}
        wanted = 1 / (1 + np.exp(-np.array(logits[question.question_id])))
        np.testing.assert_allclose([scores[name] for name in names[:7]], wanted, atol=1e-4)
        assert answers[0].text == "2"


def test_boxes_are_the_originals():
    path = REFERENCE / "data" / "refcoco_plus" / "val_part"
    rows = list(read_expressions(path))
    images = inline(path, REFER_ROW, rows)
    found = ernie_vil.load(REFERENCE / "model").ground([row.text for row in rows], images, top=1)
    for (best,), image, row in zip(found, images, expected("refcoco_plus_val.json"), strict=True):
        assert best.region == row["chosen_box"]
        assert best.box == tuple(image.boxes[best.region])
        logit = max(row["logits_whole_image_first"][1:])
        assert best.score == pytest.approx(1 / (1 + np.exp(-logit)), abs=1e-4)


def inline(path, layout, rows):
    return [InlineRegions(path, layout).read(int(row.image)) for row in rows]


def test_every_form_of_a_photo_gives_the_same_score(model, folder, tmp_path):
    path = folder / "photos" / "1.png"
    extract_photos(folder / "photos", tmp_path / "f.h5", model.reader.extractor, dtype="float32")
    with Image.open(path) as opened:
        forms = [path, str(path), path.read_bytes(), noise(1), opened, opened.convert("RGBA")]
        scores = model.score("a red dog", [*forms, model.regions(path)])
    stored = ernie_vil.load(folder / "model", features=tmp_path / "f.h5")
    np.testing.assert_allclose(scores, stored.score("a red dog", "1.png"), atol=1e-3)
    assert stored.score("a red dog", path) == pytest.approx(scores[0], abs=1e-3)
    stacked = model.score("a red dog", np.stack([noise(1), noise(2)]))
    assert stacked[0] == pytest.approx(scores[0], abs=1e-3) and abs(np.diff(stacked)) > 0.01
    with pytest.raises(InputError, match=r"holds no image 9\.png"):
        stored.score("a dog", "9.png")


def test_a_turned_photo_is_grounded_upright(model, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(noise(1))).save(tmp_path / "turned.png", exif=exif)
    with Image.open(tmp_path / "turned.png") as opened:
        assert model.ground("a dog", opened) == model.ground("a dog", noise(1))
    own = model.regions(noise(1), boxes=[[0, 0, 10, 10], [5, 5, 60, 40]])
    assert {it.box for it in model.ground("a dog", own)} == {(0, 0, 10, 10), (5, 5, 60, 40)}


def test_batches_give_what_single_calls_give(model, regions, monkeypatch):
    monkeypatch.setattr(scorer, "BLOCK", 3)
    table = np.array([[model.score(text, image) for image in regions] for text in TEXTS])
    assert isinstance(model.score(TEXTS[0], regions[0]), float)
    np.testing.assert_allclose(model.score_all(TEXTS, regions), table, atol=1e-3)
    np.testing.assert_allclose(model.score(TEXTS, regions), table.diagonal(), atol=1e-3)
    np.testing.assert_allclose(model.score(TEXTS[1], iter(regions)), table[1], atol=1e-3)
    np.testing.assert_allclose(model.score(TEXTS, regions[2]), table[:, 2], atol=1e-3)
    assert model.score([], regions[0]).shape == (0,)
    assert model.score_all([], regions).shape == (0, 4)
    texts, images = [*TEXTS[:2], TEXTS[0], TEXTS[3]], [regions[1], regions[1], *regions[2:]]
    for text, image, together in zip(texts, images, model.encode(texts, images), strict=True):
        alone = model.encode(text, image)
        assert together.tokens == alone.tokens and len(alone.tokens) == len(alone.text_states)
        assert len(alone.boxes) == len(alone.region_states) == len(image.boxes) + 1
        for name in ("boxes", "text_states", "region_states", "text_pooled", "image_pooled"):
            np.testing.assert_allclose(getattr(together, name), getattr(alone, name), atol=1e-4)


def test_a_score_is_the_cosine_and_the_head_on_the_pooled_outputs(model, regions):
    encoding, config = model.encode(TEXTS[1], regions[0]), model.network.config
    head = model.network.heads["match"]
    logit = (encoding.text_pooled * encoding.image_pooled) @ head.weight.numpy() + head.bias.numpy()
    cosine = model.embed_texts(TEXTS[1]) @ model.embed_images(regions[0])
    wanted = cosine / config.contrast_temperature + config.match_weight * logit[0]
    assert model.score(TEXTS[1], regions[0]) == pytest.approx(wanted, abs=1e-3)


def test_a_filling_has_the_probability_that_the_word_head_gives(model, regions):
    texts = ["a ___ dog", "a wet [MASK] ____ the horse"]
    single, double = model.fill(texts, regions[0], top=3)
    batch = model.batch("a red dog", regions[0])
    batch.texts.tokens[2] = model.tokenizer.mask
    logits = model.network.word_logits(model.encoder(batch).text)[2]
    chances = paddle.nn.functional.softmax(logits).numpy()
    best = sorted(chances[model.tokenizer.ordinary_ids], reverse=True)[:3]
    np.testing.assert_allclose([filling.probability for filling in single], best, rtol=1e-3)
    assert chances[model.tokenizer.vocabulary[single[0].words]] == best[0]
    assert [f.text for f in double] == [f.text for f in model.fill(texts[1], regions[0], top=3)]


@pytest.mark.parametrize(
    ("text", "pieces", "whole"),
    [
        ("a ___ ___ runs", ["red", "dog"], "a red dog runs"),
        ("two ___ ___.", ["dog", "##s"], "two dogs."),
        ("two dog ___ run", ["##s"], "two dogs run"),
    ],
)
def test_pieces_are_joined(model, text, pieces, whole):
    ids = [model.tokenizer.vocabulary[piece] for piece in pieces]
    assert blanks.filled(text, ids, model.tokenizer)[1] == whole


def test_threads_get_the_answers_of_one(folder):
    def ask(model, number):
        image, text = noise(number % 4), TEXTS[number % 3]
        return model.score(text, image), model.answer(text, image), model.fill("a ___", image)

    shared = ernie_vil.load(folder / "model")
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(ask, [shared] * 8, range(8)))
    assert together == [ask(shared, number) for number in range(8)]
    assert paddle.is_grad_enabled()


def test_predictions_have_no_dropout_while_the_encoder_is_trained(folder, regions):
    model = ernie_vil.load(folder / "model")
    before = model.score(TEXTS[1], regions[0])
    model.encoder.train()
    assert model.score(TEXTS[1], regions[0]) == before
    assert all(layer.training for layer in model.encoder.sublayers())
    model.encoder(model.batch(TEXTS, regions)).text.square().sum().backward()
    assert model.encoder.feature.weight.grad.abs().sum() > 0


def test_a_long_text_is_cut_with_a_warning(model, regions, caplog):
    assert model.encode("dog " * 10_000, regions[0]).tokens == ["[CLS]", *["dog"] * 46, "[SEP]"]
    assert "cut to the 46 word pieces" in caplog.text


@pytest.mark.parametrize(
    ("method", "head"),
    [("score", "match"), ("answer", "vqa"), ("ground", "refcoco"), ("fill", "words")],
)
def test_a_missing_head_is_named_before_any_photo_is_read(tmp_path, method, head):
    model = ernie_vil.load(write_model(tmp_path, ["contrast"]))
    with pytest.raises(InputError, match=f"no trained {head} head\nFirst"):
        getattr(model, method)("a ___", "absent.jpg")


NARROW = Regions(image_id="", width=9, height=9, boxes=np.ones((2, 4)), features=np.ones((2, 3)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, r: m.score(TEXTS[:2], r), "2 texts came with 4 images"),
        (lambda m, r: m.score(r[0], "a dog"), "a text is of type Regions"),
        (lambda m, r: m.score("a", 42), "an image is of type int"),
        (lambda m, r: m.score("a", "absent.jpg"), "absent.jpg: no such file"),
        (lambda m, r: m.score("a", b"text"), "not a photo"),
        (lambda m, r: m.score("a", np.ones((8, 8, 3))), "float64 array"),
        (lambda m, r: m.score("a", NARROW), r"features \[2, 3\]"),
        (lambda m, r: m.regions(r[0], boxes=[[0, 0, 1, 1]]), "cannot be given other boxes"),
        (lambda m, r: m.answer("a", r[0], top=0), "top is 0"),
        (lambda m, r: m.fill("a dog", r[0]), "no blank"),
        (lambda m, r: m.fill("___ dog ___", r[0]), "several blanks"),
        (lambda m, r: m.fill("dog " * 46 + "___", r[0]), "lies past"),
        (lambda m, r: ernie_vil.load(REFERENCE / "model").score("a", noise(0)), "which extractor"),
        (
            lambda m, r: ernie_vil.load(
                m.folder, features=REFERENCE / "data/flickr/dev_features.tsv"
            ),
            "features have 2048 values",
        ),
    ],
)
def test_mistakes_are_explained(model, regions, call, message):
    with pytest.raises(InputError, match=message):
        call(model, regions)


def test_the_commands_print_what_the_methods_return(model, folder):
    photo = folder / "photos" / "2.png"
    options = "--model", folder / "model", "--photo", photo
    answers = model.answer("is it red", photo)
    assert sorted(answer.text for answer in answers) == sorted(ANSWERS)
    assert command("ask", "is it red", *options) == [f"{a.score:.3f}\t{a.text}" for a in answers]
    (line,) = command("ground", "a dog", *options, "--json")
    assert tuple(json.loads(line)["box"]) == model.ground("a dog", photo)[0].box
    words = [line.split("\t")[1] for line in command("cloze", *options, "a ___ dog")]
    assert words == [filling.words for filling in model.fill("a ___ dog", photo)]
