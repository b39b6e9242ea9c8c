"""Answering and scoring a file of questions. An interrupted run continues from its result file."""

import json
import logging
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import cache_folder, file_digest, parse_json
from ernie_vil.core.progress import progress_bar
from ernie_vil.formats.tables import read_table
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.pix2struct.metrics.answers import relaxed_accuracy
from ernie_vil.pix2struct.pairs import Pair
from ernie_vil.pix2struct.reasoning.asker import ChartAnswer, ChartAsker, Reading
from ernie_vil.pix2struct.reasoning.server import TooLongError

logger = logging.getLogger(__name__)
FORMAT_VERSION = 1
_ROW_START = b'{"format_version": '

Row = dict[str, Any]


def read_tables(path: Path) -> dict[str, Reading]:
    """By the chart's file name, from the JSON lines of `chart table` or of `answer_all`."""
    tables: dict[str, Reading] = {}
    for row in read_table(path, {"chart": (), "table": ()}, {"complete": ()}):
        name = Path(row.text("chart")).name
        reading = Reading(row.text("table", ""), row.values.get("complete") is not False)
        if tables.setdefault(name, reading).text != reading.text:
            raise row.error(f"{name} has two different tables", "Keep one of them.")
    return tables


def answer_all(
    asker: ChartAsker,
    questions: Sequence[Pair],
    out: Path,
    *,
    tables: dict[str, Reading] | None = None,
    parallel: int = 1,
) -> dict[str, Any]:
    """Append each new answer to `out`, and return the scores. No answer counts as a wrong one."""
    if blank := next((pair for pair in questions if not pair.prompt.strip()), None):
        raise InputError("has no question", blank.image, remedy="Give each row a question.")
    given = _tables_by_image(tables or {}, questions) if asker.language_model else {}
    stamp = {"format_version": FORMAT_VERSION, "settings": asker.settings()}
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch()
    try:
        with FileLock(cache_folder("locks") / f"answers-{out.stat().st_ino}", timeout=0):
            rows = _complete_file(asker, questions, out, stamp, given, parallel)
    except Timeout:
        raise InputError("another run is writing it", out, remedy="Choose another --out.") from None
    return _report(questions, rows)


def _complete_file(
    asker: ChartAsker,
    questions: Sequence[Pair],
    out: Path,
    stamp: Row,
    given: dict[Path, Reading],
    parallel: int,
) -> list[Row | None]:
    """A row for each question, or None if its image cannot be read."""
    digests = {image: file_digest(image) for image in {pair.image for pair in questions}}
    done = {(row["sha256"], row["question"]): row for row in _earlier_rows(out, stamp)}
    keys = [(digests[pair.image], pair.prompt) for pair in questions]
    waiting: dict[tuple[str, str], Pair] = {}
    known = dict(given)
    for key, pair in zip(keys, questions, strict=True):
        if key not in done:
            waiting.setdefault(key, pair)
        elif (table := done[key]["table"]) is not None:
            reading = known.setdefault(pair.image, Reading(table, done[key]["complete"]))
            if reading.text.strip() != table.strip():
                problem = f"was answered from another table of {pair.image.name}"
                raise InputError(problem, out, remedy="Choose another --out.")
    answers = _answers(asker, list(waiting.values()), known, parallel)
    with out.open("a", encoding="utf-8") as file:
        for pair, answer in progress_bar(answers, "Answering", len(waiting), unit="questions"):
            fields = asdict(answer)
            row = {**stamp, "chart": pair.image.name, "sha256": digests[pair.image]}
            row |= {"question": pair.prompt, "target": pair.targets, "kind": pair.kind}
            row |= {"prediction": fields.pop("text"), **fields}
            print(json.dumps(row), file=file, flush=True)
            done[row["sha256"], pair.prompt] = row
    return [done.get(key) for key in keys]


def _earlier_rows(out: Path, stamp: Row) -> list[Row]:
    with out.open("r+b") as file:
        content = file.read(len(_ROW_START))
        if content and content != _ROW_START:
            raise InputError("is not a file of answers", out, remedy="Choose another --out.")
        content += file.read()
        lines = content.decode(errors="replace").split("\n")[:-1]
        rows = [parse_json(line, out, n) for n, line in enumerate(lines, 1) if line.strip()]
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict) or any(row.get(key) != stamp[key] for key in stamp):
                remedy = "Choose another --out. Its tables can be used again with --tables."
                raise InputError("was written with other settings", out, number, remedy)
        file.truncate(content.rfind(b"\n") + 1)  # a line that an interruption cut off
    return rows


