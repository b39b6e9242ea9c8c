import pytest

from ernie_vil.scene_graph.coreference import Mention, merge_mentions
from ernie_vil.scene_graph.graph import Attribute, Relation, SceneGraph, SceneObject
from ernie_vil.scene_graph.network import Kind

KINDS = {"man": Kind.MAN, "woman": Kind.WOMAN, "fox": Kind.ANIMAL, "dog": Kind.ANIMAL}
COLOURS = ("white", "black")


def referents(text):
    """For each mention, the numbers of its objects. A mention is written `*dog`, or `!dog` if it is
    absent, and `>on` relates the mentions on either side."""
    objects, attributes, relations, mentions = [], [], [], []
    for sentence, words in enumerate(text.split(" . ")):
        before = []
        for word in words.split():
            place = len(objects)
            if word[0] in "*!":
                name = word[1:].replace("_", " ")
                objects.append(SceneObject(name, (place, place + 1), word[0] == "!"))
                mentions.append(Mention(name, before, sentence, KINDS.get(name, Kind.THING)))
                before = []
                continue
            before.append(word)
            if word[0] == ">":
                relations.append(Relation(place - 1, word[1:], place, None))
            elif word in COLOURS:
                attributes.append(Attribute(place, word, None))
    merged = merge_mentions(SceneGraph(text, objects, attributes, relations), mentions).objects
    return " ".join(
        "+".join(
            str(n) for n, thing in enumerate(merged) if node.span in (thing.span, *thing.mentions)
        )
        or "-"
        for node in objects
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a *bus >on a *road . *it >have *lights . *they", "0 1 0 2 2"),
        ("a *man >hold a *cup . *it . *he", "0 1 1 0"),
        ("a *woman >see a *man . *he . *she", "0 1 1 0"),
        ("a *man and a *woman . *they", "0 1 0+1"),
        ("a *ball . a *dog >chase *it", "0 1 0"),
        ("*it . a *dog", "- 0"),
        ("a *dog . a *dog . another *dog . the other *dog", "0 1 2 3"),
        ("two *dogs . the two *dogs . three *dogs", "0 0 1"),
        ("a white *van . a black *van . the white *van . the *van", "0 1 0 0"),
        ("a white *van . the black *van", "0 1"),
        ("a *race_car . the *car", "0 0"),
        ("a *cow >follow the *cow", "0 1"),
        ("a *fox >in *snow . the *animal", "0 1 0"),
        ("a *man >have *hair . a *woman >have *hair", "0 1 2 3"),
        ("a *shelf >with no !books . the *books", "0 1 2"),
        ("a *barn . " + "a *dog . " * 50 + "the *barn", " ".join(map(str, [*range(51), 0]))),
    ],
)
def test_mentions_find_their_objects(text, expected):
    assert referents(text) == expected
