"""Pages from any file or folder: JSON, a PDF's own text, or a scan through OCR."""

import functools
import io
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ernie_vil.core import runtime
from ernie_vil.core.errors import InputError
from ernie_vil.core.extras import import_extra
from ernie_vil.core.files import require_file
from ernie_vil.formats.photos import SUFFIXES, Photo, read_photo, upright, visible_files
from ernie_vil.lilt.formats.forms import DATASET_INFO, read_forms, report_unknown_sizes
from ernie_vil.lilt.formats.pages import Page, split_line
from ernie_vil.lilt.formats.tesseract import is_word_table

logger = logging.getLogger(__name__)

_ANNOTATIONS = (".json", ".jsonl")
_RIGHTWARDS = ("L", "EN", "AN", "CS")
_RENDERED_SIDE = 2000  # the most that the OCR reads
_INK_SHARE = 0.65  # of the height of the OCR's box around a line
_WITHOUT_EXTRA = "Or give words and boxes as JSON."

Words = list[tuple[str, list[float]]]


class Sheet(NamedTuple):
    page: Page
    picture: Callable[[], Photo | None]
    """What the page looks like, if that is known. Call it before asking for the next sheet."""


def read_pages(paths: Iterable[Path], *, repair: bool = False) -> list[Page]:
    """All pages of these files and folders. One in a subfolder has that for its default label."""
    pages = []
    for path in paths:
        for file in page_files(path):
            folders = file.relative_to(path).parts[:-1] if path.is_dir() else ()
            for page, _ in read_sheets(file, repair=repair):
                unlabelled = page.label is None and folders
                pages.append(replace(page, label=folders[0]) if unlabelled else page)
    report_unknown_sizes(pages)
    return pages


def page_files(path: Path) -> list[Path]:
    """A file itself, or a folder's JSON files, or else Tesseract's tables, or PDFs and scans."""
    if not path.is_dir():
        return [require_file(path)]
    files = visible_files(path)
    for suffixes in (_ANNOTATIONS, (".tsv",), (".pdf", *SUFFIXES)):
        if found := [file for file in files if file.suffix.lower() in suffixes and _is_page(file)]:
            _report_unread(files, found, path)
            return found
    raise InputError("holds no pages", path, remedy="Give JSON files, PDFs or scans.")


def _is_page(file: Path) -> bool:
    return is_word_table(file) if file.suffix.lower() == ".tsv" else file.name != DATASET_INFO


def read_sheets(path: Path, *, repair: bool = False) -> Iterator[Sheet]:
    suffix = path.suffix.lower()
    if suffix == ".pdf":
        yield from _pdf_sheets(require_file(path))
    elif suffix in SUFFIXES:
        for number, photo in enumerate(_frames(path), 1):
            name = str(path) if number == 1 else f"{path}#{number}"
            page = recognise(photo, (photo.width, photo.height), name)
            yield Sheet(page, functools.partial(lambda photo: photo, photo))
    else:
        for page in read_forms(path, repair=repair):
            yield Sheet(page, functools.partial(_scan_of, page))


def recognise(photo: Photo, size: tuple[float, float], name: str) -> Page:
    """Read a scan. Boxes come in the units of `size`, and each line of text is a segment."""
    import_extra("rapidocr", "ocr", name, _WITHOUT_EXTRA)
    result = _ocr()(np.ascontiguousarray(photo.pixels[:, :, ::-1]))  # it takes BGR
    scale = np.divide(size, photo.pixels.shape[1::-1])
    texts = getattr(result, "txts", None) or ()  # a blank page gives another type of result
    lines = (_words_along(text, result.boxes[n] * scale) for n, text in enumerate(texts))
    return _page_of(lines, size, name, segments=True)


def _words_along(text: str, corners: np.ndarray) -> Words:
    """Words follow the line's slant, and lose its margin, which reaches into the next line."""
    top_left, top_right, bottom_right, bottom_left = corners
    height, length = np.linalg.norm(corners[[3, 1]] - top_left, axis=1).tolist()
    if height > 1.5 * length:  # the OCR reads such a line downwards
        return split_line(text, [*corners.min(0), *corners.max(0)])
    start, end = (top_left + bottom_left) / 2, (top_right + bottom_right) / 2
    half = _INK_SHARE * height / 2
    words = split_line(text, [start[0], 0, end[0], 0])
    for _, box in words:
        middle = float(np.interp((box[0] + box[2]) / 2, *np.transpose([start, end])))
        box[1::2] = middle - half, middle + half
    return words


def _frames(path: Path) -> Iterator[Photo]:
    """A fax or a scanner's TIFF holds many pages."""
    yield read_photo(path)
    with path.open("rb") as file:
        if file.read(2) not in (b"II", b"MM"):
            return
    with Image.open(path) as image:
        with _refusing_damage(path):
            count = getattr(image, "n_frames", 1)
        for number in range(1, count):
            with _refusing_damage(path):
                image.seek(number)
                photo = upright(image, None)
            yield photo


def _report_unread(files: list[Path], found: list[Path], folder: Path) -> None:
    stems = {file.stem for file in found}
    others = [f for f in files if f.suffix.lower() in (".pdf", *SUFFIXES) and f.stem not in stems]
    if others:
        message = (
            "warning: %s holds files of words, so %d PDFs and scans in it are not read as pages."
        )
        logger.warning(message, folder, len(others))


def _scan_of(page: Page) -> Photo | None:
    return read_photo(page.scan, shrink_to=_RENDERED_SIDE) if page.scan else None


