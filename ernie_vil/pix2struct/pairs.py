"""Images with the text to write for each: plain rows, ChartQA, DocVQA, or charts with CSVs."""

import csv
import io
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path, PureWindowsPath

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json, read_text
from ernie_vil.data.training_record import Digests, as_digests, digest_of
from ernie_vil.formats.documents import document_rows, is_document
from ernie_vil.formats.photos import SUFFIXES, visible_files
from ernie_vil.formats.tables import IMAGE_NAMES, Row, first_lines, read_table, unescape_formula
from ernie_vil.pix2struct.chart_text import Table, parse_table
from ernie_vil.pix2struct.header import TABLE_PROMPT, Box, with_choices
from ernie_vil.pix2struct.patches import Request

_REQUIRED = {"image": IMAGE_NAMES}
_OPTIONAL = {
    "target": ("targets", "answer", "answers", "label", "table", "text"),
    "caption": ("captions",),
    "prompt": ("question", "query", "expression"),
    "choices": ("options",),
    "box": ("bbox",),
    "candidates": (),
    "kind": (),
    "id": ("question_id",),
}
_CHARTQA_KINDS = ("human", "augmented")
_IMAGE_FOLDERS = ("png", "documents", "images", "../png")
_MAX_TABLE_BYTES = 1 << 20
_SEPARATORS = ",;\t|"


@dataclass(frozen=True, slots=True)
class Pair:
    image: Path
    targets: tuple[str, ...]
    """Each is right. A test set has none."""
    prompt: str = ""
    kind: str = ""
    id: str = ""
    metric: str = "exact"
    """The usual one for such a pair."""
    box: Box | None = None
    rivals: tuple[Box, ...] = ()
    """For a referring expression, the boxes that it does not mean."""

    def request(self) -> Request:
        return Request(self.image, self.prompt, self.box)


def pair_digests(pairs: Iterable[Pair]) -> Digests:
    """An image counts by its file's size, since reading them all would delay each start."""

    def digest(pair: Pair) -> int:
        size = pair.image.stat().st_size if pair.image.is_file() else 0
        return digest_of(size, pair.prompt, str(pair.box), *pair.targets)

    return {"pairs": as_digests(map(digest, pairs))}


def read_pairs(
    path: Path, *, images: Path | None = None, table_prompt: str = TABLE_PROMPT
) -> list[Pair]:
    """Images are looked for in `images`, or else beside the file.

    A table without a prompt gets `table_prompt`, which is how `chart table` will ask for it.
    """
    if not path.is_dir():
        pairs = list(_read_file(path, _Images(images or path.parent)))
    elif files := _listings(path):
        finder = _Images(images or path)
        pairs = [pair for file in files for pair in _read_file(file, finder)]
    else:
        pairs = list(_read_charts(path, _Images(images or path)))
    if not pairs:
        remedy = "Give rows of image and target, or a folder with pairs.jsonl or with CSV tables."
        raise InputError("holds no examples", path, remedy=remedy)
    return [
        replace(pair, prompt=table_prompt) if pair.metric == "table" and not pair.prompt else pair
        for pair in pairs
    ]


def table_text(table: Table) -> str:
    """As DePlot writes it, with a space on each side of a line break."""
    return " \n ".join(str(table).split("\n"))


class _Images:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = [root, *(root / name for name in _IMAGE_FOLDERS if (root / name).is_dir())]

    def named_in(self, row: Row, column: str) -> Path:
        name = row.text(column)
        written = PureWindowsPath(name)  # which takes either slash
        places = [folder / written.as_posix() for folder in self.folders]
        if written.parent.name == "documents":  # DocVQA's later release has no such folder
            places.append(self.root / written.name)
        if found := next(filter(Path.is_file, places), None):
            return found
        remedy = "Correct the name, or say which folder holds the images."
        raise row.error(f"no image {name} in {self.root}", remedy)

    def by_stem(self) -> dict[str, Path]:
        files = (file for folder in self.folders for file in sorted(folder.iterdir()))
        return {file.stem: file for file in reversed([*files]) if file.suffix.lower() in SUFFIXES}


def _listings(folder: Path) -> list[Path]:
    ours = [folder / f"pairs.{suffix}" for suffix in ("jsonl", "csv", "tsv", "json")]
    chartqa = [file for kind in _CHARTQA_KINDS for file in sorted(folder.glob(f"*_{kind}.json"))]
    return [file for file in ours if file.is_file()][:1] or chartqa


def _read_file(path: Path, images: _Images) -> Iterator[Pair]:
    lines = first_lines(path)
    if is_document(lines, "data"):
        return _read_docvqa(path, images)
    if any('"imgname"' in line for line in lines):
        return _read_chartqa(path, images)
    return (_pair(row, images) for row in read_table(path, _REQUIRED, _OPTIONAL))


