import sys
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.scene_graph import model
from ernie_vil.scene_graph.graph import SceneGraph
from ernie_vil.scene_graph.parser import parse_captions, parser_identity
from ernie_vil.tasks.parser.checks import read_checks
from ernie_vil.tasks.parser.factual import facts_of, read_factual, score
from tests.support import run

LONG = read_factual(Path(__file__).with_name("long_captions.csv"))
HARD = read_checks(Path(__file__).with_name("hard_captions.csv"))


def parse(text):
    (graph,) = parse_captions([text])
    return graph


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("A man and a woman are sitting on a bench.", "man/sit on/bench woman/sit on/bench"),
        ("a girl holding a book and a pen", "girl/hold/book girl/hold/pen"),
        ("a black and white cow", "cow/black cow/white"),
        ("The ball is being chased by a dog.", "dog/chase/ball"),
        ("A car is parked next to a tree.", "car/park next to/tree"),
        ("The cat is black and white.", "cat/black cat/white"),
        ("the girl's red umbrella", "girl/have/umbrella umbrella/red"),
        (
            "Three zebras graze next to two giraffes.",
            "zebras/3 giraffes/2 zebras/graze next to/giraffes",
        ),
        ("A boy holds a kite. He is standing on a hill.", "boy/hold/kite boy/stand on/hill"),
        ("a fire hydrant in front of a traffic light", "fire hydrant/in front of/traffic light"),
        ("A DOG RUNS THROUGH THE SNOW!", "dog/run through/snow"),
        ("A woman plays a piano while a child eats an apple.", "woman/play/piano child/eat/apple"),
        ("A group of people stand around a table.", "people/group of people/stand around/table"),
    ],
)
def test_constructions(text, edges):
    found = ["/".join(fact) for fact in facts_of(parse(text)) if len(fact) > 1]
    assert all(edge in edges for edge in found)
    assert len(" ".join(found)) == len(edges)


def test_spans_hold_the_words_as_written():
    graph = parse("🙂 Two Dogs are Sitting  on a blue couch.")
    nodes = [*graph.objects, *graph.attributes, *graph.relations]
    assert {node.name: graph.text[slice(*node.span)] for node in nodes} == {
        "dogs": "Dogs",
        "couch": "couch",
        "2": "Two",
        "blue": "blue",
        "sit on": "Sitting  on",
    }


def test_punctuation_and_emoji_are_not_nodes():
    assert facts_of(parse("a 🐕 dog with a ✅ , ** & %")) == [("dog",)]


@pytest.mark.parametrize(
    ("text", "denied"),
    [
        ("A man not wearing a helmet", {("man", "not wear", "helmet"), ("not helmet",)}),
        ("The girl is not holding the balloon.", {("girl", "not hold", "balloon")}),
        ("The door is not open.", {("door", "not open")}),
        ("There are no boats on the lake.", {("not boat",), ("boat", "not on", "lake")}),
        ("A pizza without olives", {("not olive",), ("pizza", "not with", "olive")}),
        ("A no parking sign on a pole", set()),
    ],
)
def test_denials(text, denied):
    assert {fact for fact in parse(text).tuples() if "not " in " ".join(fact)} == denied


def test_forms_of_a_word_share_a_lemma():
    assert parse("dogs on couches").tuples() == parse("a dog on a couch").tuples() != set()
    assert parse("A dog sleeps.").tuples() == parse("sleeping dogs").tuples()
    assert parse("a red cafe\u0301").tuples() == parse("a red café").tuples() != set()


def test_a_misspelling_is_mended_in_the_name_alone():
    graph = parse("a coat on a chiar")
    assert [(node.name, node.span) for node in graph.objects][1] == ("chair", (12, 17))
    assert "chair" not in str(parse("a coat from Chiar").tuples())


def test_things_related_to_each_other_are_named_in_the_singular():
    graph = parse("zebras standing next to each other")
    assert facts_of(graph) == [("zebra",), ("zebra", "stand next to", "zebra")]
    assert graph.objects[0].span == (0, 6)


