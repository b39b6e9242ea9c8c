"""Pretraining, alignment and retrieval, on generated scenes."""

import json
import math
import shutil

import numpy as np
import paddle
import pytest
import yaml
from safetensors.numpy import load_file, save_file

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import FeatureIdentity, open_features
from ernie_vil.data.masking import Kind
from ernie_vil.data.store import StoreWriter
from ernie_vil.engine.history import read_metrics
from ernie_vil.engine.task import Peers
from ernie_vil.formats.hard_negatives import read_hard_negatives
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.retrieval_results import read_scores
from ernie_vil.model.export.writing import export_model
from ernie_vil.model.heads import ReferenceCaptions
from ernie_vil.tasks import workflows
from ernie_vil.tasks.captioned import contrast_loss, contrast_rows, load_on_captions
from ernie_vil.tasks.retrieval import ranking
from ernie_vil.tasks.retrieval.mining import mine_to_file
from ernie_vil.tasks.retrieval.task import circle_loss
from tests.scenes import recipe_for, values_for
from tests.support import ROOT, ernie_vil

GROUPS = {
    "pretrain": {"pretraining": {"contrast": True, "hard_share": 0.5, "feature_dropout": 0.2}},
    "retrieval": {
        "retrieval": {
            "contrast": True,
            "feature_dropout": 0.2,
            "negatives": ["ei", "ec", "hi", "hc"],
        }
    },
    "align": {},
}


def build(task, scenes, tmp_path, *overrides):
    return workflows.workflow_of(task).build(
        recipe_for(task, scenes, tmp_path, *overrides, **GROUPS[task])
    )


@pytest.fixture(scope="module")
def pretrained(scenes, tmp_path_factory):
    return workflows.train(
        recipe_for("pretrain", scenes, tmp_path_factory.mktemp("run"), **GROUPS["pretrain"])
    )


def test_captions_are_cut_only_where_the_network_must_and_counted(scenes, tmp_path, caplog):
    rows = ["image\tcaption", "train_0000.png\t" + "a " * 100, "train_0001.png\t" + "a " * 200]
    (tmp_path / "long.tsv").write_text("\n".join(rows))
    long = f"data.splits.train={tmp_path / 'long.tsv'}"
    corpus = build("align", scenes, tmp_path, long, "train.batch_size=2").corpus
    assert [len(corpus.tokens(caption)) for caption in (0, 1)] == [102, 128]
    assert "1 of 2 captions are cut at 128 tokens; the network reads no more" in caplog.text
    found, _ = workflows.check(recipe_for("align", scenes, tmp_path, long))
    assert found["train"]["captions_cut"] == 1


def test_a_run_goes_on_with_the_length_that_it_began_with(scenes, tmp_path, caplog):
    workflows.train(recipe_for("align", scenes, tmp_path, "data.max_length=6"))
    caplog.clear()
    workflows.train(recipe_for("align", scenes, tmp_path))
    assert "captions are cut at 6 tokens; see data.max_length" in caplog.text


@pytest.mark.parametrize("task", GROUPS)
def test_losses_do_not_depend_on_how_a_batch_is_split(task, scenes, tmp_path):
    values = values_for(
        task, scenes, tmp_path / "whole", data={"validation": "dev"}, **GROUPS[task]
    )
    workflows.train(workflows.make_recipe(values))
    workflows.train(
        workflows.make_recipe(
            values, [f"train.output={tmp_path / 'parts'}", "train.accumulation=3"]
        )
    )
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(values))
    overrides = f"train.output={tmp_path / 'both'}", "train.accumulation=2"
    ernie_vil("pretrain", tmp_path / "recipe.yaml", *overrides, env={"NPROC": "2"})
    whole = read_metrics(tmp_path / "whole")
    assert len(whole) == 4
    for other in ("parts", "both"):
        assert read_metrics(tmp_path / other) == [
            pytest.approx(row, rel=1e-4, abs=1e-4) for row in whole
        ]


def test_pretraining_sums_six_losses_and_the_contrastive_one(pretrained):
    rows = read_metrics(pretrained.parent)
    parts = {"object", "attribute", "relation", "word", "region", "match", "contrast"}
    assert parts <= {name for row in rows for name in row}
    for row in rows:
        assert row["loss"] == pytest.approx(sum(row.get(name, 0) for name in parts))


