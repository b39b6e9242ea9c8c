"""VCR's official rows, and the words that stand for their object references."""

import random
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.formats.tables import Row, read_table

CHOICES = 4
NAMES = (
    *("Alex", "Avery", "Casey", "Charlie", "Dakota", "Drew", "Frankie", "Jackie", "Jamie"),
    *("Jessie", "Jordan", "Kendall", "Kerry", "Morgan", "Pat", "Quinn", "Riley", "Robin", "Sam"),
    "Taylor",
)
"""Gender-neutral first names, for people."""

Sentence = tuple[str | tuple[int, ...], ...]
"""Words, and groups of indices into the question's objects."""

_KEY_OFFSETS = {"train": 0, "val": 1_000_000, "test": 2_000_000}
_REQUIRED = dict.fromkeys(
    ("annot_id", "img_id", "objects", "question", "answer_choices", "rationale_choices"), ()
)
_OPTIONAL = dict.fromkeys(("img_fn", "metadata_fn", "answer_label", "rationale_label"), ())
_REMEDY = "Keep the rows as VCR publishes them."


@dataclass(frozen=True, slots=True, kw_only=True)
class VcrQuestion:
    annot_id: str
    img_id: str
    img_fn: str
    metadata_fn: str
    objects: tuple[str, ...]
    question: Sentence
    answer_choices: tuple[Sentence, ...]
    rationale_choices: tuple[Sentence, ...]
    answer_label: int | None
    rationale_label: int | None
    line: int

    @property
    def is_labelled(self) -> bool:
        return self.answer_label is not None and self.rationale_label is not None

    @property
    def number(self) -> str:
        """How the original's result rows name the question: `val-12` is `12`."""
        return self.annot_id.rpartition("-")[2]

    @property
    def lmdb_key(self) -> str:
        """The image in ViLBERT's stores: `val-12` is `1000012`. Other ids stay as they are."""
        match = re.fullmatch(r"(train|val|test)-(\d+)", self.img_id)
        return str(_KEY_OFFSETS[match[1]] + int(match[2])) if match else self.img_id

    def object_names(self, names: Sequence[str] = NAMES, seed: object = 0) -> list[str]:
        """A word for each object. People get different names, fixed by the question and `seed`."""
        people = self.objects.count("person")
        drawn = random.Random(f"{seed}:{self.annot_id}").sample(names, min(people, len(names)))
        given = (drawn[person % len(drawn)] for person in range(people))
        return [next(given) if kind == "person" else kind for kind in self.objects]


def sentence_text(sentence: Sentence, object_names: Sequence[str]) -> str:
    return " ".join(
        word if isinstance(word, str) else " ".join(object_names[index] for index in word)
        for word in sentence
    )


def read_vcr(path: Path) -> Iterator[VcrQuestion]:
    """Stream `train.jsonl`, `val.jsonl` or `test.jsonl`, which has no labels."""
    seen = set()
    for row in read_table(path, _REQUIRED, _OPTIONAL):
        annot_id, objects = row.text("annot_id"), tuple(row.texts("objects"))
        if annot_id in seen:
            raise row.error(f"the annot_id {annot_id} is used twice", "Remove one of the rows.")
        seen.add(annot_id)
        yield VcrQuestion(
            annot_id=annot_id,
            img_id=row.text("img_id"),
            img_fn=row.text("img_fn", ""),
            metadata_fn=row.text("metadata_fn", ""),
            objects=objects,
            question=_sentence(row, row.values["question"], len(objects)),
            answer_choices=_choices(row, "answer_choices", len(objects)),
            rationale_choices=_choices(row, "rationale_choices", len(objects)),
            answer_label=_label(row, "answer_label"),
            rationale_label=_label(row, "rationale_label"),
            line=row.line,
        )
    if not seen:
        raise InputError("holds no questions", path, remedy="Check that this is the right file.")


def read_names(path: Path) -> list[str]:
    """The `name` column of a CSV file, such as the original's `unisex_names_table.csv`."""
    names = [row.text("name") for row in read_table(path, {"name": ("names", "first_name")})]
    if not names:
        raise InputError("lists no names", path, remedy="Add some, or use the built-in list.")
    return list(dict.fromkeys(names))


def _sentence(row: Row, words: object, object_count: int) -> Sentence:
    if not isinstance(words, list):
        raise row.error(f"a sentence should be a list of words, found {words!r:.60}", _REMEDY)
    for word in words:
        if not isinstance(word, str) and not (
            isinstance(word, list) and all(type(i) is int and 0 <= i < object_count for i in word)
        ):
            problem = f"{word!r:.60} is neither a word nor indices into the {object_count} objects"
            raise row.error(problem, _REMEDY)
    return tuple(sys.intern(word) if isinstance(word, str) else tuple(word) for word in words)


def _choices(row: Row, name: str, object_count: int) -> tuple[Sentence, ...]:
    choices = row.values[name]
    if not isinstance(choices, list) or len(choices) != CHOICES:
        raise row.error(f"{name} should list {CHOICES} sentences", _REMEDY)
    return tuple(_sentence(row, choice, object_count) for choice in choices)


def _label(row: Row, name: str) -> int | None:
    if not row.has(name):
        return None
    if not 0 <= (label := row.integer(name)) < CHOICES:
        raise row.error(f"{name} is {label}", "Number the choices from 0 to 3.")
    return label
