"""MatCha's charts: one is drawn, and the target is its table or the code that draws it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.pix2struct.generators import plotting
from ernie_vil.pix2struct.generators.chart_data import (
    KINDS,
    SIMPLE_KINDS,
    invent_data,
    invent_simple_data,
)
from ernie_vil.pix2struct.generators.writing import Draw, Example, invent_for
from ernie_vil.pix2struct.header import TABLE_PROMPT
from ernie_vil.pix2struct.pairs import table_text

PROMPTS = {"table": TABLE_PROMPT, "code": "Write the Matplotlib code of the figure below:"}


class Charts:
    """`simple` charts are small and alike, and their tables are asked for with no header."""

    def __init__(
        self, target: str = "table", *, kinds: Sequence[str] = (), simple: bool = False
    ) -> None:
        offered = SIMPLE_KINDS if simple else tuple(KINDS)
        for name, choices in ((target, tuple(PROMPTS)), *((kind, offered) for kind in kinds)):
            if name not in choices:
                raise InputError(f"{name} is not offered", remedy=suggest(name, choices))
        self._target, self._kinds, self._simple = target, kinds or offered, simple

    def examples(self, split: str, draws: Iterable[Draw]) -> Iterator[Example]:
        for draw in draws:
            name = draw.in_turn(self._kinds)
            kind = KINDS[name]
            if self._simple:
                data = invent_for(split, partial(invent_simple_data, draw))
                plot = plotting.plan_simple(data, kind)
                image = plotting.render_simple(plot, draw)
            else:
                # A value that has to be read off an axis gets no more digits than the eye can give.
                has_room = kind.mark in ("bar", "barh") or not kind.several
                show_values = has_room and draw.random() < 0.5
                digits = draw.choice([2, 3]) if show_values else 2
                data = invent_for(split, partial(invent_data, kind, draw, digits=digits))
                plot = plotting.plan(data, kind, draw, show_values=show_values)
                image = plotting.render(plot, draw)
            if self._target == "code":
                yield Example(image, plot.code(), name, PROMPTS["code"])
            elif self._simple:
                yield Example(image, str(data.table()), name)
            else:
                yield Example(image, table_text(data.table()), name, PROMPTS["table"])
