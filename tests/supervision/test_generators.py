import json
import pickle
from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from ernie_vil.cli.generate import generate
from ernie_vil.scene_graph.parser import parse
from ernie_vil.supervision import (
    FALSE_KINDS,
    Generator,
    Phrase,
    graph_parts,
    parse_by_photo,
    referring_phrases,
    tie_to_boxes,
)
from ernie_vil.supervision.balance import Balance
from ernie_vil.supervision.english import Edit, apply_edits

CORPUS = [
    f"A {person} in {colour} shirt {doing} a {place}."
    for person, colour, doing, place in product(
        ("man", "guy", "woman"),
        ("a red", "a blue", "an orange", "a green"),
        ("sits on", "stands on"),
        ("bench", "wall", "boat"),
    )
]
CAPTION = "A man in a red shirt sits on a bench."


@pytest.fixture(scope="module")
def generator():
    return Generator(parse_by_photo([[text] for text in CORPUS]))


def false_texts(generator, kind, *captions):
    signal = generator.photo(parse(captions))
    draws = (signal.false_captions(0, seed, [kind], always=True) for seed in range(40))
    return {variant.text for found in draws for variant in found}


def true_texts(kind, *captions):
    signal = Generator([]).photo(parse(captions))
    return {v.text for seed in range(20) for v in signal.true_captions(0, seed, [kind])}


@pytest.mark.parametrize(
    ("text", "edit", "expected", "marked"),
    [
        ("A red hat", Edit(2, 5, "orange"), "An orange hat", ["orange"]),
        ("in an old uniform", Edit(6, 10, ""), "in a uniform", []),
        ("Dogs run", Edit(0, 4, "cats"), "Cats run", ["Cats"]),
        ("A RED HAT", Edit(2, 5, "old"), "AN OLD HAT", ["OLD"]),
        ("a sofa red", Edit(7, 10, "orange"), "a sofa orange", ["orange"]),
    ],
)
def test_edits_keep_articles_and_capitals_right(text, edit, expected, marked):
    result, spans = apply_edits(text, [edit])
    assert (result, [result[start:end] for start, end in spans]) == (expected, marked)


def test_replacements_come_from_the_corpus_and_are_never_synonyms(generator):
    assert false_texts(generator, "replace_object", CAPTION) == {
        CAPTION.replace(*words)
        for words in (("man", "woman"), ("bench", "wall"), ("bench", "boat"))
    }
    assert false_texts(generator, "replace_attribute", CAPTION) == {
        CAPTION.replace("a red", colour) for colour in ("a blue", "an orange", "a green")
    }
    assert false_texts(generator, "replace_relation", CAPTION) == {
        CAPTION.replace("sits", "stands")
    }


def test_what_another_caption_says_is_not_false(generator):
    captions = CAPTION, "A lady in a blue shirt is standing on a boat."
    assert false_texts(generator, "replace_object", *captions) == {CAPTION.replace("bench", "wall")}
    assert not any(
        "blue" in text for text in false_texts(generator, "replace_attribute", *captions)
    )
    assert not false_texts(generator, "replace_relation", *captions)


def test_pronouns_keep_their_noun(generator):
    found = false_texts(generator, "replace_object", "A man sits on a bench with his dog.")
    assert found
    assert all(text.startswith("A man") for text in found)


@pytest.mark.parametrize(
    ("kind", "caption", "expected"),
    [
        ("swap_role", "A dog chases an old cat.", "An old cat chases a dog."),
        ("swap_object", "An old man and a young woman.", "An old woman and a young man."),
        ("swap_attribute", "A white dog chases a black dog.", "A black dog chases a white dog."),
        ("swap_attribute", "Two men and three dogs.", "Three men and two dogs."),
        ("swap_attribute", "A brown dog with a ball.", "A dog with a brown ball."),
        ("swap_attribute", "A white dog and a black dog run.", None),
        ("swap_role", "A man and a woman walk.", None),
        ("swap_object", "A man and a woman walk.", None),
        ("swap_role", "A dog sits next to a cat.", None),
        ("swap_role", "Two dogs chase a cat.", None),
    ],
)
def test_exchanges_that_change_the_meaning_and_keep_the_grammar(kind, caption, expected):
    assert false_texts(Generator([]), kind, caption) == {expected} - {None}