def test_half_of_the_pairs_are_wrong_and_those_are_masked_but_not_predicted(scenes, tmp_path):
    task = build("pretrain", scenes, tmp_path, "train.batch_size=72")
    inputs = task.collate([example for step in range(8) for example in task.plan(step)]).inputs
    masked, batch = inputs.masked, inputs.masked.batch
    wrong_tokens = np.repeat(~inputs.matches, batch.texts.lengths)
    wrong_regions = np.repeat(~inputs.matches, batch.images.lengths[: len(inputs.matches)])
    hidden = batch.texts.tokens == task.model.tokenizer.mask
    assert inputs.matches.mean() == pytest.approx(0.5, abs=0.06)
    assert (masked.token_kinds[wrong_tokens] == Kind.NONE).all()
    assert not masked.region_picked[wrong_regions].any()
    assert hidden[wrong_tokens].mean() == pytest.approx(hidden[~wrong_tokens].mean(), abs=0.03)


def test_an_examples_losses_do_not_depend_on_its_batch(scenes, tmp_path):
    task = workflows.workflow_of("pretrain").build(recipe_for("pretrain", scenes, tmp_path))
    together = task.losses(task.collate(task.plan(0)).inputs, Peers())
    each = [task.losses(task.collate([example]).inputs, Peers()) for example in task.plan(0)]
    for name, total in together.items():
        assert float(total) == pytest.approx(sum(float(x.get(name, 0)) for x in each), abs=1e-3)


@pytest.mark.parametrize("target", ["distribution", "top", "none"])
def test_the_region_loss_follows_what_the_store_knows(target, scenes, tmp_path):
    """With its output at zero, the head predicts a uniform distribution or a zero feature."""
    identity = FeatureIdentity(
        feature_size=4, class_size=0 if target == "none" else 4, class_target=target
    )
    ids, probabilities = np.array([[2, 0, 1, 3]] * 9), np.float32([[0.75, 0.25, 0, 0]] * 9)
    classes = {
        "distribution": {"class_ids": ids, "class_probs": probabilities},
        "top": {"class_ids": ids[:, :1]},
    }
    with StoreWriter(tmp_path / "other.h5", identity) as store:
        for name in open_features([scenes / "features.h5"]).image_ids():
            arrays = {"boxes": np.float32([[0, 0, 1, 1]] * 9), "features": np.full((9, 4), 3.0)}
            store.add(
                Regions(image_id=name, width=2, height=2, **arrays, **classes.get(target, {}))
            )
    task = build("pretrain", scenes, tmp_path, f"data.features={tmp_path / 'other.h5'}")
    output = task.model.heads["regions"].output
    output.weight.set_value(paddle.zeros_like(output.weight))
    batch = task.collate(task.plan(0))
    expected = {"distribution": 0.75 * math.log(3), "top": math.log(4), "none": 9}[target]
    assert float(task.losses(batch.inputs, Peers())["region"]) / batch.counts[
        "region"
    ] == pytest.approx(expected, abs=1e-3)


