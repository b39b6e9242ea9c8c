"""Photos with a true and a false caption: SugarCrepe's files, SugarCrepe++'s, or a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json
from ernie_vil.formats.splits import SplitFilter
from ernie_vil.formats.tables import (
    IMAGE_NAMES,
    Row,
    first_lines,
    read_table,
    unescape_formula,
    write_csv,
)

_OFFICIAL_FILE = re.compile(r"(add|replace|swap)_(att|obj|rel)\.json", re.IGNORECASE)
_NUMBERED_ITEMS = re.compile(r'\s*\{\s*"\d+"\s*:\s*\{')
_REQUIRED = {
    "image": IMAGE_NAMES,
    "true_caption": ("true", "positive_caption", "positive", "caption", "caption1"),
    "false_caption": ("false", "negative_caption", "negative", "foil"),
}
_OPTIONAL = {
    "second_caption": ("second_true_caption", "true_caption2", "caption2"),
    "kind": ("type", "category"),
    "split": (),
}
_SCORES = ("true_score", "second_score", "false_score")


@dataclass(frozen=True)
class CaptionPair:
    image: str
    text: str
    """The true caption."""
    false_text: str
    second_text: str
    """Another true caption, or empty."""
    kind: str
    line: int

    is_labelled = True


def pair_files(path: Path) -> list[Path]:
    """The file itself, or a folder's official files."""
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.iterdir() if _OFFICIAL_FILE.fullmatch(file.name)):
        return files
    remedy = "Name the folder that holds them, or name a table of caption pairs itself."
    raise InputError("has none of SugarCrepe's files, such as swap_obj.json", path, remedy=remedy)


def read_caption_pairs(path: Path, split: str | None = None) -> Iterator[CaptionPair]:
    """A pair's kind is its `kind` column, or else the name of its file."""
    for file in pair_files(path):
        wanted, found = SplitFilter(split, file), False
        for row in filter(wanted.keeps, _rows(file)):
            found = True
            yield _pair(row, file.name.partition(".")[0])
        wanted.finish()
        if not found:
            remedy = "Check that this is the right file."
            raise InputError("holds no caption pairs", file, remedy=remedy)


def write_pair_results(
    path: Path, pairs: Sequence[CaptionPair], scores: np.ndarray, right: np.ndarray
) -> None:
    """`scores` is [pairs, 3]: of the true caption, the second (NaN if none) and the false."""
    rows = (
        (
            *(pair.image, pair.kind, pair.text, pair.second_text, pair.false_text),
            *("" if np.isnan(score) else round(score, 5) for score in own),
            int(hit),
        )
        for pair, own, hit in zip(pairs, scores.tolist(), right, strict=True)
    )
    texts = ("true_caption", "second_caption", "false_caption")
    write_csv(path, ("image", "kind", *texts, *_SCORES, "right"), rows)


def read_pair_results(path: Path, pairs: Sequence[CaptionPair]) -> np.ndarray:
    """Whether another model got each of `pairs` right, from its result file, in any order."""
    results = {}
    for row in read_table(path, {**_REQUIRED, "right": ()}, _OPTIONAL):
        if (right := row.integer("right")) not in (0, 1):
            raise row.error(f"right is {right}", "Write 1 or 0.")
        names = ("image", "true_caption", "second_caption", "false_caption")
        results[tuple(unescape_formula(row.text(name, "")) for name in names)] = right
    keys = [(pair.image, pair.text, pair.second_text, pair.false_text) for pair in pairs]
    if absent := [key for key in keys if key not in results]:
        problem = f"lacks {len(absent):,} of the {len(keys):,} pairs, such as {absent[0][1]!r}"
        raise InputError(problem, path, remedy="Evaluate both models on the same split.")
    return np.array([results[key] for key in keys], bool)


def _rows(path: Path) -> Iterator[Row]:
    if not _NUMBERED_ITEMS.match("".join(line[:100] for line in first_lines(path))):
        yield from read_table(path, _REQUIRED, _OPTIONAL)
        return
    names = {"filename": "image", "caption": "true_caption", "negative_caption": "false_caption"}
    for number, item in enumerate(read_json(path).values(), 1):
        row = Row({}, path, number, in_document=True)
        if not isinstance(item, dict) or not names.keys() <= item.keys():
            raise row.error(f"expected an object with {', '.join(names)}", "Correct or remove it.")
        row.values = {name: item[key] for key, name in names.items()}
        yield row


def _pair(row: Row, file_name: str) -> CaptionPair:
    kind = row.text("kind") if "kind" in row.values else file_name
    true, false = row.text("true_caption"), row.text("false_caption")
    second = row.text("second_caption", "")
    return CaptionPair(row.id("image"), true, false, second, kind.lower(), row.line)
