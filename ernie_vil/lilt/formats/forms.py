"""Pages as words and boxes: plain or tagged JSON, FUNSD, XFUND, PaddleOCR and Tesseract."""

import functools
import logging
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import parse_json, read_json, read_lines
from ernie_vil.formats.photos import read_photo
from ernie_vil.formats.tags import plain_tag, spans_of
from ernie_vil.lilt.formats.pages import Mention, Page, corners_of, split_line
from ernie_vil.lilt.formats.tesseract import is_word_table, read_word_table

logger = logging.getLogger(__name__)

MAX_BYTES = 1 << 30
_SCAN_ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".PNG", ".JPG", ".TIF")
_NO_ENTITY = ("", "o", "other", "others", "ignore", "none")
_PADDLEOCR_ROW = re.compile(r"([^\t\[{][^\t]*)\t+\s*(\[.*)")
_BOX_KEYS, _TEXT_KEYS = ("box", "bbox", "points"), ("text", "transcription")
_TAG_KEYS = ("ner_tags", "tags", "labels", "word_labels", "ner_tag", "tag", "label")
DATASET_INFO = "dataset_info.json"
_SHAPE = 'Write a page as {"width": W, "height": H, "words": [{"text": T, "box": [x0,y0,x1,y1]}]}.'


@dataclass(frozen=True)
class _Record:
    """A page as the file has it."""

    values: Any
    name: str
    picture: str | None = None
    """The file name of its scan."""


def read_forms(path: Path, *, repair: bool = False) -> Iterator[Page]:
    """The pages of one file, whose content tells its layout."""
    empty = True
    for record in _records(path):
        empty = False
        yield _page(record, path, repair)
    if empty:
        raise InputError("holds no pages", path, remedy=_SHAPE)


def page_from_json(values: Any, name: str, *, repair: bool = False) -> Page:
    return _page(_Record(values, name), None, repair)


def report_unknown_sizes(pages: Iterable[Page]) -> None:
    if names := [page.name for page in pages if not page.size_is_known]:
        message = "No page size or scan was found for %s, so the extent of the boxes is used."
        logger.warning(f"warning: {message}", list_some(names, 2))


def _records(path: Path) -> Iterator[_Record]:
    rows = ((number, text) for number, text in read_lines(path) if text.strip())
    head = [row for _, row in zip(range(2), rows, strict=False)]
    if not head:
        return
    if _PADDLEOCR_ROW.match(head[0][1].strip()):
        for number, text in chain(head, rows):
            if not (row := _PADDLEOCR_ROW.match(text.strip())):
                remedy = "Write each row as the picture's name, a tab and a JSON list."
                raise InputError("not a row of a PaddleOCR label file", path, number, remedy)
            fields = parse_json(row[2], path, number)
            yield _Record({"form": fields}, f"{path}:{number}", row[1].strip())
    elif head[0][1].lstrip()[0] not in "[{" and is_word_table(path):
        pages = list(read_word_table(path))
        yield from _document_records(pages[0] if len(pages) == 1 else pages, path)
    elif len(head) == 2 and all(text.strip()[0] + text.strip()[-1] == "{}" for _, text in head):
        for number, text in chain(head, rows):
            yield _Record(parse_json(text, path, number), f"{path}:{number}")
    else:
        yield from _document_records(read_json(path, max_bytes=MAX_BYTES), path)


def _document_records(document: Any, path: Path) -> Iterator[_Record]:
    pages = document
    if isinstance(document, dict):
        pages = _get(document, "documents", "pages")
    elif isinstance(document, list) and document and _get(document[0], *_BOX_KEYS) is not None:
        document, pages = {"words": document}, None
    if isinstance(pages, list):
        yield from (_Record(page, f"{path}#{number}") for number, page in enumerate(pages, 1))
    else:
        yield _Record(document, str(path))


