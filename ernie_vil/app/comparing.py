"""Scoring a file of captions against a file of references, photo by photo."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import encode
from ernie_vil.formats.captions import Caption, read_captions
from ernie_vil.scene_graph.comparison import Agreement, agreement
from ernie_vil.scene_graph.graph import Fact
from ernie_vil.scene_graph.model import BUNDLED
from ernie_vil.scene_graph.parser import parse_captions

_FACT_SIZES = {"objects": 1, "attributes": 2, "relations": 3}


@dataclass(frozen=True)
class Compared:
    caption: Caption
    photo: int
    """The photo's place among those of the references."""
    scores: Agreement
    f1_by_kind: dict[str, float]
    """For each kind of fact that the caption or its references have."""


@dataclass(frozen=True)
class Comparison:
    rows: list[Compared]
    reference_photos: int

    def summary(self) -> dict[str, float | None]:
        """Percentages in which each photo counts once, however many captions it has."""
        values: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for row in self.rows:
            by_kind = {f"{kind}_f1": f1 for kind, f1 in row.f1_by_kind.items()}
            for name, value in (row.scores._asdict() | by_kind).items():
                values[name][row.photo].append(value)
        names = ["f1", "precision", "recall", *(f"{kind}_f1" for kind in _FACT_SIZES)]
        photos = len(values["f1"])
        return {
            **{
                name: round(100 * fmean(map(fmean, values[name].values())), 2)
                if values[name]
                else None
                for name in names
            },
            "captions": len(self.rows),
            "photos": photos,
            "photos_without_caption": self.reference_photos - photos,
        }


def compare_files(captions: Path, references: Path, model: Path = BUNDLED) -> Comparison:
    """Score each caption against the tuples of all the references of its photo."""
    rows = list(read_captions(captions))
    texts = defaultdict(list)
    for reference in read_captions(references):
        texts[reference.image].append(reference.text)
    names = list(texts)
    index = NameIndex(lambda: map(encode, names))
    photos = index.find([row.image for row in rows], names.__getitem__).tolist()
    if lost := [row for row, photo in zip(rows, photos, strict=True) if photo < 0]:
        missing = list(dict.fromkeys(row.image for row in lost))
        problem = f"{references} has no caption of {list_some(missing)}"
        remedy = f"Remove those rows, or name each photo as that file does, such as {names[0]}."
        raise InputError(problem, captions, lost[0].line, remedy)

    wanted = [(photo, text) for photo in dict.fromkeys(photos) for text in texts[names[photo]]]
    expected: dict[int, set[Fact]] = defaultdict(set)
    for (photo, _), facts in zip(wanted, _tuples([text for _, text in wanted], model), strict=True):
        expected[photo] |= facts
    found = _tuples([row.text for row in rows], model)
    compared = [
        Compared(row, photo, agreement(facts, expected[photo]), _by_kind(facts, expected[photo]))
        for row, photo, facts in zip(rows, photos, found, strict=True)
    ]
    return Comparison(compared, len(names))


def _tuples(texts: Sequence[str], model: Path) -> Iterator[set[Fact]]:
    graphs = parse_captions(texts, model)
    for graph in tqdm(graphs, "Parsing", len(texts), unit=" captions", delay=2, disable=None):
        yield graph.tuples()


def _by_kind(found: set[Fact], expected: set[Fact]) -> dict[str, float]:
    scores = {}
    for kind, size in _FACT_SIZES.items():
        ours, theirs = (
            {fact for fact in facts if len(fact) == size} for facts in (found, expected)
        )
        if ours or theirs:
            scores[kind] = agreement(ours, theirs).f1
    return scores
