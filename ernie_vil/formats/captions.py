"""Caption files of every supported layout, told apart by their content."""

import logging
import re
import zlib
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import read_json, read_lines
from ernie_vil.formats import img2dataset
from ernie_vil.formats.documents import document_rows, is_document
from ernie_vil.formats.filelist import read_filelist
from ernie_vil.formats.id_lists import coco_image
from ernie_vil.formats.splits import SplitFilter
from ernie_vil.formats.tables import (
    IMAGE_NAMES,
    Row,
    find_header,
    first_lines,
    read_table,
    split_literally,
    whole_id,
)

logger = logging.getLogger(__name__)

_REQUIRED = {
    "image": IMAGE_NAMES,
    "caption": ("captions", "text", "sentence", "sentences", "comment", "description", "raw"),
}
_OPTIONAL = {
    "sentence_id": ("sent_id", "caption_id"),
    "number": ("comment_number", "caption_number"),
    "split": (),
}
_HEADER_REMEDY = "Correct that, or begin the file with a header that names image and caption."
_KAGGLE_HEADER = re.compile(r"image_name\| comment_number\| comment\s*", re.IGNORECASE)
_KNOWN_HEADER = re.compile(rf"{_KAGGLE_HEADER.pattern}|caption\turl\s*", re.IGNORECASE)


class Caption(NamedTuple):
    image: str
    """The photo as the file names it: an id, a file name or a relative path."""
    sentence_id: str
    text: str
    line: int
    """For messages. In a JSON document or a folder of photos, the position, from 1."""


class _Layout(NamedTuple):
    """A layout of one caption a line."""

    shape: str
    pattern: re.Pattern[str]
    separator: str = "\t"


_TOKEN_FILE = _Layout(
    "file.jpg#number<TAB>caption",
    re.compile(r"(?P<id>(?P<image>[^\t]+)#\d+) *\t(?P<text>[^\t]*)\s*"),
)
_CONCEPTUAL = _Layout("caption<TAB>URL", re.compile(r"(?P<text>[^\t]*)\t *(?P<image>https?://.*)"))
_ORIGINAL = _Layout(
    "image_id<TAB>sentence_id<TAB>caption",
    re.compile(r"(?P<image>[^\t]+)\t *(?P<id>[^\t\d]*\d[^\t]*)\t(?P<text>[^\t]*)\s*"),
)
_PHOTO_AND_TEXT = _Layout(
    "file.jpg<TAB>caption",
    re.compile(r"(?P<image>[^\t]+\.[A-Za-z]{3,4}) *\t(?P<text>[^\t]*)\s*"),
)
# One row of the published file has spaces in place of its second bar.
_KAGGLE = _Layout(
    "file.jpg| number| caption",
    re.compile(r"(?P<image>[^|]+)\| *(?P<number>\d+)(?: *\|| +)(?P<text>.*)"),
    "|",
)


def read_captions(path: Path, split: str | None = None) -> Iterator[Caption]:
    """Stream a file's captions, each with a sentence id of its own.

    `split` picks from a file that labels its rows with splits, and is refused for any other.
    Captions without an id in the file are numbered from 0. Empty ones are skipped, and counted.
    """
    image_of_id: dict[str, str] = {}
    empty, count, wanted = [], 0, SplitFilter(split, path)
    for part in read_filelist(path) if is_filelist(path) else [path]:
        for image, sentence_id, text, line in _read_part(part, wanted):
            if not text:
                empty.append(image)
                continue
            if sentence_id:
                if image_of_id.get(sentence_id, image) != image:  # numbered within each photo
                    sentence_id = f"{image}#{sentence_id}"
                if sentence_id in image_of_id:
                    problem = f"the sentence id {sentence_id} of {image} is used twice"
                    raise InputError(problem, part, line, "Remove the row, or give it a new id.")
                image_of_id[sentence_id] = image
            if len(image_of_id) not in (0, count + 1):
                problem = "some rows have a sentence id and others have none"
                raise InputError(problem, part, line, "Give one in every row, or in none.")
            yield Caption(image, sentence_id or str(count), text, line)
            count += 1
    wanted.finish()
    if empty:
        logger.warning(f"{path}: skipped {len(empty):,} empty captions, of {list_some(empty)}")
    if not count:
        raise InputError("holds no captions", path, remedy="Check that this is the right file.")


def caption_files(path: Path) -> list[Path]:
    """Every file whose content decides what `read_captions` yields, for cache keys."""
    if is_filelist(path):
        return [path, *(file for part in read_filelist(path) for file in caption_files(part))]
    return img2dataset.caption_sources(path) if path.is_dir() else [path]


def is_filelist(path: Path) -> bool:
    return path.suffix.lower() == ".filelist"


