"""What a run records: metrics.jsonl, validation.jsonl and TensorBoard events.

The two files hold nothing that depends on time, so a resumed run writes the same bytes.
"""

import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from ernie_vil.core.files import parse_json, write_text
from ernie_vil.engine.stepper import Update
from ernie_vil.engine.task import Validation

METRICS_FILE, VALIDATION_FILE = "metrics.jsonl", "validation.jsonl"
BAD_STEP_SPAN = 100


def read_metrics(run: Path) -> list[dict[str, Any]]:
    """Rows of `step`, `loss`, its parts, `gradient_norm`, `learning_rate` and maybe `skipped`."""
    return list(_rows(run / METRICS_FILE))


def read_validations(run: Path) -> list[dict[str, Any]]:
    """Rows of `step` (the N of the checkpoint `step_N`), `score` and `metrics`."""
    return list(_rows(run / VALIDATION_FILE))


@dataclass
class Window:
    """The recent steps. Checkpoints carry it, so lines do not depend on when a run was saved."""

    values: dict[str, list[float]] = field(default_factory=dict)
    skipped: int = 0
    bad_steps: list[int] = field(default_factory=list)
    """Skipped steps among the last BAD_STEP_SPAN."""

    def add(self, step: int, update: Update) -> None:
        self.bad_steps = [bad for bad in self.bad_steps if bad > step - BAD_STEP_SPAN]
        if not update.applied:
            self.skipped += 1
            self.bad_steps.append(step)
            return
        found = {"loss": update.loss, **update.losses, "gradient_norm": update.gradient_norm}
        for name, value in found.items():
            self.values.setdefault(name, []).append(value)

    def take_row(self, step: int, learning_rate: float) -> dict[str, Any]:
        """Means since the last row. The loss is None if every step was skipped."""
        means = {name: fmean(values) for name, values in self.values.items()}
        row = {"step": step, "loss": None, "learning_rate": learning_rate, **means}
        if self.skipped:
            row["skipped"] = self.skipped
        self.values, self.skipped = {}, 0
        return row


class History:
    """Process 0's writer."""

    def __init__(self, run: Path, done: int) -> None:
        """Forget what was logged after the checkpoint at `done`, since those steps run again."""
        self._run, self._done = run, done
        self._events: EventsWriter | None = None
        for name, end in ((METRICS_FILE, done), (VALIDATION_FILE, done + 1)):
            if (run / name).exists():
                kept = (row for row in _rows(run / name) if row["step"] < end)
                write_text(run / name, "".join(json.dumps(row) + "\n" for row in kept))

    def scores(self) -> dict[int, float]:
        rows = read_validations(self._run)
        return {row["step"]: row["score"] for row in rows if row["score"] is not None}

    def add_metrics(self, row: Mapping[str, Any], speed: Mapping[str, float]) -> None:
        self._append(METRICS_FILE, row)
        values = {name: value for name, value in row.items() if name != "step"}
        self._add_events(row["step"], {"train": values, "speed": speed})

    def add_validation(self, step: int, found: Validation) -> None:
        score = float(found.score) if math.isfinite(found.score) else None
        self._append(VALIDATION_FILE, {"step": step, "score": score, "metrics": found.metrics})
        self._add_events(step, {"validation": {"score": score, **found.metrics}})

    def flush_to_disk(self) -> None:
        """Before a checkpoint, which must never be ahead of the log."""
        with (self._run / METRICS_FILE).open("a") as file:
            os.fsync(file.fileno())

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _append(self, name: str, row: Mapping[str, Any]) -> None:
        with (self._run / name).open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, default=float) + "\n")

    def _add_events(self, step: int, groups: Mapping[str, Any]) -> None:
        # Not SummaryWriter: if its thread dies on a full disk, the next call blocks for ever.
        if not self._events:
            (self._run / "events").mkdir(exist_ok=True)
            self._events = EventsWriter(str(self._run / "events" / "events"), f".{os.getpid()}")
            restart = SessionLog(status=SessionLog.START)  # hides the steps that run again
            self._events.write_event(
                Event(wall_time=time.time(), step=self._done, session_log=restart)
            )
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in _scalars(groups)]
        self._events.write_event(
            Event(wall_time=time.time(), step=step, summary=Summary(value=values))
        )
        self._events.flush()


def _scalars(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _scalars(value, f"{prefix}{name}/")
        elif isinstance(value, int | float):
            yield f"{prefix}{name}", value


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    if path.exists():
        # What follows the last line end is a row still being written, or cut off by a kill.
        lines = path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield parse_json(line, path, number)
