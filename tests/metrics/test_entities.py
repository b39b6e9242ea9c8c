import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.formats.tags import spans_of
from ernie_vil.metrics.entities import entity_scores, tags_of

GOLD = ["B-PER I-PER O B-LOC", "O I-ORG I-ORG B-ORG I-LOC", "S-PER B-LOC E-LOC I-LOC"]
PREDICTED = ["B-PER I-PER O B-ORG", "O B-ORG I-ORG I-ORG I-LOC", "B-PER B-LOC I-LOC O"]


def test_scores_are_those_that_seqeval_gave():
    found = entity_scores([text.split() for text in GOLD], [text.split() for text in PREDICTED])
    scores = [found[name] for name in ("precision", "recall", "f1")]
    assert scores == pytest.approx([66.6667, 50, 57.1429], abs=1e-4)
    assert [kind["f1"] for kind in found["by_kind"].values()] == pytest.approx([200 / 3, 0, 100])


def test_nothing_scores_zero_and_unequal_lengths_are_refused():
    assert entity_scores([["O"]], [["O"]])["f1"] == 0
    with pytest.raises(ValueError, match="differ in length"):
        entity_scores([["O"]], [["O", "O"]])


@given(st.lists(st.sampled_from(["O", "B-A", "I-A", "E-A", "S-A", "B-B-x", "I-B-x"])))
def test_spans_survive_being_written_as_tags(tags):
    assert spans_of(tags_of(spans_of(tags), len(tags))) == spans_of(tags)
