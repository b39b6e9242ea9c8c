"""A run's curves as one SVG picture."""

import io
from pathlib import Path

import leather
import numpy as np

from ernie_vil.engine.history import read_metrics, read_validations

_MAX_POINTS = 300
_MAX_VALUE = 1e15  # the library cannot place ticks for a loss that has diverged much further


def curves_svg(run: Path) -> str:
    """An `<svg>` element with a chart for each logged quantity; empty before the first step."""
    curves: dict[str, list[tuple[int, float]]] = {}
    scores = [{"step": row["step"], "validation": row["score"]} for row in read_validations(run)]
    for row in read_metrics(run) + scores:
        for name, value in row.items():
            if name not in ("step", "skipped") and value is not None:
                curves.setdefault(name, []).append((row["step"], value))
    if not curves:
        return ""
    grid, text = leather.Grid(), io.StringIO()
    grid.add_many([_chart(name, np.array(points, float)) for name, points in curves.items()])
    columns = int(np.ceil(np.sqrt(len(curves))))  # as the grid arranges them
    width, height = 380 * columns, 260 * -(-len(curves) // columns)
    grid.to_svg(text, width, height)
    return f'<svg viewBox="0 0 {width} {height}"' + text.getvalue().partition("<svg")[2]


def _chart(name: str, points: np.ndarray) -> leather.Chart:
    runs = np.array_split(points.clip(-_MAX_VALUE, _MAX_VALUE), min(len(points), _MAX_POINTS))
    points = np.array([run.mean(axis=0) for run in runs])
    chart = leather.Chart(name.replace("_", " "))
    (last_step, high), low = points.max(axis=0).tolist(), float(points[:, 1].min())
    margin = max(abs(high) * 0.01, 1e-12)  # a constant still needs a range
    chart.add_x_scale(0, max(last_step, 5))
    chart.add_y_scale(*((low, high) if high - low > margin else (low - margin, high + margin)))
    chart.add_x_axis(name="step", tick_formatter=lambda value, *_: f"{float(value):,.7g}")
    chart.add_y_axis(tick_formatter=lambda value, *_: f"{float(value):.4g}")
    draw = chart.add_line if len(points) > 1 else chart.add_dots
    draw(points.tolist())
    return chart
