"""VCR accuracy on labelled questions. A choice is a number from 0 to 3."""

from collections.abc import Sequence

import numpy as np

from ernie_vil.formats.vcr import VcrQuestion

SCORER = "the rules of rowanz/r2c eval_q2ar.py at 77813d9"


def vcr_hits(
    questions: Sequence[VcrQuestion],
    answers: Sequence[int] | None,
    rationales: Sequence[int] | None,
) -> dict[str, np.ndarray]:
    """Hits for `q_a`, `qa_r` and, given both, `q_ar`. Rationales are under the true answer."""
    hits = {}
    if answers is not None:
        pairs = zip(questions, answers, strict=True)
        hits["q_a"] = np.array([question.answer_label == choice for question, choice in pairs])
    if rationales is not None:
        pairs = zip(questions, rationales, strict=True)
        hits["qa_r"] = np.array([question.rationale_label == choice for question, choice in pairs])
    if len(hits) == 2:
        hits["q_ar"] = hits["q_a"] & hits["qa_r"]
    return hits


def submission_choices(
    questions: Sequence[VcrQuestion], answers: np.ndarray, rationales: np.ndarray
) -> tuple[list[int], list[int]]:
    """The chosen answers and rationales, from probabilities [N, 4] and [N, answer, 4]."""
    labels = np.array([question.answer_label for question in questions], dtype=np.int64)
    under_true_answer = rationales[np.arange(len(labels)), labels]
    return answers.argmax(axis=1).tolist(), under_true_answer.argmax(axis=1).tolist()
