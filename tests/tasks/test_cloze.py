import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ernie_vil
from ernie_vil import InputError
from ernie_vil.app.scenes import write_scenes
from ernie_vil.tasks import workflows
from ernie_vil.tasks.captioned import held_out
from ernie_vil.tasks.pretraining.cloze import KINDS, TOP, best_sequences, cloze_hits
from tests.app.support import command
from tests.scenes import recipe_for, values_for


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloze")
    write_scenes(folder / "scenes", 40, 2)
    recipe = recipe_for("pretrain", folder / "scenes", folder / "run", "train.steps=30")
    return recipe, workflows.train(recipe)


def test_each_rank_is_that_of_filling_the_one_blank(trained):
    recipe, path = trained
    found = cloze_hits(recipe, path, "dev")
    model = ernie_vil.load(path, features=recipe.data.root / "features.h5")
    corpus = held_out(model.network, recipe, "dev")
    ranks = []
    for caption, _, start, end in found.nodes:
        words, own = corpus.text(caption).split(), corpus.image_name(caption)
        truth = " ".join(words[start - 1 : end - 1])
        words[start - 1 : end - 1] = ["___"] * (end - start)
        (other,) = {"dev_0000.png", "dev_0001.png"} - {own}
        guesses = [[f.words for f in each] for each in model.fill(" ".join(words), [own, other])]
        ranks.append([[*each, truth].index(truth) + 1 for each in guesses])
    assert ranks == np.column_stack([found.right_ranks, found.wrong_ranks]).tolist()
    assert {1, TOP + 1} <= set(found.right_ranks) and (found.right_ranks != found.wrong_ranks).any()
    assert found.of_kind("objects").sum() == 3 * len(corpus)
    assert np.diff(found.nodes[:, 2:]).max() > 1
    for name in (*KINDS, "overall"):
        right, wrong = np.array(ranks)[found.of_kind(name)].T
        report = found.report()[name]
        assert report["top1"]["right_photo"]["accuracy"] == round(100 * np.mean(right == 1), 2)
        assert report["top5"]["wrong_photo"]["accuracy"] == round(100 * np.mean(wrong <= 5), 2)


def test_the_seed_alone_chooses_the_nodes(trained, tmp_path):
    recipe, path = trained
    other = workflows.train(recipe_for("pretrain", recipe.data.root, tmp_path, "train.seed=5"))
    first, second = (cloze_hits(recipe, it, "train", per_kind=9) for it in (path, other))
    assert first.nodes.tolist() == second.nodes.tolist()
    assert np.bincount(first.nodes[:, 1]).tolist() == [0, 9, 9, 9]
    assert (first.nodes != cloze_hits(recipe, path, "train", per_kind=9, seed=1).nodes).any()


def test_nodes_that_the_length_limit_cuts_are_left_out(trained, tmp_path):
    recipe = recipe_for("pretrain", trained[0].data.root, tmp_path, "data.max_length=6")
    assert cloze_hits(recipe, trained[1], "train").nodes[:, 3].max() == 5


def test_the_command_prints_and_saves_the_report(trained, tmp_path):
    recipe, path = trained
    config, out = tmp_path / "recipe.yaml", tmp_path / "cloze.json"
    config.write_text(json.dumps(values_for("pretrain", recipe.data.root, tmp_path)))
    printed = "".join(command("cloze", config, "--model", path, "--split", "dev", "--out", out))
    wanted = {**cloze_hits(recipe, path, "dev").report(), "split": "dev", "seed": 0}
    assert json.loads(printed) == json.loads(out.read_text()) == wanted


def test_one_photo_or_no_word_head_is_refused(trained, tmp_path):
    recipe, path = trained
    one = {"splits": {"dev": {"path": "dev.tsv", "first_images": 1}}}
    with pytest.raises(InputError, match="at least two photos"):
        cloze_hits(recipe_for("pretrain", recipe.data.root, tmp_path, data=one), path, "dev")
    headless = workflows.train(recipe_for("retrieval", recipe.data.root, tmp_path, "train.steps=1"))
    with pytest.raises(InputError, match="no trained words head"):
        cloze_hits(recipe, headless, "dev")


@given(st.integers(0, 99), st.integers(1, 3), st.integers(1, 5))
def test_the_best_sequences_are_those_of_trying_all(seed, places, top):
    chances = np.random.default_rng(seed).dirichlet(np.ones(6), places)
    tokens = np.argsort(-chances)[:, :top]
    sequences, found = best_sequences(tokens, np.log(np.take_along_axis(chances, tokens, 1)))
    every = {
        s: chances[range(places), s].prod() for s in itertools.product(range(6), repeat=places)
    }
    wanted = sorted(every, key=every.get, reverse=True)[:top]
    assert list(map(tuple, sequences)) == wanted
    np.testing.assert_allclose(found, [every[sequence] for sequence in wanted])
