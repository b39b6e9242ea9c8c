import csv
from itertools import product

import numpy as np
import pytest
import safetensors.numpy

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import merged, read_yaml, validate
from ernie_vil.scene_graph.network import Operations, Reading
from ernie_vil.scene_graph.parser import parse_captions
from ernie_vil.tasks.parser.batches import plan_epoch
from ernie_vil.tasks.parser.factual import facts_of
from ernie_vil.tasks.parser.generating import templates
from ernie_vil.tasks.parser.recipe import build_task, train_parser
from ernie_vil.tasks.parser.settings import ParserRecipe
from tests.support import ROOT

NOUNS, COLOURS = ["cat", "dog", "box", "hat"], ["red", "blue"]


@pytest.fixture
def recipe(tmp_path):
    """The committed recipe on a toy language, from which "red cat ... hat" is held out."""
    rows = [("caption", "scene_graph")]
    for colour, one, other in list(product(COLOURS, NOUNS, NOUNS)):
        if one != other and (colour, one, other) != ("red", "cat", "hat"):
            for words, name in [("sitting on", "sit on"), ("in", "wear")]:
                graph = f"( {one} , is , {colour} ) , ( {one} , {name} , {other} )"
                rows.append((f"{colour} {one} {words} {other}", graph))
    with (tmp_path / "train.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    pieces = ["[PAD]", "[UNK]", *NOUNS, *COLOURS, "sit", "##ting", "on", "in"]
    (tmp_path / "vocab.txt").write_text("\n".join(pieces))
    vectors = np.random.default_rng(0).normal(size=(len(pieces), 16)).astype(np.float32)
    safetensors.numpy.save_file({"word_embeddings.weight": vectors}, tmp_path / "model.safetensors")
    path = tmp_path / "train.csv"
    changes = {
        "data": {"train": path, "dev": path, "unlabelled": None, "joined": 0},
        "network": {"word_vectors": str(tmp_path), "word_width": 16, "hidden": 16},
        "train": {"output": tmp_path / "run", "steps": 60, "batch_size": 64},
    }
    changes["data"] |= {
        "dictionary": None,
        "descriptions": None,
        "descriptions_dev": None,
        "generated": dict.fromkeys(templates(), 0),
    }
    changes["train"] |= {"learning_rate": 0.01, "warmup_steps": 3}
    return validate(ParserRecipe, merged(read_yaml(ROOT / "conf/parser.yaml"), changes), None)


def test_training_gives_a_file_that_parses_unseen_captions(recipe):
    graphs = parse_captions(["red cat sitting on hat", "red cat in hat"], train_parser(recipe))
    assert [facts_of(graph) for graph in graphs] == [
        [("cat",), ("hat",), ("cat", "red"), ("cat", name, "hat")] for name in ("sit on", "wear")
    ]


def test_numpy_scores_what_paddle_trains(recipe):
    task = build_task(recipe)
    task.model.eval()
    (group,) = task.collate([0, 2, 4]).inputs
    first, second = group.pairs.T[:2]

    def scores(reading):
        pairs = reading.pairs(first, second)
        heads = reading.roles(), reading.edges(pairs), reading.pointers(pairs, first, second)
        heads += reading.marks(first)
        return [np.asarray(part) for part in (*heads, *reading.names(pairs, first, second))]

    exported = task.export()
    plain = scores(
        Reading(exported.weights, Operations(), exported.table, group.pieces, group.cases)
    )
    for ours, paddles in zip(
        plain, scores(task.model.read(group.pieces, group.cases)), strict=True
    ):
        np.testing.assert_allclose(ours, paddles, atol=1e-5)


def test_training_can_start_from_a_parser_of_the_same_sizes(recipe, tmp_path):
    first = build_task(recipe).export()
    first.save(tmp_path / "first.safetensors")

    def started(**sizes):
        changes = {"network": {"start": tmp_path / "first.safetensors", **sizes}}
        changes["train"] = {"seed": 1}
        return build_task(validate(ParserRecipe, merged(recipe.model_dump(), changes), None))

    second = started().export()
    np.testing.assert_allclose(second.table, first.table, atol=0.05)
    for name, weight in first.weights.items():
        np.testing.assert_allclose(second.weights[name], weight, atol=2e-3)
    with pytest.raises(InputError, match="other sizes"):
        started(hidden=8)


def test_an_epoch_shows_each_caption_once_in_batches_of_like_length():
    lengths = np.random.default_rng(0).integers(1, 12, 2000)
    batches = plan_epoch(lengths, 100, (0, 0))
    assert sorted(np.concatenate(batches)) == list(range(2000))
    assert all(np.ptp(lengths[batch]) <= 1 and lengths[batch].sum() < 112 for batch in batches)
    assert len(plan_epoch(lengths, 100, (0, 1))) == len(batches)
