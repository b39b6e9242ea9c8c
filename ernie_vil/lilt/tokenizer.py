"""Any text model's tokenizer, applied to words that are already apart."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
import tokenizers

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_text, write_text
from ernie_vil.formats.checkpoint import read_options

FILE = "tokenizer.json"
PUBLISHED_FILES = (FILE, "tokenizer_config.json", "vocab.txt", "vocab.json", "merges.txt")
_REMEDY = "Save the text model's tokenizer there with Transformers' save_pretrained."


class Tokenizer:
    def __init__(self, inner: tokenizers.Tokenizer, source: Path) -> None:
        inner.no_padding()
        inner.no_truncation()
        inner.encode_special_tokens = True  # a page that says "[SEP]" means just that text
        self._inner, self.size = inner, inner.get_vocab_size()
        ends = inner.encode("").ids
        if len(ends) != 2:
            raise InputError(
                "the tokenizer marks no start and end of a text", source, None, _REMEDY
            )
        self.start, self.end = ends
        self.mask, self.unknown = self._id("<mask>", "[MASK]"), self._id("<unk>", "[UNK]")

    @classmethod
    def read(cls, folder: Path) -> "Tokenizer":
        try:
            return cls(_read_inner(folder), folder)
        except InputError:
            raise
        except Exception as error:  # the library raises nothing more specific
            raise InputError(f"damaged tokenizer ({error})", folder, remedy=_REMEDY) from None

    @cached_property
    def digest(self) -> str:
        tokens = [self._inner.id_to_token(number) for number in range(self.size)]
        return hashlib.sha256(json.dumps(tokens).encode()).hexdigest()

    def save(self, folder: Path) -> None:
        write_text(folder / FILE, self._inner.to_str())

    def encode(self, runs: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
        """Token ids, and each word's first token. The words of a run are written without spaces.

        Every run gets a token, and several words of a run may share one.
        """
        # The space is how byte-level vocabularies know that a word starts. The others drop it.
        texts = [" " + "".join(run) for run in runs]
        found = self._inner.encode(texts, is_pretokenized=True, add_special_tokens=False)
        tokens: list[list[tuple[int, int]]] = [[] for _ in runs]
        for token, run, (_, end) in zip(found.ids, found.word_ids, found.offsets, strict=True):
            tokens[run or 0].append((token, end))
        ids: list[int] = []
        first = []
        for words, own in zip(runs, tokens, strict=True):
            own = own or [(self.end if self.unknown is None else self.unknown, 0)]
            first.append(len(ids))
            place = 0
            for start in accumulate(map(len, words[:-1])):
                while place < len(own) - 1 and own[place][1] <= start + 1:
                    place += 1
                first.append(len(ids) + place)
            ids += [token for token, _ in own]
        return np.array(ids, np.int64), np.array(first, np.int64)

    def _id(self, *spellings: str) -> int | None:
        return next((n for n in map(self._inner.token_to_id, spellings) if n is not None), None)


def _read_inner(folder: Path) -> tokenizers.Tokenizer:
    if (folder / FILE).is_file():
        return tokenizers.Tokenizer.from_str(read_text(folder / FILE, max_bytes=1 << 28))
    if (folder / "vocab.txt").is_file():
        lower_case = read_options(folder / "tokenizer_config.json").get("do_lower_case", True)
        older = tokenizers.BertWordPieceTokenizer(str(folder / "vocab.txt"), lowercase=lower_case)
    elif (folder / "merges.txt").is_file():
        older = tokenizers.ByteLevelBPETokenizer(
            str(folder / "vocab.json"), str(folder / "merges.txt")
        )
        end, start = ((token, older.token_to_id(token)) for token in ("</s>", "<s>"))
        older.post_processor = tokenizers.processors.RobertaProcessing(end, start)
    else:
        raise InputError(f"has no {FILE}", folder, remedy=_REMEDY)
    return tokenizers.Tokenizer.from_str(older.to_str())
