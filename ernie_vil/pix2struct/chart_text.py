"""A chart's table as DePlot writes it: an optional title line, then rows of cells between bars."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

SEPARATOR = " | "
_TITLE = "TITLE |"


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[str]]
    """The header, then the data. Rows may differ in length."""
    title: str | None = None
    """None without a title line, which is not the same as an empty title."""

    @property
    def uneven_rows(self) -> list[int]:
        """Rows with more or fewer cells than the header, from 1. Their columns are unknown."""
        return [n for n, row in enumerate(self.rows) if len(row) != len(self.rows[0])]

    def transposed(self) -> "Table":
        return Table([list(row) for row in zip_longest(*self.rows, fillvalue="")], self.title)

    def __str__(self) -> str:
        title = [] if self.title is None else [f"{_TITLE} {self.title}"]
        return "\n".join(title + [SEPARATOR.join(row) for row in self.rows])


def parse_table(text: str, *, any_case: bool = False) -> Table:
    """Any text is a table, if only one without cells. Blank lines are skipped.

    `Title | Gross` is a header, unless with `any_case`, which is how DePlot's metrics read it.
    """
    lines = [line for line in text.splitlines() if line.strip()]
    title = None
    if lines and (lines[0].upper() if any_case else lines[0]).lstrip().startswith(_TITLE):
        title = lines.pop(0).lstrip()[len(_TITLE) :].strip()
    # The spaces keep an empty first or last cell whose line was trimmed.
    return Table([[cell.strip() for cell in f" {line} ".split(SEPARATOR)] for line in lines], title)
