"""One word a line and a blank line after each sentence: CoNLL-U, or CoNLL's plain columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.core.files import read_lines, require_file, write_text

CONLLU = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_FORM, _HEAD, _BLANK = CONLLU.index("form"), CONLLU.index("head"), "_"
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a range over several words, or an empty node
_WORD_NAMES = ("word", "words", "token", "tokens", "form", "text")
_TAG_NAMES = (
    "tag",
    "tags",
    "label",
    "labels",
    "ner",
    "ner_tag",
    "ner_tags",
    "entity",
    "upos",
    "pos",
)
_SENTENCE_NAMES = ("sentence_id", "sent_id", "sentence #", "sentence")

_Line = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Sentence:
    words: tuple[str, ...]
    tags: tuple[str, ...] | None = None
    heads: tuple[int, ...] | None = None
    """For each word, its head's number from 1, or 0 for the root."""
    lines: tuple[int, ...] = ()
    """Where each word stands in its file."""


def read_sentences(path: Path, column: str | None = None, *, trees: bool = False) -> list[Sentence]:
    """Tags come from a column of CoNLL-U (`upos`), or one numbered from 1 (the last).

    With `trees`, they are the relations of a CoNLL-U file, and heads are read too. A file without
    tags gives sentences without them.
    """
    lines = list(read_lines(path))
    if _is_conllu(path, lines):
        blocks, word = list(_conllu_blocks(lines, path)), _FORM
        place: int | None = _conllu_place("deprel" if trees else column, path)
    elif trees:
        remedy = "Parsing needs ten tab-separated columns, as in Universal Dependencies."
        raise InputError("not a CoNLL-U file", path, remedy=remedy)
    else:
        blocks = _column_blocks(lines, path)
        names = [name.lower() for name in blocks[0][0][1]] if blocks else []
        word, place = _column_places(blocks[0], column, path) if blocks else (0, None)
        blocks = [block for block in blocks if block]
        key = next((names.index(name) for name in _SENTENCE_NAMES if name in names), None)
        if key is not None and set(names) & set(_WORD_NAMES) and set(names) & set(_TAG_NAMES):
            blocks = [list(run) for x in blocks for _, run in groupby(x, lambda row: row[1][key])]
    if not blocks:
        raise InputError("holds no sentences", path, remedy="Write one word a line.")
    if place is not None and all(row[place] == _BLANK for block in blocks for _, row in block):
        place = None
    return [
        Sentence(
            tuple(row[word] for _, row in block),
            None if place is None else tuple(row[place] for _, row in block),
            _heads(block, path) if trees and place is not None else None,
            tuple(number for number, _ in block),
        )
        for block in blocks
    ]


def write_sentences(
    source: Path, out: Path, sentences: Sequence[Sentence], column: str | None = None
) -> None:
    """A copy of `source` with these tags and heads: in their CoNLL-U columns, or in a new last."""
    numbered = list(read_lines(require_file(source)))
    lines = dict(numbered)
    separator = None if _is_conllu(source, numbered) else _separator(numbered)
    if separator:  # a header gets the new column too
        first = _column_blocks(numbered, source)[0][0][0]
        if first != sentences[0].lines[0]:
            lines[first] = lines[first].rstrip() + separator + "predicted"
    for sentence in sentences:
        for word, (number, tag) in enumerate(zip(sentence.lines, sentence.tags or (), strict=True)):
            if separator:
                cell = '"{}"'.format(tag.replace('"', '""')) if separator in ",;" else tag
                lines[number] = lines[number].rstrip() + separator + cell
                continue
            row = lines[number].split("\t")
            row[_conllu_place("deprel" if sentence.heads else column, source)] = tag
            if sentence.heads:
                row[_HEAD], row[CONLLU.index("deps")] = str(sentence.heads[word]), _BLANK
            lines[number] = "\t".join(row)
    write_text(out, "".join(f"{line}\n" for line in lines.values()))


def _is_conllu(path: Path, lines: Sequence[tuple[int, str]]) -> bool:
    first = next((text for _, text in lines if text.strip() and not text.startswith("#")), "")
    numbered = re.match(r"[01]([-.]\d+)?\s", first) and len(first.split()) >= len(CONLLU)
    return ".conllu" in map(str.lower, path.suffixes) or bool(numbered)