def test_a_photo_loses_part_of_its_nearness_to_training_captions(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("ernie_vil.tasks.captioned.FEWEST_REFERENCE_CAPTIONS", 1)
    monkeypatch.setattr(ReferenceCaptions, "ON_BERT", (1 / 24, 0.75))
    recipe = recipe_for("retrieval", scenes, tmp_path / "run", **GROUPS["retrieval"])
    trained = workflows.train(recipe)
    model, dev = load_on_captions(recipe, trained, [], "dev")
    export_model(model, tmp_path / "export")
    exported, train = load_on_captions(recipe, tmp_path / "export", [], "train")
    found = [ranking.rank(one, dev, 0).scores for one in (model, exported)]

    del model.heads["reference"]
    photos = ranking.photo_vectors(model, dev)
    nearest = np.sort(ranking.caption_vectors(model, train) @ photos.T, axis=0)[-len(train) // 24 :]
    similarity = ranking.caption_vectors(model, dev) @ photos.T - 0.75 * nearest.mean(0)
    for scores in found:
        assert scores * model.config.contrast_temperature == pytest.approx(similarity, abs=1e-4)


def test_circle_loss_is_the_formula():
    logits = np.random.default_rng(0).standard_normal((3, 6))
    s = 1 / (1 + np.exp(-logits))
    pull = np.exp(-32 * np.maximum(1.3 - s[:, 0], 0) * (s[:, 0] - 0.7))
    push = np.exp(32 * (s[:, 1:] + 0.3) * (s[:, 1:] - 0.3))
    expected = sum(np.log1p(half.sum(1) * pull).sum() for half in (push[:, :2], push[:, 2:])) / 2
    assert float(circle_loss(paddle.to_tensor(logits, "float32"), 0.3, 32)) == pytest.approx(
        expected, rel=1e-5
    )


def test_captions_of_one_photo_are_not_each_others_negatives():
    vectors = paddle.ones([3, 4]) / 2
    rows = contrast_rows(vectors, vectors, np.array([2**25, 2**25, 2**25 + 1]))
    assert float(contrast_loss(rows, Peers(), 0.1)) == pytest.approx(
        2 * math.log(2) + math.log(3), abs=1e-4
    )


def test_negatives_are_never_the_true_photo_and_hard_ones_come_from_the_pool(scenes, tmp_path):
    task = build("retrieval", scenes, tmp_path, "retrieval.pool_size=3")
    photo_of = task.negatives.photo_of
    for example in (example for step in range(30) for example in task.plan(step)):
        (caption, photo), easy_image, easy_caption, hard_image, hard_caption = task.pairs_of(
            example
        )
        assert photo == photo_of[caption] == easy_caption[1] == hard_caption[1]
        assert photo not in (easy_image[1], photo_of[easy_caption[0]], *task.negatives.pool[photo])
        assert {hard_image[1], photo_of[hard_caption[0]]} <= set(task.negatives.pool[photo])


def test_a_mined_pool_lists_the_nearest_photos_and_trains(scenes, tmp_path):
    mine_to_file(recipe_for("retrieval", scenes, tmp_path), None, 4, tmp_path / "pool.pkl")
    listed, features = (
        read_hard_negatives(tmp_path / "pool.pkl"),
        open_features([scenes / "features.h5"]),
    )
    means = np.array(
        [features.read(at).features.mean(0, np.float64) for at in features.find(listed.images)]
    )
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    assert (listed.pool == np.argsort(-means @ means.T)[:, :5]).all()
    task = build("retrieval", scenes, tmp_path, f"retrieval.hard_negatives={tmp_path / 'pool.pkl'}")
    assert (task.negatives.pool == listed.pool[:, 1:]).all()


def test_reranking_gives_the_shortlist_its_exact_scores_above_the_rest(
    scenes, pretrained, tmp_path, monkeypatch
):
    model, corpus = load_on_captions(
        recipe_for("retrieval", scenes, tmp_path), pretrained, [], "train"
    )
    exact = ranking.rank(model, corpus, None)
    monkeypatch.setattr(ranking, "_PHOTOS_IN_MEMORY", 7)
    short = ranking.rank(model, corpus, 2)
    reranked = np.isclose(short.scores, exact.scores, atol=1e-4)
    assert reranked.sum() == short.matched_pairs < exact.scores.size / 5
    assert np.take_along_axis(reranked, np.argsort(-exact.shortlist_scores)[:, :2], 1).all()
    assert short.scores[~reranked].max() < short.scores[reranked].min()


def test_an_interrupted_evaluation_goes_on_where_it_stopped(
    scenes, pretrained, tmp_path, monkeypatch
):
    model, corpus = load_on_captions(
        recipe_for("retrieval", scenes, tmp_path), pretrained, [], "train"
    )
    expected, calls, match_pairs = ranking.rank(model, corpus, None).scores, [], ranking.match_pairs

    def interrupted_once(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return match_pairs(*arguments)

    monkeypatch.setattr(ranking, "match_pairs", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        ranking.rank(model, corpus, None, tmp_path / "progress")
    assert (ranking.rank(model, corpus, None, tmp_path / "progress").scores == expected).all()
    assert len(calls) == 4  # three pieces, of which only the interrupted one ran twice


def test_kept_scores_are_not_served_for_another_shortlist(scenes, pretrained, tmp_path):
    model, corpus = load_on_captions(
        recipe_for("retrieval", scenes, tmp_path), pretrained, [], "dev"
    )
    ranking.rank(model, corpus, 1, tmp_path / "progress")
    found = ranking.rank(model, corpus, 2, tmp_path / "progress")
    assert (found.scores == ranking.rank(model, corpus, 2).scores).all()


def test_scores_outlive_a_result_file_that_cannot_be_written(
    scenes, pretrained, tmp_path, monkeypatch
):
    monkeypatch.setenv("ERNIE_VIL_CACHE", str(tmp_path / "cache"))
    recipe = recipe_for("retrieval", scenes, tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(OSError):
        workflows.evaluate(recipe, pretrained, "dev", tmp_path / "file" / "scores.tsv")
    monkeypatch.setattr(ranking, "match_pairs", None)
    workflows.evaluate(recipe, pretrained, "dev", tmp_path / "scores.tsv")
    assert (tmp_path / "scores.tsv").exists()
    assert not list((tmp_path / "cache" / "evaluations").iterdir())


def test_half_precision_states_get_full_precision_scores(scenes, pretrained, tmp_path, monkeypatch):
    model, corpus = load_on_captions(
        recipe_for("retrieval", scenes, tmp_path), pretrained, [], "dev"
    )
    fuse = model.encoder.fuse
    monkeypatch.setattr(model.encoder, "fuse", lambda slots: fuse(slots).astype("bfloat16"))
    logits = ranking._match(model, corpus, np.ones((4, 4), bool), None)
    assert (logits.view(np.uint32) & 0xFFFF).any()  # the bits that bf16 lacks


def text_start(tmp_path):
    """Settings that start from a copy of a small BERT, and its weight file."""
    folder = shutil.copytree(ROOT / "tests/model/text_reference/transformers_bert", tmp_path / "a")
    return folder / "model.safetensors", [
        f"model.text_encoder={folder}",
        "model.vocab=null",
        "model.network={hidden_size: 8, num_attention_heads: 2}",
        "train.steps=1",
        "data.max_length=16",
    ]


def test_a_run_refuses_another_text_encoder_with_the_same_vocabulary(scenes, tmp_path):
    weights, settings = text_start(tmp_path)
    recipe = recipe_for("align", scenes, tmp_path / "run", *settings)
    state_file = workflows.train(recipe) / "trainer.json"
    weights.parent.rename(tmp_path / "b")
    moved = recipe_for(
        "align", scenes, tmp_path / "run", *settings, f"model.text_encoder={tmp_path / 'b'}"
    )
    workflows.train(moved)
    weights = tmp_path / "b" / weights.name
    save_file({name: array * 2 for name, array in load_file(weights).items()}, weights)
    with pytest.raises(InputError, match=r"the weights of model\.text_encoder"):
        workflows.train(moved)

    state = json.loads(state_file.read_text())  # a checkpoint without that fact still resumes
    del state["identity"]["the weights of model.text_encoder"]
    state_file.write_text(json.dumps(state))
    assert workflows.train(moved) == state_file.parent


def test_check_reads_no_weights(scenes, pretrained, tmp_path):
    weights, settings = text_start(tmp_path)
    weights.unlink()
    model = shutil.copytree(pretrained, tmp_path / "model", ignore=lambda *_: [weights.name])
    for start in (settings, [f"model.init={model}"]):
        found, faults = workflows.check(recipe_for("retrieval", scenes, tmp_path, *start))
        assert not faults and found["train"]["photos"] == 24


def test_a_trained_model_keeps_its_letter_case(scenes, pretrained, tmp_path):
    settings = f"model.init={pretrained}", "model.vocab=null", "model.network={lower_case: false}"
    with pytest.raises(InputError, match="made with lower_case=true"):
        build("align", scenes, tmp_path, *settings)


def test_two_processes_evaluate_a_pretrained_model_as_one_does(scenes, pretrained, tmp_path):
    values = values_for("retrieval", scenes, tmp_path)
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(values))
    metrics = workflows.evaluate(
        workflows.make_recipe(values), pretrained, "train", tmp_path / "one.tsv"
    )
    options = "--model", pretrained, "--split", "train", "--out", tmp_path / "two.tsv"
    printed = ernie_vil("evaluate", tmp_path / "recipe.yaml", *options, env={"NPROC": "2"}).stdout
    assert json.loads(printed) == json.loads((tmp_path / "metrics.json").read_text()) == metrics
    one, two = (read_scores(tmp_path / name).scores for name in ("one.tsv", "two.tsv"))
    np.testing.assert_allclose(one, two, atol=1e-4)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.learning_rat=1", "unknown setting train.learning_rat\nDid you mean learning_rate?"),
        ("masking.node_rate=2", "masking.node_rate: .* less than or equal to 1"),
        ("task=pretrian", "Did you mean pretrain?"),
        ("data.splits.train=absent.tsv", "absent.tsv: no such file"),
        ("data.train=trian", "no split named trian\nDid you mean train?"),
        ("data.max_length=500", "has 128 positions"),
        ("model.config=smal", "no such network configuration"),
        ("model.rate_multipliers={encoder.wrds: 2}", "no parameter is named encoder.wrds"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_is_written(override, message, scenes, tmp_path):
    with pytest.raises(InputError, match=message):
        workflows.train(recipe_for("pretrain", scenes, tmp_path / "run", override))
    assert not (tmp_path / "run").exists()