def _page(record: _Record, path: Path | None, repair: bool) -> Page:
    values, name = record.values, record.name
    size, scan = _size(values), _find_scan(path, record) if path else None
    if size is None and scan:
        size = read_photo(scan, shrink_to=1)[1:]
    if isinstance(fields := _get(values, "form", "document"), list):
        page = _form(fields, size, name, repair)
    elif isinstance(words := _get(values, "words", "tokens"), list):
        page = _plain(words, _get(values, "boxes", "bboxes"), size, name, repair)
        if (tags := _tags(values, words, name, path)) is not None:
            page = _tagged(page, tags)
    else:
        raise InputError('has no list "words" or "form"', name, remedy=_SHAPE)
    label = _get(values, "label")
    label = None if label is None or isinstance(label, list) else str(label).strip()
    return replace(page, label=label, scan=scan)


def _find_scan(path: Path, record: _Record) -> Path | None:
    """By the name in the file, or else by the file's own, where FUNSD and PaddleOCR keep them."""
    named = record.picture or _get(_get(record.values, "img"), "fname")
    if isinstance(named, str):
        names = [named, Path(named).name]
    else:
        names = [path.stem + ending for ending in _SCAN_ENDINGS if record.name == str(path)]
    folders = (path.parent / folder for folder in (".", "image", "images", "../images"))
    found = (folder / name for folder in folders for name in names)
    return next((file for file in found if os.path.isfile(file)), None)


def _size(values: Any) -> Any:
    for holder in (values, _get(values, "img")):
        if (size := (_get(holder, "width"), _get(holder, "height"))) != (None, None):
            return size
    return _get(values, "size")


def _plain(words: list[Any], boxes: Any, size: Any, name: str, repair: bool) -> Page:
    if isinstance(boxes, list):
        return Page.of([_text(word) for word in words], boxes, size, name=name, repair=repair)
    if not all(isinstance(word, dict) for word in words):
        raise InputError("its words have no boxes", name, remedy=_SHAPE)
    names = [_get(word, "segment") for word in words]
    numbers: dict[str, int] = {}
    segments = None if None in names else [numbers.setdefault(str(n), len(numbers)) for n in names]
    texts = [_text(_get(word, *_TEXT_KEYS)) for word in words]
    boxes = [_get(word, *_BOX_KEYS) for word in words]
    return Page.of(texts, boxes, size, name=name, segments=segments, repair=repair)


def _tags(values: Any, words: list[Any], name: str, path: Path | None) -> list[str] | None:
    """A tag for each word, from a list beside the words or from the words' own objects."""
    lists = (_get(values, key) for key in _TAG_KEYS)
    tags = next((found for found in lists if isinstance(found, list)), None)
    if tags is None:
        tags = [_get(word, *_TAG_KEYS) for word in words]
        if all(tag is None for tag in tags):
            return None
    if len(tags) != len(words):
        problem = f"has {len(words):,} words but {len(tags):,} tags"
        raise InputError(problem, name, remedy="Give one for each word.")
    if not tags or not all(str(tag).isdecimal() for tag in tags):
        return [str(tag or "").strip() for tag in tags]
    names = _get(values, "tag_names", "label_names") or (path and _published_tag_names(path))
    if not isinstance(names, list):  # each data set numbers its tags in its own way
        _report_unnamed_tags(path or name)
        return None
    if (largest := max(map(int, tags))) >= len(names):
        problem = f"has the tag {largest}, and names for only {len(names)} tags"
        raise InputError(problem, name, remedy="Name every tag, from 0.")
    return [str(names[int(tag)]) for tag in tags]


def _published_tag_names(path: Path) -> Any:
    """Where Hugging Face's Datasets keeps them."""
    if not (info := path.with_name(DATASET_INFO)).is_file():
        return None
    column = _get(_get(read_json(info), "features"), *_TAG_KEYS)
    return _get(_get(column, "feature"), "names")


