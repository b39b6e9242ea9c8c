from itertools import combinations
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.scene_graph.drawing import graph_svg
from ernie_vil.scene_graph.graph import Attribute, Relation, SceneGraph, SceneObject

NAMES = st.text(st.characters(), max_size=20)
ENDS = st.integers(0, 3)
GRAPHS = st.builds(
    SceneGraph,
    NAMES,
    st.tuples(*[st.builds(SceneObject, NAMES, st.none(), st.booleans())] * 4),
    st.lists(st.builds(Attribute, ENDS, NAMES, st.none(), st.booleans()), max_size=5),
    st.lists(
        st.builds(Relation, ENDS, NAMES, ENDS, st.none(), st.booleans()), max_size=8, unique=True
    ),
)


def drawn(graph, **options):
    return ElementTree.fromstring(graph_svg(graph, **options).encode())


def labels(element):
    boxes = [box for box in element.findall("{*}g") if box.get("class") != "legend"]
    return [(box.get("class"), box.find("{*}text").text) for box in boxes]


@given(GRAPHS, st.sampled_from([330, 760, 5000]))
def test_every_node_has_a_box_of_its_own_inside_the_picture(graph, width):
    picture = drawn(graph, width=width)
    kinds = [kind.split()[0] for kind, _ in labels(picture)]
    assert kinds.count("object") >= 4
    assert kinds.count("attribute") == len(graph.attributes)
    assert kinds.count("relation") == len(graph.relations)
    boxes = [
        [int(box.get(key)) for key in ("x", "y", "width", "height")]
        for box in picture.findall(".//{*}g/{*}rect")
    ]
    for x, y, box_width, height in boxes:
        assert 0 <= x <= int(picture.get("width")) - box_width
        assert 0 <= y <= int(picture.get("height")) - height
    for one, other in combinations(boxes, 2):
        assert any(
            one[a] + one[a + 2] <= other[a] or other[a] + other[a + 2] <= one[a] for a in (0, 1)
        )


@pytest.mark.parametrize("width", [330, 760])
@pytest.mark.parametrize("step", [1, 3])
def test_a_large_graph_wraps_to_the_width(width, step):
    graph = SceneGraph(
        "word " * 60,
        (SceneObject("umbrella", None),) * 31,
        tuple(Attribute(place // 4, "yellow", None) for place in range(40)),
        tuple(Relation(place, "stand next to", place + 1, None) for place in range(0, 30, step)),
    )
    assert int(drawn(graph, width=width).get("width")) == width


def test_a_denial_is_said_in_words_and_explained_in_the_legend():
    objects = SceneObject("man", None), SceneObject("hat", None, True)
    picture = drawn(SceneGraph("", objects, (), (Relation(0, "wear", 1, None, True),)))
    assert sorted(labels(picture)) == [
        ("object", "man"),
        ("object negated", "no hat"),
        ("relation negated", "not wear"),
    ]
    legend = labels(picture.find("{*}g[@class='legend']"))
    assert [text for _, text in legend] == ["object", "attribute", "relation", "denied"]


def test_markup_stays_text():
    name = "</text><script>a & b</script>"
    picture = drawn(SceneGraph(name, (SceneObject(name, None),)))
    assert [text.text for text in picture.findall(".//{*}text")][:2] == [name, name]
