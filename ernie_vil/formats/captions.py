"""Caption files of every supported layout, told apart by their content."""

import logging
import re
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import read_json, read_lines
from ernie_vil.formats import img2dataset
from ernie_vil.formats.cells import plain_text, whole_id
from ernie_vil.formats.columns import Columns, Repeated, has_columns, match_columns
from ernie_vil.formats.delimited import find_header, split_literally
from ernie_vil.formats.documents import document_rows, is_document
from ernie_vil.formats.filelist import read_filelist
from ernie_vil.formats.id_lists import coco_image
from ernie_vil.formats.parquet import is_parquet
from ernie_vil.formats.splits import SplitFilter
from ernie_vil.formats.tables import IMAGE_NAMES, MAX_CHARACTERS, Row, first_lines, read_table

logger = logging.getLogger(__name__)

CAPTION_NAMES = Repeated(
    (
        *("captions", "text", "sentence", "sentences", "comment", "description", "raw"),
        *("caption_str", "alt_text", "alt", "txt", "title"),
    )
)
"""Other names of the column `caption`."""

_REQUIRED: Columns = {"image": (*IMAGE_NAMES, "key"), "caption": CAPTION_NAMES}
_BY_URL: Columns = {"url": ("image_url", "img_url", "photo_url"), "caption": CAPTION_NAMES}
_OPTIONAL = {
    "sentence_id": ("sent_id", "caption_id"),
    "number": ("comment_number", "caption_number"),
    "split": (),
    "status": (),
    "error_message": (),
}
_HEADER_REMEDY = "Correct that, or begin the file with a header that names image and caption."
_LIKE_A_CAPTION = re.compile(r"caption(?![\s_-]*(id|num|len|count|score|tok))", re.IGNORECASE)
_KAGGLE_HEADER = re.compile(r"image_name\| comment_number\| comment\s*", re.IGNORECASE)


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
_URL_FIRST = _Layout(
    "URL<TAB>caption", re.compile(r" *(?P<image>https?://[^\t]*)\t(?P<text>[^\t]*)\s*")
)
# A second field with a space, or with a file's ending, is no sentence id.
_ORIGINAL = _Layout(
    "image_id<TAB>sentence_id<TAB>caption",
    re.compile(
        r"(?P<image>[^\t]+)\t *(?![^\t]*\.[A-Za-z]{3,4} *\t)(?P<id>[^\s\d]*\d\S*) *\t"
        r"(?P<text>[^\t]*)\s*"
    ),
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
    Captions without an id in the file are numbered from 0. Empty ones are skipped and endless ones
    cut, each with a count.
    """
    image_of_id: dict[str, str] = {}
    empty, cut, count, wanted = [], [], 0, SplitFilter(split, path)
    for part in read_filelist(path) if is_filelist(path) else [path]:
        for image, sentence_id, text, line in _read_part(part, wanted):
            if not (text := plain_text(text)):
                empty.append(image)
                continue
            if len(text) > MAX_CHARACTERS:
                text = text[:MAX_CHARACTERS]
                cut.append(image)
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
    if cut:
        limit = f"{MAX_CHARACTERS:,} characters"
        logger.warning(f"{path}: cut {len(cut):,} captions at {limit}, of {list_some(cut)}")
    if not count:
        raise InputError("holds no captions", path, remedy="Check that this is the right file.")


def caption_table(path: Path) -> Iterator[Row] | None:
    """Every row, whole, of a table of captions with `image` or `url`. None for other layouts."""
    if path.is_dir() or is_filelist(path) or path.suffix.lower() == ".tar":
        return None
    lines = first_lines(path)
    if _special_reader(path, lines, SplitFilter(None, path)):
        return None
    if names := _column_names(lines, _REQUIRED):
        _report_unread_columns(names, path)
        return read_table(path, _REQUIRED, whole=True)
    if names := _column_names(lines, _BY_URL):
        _report_unread_columns(names, path)
        read = partial(read_table, path, _BY_URL, literal_tabs=True)
        return _with_image_ids(read(), partial(read, whole=True), path)
    if (layout := _layout_of(lines)) and layout in (_CONCEPTUAL, _URL_FIRST):
        every = _url_rows(path, layout, warn=False)
        return _with_image_ids(every, partial(_url_rows, path, layout), path)
    return None


def caption_files(path: Path) -> list[Path]:
    """Every file whose content decides what `read_captions` yields, for cache keys."""
    if is_filelist(path):
        return [path, *(file for part in read_filelist(path) for file in caption_files(part))]
    return img2dataset.caption_sources(path) if path.is_dir() else [path]


def has_known_layout(path: Path) -> bool:
    """Whether a text file's lines name photos too, and so are not just captions."""
    first = first_lines(path)[:1]
    return bool(_layout_of(first) or _column_names(first, _REQUIRED))


def is_filelist(path: Path) -> bool:
    return path.suffix.lower() == ".filelist"


def _read_part(path: Path, wanted: SplitFilter) -> Iterator[Caption]:
    """Captions as they stand: the text, and the sentence id, may be empty."""
    if path.is_dir() or path.suffix.lower() == ".tar":
        pairs = enumerate(img2dataset.read_pairs(path), 1)
        return (Caption(image, "", text, number) for number, (image, text) in pairs)
    lines = first_lines(path)
    if captions := _special_reader(path, lines, wanted):
        return captions
    if names := _column_names(lines, _REQUIRED):
        _report_unread_columns(names, path)
        return _read_named_columns(path, _REQUIRED, wanted)
    if names := _column_names(lines, _BY_URL):
        _report_unread_columns(names, path)
        read = partial(_read_named_columns, path, _BY_URL)
        return _named_by_checksum(read(SplitFilter(None, path)), partial(read, wanted), path)
    if layout := _layout_of(lines):
        if layout not in (_CONCEPTUAL, _URL_FIRST):
            return _read_layout(path, layout)
        every = _read_layout(path, layout, warn=False)
        return _named_by_checksum(every, partial(_read_layout, path, layout), path)
    if lines and not lines[0].lstrip().startswith(("{", "[")) and not is_parquet(path):
        problem = (
            "no header with the columns image, caption, and no known layout of fields "
            f"separated by tabs; it begins {lines[0][:80]!r}"
        )
        raise InputError(problem, path, remedy=_HEADER_REMEDY)
    return _read_named_columns(path, _REQUIRED, wanted)


def _special_reader(path: Path, lines: list[str], wanted: SplitFilter) -> Iterator[Caption] | None:
    """For the published layouts that could be taken for a plain table."""
    if is_document(lines, "images", "annotations"):
        document = read_json(path)
        if _is_official(document, "annotations", "image_id"):
            return _read_coco(document, path)
        if _is_official(document, "images", "sentences"):
            return _read_karpathy(document, path, wanted)
    if lines and _KAGGLE_HEADER.fullmatch(lines[0]):
        return _read_layout(path, _KAGGLE)
    return None


def _is_official(document: dict[str, Any], key: str, mark: str) -> bool:
    """Whether the list under `key` is COCO's or Karpathy's, and not a plain table."""
    if not isinstance(records := document.get(key), list):
        return False
    first = records[0] if records else {}
    if not isinstance(first, dict):
        return False
    return mark in first or not has_columns(list(first), _REQUIRED)


def _column_names(lines: list[str], required: Columns) -> list[str]:
    """The header, or the keys of the first JSON records, if they have the required columns."""
    if lines and re.match(r"\s*(\{|\[\s*(\{|$))", lines[0]):
        start = "".join(line[:MAX_CHARACTERS] for line in lines)
        keys = list(dict.fromkeys(re.findall(r'"([\w -]+)"\s*:', start)))
        return keys if has_columns(keys, required) else []
    return next((found[1] for line in lines if (found := find_header(line, required))), [])


def _report_unread_columns(names: list[str], path: Path) -> None:
    """Such a column may hold more captions, but also false or translated ones."""
    read = match_columns(names, {"caption": CAPTION_NAMES})["caption"]
    others = [name for place, name in enumerate(names) if place not in read]
    if unread := [name for name in others if _LIKE_A_CAPTION.search(name)]:
        logger.warning(
            f"{path}: captions come from {list_some(names[place] for place in read)}, and not from "
            f"{list_some(unread)}. To read several columns, name them caption, caption2 and so on."
        )


def _layout_of(lines: list[str]) -> _Layout | None:
    """By the first line that fits one. A column of scores or sizes is no caption."""
    for line in map(_unquoted, lines):
        for layout in (_TOKEN_FILE, _CONCEPTUAL, _URL_FIRST, _ORIGINAL, _PHOTO_AND_TEXT):
            match = not line.lstrip().startswith(("{", '"')) and layout.pattern.fullmatch(line)
            if match and any(map(str.isalpha, match["text"])):
                return layout
    return None


def _read_named_columns(path: Path, required: Columns, wanted: SplitFilter) -> Iterator[Caption]:
    name = next(iter(required))
    # Conceptual Captions is given a header for img2dataset, but no quoting.
    for row in read_table(path, required, _OPTIONAL, literal_tabs=required is _BY_URL):
        if _download_failed(row) or not wanted.keeps(row):
            continue
        image, sentence_id = row.id(name), row.id("sentence_id", "")
        if not sentence_id and row.has("number"):
            sentence_id = f"{image}#{row.id('number')}"
        yield from _captions_in(row, image, sentence_id)


def _download_failed(row: Row) -> bool:
    """img2dataset's Parquet files also list the photos that it could not fetch."""
    return "error_message" in row.values and row.text("status", "").startswith("failed_to_")


def _captions_in(row: Row, image: str, sentence_id: str) -> Iterator[Caption]:
    texts = row.texts("caption") or [""]
    for index, text in enumerate(texts):
        suffix = f"#{index}" if sentence_id and len(texts) > 1 else ""
        yield Caption(image, sentence_id + suffix, text, row.line)


def _read_layout(path: Path, layout: _Layout, *, warn: bool = True) -> Iterator[Caption]:
    started = False
    for number, line in read_lines(path):
        if not line.replace(layout.separator, "").strip() or _KAGGLE_HEADER.fullmatch(line):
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
        text = fields["text"].strip()
        row = Row({"caption": text}, path, number)
        image = whole_id(fields["image"].strip(), row.error)
        sentence_id = f"{image}#{fields['number']}" if "number" in fields else fields.get("id", "")
        sentence_id = whole_id(sentence_id.strip(), row.error)
        if layout is _PHOTO_AND_TEXT:
            yield from _captions_in(row, image, sentence_id)
        else:  # a published layout, where a caption in brackets is no list
            yield Caption(image, sentence_id, text, number)


def _unquoted(line: str, separator: str = "\t") -> str:
    return separator.join(split_literally(line, separator))


def _named_by_checksum(
    every: Iterator[Caption], read_again: Callable[[], Iterator[Caption]], path: Path
) -> Iterator[Caption]:
    id_of = _url_ids((caption.image for caption in every), path)
    for caption in read_again():
        if image_id := id_of(caption.image):
            yield caption._replace(image=image_id)


def _with_image_ids(
    every: Iterator[Row], read_again: Callable[[], Iterator[Row]], path: Path
) -> Iterator[Row]:
    id_of = _url_ids((row.id("url", "") for row in every), path)
    for row in read_again():
        row.values["image"] = (url := row.id("url", "")) and id_of(url)
        yield row


def _url_rows(path: Path, layout: _Layout, *, warn: bool = True) -> Iterator[Row]:
    for url, _, text, line in _read_layout(path, layout, warn=warn):
        whole = ("url", "caption"), (url, text)
        yield Row({"url": url, "caption": [text]}, path, line, whole=whole)


def _url_ids(urls: Iterable[str], path: Path) -> Callable[[str], str]:
    """ViLBERT's features are keyed by the CRC32 of the URL. URLs that share one get an empty id."""
    keys = array("Q")
    for url in map(str.encode, urls):
        keys.append(zlib.crc32(url) << 32 | zlib.crc32(url[::-1]))
    ids = np.unique(np.asarray(keys)) >> np.uint64(32)
    shared = set(ids[1:][ids[1:] == ids[:-1]].tolist())
    if shared:
        logger.warning(
            f"{path}: skipped the captions of {len(shared):,} ids that stand for several URLs, "
            f"since their features could be either photo's: {list_some(sorted(shared))}"
        )
    return lambda url: "" if (checksum := zlib.crc32(url.encode())) in shared else str(checksum)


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