def test_another_caption_lends_a_colour_to_exchange():
    signal = Generator([]).photo(parse(["A brown dog chases a ball.", "A dog with a red ball."]))
    draws = (signal.false_captions(0, n, ["swap_attribute"], always=True) for n in range(20))
    pairs = {(variant.twin, variant.text) for found in draws for variant in found}
    assert ("A brown dog chases a red ball.", "A red dog chases a brown ball.") in pairs


def test_a_false_addition_is_set_against_a_true_one(generator):
    signal = generator.photo(parse(["A man wears a shirt.", "A man in a red shirt."]))
    [false] = signal.false_captions(0, kinds=["add_attribute"], always=True)
    assert false.twin == "A man wears a red shirt."
    assert false.text[slice(*false.spans[0])] in ("blue", "green", "orange")


@pytest.mark.parametrize(
    ("kind", "caption", "expected"),
    [
        ("synonym", "Two kids nap.", "Two children nap."),
        ("conjuncts", "A man and an old woman walk.", "An old woman and a man walk."),
        ("there_is", "Two dogs run on grass.", "There are two dogs running on grass."),
        ("tense", "A dog is carrying a stick.", "A dog carries a stick."),
        ("relative_clause", "A girl in an orange hat.", "A girl in a hat that is orange."),
        ("converse", "A girl rides a horse.", "A horse is being ridden by a girl."),
        ("converse", "A car in front of a house.", "A house is behind a car."),
        ("fronted", "A dog runs on the beach.", "On the beach, a dog runs."),
        ("shorter", "An orange cat sleeps.", "A cat sleeps."),
    ],
)
def test_rewordings(kind, caption, expected):
    assert true_texts(kind, caption) == {expected}


def test_facts_are_lent_only_when_it_is_clear_whose_they_are():
    assert true_texts("add_attribute", "A dog runs.", "A black dog.") == {"A black dog runs."}
    assert true_texts("add_object", "A man sits on a bench.", "A man in a red shirt.") == {CAPTION}
    assert not true_texts("add_attribute", "A dog runs.", "A black dog and a white dog.")


def test_questions_with_as_many_yes_as_no(generator):
    signal = generator.photo(parse([CAPTION, "Two brown dogs are running."]))
    asked = [q for seed in range(30) for caption in (0, 1) for q in signal.questions(caption, seed)]
    assert {
        ("What is the man sitting on?", "bench"),
        ("What color is the shirt?", "red"),
        ("Where is the man?", "bench"),
        ("Who is sitting on the bench?", "man"),
        ("What are the dogs doing?", "running"),
        ("How many dogs are there?", "2"),
        ("Is the shirt red?", "yes"),
        ("Is the shirt blue?", "no"),
    } <= {question[:2] for question in asked}
    answers = [question.answer for question in asked]
    assert answers.count("yes") == answers.count("no")


def test_a_count_that_captions_dispute_is_not_asked(generator):
    signal = generator.photo(parse(["Two dogs run.", "Three dogs run."]))
    assert "count" not in {question.kind for n in range(9) for question in signal.questions(0, n)}


def test_a_denied_thing_is_no_fact(generator):
    graph = parse(CAPTION)
    denied = replace(
        graph,
        objects=tuple(replace(node, negated=node.name == "shirt") for node in graph.objects),
        attributes=tuple(replace(node, negated=True) for node in graph.attributes),
        relations=tuple(replace(node, negated=node.object == 1) for node in graph.relations),
    )
    for each in (denied, parse("A man without a red shirt sits on a bench.")):
        signal = generator.photo([each, parse("A man sits.")])
        said = [*graph_parts(each), *referring_phrases(each)]
        for seed in range(10):
            said += [*signal.questions(0, seed), *signal.true_captions(1, seed)]
            assert all("a red shirt" in false.text for false in signal.false_captions(0, seed))
        assert said
        assert not any("shirt" in str(item) for item in said)


