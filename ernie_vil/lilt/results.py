"""What a model says of a page. Boxes are left, top, right, bottom, in the page's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ernie_vil.lilt.formats.pages import Mention, Page, needs_no_space
from ernie_vil.lilt.reading import boxes_around

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Entity:
    kind: str
    text: str
    box: tuple[float, ...]
    words: tuple[int, ...]
    """Places in the page's words, from 0, in the order in which they were read."""
    score: float

    @classmethod
    def on(cls, page: Page, mention: Mention, score: float) -> "Entity":
        box = boxes_around(page.boxes, [mention.words])[0].tolist()
        text = _joined([page.words[number] for number in mention.words])
        return cls(mention.kind, text, tuple(box), mention.words, score)


@dataclass(frozen=True)
class Pair:
    question: Entity
    answer: Entity
    score: float | None
    """None from a model without a relation head, which takes the nearest question."""


@dataclass(frozen=True)
class Form:
    page: Page
    entities: tuple[Entity, ...]
    pairs: tuple[Pair, ...]

    def as_json(self) -> dict[str, Any]:
        """A pair has its two texts, and their places in `entities`."""
        place = {entity: number for number, entity in enumerate(self.entities)}
        boxes = self.page.boxes.tolist()
        return {
            "format_version": FORMAT_VERSION,
            "page": self.page.name,
            "width": self.page.size[0],
            "height": self.page.size[1],
            "pairs": [
                {
                    "question": pair.question.text,
                    "answer": pair.answer.text,
                    "entities": [place[pair.question], place[pair.answer]],
                    "score": pair.score and round(pair.score, 4),
                }
                for pair in self.pairs
            ],
            "entities": [vars(one) | {"score": round(one.score, 4)} for one in self.entities],
            "words": [
                {"text": text, "box": box} for text, box in zip(self.page.words, boxes, strict=True)
            ],
        }


@dataclass(frozen=True)
class Category:
    label: str
    probability: float


def _joined(words: Sequence[str]) -> str:
    return words[0] + "".join(b if needs_no_space(a, b) else f" {b}" for a, b in pairwise(words))