def _tables_by_image(tables: dict[str, Reading], questions: Sequence[Pair]) -> dict[Path, Reading]:
    owners: dict[str, Path] = {}
    for image in (pair.image for pair in questions if pair.image.name in tables):
        if owners.setdefault(image.name, image).resolve() != image.resolve():
            problem = f"{image} and {owners[image.name]} cannot share one given table"
            raise InputError(problem, remedy="Answer one folder at a time, or leave --tables out.")
    return {pair.image: tables[pair.image.name] for pair in questions if pair.image.name in tables}


def _answers(
    asker: ChartAsker, questions: Sequence[Pair], known: dict[Path, Reading], parallel: int
) -> Iterator[tuple[Pair, ChartAnswer]]:
    running: deque[tuple[Pair, AsyncResult[ChartAnswer]]] = deque()
    too_long: dict[str, TooLongError] = {}

    def finished(keep: int) -> Iterator[tuple[Pair, ChartAnswer]]:
        while len(running) > keep:
            pair, answer = running.popleft()
            try:
                yield pair, answer.get()
            except TooLongError as error:
                too_long[pair.image.name] = error

    with ThreadPool(parallel) as pool:  # unlike an executor, it lets Ctrl-C end a slow request
        for pair, reading in _readings(asker, questions, known):
            running.append((pair, pool.apply_async(asker.conclude, (reading, pair.prompt))))
            yield from finished(parallel - 1)
        yield from finished(0)
    if last := next(reversed(too_long.values()), None):
        raise InputError(f"{last.problem}, for {list_some(too_long)}", remedy=last.remedy)


def _readings(
    asker: ChartAsker, questions: Sequence[Pair], known: dict[Path, Reading]
) -> Iterator[tuple[Pair, Reading]]:
    """A chart's table is read once, however many questions it has. MatCha reads each question."""
    groups: dict[object, list[Pair]] = {}
    for pair in questions:
        groups.setdefault(pair.image if asker.language_model else pair, []).append(pair)
    unread = [(group[0].image, group[0].prompt) for k, group in groups.items() if k not in known]
    fresh = asker.read(unread)
    for key, group in groups.items():
        reading = known[group[0].image] if key in known else next(fresh)
        if isinstance(reading, InputError):
            logger.warning("%s", reading)
        else:
            yield from ((pair, reading) for pair in group)


def _report(questions: Sequence[Pair], rows: Sequence[Row | None]) -> dict[str, Any]:
    answered = [row for row in rows if row]
    report: dict[str, Any] = {
        "questions": len(questions),
        "unanswered": sum(not row["prediction"] for row in answered),
        "cut_short": sum(not row["complete"] for row in answered),
        "unreadable": len(rows) - len(answered),
    }
    scored = [
        (pair, relaxed_accuracy(row["prediction"] if row else "", _spellings(pair.targets)))
        for pair, row in zip(questions, rows, strict=True)
        if pair.targets
    ]
    if scored:
        report |= _accuracy(scored)
    if len(kinds := {pair.kind for pair, _ in scored}) > 1:
        parts = {kind: [one for one in scored if one[0].kind == kind] for kind in sorted(kinds)}
        report["kinds"] = {kind: _accuracy(part) for kind, part in parts.items()}
    return report


def _spellings(targets: Sequence[str]) -> list[str]:
    """Answers are bare numbers, which `42%`, `$5` or `1,200` could never match as written."""
    return [*targets, *(re.sub(r"^[$€£]|(?<=\d),(?=\d{3}\b)|(?<=\d) ?%$", "", x) for x in targets)]


def _accuracy(scored: Sequence[tuple[Pair, float]]) -> dict[str, float]:
    scores = percent_report([hit for _, hit in scored], [str(pair.image) for pair, _ in scored])
    return {"scored": len(scored), "relaxed_accuracy": scores.pop("accuracy"), **scores}