def test_parts_and_phrases():
    graph = parse("A brown dog chases a red ball.")
    parts = graph_parts(graph)
    assert [part.text for part in parts] == ["brown dog", "red ball", "brown dog chasing red ball"]
    assert [graph.text[a:b] for a, b in parts[2].spans] == ["brown dog", "chases", "red ball"]
    phrases = {phrase.text: phrase.object for phrase in referring_phrases(graph)}
    assert (phrases["brown dog chasing red ball"], phrases["red ball"]) == (0, 1)


def test_a_phrase_gets_a_box_only_when_there_is_no_doubt():
    nouns = (("girl", 0), ("puppy", 0), ("tennis ball", 0), ("hot dog", 0), ("dog", 1))
    phrases = [Phrase(noun, 0, noun, (0, 1), rivals) for noun, rivals in nouns]
    boxes = ["person", "dog", "person", "sports ball"]
    assert tie_to_boxes(phrases, boxes) == [None, 1, 3, None, None]
    similarity = np.tile([0.05, 0.9, 0.1, 0], (5, 1))
    assert tie_to_boxes(phrases, boxes, similarity)[0] == 2
    assert tie_to_boxes(phrases, boxes, similarity, margin=0.1)[0] is None


def test_the_balance_evens_out_a_word_that_would_give_false_captions_away():
    brings_in, takes_out = [(("word",), 1.0)], [(("word",), -1.0)]
    groups = [[brings_in]] * 600 + [[brings_in, takes_out]] * 200 + [[takes_out]] * 100
    balance, random = Balance(groups), Random(0)
    choices = [(group, balance.choose(group, random, always=False)) for group in groups]
    signs = [group[chosen][0][1] for group, chosen in choices if chosen is not None]
    assert len(signs) > 450
    assert abs(np.mean(signs)) < 0.1


def test_a_seed_decides_everything(generator):
    def output(generator, seed):
        signal = generator.photo([parse(CAPTION)])
        return signal.false_captions(0, seed), signal.questions(0, seed)

    assert output(generator, 1) == output(pickle.loads(pickle.dumps(generator)), 1)
    assert output(generator, 1) != output(generator, 2)
    with pytest.raises(ValueError, match="swap_role"):
        generator.photo([parse(CAPTION)]).false_captions(0, kinds=["swap"])


WORDS = "A an the two man dogs İ ß red and , . 's in on of is sits chasing not his shirt 3 ² 🙂"


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(WORDS.split()), max_size=12), min_size=1, max_size=3))
def test_any_text_gives_spans_that_fit(generator, captions):
    graphs = parse([" ".join(words) for words in captions])
    signal = generator.photo(graphs)
    for variant in (*signal.false_captions(0, always=True), *signal.true_captions(0)):
        assert variant.text != variant.twin
        assert all(0 <= start < end <= len(variant.text) for start, end in variant.spans)
    assert all(question.answer for question in signal.questions(0))
    assert all(item.text for item in (*graph_parts(graphs[0]), *referring_phrases(graphs[0])))


def test_the_command(tmp_path):
    shown = CliRunner().invoke(generate, ["A dog chases a cat."])
    assert "[A cat] chases [a dog]." in shown.stdout
    assert "--corpus" in shown.stderr
    rows = [f"{number}.jpg\t{text}\n" for number, text in enumerate(CORPUS)]
    (tmp_path / "corpus.tsv").write_text("".join([*rows, "0.jpg\tA man with a black hat.\n"]))
    result = CliRunner().invoke(generate, [CAPTION, "--corpus", tmp_path / "corpus.tsv", "--json"])
    found = json.loads(result.stdout)
    assert {"replace_object"} <= {row["kind"] for row in found["false_captions"]} <= {*FALSE_KINDS}
    assert found["parts"][0]["text"] == "man"
