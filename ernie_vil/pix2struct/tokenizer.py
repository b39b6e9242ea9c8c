"""Text to ids and back, with nothing lost: what the vocabulary lacks is spelled in bytes."""

from collections.abc import Sequence
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import require_file

START, END = 0, 1
PIECES = "spiece.model"
_FIRST_BYTE = 2


class ByteTokenizer:
    """One id for each byte of UTF-8, for small models that start from nothing."""

    size = _FIRST_BYTE + 256

    def encode(self, text: str) -> list[int]:
        return [_FIRST_BYTE + byte for byte in text.encode(errors="replace")]

    def decode(self, ids: Sequence[int]) -> str:
        return bytes(i - _FIRST_BYTE for i in ids if i >= _FIRST_BYTE).decode(errors="replace")


class PieceTokenizer:
    """`spiece.model`. The `tokenizer.json` beside it turns line breaks into the unknown id."""

    def __init__(self, path: Path) -> None:
        remedy = f"Copy {PIECES} there from the checkpoint that the model started from."
        self.content = require_file(path, remedy).read_bytes()
        self._pieces = SentencePieceProcessor()
        try:
            self._pieces.LoadFromSerializedProto(self.content)
        except RuntimeError:
            raise InputError("not a SentencePiece model", path, remedy=remedy) from None
        self.size: int = self._pieces.vocab_size()
        has_bytes = self._pieces.is_byte(self._pieces.piece_to_id("<0x0A>"))
        if (self._pieces.pad_id(), self._pieces.eos_id()) != (START, END) or not has_bytes:
            remedy = "Train it with pad_id=0, eos_id=1 and byte_fallback=True."
            raise InputError("not a vocabulary of Pix2Struct's kind", path, remedy=remedy)

    def encode(self, text: str) -> list[int]:
        return self._pieces.encode(text.encode(errors="replace"))

    def decode(self, ids: Sequence[int]) -> str:
        # A checkpoint may have spare rows beyond its vocabulary.
        return self._pieces.decode([i for i in ids if i < self.size])


Tokenizer = ByteTokenizer | PieceTokenizer
