import random
import re

import pytest

from ernie_vil.scene_graph.lemmas import singular
from ernie_vil.scene_graph.model import AS_WRITTEN, NOTHING
from ernie_vil.scene_graph.network import Role
from ernie_vil.tasks.parser.alignment import align
from ernie_vil.tasks.parser.conventions import conforming
from ernie_vil.tasks.parser.descriptions import align_description
from ernie_vil.tasks.parser.factual import Annotated
from ernie_vil.tasks.parser.generating import generated, read_tags, templates, word_lists
from ernie_vil.tasks.parser.inflection import participle, plural, third_person
from ernie_vil.tasks.parser.labels import Wording
from ernie_vil.tasks.parser.rewriting import in_present_tense, with_other_words


def annotated(caption, *facts):
    return Annotated(caption, [tuple(fact.split("/")) for fact in facts])


COWS = align(annotated("brown cows grazing in a field", "cows/brown", "cows/graze in/field"))


def test_tags_become_labels():
    caption = read_tags("a a.old a:fire_truck is not a~b:parked !a>b:in=at b:Rome", lambda: COWS)
    assert " ".join(caption.words) == "an old fire truck is not parked in rome"
    assert (caption.places(Role.OBJECT), caption.start(3), caption.cases[8]) == ([3, 8], 2, 1)
    assert (caption.attributes, caption.denied) == ({(3, 1)}, {7})
    assert caption.relations == {(3, 8): Wording(6, 7, NOTHING, "at")}


@pytest.mark.parametrize("topic", templates())
def test_every_sentence_is_well_formed(topic):
    for caption in generated(topic, 600, [COWS], 0):
        text, objects = " ".join(caption.words), caption.places(Role.OBJECT)
        assert len(caption.words) == len(caption.roles) == len(caption.cases)
        assert not re.search("[<>~%=!?_]", text), text
        assert all(
            subject in objects and target in objects for subject, target in caption.relations
        )
        assert {place for _, place in caption.attributes} == set(caption.places(Role.ATTRIBUTE))
        assert topic == "negation" or not caption.denied


def test_inflections():
    nouns = [noun for name in ("man", "person", "animal", "item") for noun in word_lists()[name]]
    assert [noun for noun in nouns if singular(plural(noun)) != noun and "_" not in noun] == []
    verbs = ["sit", "ride", "lie", "carry", "wash", "squat"]
    assert " ".join(map(third_person, verbs)) == "sits rides lies carries washes squats"
    assert " ".join(map(participle, verbs)) == "sitting riding lying carrying washing squatting"


def test_variants_keep_their_labels():
    assert " ".join(in_present_tense(COWS).words) == "brown cows graze in a field"
    variants = [with_other_words(COWS, random.Random(seed)) for seed in range(9)]
    assert len({tuple(each.words) for each in variants}) > 3
    assert all(each.words[2:5] == COWS.words[2:5] for each in variants)


def test_a_description_gives_each_fact_to_the_sentence_that_states_it():
    text = "The image shows a red bus on a road. It has mirrors. The mood is calm."
    facts = "bus/red", "bus/on/road", "bus/have/mirrors"
    first, second, third = align_description(annotated(text, *facts))
    assert (first.attributes, list(first.relations)) == ({(5, 4)}, [(5, 8)])
    assert second.relations == {(0, 2): Wording(1, None, AS_WRITTEN, NOTHING)}
    assert set(third.roles) == {Role.OTHER}


def test_labels_that_assert_a_denial_or_name_the_picture_are_left_out():
    rows = [
        annotated("sand not covered by water", "water/cover/sand"),
        annotated("a dog in the picture", "dog/in/picture"),
        annotated("a picture on a wall", "picture/on/wall"),
    ]
    assert [caption.words[-1] for caption in conforming(map(align, rows))] == ["wall"]
