from random import Random

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.chart_text import parse_table
from ernie_vil.pix2struct.generators.chart_data import KINDS, invent_data
from ernie_vil.pix2struct.generators.charts import Charts
from ernie_vil.pix2struct.generators.plotting import plan
from ernie_vil.pix2struct.generators.writing import Draw
from ernie_vil.pix2struct.header import TABLE_PROMPT


def plotted(axes, mark):
    """The values [series, label] that Matplotlib's shapes stand for."""
    if mark in ("bar", "barh"):
        length = "get_height" if mark == "bar" else "get_width"
        return [[getattr(bar, length)() for bar in bars] for bars in axes.containers]
    if mark in ("line", "dot"):
        return [line.get_ydata() for line in axes.lines]
    if mark == "area":
        outlines = [layer.get_paths()[0].vertices for layer in axes.collections]
        return [[np.ptp(xy[xy[:, 0] == x, 1]) for x in np.unique(xy[:, 0])] for xy in outlines]
    return [[float(text.get_text().split(": ")[1]) for text in axes.texts if text.get_text()]]


@pytest.mark.parametrize("name", KINDS)
def test_the_chart_and_its_code_show_the_table(name, monkeypatch):
    kind, draw = KINDS[name], Random(name)
    data = invent_data(kind, draw, digits=3)
    plot, table = plan(data, kind, draw, show_values=True), data.table()
    values = np.array([row[1:] for row in table.rows[1:]], float).T
    assert (values.min() < 0, len(values) > 1) == (kind.negative, kind.several)

    ours, from_code = Figure().add_subplot(), Figure().add_subplot()
    plot.draw_on(ours)
    monkeypatch.setattr(plt, "subplots", lambda: (None, from_code))
    exec(plot.code(), {})
    for axes in (ours, from_code):
        np.testing.assert_allclose(plotted(axes, kind.mark), values)
        texts = [*axes.get_xticklabels(), *axes.get_yticklabels(), *axes.findobj(Text)]
        shown = {text.get_text().split(": ")[0] for text in texts}
        assert {table.title or "", *table.rows[0], *data.labels} <= shown


def test_stacked_bars_grow_away_from_zero_without_overlapping():
    kind = KINDS["negative-stacked-bar"]
    for draw in map(Random, range(5)):
        plot = plan(invent_data(kind, draw, digits=2), kind, draw, show_values=False)
        plot.draw_on(axes := Figure().add_subplot())
        for stack in zip(*axes.containers, strict=True):
            spans = np.array(sorted(sorted(bar.get_bbox().intervaly) for bar in stack))
            np.testing.assert_allclose(spans[1:, 0], spans[:-1, 1], atol=1e-9)
            assert np.isclose(spans, 0).any()


def test_a_simple_charts_pixels_give_its_values():
    draws = (Draw(0, "val", index) for index in range(4))
    for image, target, *_ in Charts(kinds=["bar"], simple=True).examples("val", draws):
        inked = (np.asarray(image)[5:79, [28, 54, 80]] < 200).any(axis=2).sum(axis=0)
        assert [row[1] for row in parse_table(target).rows[1:]] == [
            f"{n / 7.68:.0f}" for n in inked
        ]


def test_the_header_tells_the_two_targets_apart():
    table, code = (next(Charts(t).examples("val", [Draw(0, "val", 0)])) for t in ("table", "code"))
    assert table.image == code.image
    assert table.prompt == TABLE_PROMPT != code.prompt
    assert code.target.startswith("import matplotlib")


def test_an_unknown_kind():
    with pytest.raises(InputError, match="Did you mean stacked-bar"):
        Charts(kinds=["stacked_bar"])
