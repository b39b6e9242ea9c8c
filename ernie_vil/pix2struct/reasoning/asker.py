"""Answers about charts, from a language model that is shown their tables or from MatCha."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.pix2struct.chart_text import parse_table
from ernie_vil.pix2struct.patches import Picture, Request
from ernie_vil.pix2struct.reasoning.prompts import conversation
from ernie_vil.pix2struct.reasoning.server import LanguageModel
from ernie_vil.pix2struct.reasoning.voting import Attempt, read_reply, vote

if TYPE_CHECKING:
    from ernie_vil.pix2struct.reader import Pix2Struct

TABLE_MODEL = "google/deplot"
METHODS = {"cot": ("cot",), "pot": ("pot",), "both": ("pot", "cot")}
"""A tie goes to the first, and a program is the better at arithmetic."""
TWO_WAYS = (
    "Give --server with the address of an OpenAI-compatible language model, which is then sent the"
    " chart's table; or --model google/matcha-chartqa, which answers on this machine."
)


class Reading(NamedTuple):
    """What the network wrote for a chart: its table, or without a language model the answer."""

    text: str
    complete: bool = True


@dataclass(frozen=True)
class ChartAnswer:
    text: str
    """Empty if there is no answer, and then `problem` says why."""
    problem: str | None = None
    table: str | None = None
    complete: bool = True
    """False if the table, or MatCha's answer, was cut short by `max_tokens`."""
    votes: int = 0
    attempts: tuple[Attempt, ...] = ()


class ChartAsker:
    """With `language_model`, `model` reads tables. Without, `model` answers by itself.

    Each method is tried `samples` times: once greedily, then at `temperature`.
    """

    def __init__(
        self,
        language_model: LanguageModel | None = None,
        *,
        model: "str | Path | Pix2Struct | None" = None,
        method: str = "both",
        samples: int = 1,
        temperature: float = 0.4,
        fast: bool = False,
        max_patches: int | None = None,
        max_tokens: int = 512,
    ) -> None:
        if language_model is None and model in (None, TABLE_MODEL):
            raise InputError("nothing is named that can answer", remedy=TWO_WAYS)
        if method not in METHODS:
            raise InputError(f"no method is named {method}", remedy=suggest(method, METHODS))
        if samples < 1:
            raise InputError(f"samples is {samples}", remedy="Ask for 1 or more.")
        self.language_model, self._model = language_model, model or TABLE_MODEL
        self._method, self._samples, self._temperature = method, samples, temperature
        self._fast, self._max_patches, self._max_tokens = fast, max_patches, max_tokens

    def ask(
        self, image: Picture, question: str, *, table: str | Reading | None = None
    ) -> ChartAnswer:
        """`image` is a path, a file's bytes or a Pillow image. With `table`, it is not read."""
        if not question.strip():
            raise InputError("the question is empty", remedy="Ask something about the chart.")
        if table is None:
            [reading] = self.read([(image, question)])
        elif self.language_model is None:
            raise InputError("only a language model can answer from a table", remedy=TWO_WAYS)
        else:
            reading = Reading(table) if isinstance(table, str) else table
        if isinstance(reading, InputError):
            raise reading
        return self.conclude(reading, question)

    def read(self, questions: Iterable[tuple[Picture, str]]) -> Iterator[Reading | InputError]:
        """The network's part, for pairs of image and question."""
        if self.language_model:
            images = (image for image, _ in questions)
            results = self._reader.tables(images, max_tokens=self._max_tokens)
        else:
            requests = (Request(image, question) for image, question in questions)
            results = self._reader.generate_all(requests, max_tokens=self._max_tokens)
        for found in results:
            yield found if isinstance(found, InputError) else Reading(found.text, found.complete)

    def conclude(self, reading: Reading, question: str) -> ChartAnswer:
        """The language model's part. It may run in several threads."""
        table = parse_table(reading.text)
        has_cells = any(len(row) > 1 for row in table.rows)
        if self.language_model is None:
            if has_cells and len(table.rows) > 1:
                raise InputError("the model wrote a table in place of an answer", remedy=TWO_WAYS)
            text = reading.text.strip()
            return ChartAnswer(
                text, None if text else "the model wrote nothing", None, reading.complete
            )
        if not has_cells:  # a language model would make an answer up
            return ChartAnswer("", "no table was found in the image", *reading)
        attempts = tuple(
            read_reply(
                method,
                self.language_model.reply(
                    conversation(method, table, question),
                    temperature=self._temperature if sample else 0,
                    seed=sample,
                ),
            )
            for method in METHODS[self._method]
            for sample in range(self._samples)
        )
        text, votes = vote([attempt.answer for attempt in attempts])
        problems = "; ".join(dict.fromkeys(str(attempt.problem) for attempt in attempts))
        return ChartAnswer(text, None if text else problems, *reading, votes, attempts)

    def settings(self) -> dict[str, object]:
        """What the answers depend on, to be stored with them. Asks the server if it has to."""
        settings: dict[str, object] = {
            "model": str(self._model) if isinstance(self._model, str | Path) else None,
            "fast": self._fast,
            "max_patches": self._max_patches,
            "max_tokens": self._max_tokens,
        }
        if self.language_model:
            settings |= {"llm": self.language_model.name, "method": self._method}
            settings |= {"samples": self._samples, "temperature": self._temperature}
            settings["reply_tokens"] = self.language_model.max_tokens
        return settings

    @cached_property
    def _reader(self) -> "Pix2Struct":
        from ernie_vil.pix2struct.reader import Pix2Struct

        if isinstance(self._model, str | Path):
            return Pix2Struct.load(self._model, fast=self._fast, max_patches=self._max_patches)
        return self._model