def _blocks(lines: Sequence[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    runs = groupby(lines, key=lambda line: bool(line[1].strip()))
    return (list(run) for filled, run in runs if filled)


def _conllu_blocks(lines: Sequence[tuple[int, str]], path: Path) -> Iterator[list[_Line]]:
    for block in _blocks(lines):
        rows: list[_Line] = []
        for number, text in block:
            if text.startswith("#"):
                continue
            row = [cell.strip(" ") for cell in text.rstrip().split("\t")]
            if len(row) != len(CONLLU) or not all(row):
                problem = f"expected 10 tab-separated fields, found {sum(map(bool, row))}"
                raise InputError(problem, path, number, "Use tabs, and write _ in an empty field.")
            if _NOT_A_WORD.fullmatch(row[0]):
                continue
            if row[0] != str(len(rows) + 1):
                remedy = (
                    "Number words from 1, with a blank line after each sentence and none in it."
                )
                raise InputError(
                    f"expected word {len(rows) + 1}, found {row[0]}", path, number, remedy
                )
            rows.append((number, row))
        if rows:
            yield rows


def _conllu_place(column: str | None, path: Path) -> int:
    name = (column or "upos").lower()
    if name in map(str, range(1, len(CONLLU) + 1)):
        return int(name) - 1
    if name not in CONLLU:
        raise InputError(f"CoNLL-U has no column {column}", path, remedy=suggest(name, CONLLU[2:]))
    return CONLLU.index(name)


def _heads(block: list[_Line], path: Path) -> tuple[int, ...]:
    others = {str(head): head for head in range(len(block) + 1)}
    for number, row in block:
        if row[_HEAD] not in others or row[_HEAD] == row[0]:
            remedy = f"Write the number of another word, up to {len(block)}, or 0 for the root."
            raise InputError(f"word {row[0]} has the head {row[_HEAD]}", path, number, remedy)
    return tuple(others[row[_HEAD]] for _, row in block)


def _separator(lines: Sequence[tuple[int, str]]) -> str:
    """The one that nearly all lines have. Commas and semicolons come from a spreadsheet."""
    texts = [text.strip(" \t") for _, text in lines if text.strip() and text[0] not in "#-"]
    counts = {mark: sum(mark in text for text in texts) for mark in "\t ;,"}
    for mark in ";,":  # typed with a space after it
        if texts and all(f"{mark} " in text for text in texts):
            return mark
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] > len(texts) else "\t"


def _column_blocks(lines: Sequence[tuple[int, str]], path: Path) -> list[list[_Line]]:
    separator = _separator(lines)
    filled = [(number, text if text.strip(separator) else "") for number, text in lines]
    texts = [text for _, text in filled if text.strip()]
    quoted = separator in ",;" or all(text[0] == text[-1] == '"' for text in texts)
    blocks = [
        [
            (number, _fields(text, separator, quoted))
            for number, text in block
            if not text.startswith("-DOCSTART-")
        ]
        for block in _blocks(filled)
    ]
    widths = Counter(len(row) for block in blocks for _, row in block if row[0][:1] != "#")
    width = max(widths, key=widths.__getitem__, default=1)
    for block in blocks:
        while block and _is_comment(block[0][1], width):
            del block[0]
        for number, row in block:
            if len(row) != width:
                problem = f"expected {width} fields like the other lines, found {len(row)}"
                remedy = "Write one word a line with its tags, separated by tabs or spaces."
                raise InputError(problem, path, number, remedy)
    return [block for block in blocks if block]


def _fields(text: str, separator: str, quoted: bool) -> list[str]:
    # No word is as long as the limit at which the csv module gives up.
    fits = quoted and len(text) < csv.field_size_limit() and "\r" not in text and "\0" not in text
    cells = next(csv.reader([text], delimiter=separator)) if fits else text.split(separator)
    return [cell for given in cells if (cell := given.strip(" \t"))] or [""]


def _is_comment(row: list[str], width: int) -> bool:
    """`#` and `#tag` are also words."""
    described = row[0].startswith("# ") or (row[0] == "#" and ("=" in row or row[1:2] == ["id"]))
    return described or (row[0].startswith("#") and len(row) != width)


def _column_places(first: list[_Line], column: str | None, path: Path) -> tuple[int, int | None]:
    """Of the words and the tags. A header that names them is taken out of the first sentence."""
    names, numbers = [name.lower() for name in first[0][1]], range(len(first[0][1]))
    word = next((names.index(name) for name in _WORD_NAMES if name in names), None)
    tag = next((names.index(name) for name in _TAG_NAMES if name in names), None)
    places = {str(place + 1): place for place in numbers}
    if word is not None and tag is not None:
        places |= dict(zip(names, numbers, strict=True))
        del first[0]
    else:
        word, tag = 0, numbers[-1] or None
    if column is None or tag is None:
        return word, tag
    if places.get(column.lower(), word) == word:
        remedy = f"This is not CoNLL-U, so give the column's number, from 2 to {len(names)}."
        raise InputError(f"has no tags in column {column}", path, remedy=remedy)
    return word, places[column.lower()]
