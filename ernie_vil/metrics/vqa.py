"""VQA accuracy, rule for rule as the official scorer, and the training targets that follow from it.

The scorer's oddities are kept on purpose, so that local figures equal its own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.formats.vqa import Question

SCORER = "GT-Vision-Lab/VQA vqaEval.py at a013f00 (the rules of March 2021)"
ANNOTATORS = 10
ANSWER_LIST_SIZE = 3129

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_MAX_PERIODS = 32  # the scorer passes the flag re.UNICODE where a count belongs
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
_DIGITS = {"none": "0", **{word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())}}
_ARTICLES = {"a", "an", "the"}
# Each is restored when one apostrophe is missing. The scorer's entries for "I" never match.
_CONTRACTED = """
    ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't
    haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am mightn't
    mightn't've might've mustn't must've needn't not've o'clock oughtn't 'ow's'at shan't she'd've
    should've shouldn't shouldn't've somebody'd've somebody'll somebody's someone'd someone'd've
    someone'll someone's something'd something'd've something'll that's there'd there'd've there're
    there's they'd they'd've they'll they're they've 'twas wasn't we'd've we've weren't what'll
    what're what's what've when's where'd where's where've who'd who'd've who'll who's who've why'll
    why're why's won't would've wouldn't wouldn't've y'all y'all'll y'all'd've you'd you'd've you'll
    you're you've
"""
_CONTRACTIONS = {
    word[: mark.start()] + word[mark.end() :]: word
    for word in _CONTRACTED.split()
    for mark in re.finditer("'", word)
} | {"somebody'd": "somebodyd"}  # reversed in the scorer


@lru_cache(maxsize=1 << 18)
def normalise(answer: str) -> str:
    """Punctuation, periods, letter case, number words, articles and contractions."""
    text = original = _trim(answer)
    has_digit_comma = re.search(r"\d,\d", original)
    for mark in _MARKS:
        if mark in original:
            deleted = has_digit_comma or f"{mark} " in original or f" {mark}" in original
            text = text.replace(mark, "" if deleted else " ")
    text = re.sub(r"\.(?!\d)", "", text, count=_MAX_PERIODS)
    words = (_DIGITS.get(word, word) for word in text.lower().split())
    return " ".join(_CONTRACTIONS.get(word, word) for word in words if word not in _ARTICLES)


def answer_accuracy(prediction: str, answers: Sequence[str]) -> float:
    """From 0 to 1. Fewer than ten answers are not votes but a list of accepted answers."""
    unanimous = len(answers) >= ANNOTATORS and len(set(map(_trim, answers))) == 1
    clean: Callable[[str], str] = _trim if unanimous else normalise
    return _credit([clean(answer) for answer in answers].count(clean(prediction)), len(answers))


def question_accuracies(questions: Sequence[Question], predictions: Sequence[str]) -> list[float]:
    """From 0 to 1 for each question. The original's rows bring their own scores."""
    return [
        question.scores.get(prediction, 0.0)
        if question.scores is not None
        else answer_accuracy(prediction, question.answers)
        for question, prediction in zip(questions, predictions, strict=True)
    ]


def vqa_accuracy(questions: Sequence[Question], predictions: Sequence[str]) -> dict[str, Any]:
    """In percent to two decimals: overall, by answer type and by question type."""
    accuracies = question_accuracies(questions, predictions)

    def by(kinds: Iterable[str]) -> dict[str, float]:
        groups = defaultdict(list)
        for kind, accuracy in zip(kinds, accuracies, strict=True):
            groups[kind].append(accuracy)
        return {kind: _percent(groups[kind]) for kind in sorted(groups) if kind}

    return {
        "accuracy": _percent(accuracies),
        "answer_types": by(question.answer_type for question in questions),
        "question_types": by(question.question_type for question in questions),
        "scorer": " and ".join(sorted({_scorer(question) for question in questions})),
    }


def build_answer_list(questions: Iterable[Question], size: int = ANSWER_LIST_SIZE) -> list[str]:
    """The answers that earn the most credit, best first, each in its commonest spelling.

    The scorer compares unanimous answers as they are, so `t-shirt` must not become `t shirt`.
    """
    credit: dict[str, float] = defaultdict(float)
    spellings: Counter[str] = Counter()
    for question in questions:
        spellings.update(question.answers or list(question.scores or ()))
        for form, score in _soft_scores(question).items():
            credit[form] += score
    spelling = {normalise(answer): answer for answer, _ in reversed(spellings.most_common())}
    best = sorted(credit, key=lambda form: (-round(credit[form], 6), form))
    return [spelling[form] for form in best[:size]]


class SoftScores:
    """Called with a question, gives {position in the answer list: target from 0 to 1}."""

    def __init__(self, answer_list: Sequence[str]) -> None:
        self._label = {answer: label for label, answer in enumerate(answer_list)}
        self._labels_of_form = defaultdict(list)
        for answer, label in self._label.items():
            self._labels_of_form[normalise(answer)].append(label)

    def __call__(self, question: Question) -> dict[int, float]:
        if question.scores is not None:
            known = (answer for answer in question.scores if answer in self._label)
            return {self._label[answer]: question.scores[answer] for answer in known}
        return {
            label: score
            for form, score in _soft_scores(question).items()
            for label in self._labels_of_form.get(form, ())
        }


def most_frequent_answers(train: Iterable[Question], questions: Iterable[Question]) -> list[str]:
    """The baseline that sees no photo: the best single answer for each question type.

    Where a file gives no types, a question's first two words are its type.
    """
    by_type = defaultdict(list)
    for question in train:
        by_type[_question_type(question)].append(question)
    overall = build_answer_list((q for group in by_type.values() for q in group), size=1)
    if not overall:
        raise InputError("the training questions have no answers", remedy="Give their annotations.")
    best = {kind: build_answer_list(group, size=1) for kind, group in by_type.items()}
    return [(best.get(_question_type(question)) or overall)[0] for question in questions]


def _trim(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


def _credit(matches: int, total: int) -> float:
    """Leave each annotator out in turn: three matches among the others earn full credit."""
    if total < ANNOTATORS:
        return float(matches > 0)
    return (matches * min(3, matches - 1) + (total - matches) * min(3, matches)) / (3 * total)


def _soft_scores(question: Question) -> dict[str, float]:
    """Credit by normalised answer."""
    if question.scores is not None:
        return {normalise(answer): score for answer, score in question.scores.items()}
    votes = Counter(map(normalise, question.answers))
    return {form: _credit(count, len(question.answers)) for form, count in votes.items()}


def _question_type(question: Question) -> str:
    return question.question_type or " ".join(question.text.lower().split()[:2])


def _scorer(question: Question) -> str:
    if question.scores is not None:
        return "the soft scores stored in the rows"
    return SCORER if len(question.answers) >= ANNOTATORS else "any accepted answer, normalised"


def _percent(accuracies: Sequence[float]) -> float:
    return round(100 * fmean(accuracies), 2)
