import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.formats.refer import Expression, read_expressions
from ernie_vil.metrics.boxes import iou, referring_hits, rescale
from tests.support import REFERENCE

BBOXES = st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 9), st.integers(0, 9))


@given(BBOXES, BBOXES)
def test_iou_is_the_share_of_pixels_in_common(first, second):
    boxes = [(x, y, x + w, y + h) for x, y, w, h in (first, second)]
    a, b = ({(x, y) for x in range(x1, x2) for y in range(y1, y2)} for x1, y1, x2, y2 in boxes)
    assert iou(*boxes) == pytest.approx(len(a & b) / max(1, len(a | b)))


def test_exactly_half_is_a_hit():
    target = Expression(expression_id="0", image="a", text="", box=(0, 0, 10, 10), size=None)
    assert referring_hits([target] * 2, [(0, 0, 10, 5), (0, 0, 10, 4.9)]).tolist() == [True, False]


def test_rescale():
    assert rescale([[0, 64, 128, 256]], (256, 256), (640, 480)).tolist() == [[0, 120, 320, 480]]


def test_hits_are_those_of_the_original():
    expected = json.loads((REFERENCE / "expected/refcoco_plus_val.json").read_text())
    expressions = list(read_expressions(REFERENCE / "data/refcoco_plus/val_part"))
    boxes = [e.candidates[row["chosen_box"]] for e, row in zip(expressions, expected, strict=True)]
    assert referring_hits(expressions, boxes).tolist() == [row["hit"] for row in expected]