def test_a_pronoun_is_a_mention_of_its_antecedent():
    graph = parse("The image shows a bus. It has headlights. The bus is red.")
    assert facts_of(graph) == [
        ("bus",),
        ("headlights",),
        ("bus", "red"),
        ("bus", "have", "headlights"),
    ]
    assert [graph.text[slice(*span)] for span in graph.objects[0].mentions] == ["It", "bus"]


@pytest.mark.parametrize("kind", ["negation", "description", "alt-text", "verb"])
def test_hard_captions(kind):
    checks = [check for check in HARD if check.kind == kind]
    faults = {check.caption: check.faults(parse(check.caption)) for check in checks}
    failed = {caption: found for caption, found in faults.items() if found}
    assert len(checks) == 50 and len(failed) <= 5, failed


def test_long_captions():
    graphs = parse_captions(row.caption for row in LONG)
    assert score(LONG, map(facts_of, graphs))["f1"] >= 85


WORDS = st.sampled_from("a dog red on and 's , . holding in front of man two is".split())  # noqa: SIM905
TEXTS = st.lists(WORDS | st.text(st.characters(), max_size=5), max_size=90).map(" ".join)


@given(st.lists(TEXTS | st.text(st.characters()), max_size=4))
def test_any_text_gives_a_well_formed_graph(texts):
    graphs = list(parse_captions(texts))
    assert [graph.text for graph in graphs] == texts
    for graph in graphs:
        assert SceneGraph.from_record(graph.to_record()) == graph  # which checks spans and edges
        assert all(node.span for node in graph.objects + graph.attributes)
        named = {at for node in graph.objects + graph.attributes for at in range(*node.span)}
        assert not any(edge.span and named & set(range(*edge.span)) for edge in graph.relations)
        absent = [node.negated for node in graph.objects]
        assert all(edge.negated for edge in graph.attributes if absent[edge.object])
        assert all(r.negated for r in graph.relations if absent[r.subject] or absent[r.object])


def test_ten_thousand_words_are_parsed_to_the_end():
    graph = parse("A dog runs on grass. " * 2000)
    assert [node.name for node in graph.objects] == ["dog", "grass", *["dog"] * 1999]
    assert (graph.relations[-1].subject, len(graph.objects[1].mentions)) == (2000, 1999)


def test_a_graph_does_not_depend_on_its_neighbours():
    texts = [row.caption for row in LONG]
    assert list(parse_captions(texts)) == [parse(text) for text in texts]


def test_an_endless_stream_gives_results():
    graphs = parse_captions(f"{number} dogs" for number in count())
    assert [graph.text for graph in islice(graphs, 3)] == ["0 dogs", "1 dogs", "2 dogs"]


def test_workers_keep_order_and_results_in_a_script_with_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import resource\n"
        "from ernie_vil.scene_graph import parser\n"
        "parser._FIRST_CHUNKS, parser._CHUNK = (1,), 100\n"
        "texts = [f'{number} cows stand in a field' for number in range(60)]\n"
        "graphs = list(parser.parse_captions(texts))\n"
        "assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime > 0.1\n"
        "assert graphs == [next(parser.parse_captions([text])) for text in texts]\n"
    )
    assert run(sys.executable, script, env={"OMP_NUM_THREADS": "3"}).stderr == ""


def test_other_weights_have_another_identity(tmp_path):
    bundled = model.ParserModel.load(model.BUNDLED)
    replace(bundled, table=-bundled.table).save(tmp_path / "other.safetensors")
    assert parser_identity(tmp_path / "other.safetensors") != parser_identity()


def test_a_file_of_version_1_is_read_without_the_weights_that_it_lacks(tmp_path):
    bundled = model.ParserModel.load(model.BUNDLED)
    weights = {
        name: x for name, x in bundled.weights.items() if not name.startswith(("mark", "case"))
    }
    replace(bundled, weights=weights, version=1).save(tmp_path / "old.safetensors")
    (graph,) = parse_captions(["a cup on a desk"], tmp_path / "old.safetensors")
    assert ("cup", "on", "desk") in graph.tuples()


def test_a_newer_or_damaged_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "cut").write_bytes(model.BUNDLED.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        model.ParserModel.load(tmp_path / "cut")
    monkeypatch.setattr(model, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="newer"):
        model.ParserModel.load(model.BUNDLED)
