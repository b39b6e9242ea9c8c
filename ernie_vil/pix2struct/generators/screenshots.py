"""Pix2Struct's main task: a part of a page is outlined and half masked, and the target is its HTML.

The HTML keeps only nesting, visible text and images: `<<Prices> <img_src=logo img_alt=Our shop>>`.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from random import Random
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from PIL import Image, ImageDraw

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import file_digest
from ernie_vil.pix2struct.generators.browser import Browser, open_browser
from ernie_vil.pix2struct.generators.writing import Draw, Example, split_sources

logger = logging.getLogger(__name__)
MASKED_SHARE = 0.5
MASK_COLOUR, OUTLINE_COLOUR = (128, 128, 128), (255, 0, 0)
_LONGEST_SPAN = 5
_TRIES = 20

Box = Sequence[float]


class Subtree(NamedTuple):
    html: str
    words: list[list[Box]]
    """For each word its box, or several if a line breaks inside it."""
    images: list[Box]


class Screenshots:
    def __init__(
        self,
        folder: Path,
        *,
        size: tuple[int, int] = (1024, 1024),
        characters: int = 300,
        hold_out: bool = True,
        chromium: str | None = None,
        sandbox: bool = True,
    ) -> None:
        if not folder.is_dir():
            raise InputError("no such folder", folder, remedy="Give a folder of saved pages.")
        pages = {
            file_digest(path): path.relative_to(folder).as_posix()
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in (".html", ".htm", ".xhtml") and path.is_file()
        }
        splits = split_sources([*pages], f".html pages in {folder}", hold_out=hold_out)
        self._pages = {split: [pages[key] for key in keys] for split, keys in splits.items()}
        self._folder, self._size, self._characters = folder, size, characters
        self._chromium, self._sandbox = chromium, sandbox

    def examples(self, split: str, draws: Iterable[Draw]) -> Iterator[Example]:
        pages, passed_over = self._pages[split], set[str]()
        with open_browser(
            self._folder, self._size, program=self._chromium, sandbox=self._sandbox
        ) as browser:
            # Page by page, since loading takes longer than looking.
            for draw in sorted(draws, key=lambda draw: draw.in_turn(pages)):
                yield self._example(browser, pages, draw, passed_over)
        if passed_over:
            logger.warning("Passed over views without text of %s.", list_some(sorted(passed_over)))

    def _example(
        self, browser: Browser, pages: list[str], draw: Draw, passed_over: set[str]
    ) -> Example:
        tried = [draw.in_turn(pages), *draw.choices(pages, k=_TRIES)]
        for name in tried:
            image, tree = browser.look(name, draw.random()) or (None, None)
            if image and (subtree := largest_subtree(tree, self._characters)):
                _mark(image, subtree, draw)
                return Example(image, subtree.html, "screenshot")
            passed_over.add(name)
        raise InputError(
            f"no text that fits {self._characters} characters shows in {list_some(set(tried))}",
            self._folder,
            remedy="Scripts do not run: save such pages from a browser. Or raise --characters.",
        )


def largest_subtree(tree: Any, characters: int) -> Subtree | None:
    """The longest that has text and fits. Of a text that is too long, the first lines count."""
    fitting: list[Subtree] = []

    def visit(node: Any) -> Subtree:
        if isinstance(node, list):
            parts = [visit(child) for child in node]
            whole = Subtree(
                f"<{' '.join(part.html for part in parts)}>",
                [word for part in parts for word in part.words],
                [box for part in parts for box in part.images],
            )
        elif "image" in node:
            whole = Subtree(_image_html(node["image"], node["alt"]), [], [node["box"]])
        else:
            whole = _text(node["words"])
            if len(whole.html) > characters:
                fitting.append(_first_lines(node["words"], characters))
        if len(whole.html) <= characters:
            fitting.append(whole)
        return whole

    if tree:
        visit(tree)
    return max((one for one in fitting if one.words), key=lambda one: len(one.html), default=None)


def _text(words: Sequence[dict[str, Any]]) -> Subtree:
    text = "".join(word["text"] for word in words).strip()
    return Subtree(f"<{_escaped(text)}>", [word["boxes"] for word in words], [])


def _first_lines(words: Sequence[dict[str, Any]], characters: int) -> Subtree:
    kept = _text([])
    for end in range(1, len(words)):
        if words[end]["boxes"][0][1] > words[end - 1]["boxes"][-1][1]:
            if len((longer := _text(words[:end])).html) > characters:
                break
            kept = longer
    return kept


def _image_html(address: str, alt: str) -> str:
    url = urlsplit(address)
    name = "" if url.scheme == "data" else PurePosixPath(unquote(url.path)).stem
    fields = {"img_src": name, "img_alt": " ".join(alt.split())}
    return f"<{' '.join(f'{key}={_escaped(text)}' for key, text in fields.items() if text)}>"


def _escaped(text: str) -> str:
    return text.replace("<", "&lt;").replace(">", "&gt;")


def _mark(image: Image.Image, subtree: Subtree, draw: Random) -> None:
    pen, count = ImageDraw.Draw(image), len(subtree.words)
    wanted, masked = int(MASKED_SHARE * count), set[int]()
    while len(masked) < wanted:
        start, length = draw.randrange(count), draw.randint(1, _LONGEST_SPAN)
        masked.update(range(start, min(count, start + min(length, wanted - len(masked)))))
    for index in masked:
        for box in subtree.words[index]:
            pen.rectangle(box, MASK_COLOUR)
        # One bar for a span, or the gaps would give away the words' lengths.
        if index + 1 in masked:
            before, after = subtree.words[index][-1], subtree.words[index + 1][0]
            if before[1] == after[1] and 0 < after[0] - before[2] < before[3] - before[1]:
                pen.rectangle((before[2], before[1], after[0], before[3]), MASK_COLOUR)
    boxes = [*subtree.images, *(box for word in subtree.words for box in word)]
    left, top, right, bottom = zip(*boxes, strict=True)
    outline = (min(left) - 3, min(top) - 2, max(right) + 3, max(bottom) + 2)
    pen.rectangle(outline, outline=OUTLINE_COLOUR, width=2)
