"""A trained parser as one file: weights, word pieces and the names that it can give."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, require_file
from ernie_vil.scene_graph.lemmas import verb_stems

BUNDLED = Path(__file__).with_name("parser.safetensors")
FORMAT_VERSION = 2

NOTHING, AS_WRITTEN = "", "="
"""The first two of `Lexicon.verbs` and `Lexicon.links`."""


@dataclass(frozen=True)
class Lexicon:
    pieces: list[str]
    verbs: list[str]
    """Verbs that a relation's name may have in place of the caption's: "in a hat" is "wear"."""
    links: list[str]
    """The same for prepositions: "atop" is "on top of"."""
    lemmas: dict[str, str]
    """Verb forms seen in training, with their base forms."""
    objects: dict[str, str]
    """Phrases that are renamed: "cell phone" is "cellphone"."""
    attributes: dict[str, str]
    """The same for attributes: "two" is "2"."""
    spellings: dict[str, str] = field(default_factory=dict)
    """Misspellings, with the words that were meant: "chiar" is "chair"."""

    @cached_property
    def piece_rows(self) -> dict[str, int]:
        return {piece: row for row, piece in enumerate(self.pieces)}

    def lemma(self, verb: str) -> str:
        if verb in self.lemmas:
            return self.lemmas[verb]
        stems = verb_stems(verb)
        return next((stem for stem in stems if stem in self.piece_rows), stems[0])


@dataclass(frozen=True)
class ParserModel:
    lexicon: Lexicon
    table: np.ndarray
    """A vector for each word piece."""
    weights: dict[str, np.ndarray]
    version: int = FORMAT_VERSION
    """Version 1 reads several sentences at once, and has no `Reading.marks`."""

    def save(self, path: Path) -> None:
        """Write the table as int8 with a scale for each row, and the rest as float16."""
        scales = np.abs(self.table).max(1, keepdims=True) / 127
        arrays = {name: weight.astype(np.float16) for name, weight in self.weights.items()}
        arrays |= {"table": np.rint(self.table / scales).astype(np.int8), "scales": scales}
        header = json.dumps({"version": self.version, "lexicon": asdict(self.lexicon)})
        with atomic_path(path) as partial:
            partial.write_bytes(safetensors.numpy.save(arrays, {"parser": header}))

    @classmethod
    def load(cls, path: Path) -> "ParserModel":
        try:
            with safetensors.safe_open(require_file(path), "np") as file:
                header = json.loads((file.metadata() or {})["parser"])
                arrays = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, KeyError):
            remedy = "Give a parser.safetensors that tools/train_parser.py wrote."
            raise InputError("not a scene-graph parser, or damaged", path, remedy=remedy) from None
        if header["version"] > FORMAT_VERSION:
            problem = f"parser format {header['version']} is newer than this program's"
            raise InputError(problem, path, remedy="Upgrade ernie-vil.")
        table = arrays.pop("table") * arrays.pop("scales")
        if header["version"] == 1:  # it does not see letter case
            arrays["case"] = np.zeros((3, table.shape[1]), np.float32)
        return cls(Lexicon(**header["lexicon"]), table, arrays, header["version"])
