"""Labelled texts and pairs: GLUE's own files, or any table with such columns."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_lines, write_text
from ernie_vil.formats.tables import Row, escape_formula, first_lines, read_table

_FIRST = ("sentence1", "text1", "text_a", "#1 String", "question1", "premise")
_SECOND = ("sentence2", "text2", "text_b", "#2 String", "question2", "hypothesis", "text_pair")
_COLUMNS = {
    "text": (*_FIRST, "question", "sentence"),
    "second": _SECOND,
    "label": ("gold_label", "Quality", "is_duplicate", "score", "class", "category", "target"),
    "question": (),
    "sentence": (),
}
# GLUE's files quote nothing, and a quotation mark in them may open a cell and never close it.
_GLUE_HEADERS = ("index\t", "Quality\t#1 ID\t", "id\tqid1\t", "id\tquestion1\t")
_COLA = ["source", "label", "mark", "sentence"]


@dataclass(frozen=True, slots=True)
class Labelled:
    text: str
    second: str | None = None
    label: str | None = None
    line: int = 0


def read_labelled(path: Path) -> list[Labelled]:
    """A file without labels, or with -1 throughout as in a hidden test set, gives None for them."""
    rows = list(_rows(path))
    if not rows:
        raise InputError("holds no examples", path, remedy="Add rows below the header.")
    labelled = any(_label(row) not in ("", "-1") for row in rows)
    found = []
    for row in rows:
        # In QNLI, `sentence` is the second text; elsewhere it is the only one.
        second = "sentence" if {"question", "sentence"} <= row.values.keys() else "second"
        pair = row.text(second, "") if second in row.values else None
        label = (_label(row) or row.text("label")) if labelled else None
        found.append(Labelled(row.text("text", "" if pair else None), pair, label, row.line))
    _refuse_respelled_labels(found, path)
    return found


def as_number(label: str | None) -> float | None:
    try:
        return Row({"label": label}, Path(), 0).number("label")
    except InputError:
        return None


def write_labels(path: Path, labels: Sequence[str | float]) -> None:
    """The leaderboard's file."""
    cells = (f"{x:.3f}" if isinstance(x, float) else _as_cell(x) for x in labels)
    write_text(path, "index\tprediction\n" + "".join(f"{n}\t{x}\n" for n, x in enumerate(cells)))


def _refuse_respelled_labels(examples: Sequence[Labelled], path: Path) -> None:
    """`Pos` beside `pos` would become a class of its own."""
    spellings: dict[str, str] = {}
    for example in examples:
        if label := example.label:
            plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
            if (first := spellings.setdefault(plain, label)) != label:
                problem = f"the label {label!r} is spelled {first!r} above"
                raise InputError(problem, path, example.line, "Use one spelling for each label.")


def _as_cell(label: str) -> str:
    text = " ".join(label.split())
    return text if text.lstrip("+-").isdigit() else escape_formula(text)


def _label(row: Row) -> str:
    value = row.values.get("label")
    if isinstance(value, bool):
        return str(value).lower()
    text = row.text("label", "")
    return text.removesuffix(".0") if text[:-2].lstrip("-").isdigit() else text


def _rows(path: Path) -> Iterator[Row]:
    first = next(iter(first_lines(path)), "")
    names = first.split("\t")
    is_cola = len(names) == len(_COLA) and names[1] in ("0", "1")
    known = {name for column, aliases in _COLUMNS.items() for name in aliases or [column]}
    if not is_cola and not (first.startswith(_GLUE_HEADERS) and known & set(names[1:])):
        yield from read_table(path, {"text": _COLUMNS["text"]}, _COLUMNS)
        return
    names = _COLA if is_cola else names
    places = {
        column: names.index(name)
        for column, aliases in _COLUMNS.items()
        for name in reversed((column, *aliases))
        if name in names
    }
    for number, line in read_lines(path):
        cells = line.split("\t")
        if not line.strip() or cells == names:
            continue
        if len(cells) != len(names):
            problem = f"expected {len(names)} tab-separated fields, found {len(cells)}"
            raise InputError(problem, path, number, "Correct or remove the row.")
        yield Row({column: cells[place] for column, place in places.items()}, path, number)