def _read_part(path: Path, wanted: SplitFilter) -> Iterator[Caption]:
    """Captions as they stand: the text, and the sentence id, may be empty."""
    if path.is_dir() or path.suffix.lower() == ".tar":
        pairs = enumerate(img2dataset.read_pairs(path), 1)
        return (Caption(image, "", text, number) for number, (image, text) in pairs)
    lines = first_lines(path)
    if is_document(lines, "images", "annotations"):
        document = read_json(path)
        if "annotations" in document:
            return _read_coco(document, path)
        return _read_karpathy(document, path, wanted)
    if lines and _KAGGLE_HEADER.fullmatch(lines[0]):
        return _read_layout(path, _KAGGLE)
    if not any(find_header(line, _REQUIRED) for line in lines):
        for line in map(_unquoted, lines):
            for layout in (_TOKEN_FILE, _CONCEPTUAL, _ORIGINAL, _PHOTO_AND_TEXT):
                if layout.pattern.fullmatch(line) and not line.lstrip().startswith(("{", '"')):
                    is_conceptual = layout is _CONCEPTUAL
                    return _read_conceptual(path) if is_conceptual else _read_layout(path, layout)
        if lines and not lines[0].lstrip().startswith(("{", "[")):
            problem = (
                "no header with the columns image, caption, and no known layout of fields "
                f"separated by tabs; it begins {lines[0][:80]!r}"
            )
            raise InputError(problem, path, remedy=_HEADER_REMEDY)
    return _read_named_columns(path, wanted)


def _read_named_columns(path: Path, wanted: SplitFilter) -> Iterator[Caption]:
    for row in read_table(path, _REQUIRED, _OPTIONAL):
        if not wanted.keeps(row):
            continue
        image, sentence_id = row.id("image"), row.id("sentence_id", "")
        if not sentence_id and row.has("number"):
            sentence_id = f"{image}#{row.id('number')}"
        texts = row.texts("caption") or [""]
        for index, text in enumerate(texts):
            suffix = f"#{index}" if sentence_id and len(texts) > 1 else ""
            yield Caption(image, sentence_id + suffix, text, row.line)


def _read_layout(path: Path, layout: _Layout, *, warn: bool = True) -> Iterator[Caption]:
    started = False
    for number, line in read_lines(path):
        if not line.replace(layout.separator, "").strip() or _KNOWN_HEADER.fullmatch(line):
            continue
        if not (match := layout.pattern.fullmatch(_unquoted(line, layout.separator))):
            if started or "\t" in line.strip():  # a damaged row, or a header of unknown names
                problem = f"expected {layout.shape}, found {line[:80]!r}"
                raise InputError(problem, path, number, _HEADER_REMEDY)
            if warn:
                logger.warning(f"{path}:{number}: skipped as a title: {line[:80]!r}")
            continue
        started = True
        fields = match.groupdict()
        error = Row({}, path, number).error
        image = whole_id(fields["image"].strip(), error)
        sentence_id = f"{image}#{fields['number']}" if "number" in fields else fields.get("id", "")
        yield Caption(image, whole_id(sentence_id.strip(), error), fields["text"].strip(), number)


def _unquoted(line: str, separator: str = "\t") -> str:
    return separator.join(split_literally(line, separator))


def _read_conceptual(path: Path) -> Iterator[Caption]:
    """ViLBERT's features are keyed by the CRC32 of the URL, which some URLs share."""
    keys = array("Q")
    for caption in _read_layout(path, _CONCEPTUAL, warn=False):
        url = caption.image.encode()
        keys.append(zlib.crc32(url) << 32 | zlib.crc32(url[::-1]))
    ids = np.unique(np.asarray(keys)) >> np.uint64(32)
    shared = set(ids[1:][ids[1:] == ids[:-1]].tolist())
    if shared:
        logger.warning(
            f"{path}: skipped the captions of {len(shared):,} ids that stand for several URLs, "
            f"since their features could be either photo's: {list_some(sorted(shared))}"
        )
    for caption in _read_layout(path, _CONCEPTUAL):
        if (image_id := zlib.crc32(caption.image.encode())) not in shared:
            yield Caption(str(image_id), "", caption.text, caption.line)


def _read_coco(document: dict[str, object], path: Path) -> Iterator[Caption]:
    photos = document_rows(document, "images", path) if "images" in document else ()
    names = {photo.text("id"): coco_image(photo) for photo in photos}
    for row in document_rows(document, "annotations", path):
        if "caption" not in row.values:
            raise row.error("an annotation without a caption", "Give COCO's captions_*.json.")
        image_id = row.text("image_id")
        image = names.get(image_id, image_id)
        yield Caption(image, row.text("id", ""), row.text("caption", ""), row.line)


def _read_karpathy(
    document: dict[str, object], path: Path, wanted: SplitFilter
) -> Iterator[Caption]:
    for photo in document_rows(document, "images", path):
        if wanted.keeps(photo):
            image = photo.text("cocoid", "") or photo.text("filename")  # imgid is only a row index
            for sentence in document_rows(photo.values, "sentences", path):
                row = Row(sentence.values, path, photo.line, in_document=True)
                yield Caption(image, row.text("sentid", ""), row.text("raw", ""), photo.line)
