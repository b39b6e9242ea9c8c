"""What every tokeniser does, and BERT's WordPiece over a vocabulary file."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import tokenizers

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_lines

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
USUAL_POSITIONS = 512
"""Those of BERT, and so of every network but `tiny` and those on towers."""

T = TypeVar("T", bound="Tokenizer")


@dataclass(frozen=True)
class Pieces:
    """One text's word pieces, without [CLS] and [SEP]."""

    ids: list[int]
    spans: list[tuple[int, int]]
    """Characters [start, end) of each piece."""


class Tokenizer(ABC):
    """Text is only ever text: a caption that says "[SEP]" does not get that token."""

    size: int
    cls: int
    sep: int
    mask: int
    lower_case: bool
    positions = USUAL_POSITIONS
    """The most tokens that its network reads."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """Changes whenever a text would get other ids."""

    @property
    @abstractmethod
    def ordinary_ids(self) -> np.ndarray:
        """The pieces that may stand in for a masked one."""

    @abstractmethod
    def split(self, texts: Sequence[str]) -> list[Pieces]: ...

    @abstractmethod
    def ids(self, text: str) -> list[int]:
        """One text's pieces. It starts no threads, so data workers may call it."""

    @abstractmethod
    def piece(self, number: int) -> str:
        """A piece as its vocabulary writes it."""

    @abstractmethod
    def spell(self, ids: Sequence[int]) -> str:
        """The text of some pieces. It starts with a space unless the first ends another word."""

    def for_positions(self: T, positions: int) -> T:
        twin = copy.copy(self)
        twin.positions = positions
        return twin

    def limit(self, max_length: int) -> int:
        return min(max_length, self.positions)

    def frame(self, ids: Sequence[int] | np.ndarray, max_length: int) -> np.ndarray:
        """`[CLS] ids [SEP]`, cut to `max_length` or to the network's positions, keeping [SEP]."""
        kept = ids[: self.limit(max_length) - 2]
        return np.concatenate([[self.cls], kept, [self.sep]]).astype(np.int64)

    def encode(self, text: str, max_length: int) -> np.ndarray:
        return self.frame(self.ids(text), max_length)


class WordPiece(Tokenizer):
    def __init__(self, vocabulary: dict[str, int], *, lower_case: bool = True) -> None:
        self.vocabulary, self.lower_case = vocabulary, lower_case
        self.size = max(vocabulary.values()) + 1
        self.pad, self.unknown, self.cls, self.sep, self.mask = map(
            vocabulary.__getitem__, SPECIAL_TOKENS
        )

    @classmethod
    def read(cls, path: Path, *, lower_case: bool = True) -> "WordPiece":
        """One token a line, or `token<TAB>id`."""
        vocabulary = _read_vocabulary(path)
        if missing := [token for token in SPECIAL_TOKENS if token not in vocabulary]:
            remedy = "Give a BERT WordPiece vocabulary, such as the vocab.txt of a release."
            raise InputError(f"the vocabulary lacks {', '.join(missing)}", path, remedy=remedy)
        return cls(vocabulary, lower_case=lower_case)

    def as_text(self) -> str:
        """The vocabulary file."""
        rows = sorted(self.vocabulary.items(), key=lambda row: row[1])
        if [number for _, number in rows] == list(range(len(rows))):
            return "".join(f"{token}\n" for token, _ in rows)
        return "".join(f"{token}\t{number}\n" for token, number in rows)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.lower_case}\n{self.as_text()}".encode()).hexdigest()

    @cached_property
    def tokens(self) -> dict[int, str]:
        return {number: token for token, number in self.vocabulary.items()}

    @cached_property
    def ordinary_ids(self) -> np.ndarray:
        """Every id but the bracketed ones, such as [SEP] and [unused7]."""
        tokens = sorted(self.tokens.items())
        return np.array([number for number, t in tokens if len(t) < 3 or t[0] + t[-1] != "[]"])

    def split(self, texts: Sequence[str]) -> list[Pieces]:
        encodings = self._wordpiece.encode_batch(list(texts), add_special_tokens=False)
        return [Pieces(encoding.ids, encoding.offsets) for encoding in encodings]

    def ids(self, text: str) -> list[int]:
        return self._wordpiece.encode(text, add_special_tokens=False).ids

    def piece(self, number: int) -> str:
        return self.tokens[number]

    def spell(self, ids: Sequence[int]) -> str:
        return "".join(f" {self.tokens[number]}" for number in ids).replace(" ##", "")

    @cached_property
    def _wordpiece(self) -> tokenizers.Tokenizer:
        model = tokenizers.models.WordPiece(self.vocabulary, unk_token="[UNK]")
        wordpiece = tokenizers.Tokenizer(model)
        wordpiece.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=self.lower_case)
        wordpiece.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        return wordpiece


def _read_vocabulary(path: Path) -> dict[str, int]:
    """Whatever would shift or share ids is refused: the model would read other words."""
    rows = [(line, text) for line, text in read_lines(path) if text.strip(" \t")]
    numbered = any("\t" in text.strip(" \t") for _, text in rows)
    remedy = "Write one token a line, or token<TAB>id, with no title or header."
    tokens: dict[int, str] = {}
    for line, text in rows:
        token, _, number = (part.strip(" \t") for part in text.partition("\t"))
        if " " in token or not token or (numbered and not number.isdecimal()):
            expected = "a token and its id" if numbered else "one token"
            raise InputError(f"expected {expected}, found {text[:80]!r}", path, line, remedy)
        if not numbered and line != len(tokens) + 1:
            raise InputError("a blank line would shift the ids", path, line - 1, "Remove it.")
        if (token_id := int(number) if numbered else line - 1) in tokens:
            problem = f"{token} has the same id as {tokens[token_id]}"
            raise InputError(problem, path, line, "Give each token its own id.")
        tokens[token_id] = token
    return {token: token_id for token_id, token in tokens.items()}