@functools.lru_cache(maxsize=1)  # once for a file of many pages
def _report_unnamed_tags(source: Path | str) -> None:
    logger.warning(
        f"warning: {source}: its tags are numbers without names, so it counts as not annotated. "
        f'Write tags such as "B-ANSWER", add "tag_names", or put {DATASET_INFO} beside it.'
    )


def _tagged(page: Page, tags: list[str]) -> Page:
    """Without empty words, as in FUNSD's layout."""
    kept = [number for number, word in enumerate(page.words) if word]
    plain = [plain_tag(tags[number]) for number in kept]
    spans = [span for span in spans_of(plain) if span.kind not in _NO_ENTITY]
    return replace(
        page,
        words=tuple(page.words[number] for number in kept),
        boxes=page.boxes[kept],
        segments=page.segments and tuple(page.segments[number] for number in kept),
        entities=tuple(Mention(kind, tuple(range(start, end))) for kind, start, end in spans),
    )


def _form(fields: list[Any], size: Any, name: str, repair: bool) -> Page:
    """Each field is a segment and, unless its label says otherwise, an entity."""
    words: list[tuple[Any, Any]] = []
    segments: list[int] = []
    entities: list[Mention] = []
    entity_of: dict[str, int | None] = {}
    for number, field in enumerate(fields):
        own = _words_of(field, f"field {number + 1}", name)
        kind = str(_get(field, "label", "key_cls") or "").strip().lower()
        is_entity = bool(own) and kind not in _NO_ENTITY
        if (key := str(_get(field, "id"))) in entity_of and key != "None":
            raise InputError(f"two fields have the id {key}", name, remedy="Give each its own id.")
        entity_of[key] = len(entities) if is_entity else None
        if is_entity:
            entities.append(Mention(kind, tuple(range(len(words), len(words) + len(own)))))
        words += own
        segments += [number] * len(own)
    texts, boxes = [text for text, _ in words], [box for _, box in words]
    page = Page.of(texts, boxes, size, name=name, segments=segments, repair=repair)
    if fields and all(_get(field, "label", "key_cls") is None for field in fields):
        return page
    return replace(page, entities=tuple(entities), links=_links(fields, entity_of, name))


def _words_of(field: Any, owner: str, name: str) -> list[tuple[Any, Any]]:
    """Without FUNSD's empty words, as its published scores are."""
    words, text = _get(field, "words"), _text(_get(field, *_TEXT_KEYS))
    if isinstance(words, list) and words:
        found = [(_text(_get(word, *_TEXT_KEYS)), _get(word, *_BOX_KEYS)) for word in words]
        return [(word, box) for word, box in found if word != ""]
    if not isinstance(text, str):
        raise InputError(f"{owner} has no text", name, remedy='Give it "text" or "words".')
    return list(split_line(text, corners_of(_get(field, *_BOX_KEYS), owner, name)))


def _links(
    fields: list[Any], entity_of: dict[str, int | None], name: str
) -> tuple[tuple[int, int], ...]:
    links = set()
    for number, field in enumerate(fields, 1):
        given = _get(field, "linking") or []
        for link in given if isinstance(given, list) else [given]:
            ids = [str(end) for end in link] if isinstance(link, list) else []
            if len(ids) != 2 or not all(end in entity_of for end in ids):
                remedy = "Write each link as the ids of two fields of that page."
                raise InputError(f"field {number} has the link {link!r:.60}", name, remedy=remedy)
            first, second = (entity_of[end] for end in ids)
            if first is not None and second is not None:
                links.add((first, second))
    return tuple(sorted(links))


def _get(values: Any, *keys: str) -> Any:
    """The value of the first of these keys that an object has, in any letter case."""
    if not isinstance(values, dict):
        return None
    if keys[0] in values:
        return values[keys[0]]
    lowered = {str(key).strip().lower(): value for key, value in values.items()}
    return next((lowered[key] for key in keys if key in lowered), None)


def _text(word: Any) -> Any:
    return str(word).strip() if type(word) in (str, int, float) else word
