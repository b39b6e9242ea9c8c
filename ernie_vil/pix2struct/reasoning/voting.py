"""From a language model's replies to one answer."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ernie_vil.pix2struct.reasoning.interpreter import run_program
from ernie_vil.pix2struct.reasoning.operations import ProgramError
from ernie_vil.pix2struct.reasoning.server import Reply

_NUMBER = re.compile(r"[$€£]?(-?(?:[1-9]\d{0,2}(?:,\d{3})+|0|[1-9]\d*)(?:\.\d+)?) ?%?")
_ANSWER_IS = re.compile(r"(?i)(?<!this )\banswer(?: is\b:?|:)")
_ANSWER_END = re.compile(r"(?<=[\d%])\. |\. (?=It |Th(?:e|is|at) )|,? because |, since ")
_BOXED = re.compile(r"\$?\\boxed\{(?:\\text\{)?([^{}]*)\}+\$?")
_MATHS_MARKS = re.compile(r"\*\*|\\[][()]|\\(?=[%$])")
_FENCED = re.compile(r"```[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Attempt:
    method: str
    reply: str
    answer: str
    """Empty if the reply gave none, and then `problem` says why."""
    problem: str | None = None


def read_reply(method: str, reply: Reply) -> Attempt:
    if reply.cut_short:  # half a program or half a number would be a wrong answer
        return Attempt(method, reply.text, "", "the reply was cut short by the limit on tokens")
    text = reply.text.rpartition("</think>")[2]
    try:
        answer = _stated(text) if method == "cot" else _shown(run_program(_program(text)))
        if _ANSWER_IS.search(answer):  # a program that printed a sentence
            answer = _stated(answer)
    except ProgramError as error:
        return Attempt(method, reply.text, "", f"the program failed: {error}")
    return Attempt(method, reply.text, answer, None if answer else "the reply states no answer")


def vote(answers: Sequence[str]) -> tuple[str, int]:
    """The commonest answer and its votes. Empty ones do not vote, and a tie goes to the first."""
    counts = Counter(answer.casefold() for answer in answers if answer)
    if not counts:
        return "", 0
    winner, votes = counts.most_common(1)[0]
    return next(answer for answer in answers if answer.casefold() == winner), votes


def _stated(text: str) -> str:
    """What follows the last "answer is", or else a reply of a single line."""
    text = re.split(r"\n(?:Question|Q):", text)[0]  # small models go on to ask themselves more
    text = _MATHS_MARKS.sub("", _BOXED.sub(r"\1", text)).replace("\N{MINUS SIGN}", "-")
    parts = _ANSWER_IS.split(text)
    lines = parts[-1].strip().splitlines()
    if not lines or (len(parts) == 1 and len(lines) > 1):
        return ""
    sentence = _ANSWER_END.split(lines[0])[0] if len(parts) > 1 else lines[0]
    return _tidy(sentence.rstrip(". ").strip('"`').rstrip("."))


def _program(text: str) -> str:
    fenced = _FENCED.search(text)
    return textwrap.dedent(fenced[1] if fenced else text)


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ProgramError(f"ans is {value}")
        return _tidy(np.format_float_positional(float(f"{value:.12g}"), trim="-"))
    if isinstance(value, list | tuple | dict):
        return ", ".join(map(_shown, value))
    if isinstance(value, set):
        return ", ".join(sorted(map(_shown, value)))
    if isinstance(value, int) and value.bit_length() > 1000:
        raise ProgramError("ans has hundreds of digits")
    return "" if value is None else _tidy(str(value))


def _tidy(answer: str) -> str:
    """One spelling for each number, so that 6.8, 6.80 and 6.8% vote together."""
    answer = " ".join("".join(c if c.isprintable() else " " for c in answer).split())
    if not (number := _NUMBER.fullmatch(answer)):
        return answer
    digits = number[1].replace(",", "")
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "0" if digits == "-0" else digits