def _read_chartqa(path: Path, images: _Images) -> Iterator[Pair]:
    kind = next((kind for kind in _CHARTQA_KINDS if path.stem.endswith(kind)), "")
    for row in read_table(path, {"imgname": (), "query": (), "label": ()}):
        image, name = images.named_in(row, "imgname"), f"{path.stem}:{row.line}"
        yield Pair(image, (row.text("label"),), row.text("query"), kind, name, "relaxed_accuracy")


def _read_docvqa(path: Path, images: _Images) -> Iterator[Pair]:
    for row in document_rows(read_json(path), "data", path):
        column = "image" if row.has("image") else "image_local_name"  # InfographicVQA's
        kind = next(iter(row.texts("question_types")), "")
        image, answers = images.named_in(row, column), tuple(row.texts("answers"))
        yield Pair(image, answers, row.text("question"), kind, row.text("questionId"), "anls")


def _pair(row: Row, images: _Images) -> Pair:
    choices, prompt = row.texts("choices", "|"), row.text("prompt", "")
    targets = row.texts("target") or row.texts("caption")
    if choices and (strays := [target for target in targets if target not in choices]):
        raise row.error(f"{strays[0]!r} is not among the choices", "Give the right choice's text.")
    try:
        prompt = with_choices(prompt, choices)
    except InputError as error:
        raise row.error(error.problem, error.remedy or "") from None
    box = _box(row, row.values["box"]) if row.has("box") else None
    pair = Pair(
        images.named_in(row, "image"),
        tuple(targets),
        prompt,
        row.text("kind", ""),
        row.text("id", str(row.line)),
        _usual_metric(row, targets),
        box,
    )
    if not row.has("candidates"):
        return pair
    if not prompt or not box:
        raise row.error("candidates need an expression and its box", "Add both.")
    listed = row.values["candidates"]
    if not isinstance(listed, list):
        numbers = row.numbers("candidates")
        listed = [numbers[at : at + 4] for at in range(0, len(numbers), 4)]
    rivals = tuple(other for x in listed if (other := _box(row, x)) != box)
    return replace(pair, targets=("true",), rivals=rivals, metric="exact")


def _usual_metric(row: Row, targets: list[str]) -> str:
    if targets and not row.has("target"):
        return "cider"
    rows = parse_table(targets[0]).rows if targets else []
    return "table" if len(rows) > 1 and min(map(len, rows[:2])) > 1 else "exact"


def _box(row: Row, value: object) -> Box:
    left, top, right, bottom = replace(row, values={"box": value}).numbers("box", 4)
    if left >= right or top >= bottom:
        raise row.error(f"the box {value} is empty", "Give left, top, right and bottom, in pixels.")
    return left, top, right, bottom


def _read_charts(folder: Path, images: _Images) -> Iterator[Pair]:
    """NAME.csv is the table of the image NAME. Folders inside are kinds of chart."""
    files = (file for file in visible_files(folder) if file.suffix.lower() in (".csv", ".tsv"))
    shared = images.by_stem()
    for parent, tables in groupby(sorted(files, key=lambda x: (x.parent, x)), lambda x: x.parent):
        found = ChainMap(_Images(parent).by_stem(), shared)
        kind = "/".join(part for part in parent.relative_to(folder).parts if part != "tables")
        for file in tables:
            if file.stem not in found:
                remedy = f"Put {file.stem}.png beside it. For a list of pairs, name the file."
                raise InputError("no image has this table's name", file, remedy=remedy)
            text = table_text(_read_csv_table(file))
            yield Pair(found[file.stem], (text,), "", kind, file.stem, "table")


def _read_csv_table(path: Path) -> Table:
    """The separator is the one that makes a rectangle. A lone cell above it is its title."""
    text, tables = read_text(path, max_bytes=_MAX_TABLE_BYTES), []
    text = re.sub(r"\Asep=.\n", "", text)  # Excel's hint
    for separator in _SEPARATORS:
        try:
            records = list(
                csv.reader(
                    io.StringIO(text, None), delimiter=separator, skipinitialspace=True, strict=True
                )
            )
        except csv.Error:
            continue
        rows = [[unescape_formula(" ".join(cell.split())) for cell in row] for row in records]
        rows, titles = [row for row in rows if any(row)], []
        while rows and not any(rows[0][1:]):
            titles.append(rows.pop(0)[0])
        if len(rows) > 1 and len({len(row) for row in rows}) == 1:
            title = " ".join(line for line in titles if not line.startswith("# "))
            columns = [column for column in zip(*rows, strict=True) if any(column)]
            tables.append(Table(columns, title or None).transposed())
    if not tables:
        remedy = "Write a header and rows that all have the same number of cells, two or more."
        raise InputError("not a table", path, remedy=remedy)
    return tables[-1]  # commas also stand in numbers and labels, so any other separator wins
