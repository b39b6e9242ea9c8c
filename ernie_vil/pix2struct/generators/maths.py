"""MatCha's maths: a question is drawn, and the target is its answer."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

from ernie_vil.formats.tables import read_table
from ernie_vil.pix2struct.generators.lettering import Lettering
from ernie_vil.pix2struct.generators.vocabulary import names
from ernie_vil.pix2struct.generators.writing import Draw, Example, invent_for, split_sources

MAX_CHARACTERS = 10_000


class Problem(NamedTuple):
    question: str
    answer: str

    def __str__(self) -> str:
        return self.question  # which alone decides the split


class Maths:
    """Generated problems, or those of a table with `question`, `answer` and maybe `passage`."""

    def __init__(
        self, lettering: Lettering, questions: Path | None = None, *, hold_out: bool = True
    ) -> None:
        self._lettering, self._given = lettering, None
        if questions:
            usable = lettering.drawable(list(_read_problems(questions)), str)
            self._given = split_sources(usable, "questions", hold_out=hold_out)

    def examples(self, split: str, draws: Iterable[Draw]) -> Iterator[Example]:
        for draw in draws:
            if self._given:
                kind, problem = "maths", draw.in_turn(self._given[split])
            else:
                kind = draw.choice(list(KINDS))
                problem = invent_for(split, partial(KINDS[kind], draw))
            image = self._lettering.draw(problem.question, draw, coloured=False)
            yield Example(image, problem.answer, kind)


def _read_problems(path: Path) -> Iterator[Problem]:
    required = {"question": ("problem", "query"), "answer": ("target", "label")}
    for row in read_table(path, required, {"passage": ("context",)}):
        question = " ".join(f"{row.text('passage', '')} {row.text('question')}".split())
        if len(question) > MAX_CHARACTERS:
            problem = f"the question is longer than the limit of {MAX_CHARACTERS:,} characters"
            raise row.error(problem, "Shorten or remove it.")
        yield Problem(question, row.text("answer"))


def _text(number: Decimal | int) -> str:
    return f"{Decimal(number).normalize() + 0:f}"


def _numbers(draw: Random, count: int) -> list[Decimal]:
    """Different numbers of one magnitude, as a chart has."""
    top, places = draw.choice([20, 100, 1000]), draw.choice([0, 0, 1, 2])
    lowest = draw.choice([1, 1, -top])
    return [Decimal(n).scaleb(-places) for n in draw.sample(range(lowest, top), count)]


def _listed(numbers: Iterable[Decimal]) -> str:
    return ", ".join(map(_text, numbers))


def _arithmetic(draw: Random) -> Problem:
    first, second = _numbers(draw, 2)
    sign = draw.choice("+-*/" if second else "+-*")
    if sign == "/":
        first *= second
    work = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}[sign]
    right = f"({_text(second)})" if second < 0 else _text(second)
    return Problem(f"What is {_text(first)} {sign} {right}?", _text(work(first, second)))


def _comparison(draw: Random) -> Problem:
    first, second = _numbers(draw, 2)
    word = draw.choice(["greater", "less"])
    holds = (first > second) == (word == "greater")
    return Problem(f"Is {_text(first)} {word} than {_text(second)}?", "Yes" if holds else "No")


def _ranking(draw: Random) -> Problem:
    numbers = _numbers(draw, draw.randint(4, 6))
    place, word = draw.randrange(3), draw.choice(["largest", "smallest"])
    question = f"Which is the {('', 'second ', 'third ')[place]}{word} of {_listed(numbers)}?"
    return Problem(question, _text(sorted(numbers, reverse=word == "largest")[place]))


def _sorting(draw: Random) -> Problem:
    numbers, word = _numbers(draw, draw.randint(3, 5)), draw.choice(["rising", "falling"])
    answer = _listed(sorted(numbers, reverse=word == "falling"))
    return Problem(f"Sort {_listed(numbers)} in {word} order.", answer)


def _summary(draw: Random) -> Problem:
    numbers = _numbers(draw, draw.choice([2, 4, 5]))  # so that a mean has a last digit
    total = sum(numbers, Decimal())
    results = {"sum": total, "mean": total / len(numbers), "median": median(numbers)}
    results["range"] = max(numbers) - min(numbers)
    word = draw.choice(list(results))
    return Problem(f"What is the {word} of {_listed(numbers)}?", _text(results[word]))


def _percentage(draw: Random) -> Problem:
    share, whole = draw.randint(1, 99), 10 * draw.randint(1, 99)
    part = _text(Decimal(share * whole) / 100)
    if draw.random() < 0.5:
        return Problem(f"What is {share}% of {whole}?", part)
    return Problem(f"What percentage of {whole} is {part}?", str(share))


def _equation(draw: Random) -> Problem:
    factor, root, offset = draw.randint(2, 12), draw.randint(-30, 30), draw.randint(-50, 50)
    name, term = draw.choice("xyznt"), f"{'-' if offset < 0 else '+'} {abs(offset)}"
    return Problem(f"Solve {factor}{name} {term} = {factor * root + offset}.", str(root))


def _division(draw: Random) -> Problem:
    first, second = draw.randint(10, 999), draw.randint(2, 60)
    if draw.random() < 0.5:
        return Problem(f"What is the remainder of {first} over {second}?", str(first % second))
    question = f"What is the greatest common divisor of {first} and {second}?"
    return Problem(question, str(math.gcd(first, second)))


def _passage(draw: Random) -> Problem:
    """Numbers to be found in prose and then combined, as in DROP."""
    _, teams = names(draw, draw.randint(3, 5))
    scores = dict(zip(teams, draw.sample(range(2, 100), len(teams)), strict=True))
    things = draw.choice(["points", "votes", "medals", "awards"])
    forms = ("{0} got {1} {2}.", "{1} {2} went to {0}.", "{0} finished with {1} {2}.")
    story = " ".join(draw.choice(forms).format(*score, things) for score in scores.items())
    low, high = sorted(draw.sample(teams, 2), key=scores.__getitem__)
    bar = draw.randint(10, 90)
    questions = {
        f"How many more {things} did {high} get than {low}?": scores[high] - scores[low],
        f"How many {things} did {low} and {high} get together?": scores[high] + scores[low],
        f"Which got the most {things}?": max(teams, key=scores.__getitem__),
        f"Which got the fewest {things}?": min(teams, key=scores.__getitem__),
        f"How many got over {bar} {things}?": sum(score > bar for score in scores.values()),
    }
    question = draw.choice(list(questions))
    return Problem(f"{story} {question}", str(questions[question]))


KINDS: dict[str, Callable[[Random], Problem]] = {
    "arithmetic": _arithmetic,
    "comparison": _comparison,
    "ranking": _ranking,
    "sorting": _sorting,
    "summary": _summary,
    "percentage": _percentage,
    "equation": _equation,
    "division": _division,
    "passage": _passage,
}
