import json

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.scene_graph.graph import Attribute, Relation, SceneGraph, SceneObject, read_graphs

RECORD = {
    "text": "red cup on desk",
    "objects": [
        {"name": "cup", "span": [4, 7], "lemma": "cup"},
        {"name": "desk", "span": [11, 15], "lemma": "desk"},
    ],
    "attributes": [{"object": 0, "name": "red", "span": [0, 3], "lemma": "red"}],
    "relations": [{"subject": 0, "name": "on", "object": 1, "span": None}],
}
GRAPH = SceneGraph(
    "red cup on desk",
    (SceneObject("cup", (4, 7)), SceneObject("desk", (11, 15))),
    (Attribute(0, "red", (0, 3)),),
    (Relation(0, "on", 1, None),),
)


def test_a_graph_is_written_in_the_documented_form():
    assert json.dumps(GRAPH.to_record()) == json.dumps(RECORD)


def test_a_file_saved_on_windows_with_blank_lines_and_extra_keys_is_read(tmp_path):
    path = tmp_path / "graphs.jsonl"
    line = json.dumps(RECORD | {"image": "1.jpg"})
    path.write_bytes(f"\ufeff{line}\r\n\r\n{line}".encode())
    assert list(read_graphs(path)) == [GRAPH, GRAPH]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": None}, '"text"'),
        ({"relations": None}, '"relations"'),
        ({"objects": ["cup"]}, r"objects\[0\] is not"),
        ({"objects": [{"name": "cup", "span": None, "negated": "no"}]}, "not true or false"),
        ({"objects": [{"name": "cup", "span": None, "lemma": 1}]}, "lemma that is not text"),
        ({"objects": [{"name": "cup", "span": None, "mentions": [[9, 99]]}]}, "within 15"),
        ({"objects": [{"name": "cup"}]}, 'no "span"'),
        ({"objects": [{"name": 3, "span": None}]}, "not text"),
        ({"objects": [{"name": "cup", "span": [4, 16]}]}, "within 15 characters"),
        ({"objects": [{"name": "cup", "span": [4, 4]}]}, "within 15 characters"),
        ({"objects": [{"name": "cup", "span": [-1, 4]}]}, "within 15 characters"),
        ({"objects": [{"name": "cup", "span": "47"}]}, "neither null"),
        ({"objects": RECORD["objects"][:1]}, r"relations\[0\]: object 1 is not one of the 1"),
        ({"attributes": [{"object": -1, "name": "red", "span": None}]}, "object -1"),
        ({"attributes": [{"object": True, "name": "red", "span": None}]}, "object True"),
    ],
)
def test_a_wrong_graph_is_refused_with_its_line(tmp_path, change, message):
    path = tmp_path / "graphs.jsonl"
    path.write_text(f"{json.dumps(RECORD)}\n{json.dumps(RECORD | change)}\n")
    with pytest.raises(InputError, match=f"graphs.jsonl:2: .*{message}"):
        list(read_graphs(path))


def test_negation_is_written_only_where_it_holds():
    record = RECORD | {"attributes": [RECORD["attributes"][0] | {"negated": True}]}
    graph = SceneGraph.from_record(record)
    assert [node.negated for node in graph.objects + graph.attributes] == [False, False, True]
    assert graph.to_record() == record


def test_a_graph_without_lemmas_is_read():
    record = {"text": "cups", "objects": [{"name": "cups", "span": [0, 4]}]}
    graph = SceneGraph.from_record(record | {"attributes": [], "relations": []})
    assert graph.objects == (SceneObject("cups", (0, 4), lemma="cups"),)


def test_tuples_are_lemmas_and_keep_a_denial_apart_from_the_fact():
    graph = SceneGraph(
        "",
        (SceneObject("dogs", None, lemma="dog"), SceneObject("collars", None, True, "collar")),
        (Attribute(0, "sleeping", None, lemma="sleep"), Attribute(0, "wet", None, True)),
        (Relation(0, "wear", 1, None, True),),
    )
    assert graph.tuples() == {
        ("dog",),
        ("not collar",),
        ("dog", "sleep"),
        ("dog", "not wet"),
        ("dog", "not wear", "collar"),
    }
