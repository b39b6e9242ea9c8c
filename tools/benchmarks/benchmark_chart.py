"""Time DePlot beside a peer, and compare their tables.

    python tools/benchmarks/benchmark_chart.py
        CHARTS --peer "torch-env/bin/python deplot_baseline.py"

The peer is given a font and the charts, and prints a JSON line with `chart`, `seconds` and `table`
for each. Times leave out loading the model, which is reported apart.
"""

import argparse
import importlib
import itertools
import json
import shlex
import subprocess
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import write_json
from ernie_vil.pix2struct.header import FONT
from ernie_vil.pix2struct.metrics.tables import rms


def run_peer(command: str, charts: list[Path]) -> dict[str, Any]:
    start = time.perf_counter()
    words = [*shlex.split(command), str(FONT), *map(str, charts)]
    lines = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    rows = list(map(json.loads, lines))
    seconds = [row["seconds"] for row in rows]
    loading = time.perf_counter() - start - sum(seconds)
    tables = [row["table"] for row in rows]
    return {"loading": loading, "together": sum(seconds), "alone": seconds, "tables": tables}


def run_ours(charts: list[Path], alone: int, *, fast: bool, importing: float) -> dict[str, Any]:
    from ernie_vil.pix2struct.reader import Pix2Struct, or_raise

    marks = [time.perf_counter()]
    model = Pix2Struct.load(fast=fast)
    marks.append(time.perf_counter())
    tables = [result.text for result in or_raise(model.tables(charts))]
    marks.append(time.perf_counter())
    for chart in charts[:alone]:
        model.table(chart)
    marks.append(time.perf_counter())
    loading, together, singly = (b - a for a, b in itertools.pairwise(marks))
    return {
        "loading": importing + loading,
        "together": together,
        "alone": [singly],
        "tables": tables,
    }


def table_score(ours: str, theirs: str) -> float:
    """The peer may have written no cells at all, which the metric refuses as a reference."""
    try:
        return 100 * rms(ours, theirs).f1
    except InputError:
        return 100 * (ours == theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("charts", type=Path, help="a folder of PNG files")
    parser.add_argument("--peer", required=True, help="its command")
    parser.add_argument("--count", type=int, default=20, help="charts, evenly spread by name")
    parser.add_argument("--alone", type=int, default=4, help="of those, also to read one by one")
    parser.add_argument("--out", type=Path, help="a JSON file for all the tables")
    options = parser.parse_args()
    files = sorted(options.charts.glob("*.png"))
    count = min(options.count, len(files))
    charts = [files[at * len(files) // count] for at in range(count)]
    alone = max(1, min(options.alone, count))

    peer = run_peer(options.peer, charts)
    peer["alone"] = peer["alone"][:alone]
    start = time.perf_counter()
    importlib.import_module("ernie_vil.pix2struct.reader")
    importing = time.perf_counter() - start
    runs = {"peer": peer}
    for name in ("default", "fast"):
        runs[name] = run_ours(charts, alone, fast=name == "fast", importing=importing)
    if options.out:
        write_json(options.out, {"charts": [chart.name for chart in charts], **runs})
    for name, run in runs.items():
        row = {
            "loading_seconds": run["loading"],
            "seconds_per_chart": run["together"] / count,
            "speed_up": peer["together"] / run["together"],
            "seconds_alone": sum(run["alone"]) / alone,
            "speed_up_alone": sum(peer["alone"]) / sum(run["alone"]),
            "equal_tables": sum(map(str.__eq__, run["tables"], peer["tables"])),
            "rms_f1": fmean(map(table_score, run["tables"], peer["tables"])),
        }
        print(json.dumps({"path": name, **{key: round(x, 2) for key, x in row.items()}}))


if __name__ == "__main__":
    main()
