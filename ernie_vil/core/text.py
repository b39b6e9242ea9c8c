"""Bytes to text and lines. Every reader of text files goes through here."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ernie_vil.core.errors import InputError

# What Excel and Notepad save. With more choices, a lone "é" is taken for another alphabet.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
)
_FIRST_SPECIAL_LINE = re.compile(rb"[\x00-\x7f]*[^\r\n]*")
_SAVE_AS_CSV = "Save the sheet as CSV, and give that file."
_NOT_TEXT = {
    ".xlsx": ("an Excel workbook", _SAVE_AS_CSV),
    ".xlsm": ("an Excel workbook", _SAVE_AS_CSV),
    ".xlsb": ("an Excel workbook", _SAVE_AS_CSV),
    ".xls": ("an Excel workbook", _SAVE_AS_CSV),
    ".ods": ("an OpenDocument workbook", _SAVE_AS_CSV),
    ".numbers": ("a Numbers workbook", _SAVE_AS_CSV),
    ".parquet": ("a Parquet file", "Give a text file here."),
    ".arrow": ("an Arrow file", "Save it as Parquet, CSV or JSONL."),
    ".feather": ("an Arrow file", "Save it as Parquet, CSV or JSONL."),
}


def decode_text(content: bytes, path: str | Path) -> str:
    """A small file's bytes as text with LF line endings. `path` is for messages."""
    return b"".join(as_utf8([content], path)).decode().replace("\r\n", "\n")


def as_utf8(blocks: Iterable[bytes], path: str | Path) -> Iterator[bytes]:
    """The same text in UTF-8 without a BOM. If its first line ends with CR, all CRs become LF."""
    ends_with_cr: bool | None = None
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for block in _recoded(blocks, path):
        if ends_with_cr is None and (b"\r" in block or b"\n" in block):
            ends_with_cr = b"\r" in block.partition(b"\n")[0].rstrip(b"\r")
        yield newlines.decode(block.decode()).encode() if ends_with_cr else block
    yield newlines.decode("", final=True).encode()


def split_lines(blocks: Iterable[bytes], path: Path, max_bytes: int) -> Iterator[bytes]:
    """Each line with its ending."""
    pieces: list[bytes] = []
    number = size = 0
    for block in blocks:
        lines = io.BytesIO(block).readlines()
        unfinished = lines.pop() if block and not block.endswith(b"\n") else b""
        if lines:
            lines[0] = b"".join([*pieces, lines[0]])
            pieces, size, number = [], 0, number + len(lines)
            yield from lines
        pieces.append(unfinished)
        size += len(unfinished)
        if size > max_bytes:
            problem = f"a row is longer than the limit of {max_bytes:,} bytes"
            raise InputError(problem, path, number + 1, "Check that this is the right file.")
    if size:
        yield b"".join(pieces)


def _recoded(blocks: Iterable[bytes], path: str | Path) -> Iterator[bytes]:
    """ASCII is the same in all encodings, so the first block with anything else decides."""
    decoder = None
    line = 1
    try:
        for block in blocks:
            if decoder is None and (not block.isascii() or b"\0" in block):
                decoder = _decoder_for(block, path)
            text = decoder.decode(block).encode() if decoder else block
            line += text.count(b"\n")
            yield text
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        problem = "holds a damaged character, or mixes two encodings"
        raise InputError(problem, path, line, "Save the file as UTF-8.") from None


def _decoder_for(block: bytes, path: str | Path) -> codecs.IncrementalDecoder:
    import chardet

    # Shown a damaged byte further on, it would take a whole UTF-8 file for Windows-1252.
    sample = _FIRST_SPECIAL_LINE.match(block)[0]  # type: ignore[index]
    found = chardet.detect(
        sample, max_bytes=len(sample), include_encodings=_ENCODINGS, no_match_encoding=None
    )
    if found["encoding"]:
        return codecs.getincrementaldecoder(found["encoding"])()
    usual = f"of the type {found['mime_type']}", "Unpack it, or save it as text in UTF-8."
    kind, remedy = _NOT_TEXT.get(Path(path).suffix.lower(), usual)
    raise InputError(f"is {kind}, and not text", path, remedy=remedy)
