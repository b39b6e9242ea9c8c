"""A chart's table for a spreadsheet or a document. Its text stays text in both."""

import csv
import io
import re

from ernie_vil.formats.tables import escape_formula
from ernie_vil.pix2struct.chart_text import Table

_NEGATIVE_NUMBER = re.compile(r"[-+][\d,]*\.?\d+(e[-+]?\d+)?%?", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")


def rectangle(table: Table) -> list[list[str]]:
    """Short rows end in `?`, since any of their cells may be the missing one."""
    width = max(map(len, table.rows), default=0)
    return [[*row, *"?" * (width - len(row))] for row in table.rows]


def as_csv(table: Table) -> str:
    """Without the title, so that any program can read it. Uneven rows are not filled up."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [cell if _NEGATIVE_NUMBER.fullmatch(cell) else escape_formula(cell) for cell in row]
        for row in table.rows
    )
    return text.getvalue()


def as_markdown(table: Table) -> str:
    rows = [list(map(escape_markdown, row)) for row in rectangle(table)]
    rows[1:1] = [["---"] * len(row) for row in rows[:1]]
    title = f"**{escape_markdown(table.title)}**\n\n" if table.title else ""
    return title + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def escape_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
