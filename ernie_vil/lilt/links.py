"""Which questions an answer may belong to, and which it is given.

A page has Q questions and A answers, each with a box from 0 to 1000. They make P pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ernie_vil.lilt import geometry
from ernie_vil.lilt.formats.pages import Mention
from ernie_vil.lilt.reading import boxes_around
from ernie_vil.lilt.windows import Tokens

CANDIDATES = 128
"""The nearest questions that are scored for an answer. No FUNSD training form has over 71."""
FEATURES = geometry.OFFSETS + 9
_AT_ONCE = 256


@dataclass(frozen=True)
class Pairs:
    """Each answer's candidates lie together, nearest first."""

    questions: np.ndarray
    """[P]: places in the page's list of entities."""
    answers: np.ndarray
    """[P]"""
    features: np.ndarray
    """[P, FEATURES]"""
    tokens: np.ndarray
    """For each entity, its first token."""

    def as_list(self, chosen: np.ndarray | slice = slice(None)) -> list[tuple[int, int]]:
        ends = self.questions[chosen].tolist(), self.answers[chosen].tolist()
        return list(zip(*ends, strict=True))


def candidate_pairs(entities: Sequence[Mention], kinds: tuple[str, str], page: Tokens) -> Pairs:
    questions, answers = (
        np.flatnonzero([entity.kind == kind for entity in entities]) for kind in kinds
    )
    tokens = np.array([page.first[list(entity.words)].min() for entity in entities], np.int64)
    if not len(questions) or not len(answers):
        return Pairs(questions[:0], answers[:0], np.empty((0, FEATURES), np.float32), tokens)
    questions = questions[np.argsort(tokens[questions], kind="stable")]  # ties go by reading order
    boxes = boxes_around(page.word_boxes, [entity.words for entity in entities])
    blocks = np.split(boxes[answers], range(_AT_ONCE, len(answers), _AT_ONCE))
    near = questions[np.concatenate([_nearest(boxes[questions], block) for block in blocks])]
    features = _describe(boxes[near], boxes[answers][:, None]).reshape(-1, FEATURES)
    return Pairs(near.ravel(), np.repeat(answers, near.shape[1]), features, tokens)


def nearest_links(pairs: Pairs) -> np.ndarray:
    """The baseline: the pairs that give each answer the question whose box is nearest."""
    return np.unique(pairs.answers, return_index=True)[1]


def choose_links(
    pairs: Pairs, scores: np.ndarray, min_score: float, *, one_question: bool
) -> np.ndarray:
    """Each answer's best pair if it reaches `min_score`, and others that are likelier than not."""
    if not len(scores):
        return np.empty(0, np.int64)
    by_answer = scores.reshape(len(np.unique(pairs.answers)), -1)
    best = np.arange(by_answer.shape[1]) == by_answer.argmax(1)[:, None]
    allowed = best if one_question else best | (by_answer > 0.5)
    return np.flatnonzero(allowed & (by_answer >= min_score))


def _nearest(questions: np.ndarray, answers: np.ndarray) -> np.ndarray:
    distances = geometry.distance(questions[None], answers[:, None])
    return np.argsort(distances, axis=1, kind="stable")[:, :CANDIDATES]


def _describe(questions: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[A, candidates, 4] and [A, 1, 4] -> offsets, sizes, and how many rivals lie nearer."""
    in_column, in_row = np.moveaxis(geometry.overlaps(questions, answers) > 0.3, -1, 0)
    ahead = questions[..., :2] + questions[..., 2:] < answers[..., :2] + answers[..., 2:]
    before = (questions[..., :2] < answers[..., 2:]).all(-1)
    rivals = np.ones_like(before), before, in_row & ahead[..., 0], in_column & ahead[..., 1]
    ranks = [among / np.maximum(np.cumsum(among, axis=1), 1) for among in rivals]
    sizes = [
        np.broadcast_to(np.log1p(boxes[..., 2:] - boxes[..., :2]) / 2 - 2, (*before.shape, 2))
        for boxes in (questions, answers)
    ]
    others = np.stack([*ranks, np.broadcast_to(rivals[2].any(1)[:, None], before.shape)], axis=-1)
    parts = [geometry.offsets(questions, answers), *sizes, others]
    return np.concatenate(parts, axis=-1, dtype=np.float32)
