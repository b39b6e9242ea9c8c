"""The kinds of chart, and the data that each can show."""

import math
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from ernie_vil.pix2struct.chart_text import Table
from ernie_vil.pix2struct.generators.vocabulary import MEASURES, names, periods


class Kind(NamedTuple):
    mark: str
    several: bool = False
    """Has more than one series."""
    stacked: bool = False
    negative: bool = False
    """Has a value below zero."""


KINDS = {
    "bar": Kind("bar"),
    "horizontal-bar": Kind("barh"),
    "negative-bar": Kind("bar", negative=True),
    "negative-horizontal-bar": Kind("barh", negative=True),
    "grouped-bar": Kind("bar", several=True),
    "grouped-horizontal-bar": Kind("barh", several=True),
    "negative-grouped-bar": Kind("bar", several=True, negative=True),
    "stacked-bar": Kind("bar", several=True, stacked=True),
    "stacked-horizontal-bar": Kind("barh", several=True, stacked=True),
    "negative-stacked-bar": Kind("bar", several=True, stacked=True, negative=True),
    "line": Kind("line"),
    "multi-line": Kind("line", several=True),
    "negative-line": Kind("line", negative=True),
    "dot": Kind("dot", several=True),
    "area": Kind("area", several=True, stacked=True),
    "pie": Kind("pie"),
    "donut": Kind("donut"),
}
SIMPLE_KINDS = ("bar", "horizontal-bar", "line")


@dataclass(frozen=True)
class ChartData:
    title: str
    heading: str
    labels: list[str]
    series: dict[str, list[float]]

    def table(self) -> Table:
        columns = [map(number_text, values) for values in self.series.values()]
        rows = [[self.heading, *self.series], *zip(self.labels, *columns, strict=True)]
        return Table(rows, self.title or None)


def number_text(value: float) -> str:
    return f"{value:.12g}"


def invent_data(kind: Kind, draw: Random, *, digits: int) -> ChartData:
    """The largest values have `digits` significant digits."""
    round_chart, trend = kind.mark in ("pie", "donut"), kind.mark in ("line", "area")
    count = draw.randint(3, 6 if kind.several or round_chart else 10)
    in_time = trend or (not round_chart and draw.random() < 0.4)
    heading, labels = (periods if in_time else names)(draw, count)
    measure = draw.choice(MEASURES)
    columns = names(draw, draw.randint(2, 4))[1] if kind.several else [measure]
    top = draw.randint(2 * 10 ** (digits - 1), 10**digits - 1)
    shift = draw.choice([0, 0, 1, 1, 2, -1])
    # A thin slice or layer leaves no room for its label.
    least = math.ceil(top / 5) if round_chart or kind.stacked else 0
    steps = [[draw.randint(least, top) for _ in labels] for _ in columns]
    if trend and draw.random() < 0.5:
        steps = [sorted(values, reverse=draw.random() < 0.3) for values in steps]
    if kind.negative:
        steps = [[draw.choice([value, value, -value]) for value in values] for values in steps]
        draw.choice(steps)[draw.randrange(count)] = -draw.randint(max(least, 1), top)
    scaled = [[n / 10**shift if shift > 0 else n * 10**-shift for n in row] for row in steps]
    title = draw.choice(["", measure, f"{measure} by {heading.lower()}"])
    return ChartData(title, heading, labels, dict(zip(columns, scaled, strict=True)))


def invent_simple_data(draw: Random) -> ChartData:
    """Three letters with a digit each, which a tiny model learns to read in minutes."""
    return ChartData("", "x", draw.sample("ABCDEFGH", 3), {"y": [*draw.choices(range(1, 10), k=3)]})