def _pdf_sheets(path: Path) -> Iterator[Sheet]:
    """Boxes are in points, from the top left corner of the page as a viewer shows it."""
    pdfplumber = import_extra("pdfplumber", "pdf", path, _WITHOUT_EXTRA)
    logging.getLogger("pdfminer").setLevel(logging.ERROR)
    with _refusing_damage(path):
        document = pdfplumber.open(io.BytesIO(content := _flattened(path)))
    with document:
        with _refusing_damage(path):
            sheets = document.pages
        for sheet in sheets:
            name = f"{path}#{sheet.page_number}"
            picture = functools.partial(_render, sheet, content, path)
            with _refusing_damage(path):
                left, top, right, bottom = _shown_part(sheet)
                words = [
                    (w["text"], [w["x0"] - left, w["top"] - top, w["x1"] - left, w["bottom"] - top])
                    for w in _pdf_words(sheet, pdfplumber.utils)
                ]
                pictured = sum(one["width"] * one["height"] for one in sheet.images)
            size = right - left, bottom - top
            # A scanner's stamp or page number does not make a scan a page of text.
            scanned = pictured > size[0] * size[1] / 2 and len(words) < 20
            # A font may not say which characters its glyphs are, and text may be mere outlines.
            unnamed = 2 * sum("(cid:" in word for word, _ in words) > len(words)
            if scanned or unnamed or (not words and (pictured or sheet.curves)):
                yield Sheet(recognise(picture(), size, name), picture)
            else:
                yield Sheet(
                    _page_of(starmap(split_line, words), size, name, segments=False), picture
                )
            sheet.close()


def _pdf_words(sheet: Any, utils: Any) -> list[dict[str, Any]]:
    """Without the underscores of a line to write on, which would mingle with what is on it."""
    marks = "".join(char["text"][:1] or " " for char in sheet.chars)
    rules = {at for rule in re.finditer("_{3,}", marks) for at in range(*rule.span())}
    chars = [char for at, char in enumerate(sheet.chars) if at not in rules]
    lines = utils.cluster_objects(chars, "top", 1)  # a whole page's time grows with the square
    single = {id(char) for line in lines for char in utils.dedupe_chars(line)}
    chars = [char for char in chars if id(char) in single]
    words = utils.extract_words(chars, x_tolerance_ratio=0.15, return_chars=True)
    for word in words:
        if any(unicodedata.bidirectional(x) in ("R", "AL") for x in word["text"]):
            word["text"] = _as_read([char["text"] for char in word["chars"]])
    return words


def _as_read(glyphs: list[str]) -> str:
    """A right-to-left word from its glyphs as they lie. Numbers and Latin run rightwards."""
    runs = groupby(glyphs, lambda x: unicodedata.bidirectional(x[:1] or " ") in _RIGHTWARDS)
    parts = ["".join(run if rightwards else list(run)[::-1]) for rightwards, run in runs]
    return unicodedata.normalize("NFKC", "".join(parts[::-1]))  # Arabic's joined forms


def _flattened(path: Path) -> bytes:
    """What was typed into a form's fields is kept apart from the page's text. This joins them."""
    pdfium = import_extra("pypdfium2", "pdf", path)
    with pdfium.PdfDocument(path) as document:
        document.init_forms()
        changed = False
        for page in document:
            if pdfium.raw.FPDFPage_GetAnnotCount(page):
                page.set_mediabox(*page.get_bbox())  # flattening forgets an inherited size
                pdfium.raw.FPDFPage_Flatten(page, pdfium.raw.FLAT_NORMALDISPLAY)
                changed = True
            page.close()
        if not changed:
            return path.read_bytes()
        document.save(content := io.BytesIO())
    return content.getvalue()


def _shown_part(sheet: Any) -> tuple[float, float, float, float]:
    """The crop box in the frame of the words, which pdfplumber gets wrong on a turned page."""
    (x0, x1), (y0, y1) = np.sort(np.reshape(sheet.page_obj.mediabox, (2, 2)), axis=0).T
    (a0, a1), (b0, b1) = np.sort(np.reshape(sheet.page_obj.cropbox, (2, 2)), axis=0).T
    margins = np.roll(np.maximum([a0 - x0, y1 - b1, x1 - a1, b0 - y0], 0), sheet.rotation // 90)
    left, top, right, bottom = (np.add(sheet.mediabox, margins * [1, 1, -1, -1])).tolist()
    return left, top, right, bottom


def _render(sheet: Any, content: bytes, path: Path) -> Photo:
    with (
        _refusing_damage(path),
        import_extra("pypdfium2", "pdf", path).PdfDocument(content) as document,
    ):
        page = document[sheet.page_number - 1]
        image = page.render(scale=_RENDERED_SIDE / max(page.get_size())).to_pil().convert("RGB")
    return Photo(np.asarray(image), *image.size)


def _page_of(
    lines: Iterable[Words], size: tuple[float, float], name: str, *, segments: bool
) -> Page:
    """What lies wholly off the page cannot be seen, and is left out."""
    words, boxes, numbers = [], [], []
    for number, line in enumerate(lines):
        for word, box in line:
            if min(box[2:]) > 0 and box[0] < size[0] and box[1] < size[1]:
                words.append(word)
                boxes.append(box)
                numbers.append(number)
    inside = np.reshape(boxes, (-1, 4)).round(2).clip(0, size * 2)
    return Page.of(words, inside, size, name=name, segments=numbers if segments else None)


@functools.cache
def _ocr() -> Any:
    from rapidocr import RapidOCR

    threads = {"EngineConfig.onnxruntime.intra_op_num_threads": runtime.thread_count()}
    # Its check for upside-down lines turns some upright ones over, and they come out as noise.
    return RapidOCR(params={"Global.log_level": "error", "Global.use_cls": False, **threads})


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the parsers fail with many types of their own
        remedy = "Remove its password if it has one, or save it again from a viewer."
        raise InputError(f"cannot read its pages ({error!r:.120})", path, remedy=remedy) from None
