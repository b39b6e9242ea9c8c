"""A chart as a list of Matplotlib calls, which are both drawn and written out as its code."""

from random import Random
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import Image

from ernie_vil.pix2struct.generators.chart_data import ChartData, Kind, number_text

SIMPLE_SIZE = (96, 96)
_STYLES = ("default", "ggplot", "bmh", "seaborn-v0_8-whitegrid", "seaborn-v0_8-pastel")
_FONTS = ("DejaVu Sans", "DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono", "STIXGeneral")


class Plot:
    def __init__(self) -> None:
        self._calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []

    def add(self, method: str, *arguments: Any, **options: Any) -> None:
        """An option that is None is left out."""
        given = {name: value for name, value in options.items() if value is not None}
        self._calls.append((method, arguments, given))

    def code(self) -> str:
        lines = ["import matplotlib.pyplot as plt", "fig, ax = plt.subplots()"]
        for method, arguments, options in self._calls:
            parts = [*map(repr, arguments), *(f"{k}={value!r}" for k, value in options.items())]
            if method == "bar_label":  # it takes the bars that the line before returned
                lines[-1], parts = f"bars = {lines[-1]}", ["bars", *parts]
            lines.append(f"ax.{method}({', '.join(parts)})")
        return "\n".join(lines)

    def draw_on(self, axes: Any) -> None:
        drawn = None
        for method, arguments, options in self._calls:
            bars = [drawn] if method == "bar_label" else []
            drawn = getattr(axes, method)(*bars, *arguments, **options)


def plan(data: ChartData, kind: Kind, draw: Random, *, show_values: bool) -> Plot:
    """Every word of the table appears in the chart."""
    plot = Plot()
    if kind.mark in ("pie", "donut"):
        _pie(plot, data, kind)
    elif kind.mark in ("bar", "barh"):
        _bars(plot, data, kind, show_values)
    else:
        _lines(plot, data, kind, draw, show_values)
    measure = "" if kind.several else next(iter(data.series))
    across, up = (measure, data.heading) if kind.mark == "barh" else (data.heading, measure)
    texts = {"title": data.title, "xlabel": across, "ylabel": up}
    if any(texts.values()):
        plot.add("set", **{name: text or None for name, text in texts.items()})
    crowded = max(map(len, data.labels)) * len(data.labels) > 32
    if crowded and kind.mark not in ("pie", "donut", "barh"):
        plot.add("tick_params", axis="x", labelrotation=45 if len(data.labels) < 8 else 90)
    if kind.several:
        plot.add("legend", loc="upper left", bbox_to_anchor=(1, 1))
    return plot


def plan_simple(data: ChartData, kind: Kind) -> Plot:
    plot, [values] = Plot(), data.series.values()
    if kind.mark == "line":
        plot.add("plot", data.labels, values, "o-")
    else:
        plot.add(kind.mark, data.labels, values)
    if kind.mark == "barh":
        plot.add("set", xlim=(0, 10), xticks=[0, 4, 8], ylim=(2.5, -0.5))
    else:
        plot.add("set", ylim=(0, 10), yticks=[0, 4, 8], xlim=(-0.5, 2.5))
    return plot


def render(plot: Plot, draw: Random) -> Image.Image:
    """In a random size and style, which the code leaves to the reader's defaults."""
    style = draw.choice(_STYLES)
    look = {
        "font.family": draw.choice(_FONTS),
        "font.size": draw.randint(8, 11),
        "axes.axisbelow": True,
        "axes.grid": draw.random() < 0.5,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-9, 12),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right"), draw.random() < 0.5),
    }
    with matplotlib.style.context(["default", style, look]):
        colours = matplotlib.rcParams["axes.prop_cycle"].by_key()["color"]
        matplotlib.rc("axes", prop_cycle=cycler(color=draw.sample(colours, len(colours))))
        size = (draw.uniform(6, 8.5), draw.uniform(4, 5.5))
        figure = Figure(size, dpi=draw.randint(80, 110), layout="constrained")
        plot.draw_on(figure.add_subplot())
        return _pixels(figure)


def render_simple(plot: Plot, draw: Random) -> Image.Image:
    colour = cycler(color=[draw.choice(["tab:blue", "tab:red", "tab:green", "gray"])])
    look = {"font.size": 11, "axes.prop_cycle": colour, "axes.linewidth": 0.5}
    look |= {"xtick.major.size": 0, "ytick.major.size": 0, "lines.markersize": 4}
    with matplotlib.style.context(["default", look]):
        figure = Figure((SIMPLE_SIZE[0] / 72, SIMPLE_SIZE[1] / 72), dpi=72)
        plot.draw_on(figure.add_axes((1 / 6, 1 / 6, 0.8, 0.8)))
        return _pixels(figure)


def _pixels(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _bars(plot: Plot, data: ChartData, kind: Kind, show_values: bool) -> None:
    base, thickness, ticks = ("bottom", "width", "set_xticks")
    if kind.mark == "barh":
        base, thickness, ticks = ("left", "height", "set_yticks")
    places, grouped = range(len(data.labels)), kind.several and not kind.stacked
    width = round(0.8 / len(data.series), 2)
    ends = {True: [0.0 for _ in places], False: [0.0 for _ in places]}  # above and below zero
    for number, (name, values) in enumerate(data.series.items()):
        options: dict[str, Any] = {"label": name if kind.several else None}
        where: list[Any] = data.labels
        if grouped:
            where = [round(n + (number - (len(data.series) - 1) / 2) * width, 3) for n in places]
            options[thickness] = width
        if kind.stacked:
            options[base] = [ends[values[n] >= 0][n] for n in places] if number else None
            for n, value in enumerate(values):
                ends[value >= 0][n] = float(number_text(ends[value >= 0][n] + value))
        plot.add(kind.mark, where, values, **options)
        if show_values:
            inside, size = "center" if kind.stacked else None, "x-small" if grouped else None
            plot.add("bar_label", fmt="%.12g", label_type=inside, fontsize=size)
    if grouped:
        plot.add(ticks, list(places), data.labels)
    if kind.mark == "barh":
        plot.add("invert_yaxis")  # the table's first row is at the top
    if kind.negative:
        plot.add("axvline" if kind.mark == "barh" else "axhline", 0, color="black", linewidth=0.8)
    if show_values and not kind.stacked:
        plot.add("margins", **{"x" if kind.mark == "barh" else "y": 0.12})


def _lines(plot: Plot, data: ChartData, kind: Kind, draw: Random, show_values: bool) -> None:
    if kind.mark == "area":
        plot.add("stackplot", data.labels, *data.series.values(), labels=list(data.series))
        return
    for name, values in data.series.items():
        dots = kind.mark == "dot"
        style = draw.choice(["o", "s", "^", "D"] if dots else ["o-", "-", "s-", "o--"])
        plot.add("plot", data.labels, values, style, label=name if kind.several else None)
        if show_values:
            for place, value in enumerate(values):
                plot.add("text", place, value, number_text(value), ha="center", va="bottom")
    if show_values:
        plot.add("margins", 0.1)


def _pie(plot: Plot, data: ChartData, kind: Kind) -> None:
    [values] = data.series.values()
    labels = [f"{name}: {number_text(n)}" for name, n in zip(data.labels, values, strict=True)]
    ring = {"width": 0.4} if kind.mark == "donut" else None
    plot.add("pie", values, labels=labels, startangle=90, counterclock=False, wedgeprops=ring)
    plot.add("set_xlim", -2, 2)  # room between the labels and the series' name
