"""Lists of images, and the ids by which annotation files name photos and questions."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import read_lines
from ernie_vil.formats.delimited import find_header
from ernie_vil.formats.tables import IMAGE_NAMES, Row, first_lines, read_table

_COLUMNS = {"image": (*IMAGE_NAMES, "id")}
_MORE_COLUMNS = re.compile(r'\t|"[,;|]|\.(jpe?g|png|webp)[,;|]|^\d+[,;|](?!.*\.\w{3,4}$)', re.I)


def read_ids(path: Path) -> list[str]:
    """The distinct images of a file, in order: one a line, or a table's `image` column."""
    lines = first_lines(path)
    if any(line.startswith("{") or find_header(line, _COLUMNS) for line in lines):
        ids = [row.id("image") for row in read_table(path, _COLUMNS)]
    else:
        rows = (Row({"image": text.strip(' \t,;"')}, path, n) for n, text in read_lines(path))
        ids = [_only_name(row) for row in rows if row.text("image", "")]
    if not ids:
        raise InputError("lists no images", path, remedy="Write one image id or file name a line.")
    return list(dict.fromkeys(ids))


def _only_name(row: Row) -> str:
    """A table taken for names would match no photo, and so leave none out of training."""
    if _MORE_COLUMNS.search(name := row.id("image")):
        remedy = "Write one name a line, or begin the file with a header that names image."
        raise row.error(f"expected one image, found {name[:80]!r}", remedy)
    return name


def coco_image(photo: Row) -> str:
    """How to name an entry of a COCO file's `images`.

    COCO's own photos go by their number, which matches both published features and file names.
    In other data sets of this format the number says nothing about the file.
    """
    image_id, file_name = photo.text("id"), photo.text("file_name", "")
    is_coco = re.fullmatch(rf"(COCO_\w+_)?{re.escape(image_id.zfill(12))}\.jpg", file_name)
    return image_id if is_coco or not file_name else file_name


def as_stored_id(text: str) -> int | str:
    """Official files have integer ids. Any other id, such as `007`, stays text."""
    return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text


def require_same_ids(
    found: Iterable[Hashable], expected: Iterable[Hashable], what: str, path: Path
) -> None:
    """Check that the results in `path` cover a split exactly, as evaluation servers do."""
    counts, wanted = Counter(found), dict.fromkeys(expected)
    faults = {
        "missing": [key for key in wanted if key not in counts],
        "not in the split": [key for key in counts if key not in wanted],
        "repeated": [key for key, count in counts.items() if count > 1],
    }
    problems = [f"{len(ids):,} {fault} ({list_some(ids)})" for fault, ids in faults.items() if ids]
    if problems:
        remedy = f"Results must hold each of the split's {len(wanted):,} {what} once."
        raise InputError(f"{what}: {'; '.join(problems)}", path, remedy=remedy)
