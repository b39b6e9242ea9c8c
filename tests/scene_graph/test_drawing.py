from itertools import combinations
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.scene_graph.drawing import graph_svg
from ernie_vil.scene_graph.graph import Attribute, Relation, SceneGraph, SceneObject

NAMES = st.text(st.characters(), max_size=20)
ENDS = st.integers(0, 3)
GRAPHS = st.builds(
    SceneGraph,
    NAMES,
    st.tuples(*[st.builds(SceneObject, NAMES, st.none())] * 4),
    st.lists(st.builds(Attribute, ENDS, NAMES, st.none()), max_size=5),
    st.lists(st.builds(Relation, ENDS, NAMES, ENDS, st.none()), max_size=8),
)


@given(GRAPHS)
def test_every_node_has_a_box_of_its_own_inside_the_picture(graph):
    picture = ElementTree.fromstring(graph_svg(graph).encode())
    boxes = [
        [int(box.get(key)) for key in ("x", "y", "width", "height")]
        for box in picture.findall("{*}g/{*}rect")
    ]
    assert len(boxes) == 4 + len(graph.attributes) + len(graph.relations)
    for x, y, width, height in boxes:
        assert 0 <= x <= int(picture.get("width")) - width
        assert 0 <= y <= int(picture.get("height")) - height
    for one, other in combinations(boxes, 2):
        assert any(
            one[a] + one[a + 2] <= other[a] or other[a] + other[a + 2] <= one[a] for a in (0, 1)
        )


def test_markup_stays_text():
    name = "</text><script>a & b</script>"
    picture = ElementTree.fromstring(graph_svg(SceneGraph(name, (SceneObject(name, None),))))
    assert [text.text for text in picture.findall(".//{*}text")] == [name, name]
