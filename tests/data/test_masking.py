import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.data.masking import (
    NODE_COLUMNS,
    Kind,
    MaskingSettings,
    locate_nodes,
    mask_regions,
    mask_text,
)
from ernie_vil.data.tokenizer import WordPiece
from ernie_vil.scene_graph.graph import Attribute, Relation, SceneGraph, SceneObject
from tests.support import REFERENCE

TOKENIZER = WordPiece.read(REFERENCE / "model" / "vocab.txt")
NOUNS = ["dog", "benchs", "Café", "kite", "horses"]
ADJECTIVES = ["red", "striped", "old"]
RELATIONS = ["holding", "in front of", "next to", "on"]


def random_graph(draw):
    """A caption such as `a red benchs in front of a dog`, with the spans that it was built from."""
    text, objects, attributes, relations = "", [], [], []

    def say(words):
        nonlocal text
        text += f" {words}"
        return len(text) - len(words), len(text)

    for index in range(draw.randint(1, 5)):
        if index:
            span = say(draw.choice(RELATIONS)) if draw.random() < 0.9 else None
            subjects = draw.sample(range(index), min(index, draw.randint(1, 2)))
            relations += [Relation(subject, "", index, span) for subject in subjects]
        say("a")
        attributes += [
            Attribute(index, "", say(draw.choice(ADJECTIVES))) for _ in range(draw.randint(0, 2))
        ]
        objects.append(SceneObject("", say(draw.choice(NOUNS))))
    return SceneGraph(text, tuple(objects), tuple(attributes), tuple(relations))


def masked(graph, draw, max_length=96, **settings):
    (pieces,) = TOKENIZER.split([graph.text])
    tokens = TOKENIZER.frame(pieces.ids, max_length)
    nodes = np.array(locate_nodes(graph, pieces.spans)).reshape(-1, NODE_COLUMNS)

    def places(node):
        start, end = node.span or (0, 0)
        return [i + 1 for i, (a, b) in enumerate(pieces.spans) if a < end and b > start]

    return tokens, mask_text(tokens, nodes, TOKENIZER, MaskingSettings(**settings), draw), places


@given(st.integers(0, 10**9), st.sampled_from([0.3, 1.0]), st.sampled_from([7, 96]))
def test_every_rule_holds_for_random_captions(seed, node_rate, max_length):
    draw = random.Random(seed)
    graph = random_graph(draw)
    tokens, result, places = masked(graph, draw, max_length, node_rate=node_rate, word_rate=0.4)
    kinds, claimed = result.kinds, set()
    assert kinds[0] == kinds[-1] == Kind.NONE
    assert (result.tokens[kinds == Kind.NONE] == tokens[kinds == Kind.NONE]).all()
    for kind, node, context in [
        *((Kind.OBJECT, node, []) for node in graph.objects),
        *((Kind.ATTRIBUTE, node, [node.object]) for node in graph.attributes),
        *((Kind.RELATION, node, [node.subject, node.object]) for node in graph.relations),
    ]:
        own = places(node)
        if not any(kinds[i] == kind for i in own if i < len(kinds)):
            continue
        claimed.update(own)
        assert (kinds[own] == kind).all(), "every piece of a picked node is predicted"
        assert len({token == TOKENIZER.mask for token in result.tokens[own]}) == 1
        for index in context:
            visible = places(graph.objects[index])
            assert max(visible) < len(tokens) - 1
            assert (kinds[visible] == Kind.NONE).all(), "its objects stay visible"
    assert claimed == set(np.flatnonzero((kinds != Kind.NONE) & (kinds != Kind.WORD)))


def test_rates_and_fates_are_those_of_the_paper():
    draw, picked, words, fates, node_count, token_count = random.Random(0), 0, 0, [], 0, 0
    for _ in range(3000):
        graph = random_graph(draw)
        tokens, result, places = masked(graph, draw)
        nodes = {
            tuple(places(n)) for n in (*graph.objects, *graph.attributes, *graph.relations)
        } - {()}
        chosen = [list(own) for own in nodes if result.kinds[own[0]] not in (Kind.NONE, Kind.WORD)]
        for own in chosen:
            seen = result.tokens[own]
            fates.append("mask" if (seen == TOKENIZER.mask).all() else (seen == tokens[own]).all())
        picked, node_count = picked + len(chosen), node_count + len(nodes)
        words, token_count = (
            words + (result.kinds == Kind.WORD).sum(),
            token_count + len(tokens) - 2,
        )
    assert picked / node_count == pytest.approx(0.30, abs=0.01)
    assert words / token_count == pytest.approx(0.15, abs=0.01)
    shares = [fates.count(fate) / len(fates) for fate in ("mask", True, False)]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.02)


@given(st.integers(0, 10**9))
def test_random_masks_hide_as_many_tokens_as_scene_graph_masks(seed):
    graph = random_graph(random.Random(seed))
    by_graph = masked(graph, random.Random(seed))[1].kinds
    by_chance = masked(graph, random.Random(seed), strategy="random")[1].kinds
    assert (by_chance == Kind.WORD).sum() == (by_chance > 0).sum() == (by_graph > 0).sum()


@given(st.integers(0, 10**9), st.integers(1, 20))
def test_the_whole_image_slot_does_not_leak_a_picked_region(seed, count):
    def run(regions):
        rows = np.vstack([regions.mean(0), regions])
        return rows, mask_regions(rows, 0.4, random.Random(seed))

    regions = np.random.default_rng(seed).random((count, 4))
    rows, picked = run(regions)
    regions[np.array(picked, int) - 1] += 5
    assert 0 not in picked
    np.testing.assert_allclose(run(regions)[0][0], rows[0])


def test_fifteen_percent_of_regions_are_picked_and_nine_in_ten_of_those_zeroed():
    draw, picked, zeroed = random.Random(0), 0, 0
    for _ in range(3000):
        rows = np.ones((11, 2))
        picked += len(mask_regions(rows, 0.15, draw))
        zeroed += (rows[1:, 0] == 0).sum()
    assert picked / 30000 == pytest.approx(0.15, abs=0.005)
    assert zeroed / picked == pytest.approx(0.9, abs=0.02)
