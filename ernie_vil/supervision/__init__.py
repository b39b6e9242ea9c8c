"""Training signal from scene graphs: false and true captions, questions and referring phrases."""

from ernie_vil.supervision.changes import FALSE_KINDS
from ernie_vil.supervision.generator import (
    TRUE_KINDS,
    Generator,
    PhotoSignal,
    Variant,
    parse_by_photo,
)
from ernie_vil.supervision.questions import Question
from ernie_vil.supervision.referring import (
    Part,
    Phrase,
    graph_parts,
    referring_phrases,
    tie_to_boxes,
)

__all__ = [
    "FALSE_KINDS",
    "TRUE_KINDS",
    "Generator",
    "Part",
    "PhotoSignal",
    "Phrase",
    "Question",
    "Variant",
    "graph_parts",
    "parse_by_photo",
    "referring_phrases",
    "tie_to_boxes",
]
