"""The text tower's tokeniser, framed as the joint part reads text."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json, require_file
from ernie_vil.data.array_cache import key_of
from ernie_vil.data.tokenizer import Pieces, Tokenizer

# Gemma's SentencePiece file opens ten times as quickly as the same vocabulary in JSON.
SENTENCEPIECE, JSON, SETTINGS = "tokenizer.model", "tokenizer.json", "tokenizer_config.json"
_REMEDY = "Save the tokeniser beside the weights, with Transformers' save_pretrained."


class TowerTokenizer(Tokenizer):
    """[SEP] is the tower's end token. It has no [CLS] or [MASK], so those follow its last row.

    `words` are the pieces that a model predicts, which are far fewer than the tower's.
    """

    lower_case = True

    def __init__(self, folder: Path, rows: int, digest: str, words: Sequence[int] = ()) -> None:
        self.folder, self._digest = folder, digest
        self.cls, self.mask, self.size = rows, rows + 1, rows + 2
        self._words = np.array(words, np.int64)
        settings = read_json(require_file(folder / SETTINGS, _REMEDY), max_bytes=16 << 20)
        try:
            is_quick = (folder / SENTENCEPIECE).is_file()
            self._pieces: Any = _SentencePiece(folder) if is_quick else _Json(folder, settings)
            tokens = (settings[f"{name}_token"] for name in ("pad", "eos"))
            names = [token["content"] if isinstance(token, dict) else token for token in tokens]
            numbers: list[Any] = list(map(self._pieces.number, names))
            self.pad, self.sep = map(int, numbers)
        except InputError:
            raise
        except Exception as error:  # `tokenizers` raises the base class
            raise InputError(
                f"cannot read the tokeniser ({error})", folder, None, _REMEDY
            ) from None

    def predicting(self, words: Sequence[int]) -> "TowerTokenizer":
        twin = copy.copy(self)
        twin._words = np.array(words, np.int64)
        return twin

    @cached_property
    def digest(self) -> str:
        return key_of("tower", self._digest)

    @property
    def ordinary_ids(self) -> np.ndarray:
        return self._words

    def split(self, texts: Sequence[str]) -> list[Pieces]:
        return [self._pieces.split(text.lower()) for text in texts]

    def ids(self, text: str) -> list[int]:
        return self._pieces.split(text.lower()).ids

    def piece(self, number: int) -> str:
        names = {self.cls: "[CLS]", self.mask: "[MASK]", self.sep: "[SEP]"}
        return names.get(number) or self._pieces.piece(number)

    def spell(self, ids: Sequence[int]) -> str:
        return "".join(
            " [MASK]" if number == self.mask else self.piece(number).replace("▁", " ")
            for number in ids
        )


class _SentencePiece:
    def __init__(self, folder: Path) -> None:
        import sentencepiece

        self._model: Any = sentencepiece.SentencePieceProcessor(str(folder / SENTENCEPIECE))
        self.number, self.piece = self._model.piece_to_id, self._model.id_to_piece

    def split(self, text: str) -> Pieces:
        found = self._model.encode(text, out_type="offset_mapping")
        return Pieces(found["ids"], found["offsets"])


class _Json:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        import tokenizers
        from tokenizers import normalizers

        self._model = tokenizers.Tokenizer.from_file(str(require_file(folder / JSON, _REMEDY)))
        if settings.get("tokenizer_class") == "SiglipTokenizer":
            # SigLIP 1 was trained with no punctuation, and its JSON file lets these three through.
            removal = normalizers.Replace(tokenizers.Regex("[<>/]"), "")
            self._model.normalizer = normalizers.Sequence([removal, self._model.normalizer])
        self._model.no_padding()
        self._model.no_truncation()
        self._model.encode_special_tokens = True
        self.number, self.piece = self._model.token_to_id, self._model.id_to_token

    def split(self, text: str) -> Pieces:
        found = self._model.encode(text, add_special_tokens=False)
        return Pieces(found.ids, found.offsets)
