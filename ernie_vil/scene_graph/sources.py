"""Where the captions to parse come from."""

import logging
from collections.abc import Iterator
from pathlib import Path

from ernie_vil.core.files import read_lines
from ernie_vil.formats.captions import CAPTION_NAMES, has_known_layout, read_captions
from ernie_vil.formats.tables import read_table

logger = logging.getLogger(__name__)

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet")
_CAPTION = {"caption": CAPTION_NAMES}


def read_texts(path: Path, column: str | None) -> Iterator[str]:
    """Each line of a text file, or each cell of a table's column, empty ones included."""
    if column or path.name.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES):
        for row in read_table(path, {column: ()} if column else _CAPTION):
            yield from row.texts(column or "caption") or [""]
        return
    if path.is_file() and has_known_layout(path):
        yield from (caption.text for caption in read_captions(path))
        return
    for number, line in read_lines(path):
        if number == 1 and "\t" in line.strip():
            logger.warning(
                f"{path}:1: has a tab, and each whole line is parsed as a caption. "
                "Use --column NAME for a table, or --corpus for a data set's caption file."
            )
        yield line
