"""The rows of a recipe's tables, each with the regions of its photos."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.data.annotations import Annotations, Reader
from ernie_vil.data.sources import Source
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.splits import SplitFilter
from ernie_vil.formats.tables import IMAGE_NAMES, Columns, Row, read_table
from ernie_vil.tasks.table.task import TableRecipe, TableSettings, TableTask

_OTHER_NAMES = {
    "image": (*IMAGE_NAMES, "flickr30k_id"),
    "text": ("sentence", "hypothesis", "sentence2", "caption", "question"),
    "id": ("identifier", "pair_id"),
}


@dataclass(frozen=True)
class _Entry:
    """One photo of a row. Photos are chosen and looked up one by one, as in other tasks."""

    image: str
    text: str
    line: int
    id: str
    labels: dict[str, Any]
    is_labelled: bool
    in_document: bool


class Table:
    """The rows of some splits, by index. A row is left out if one of its photos is."""

    def __init__(
        self, task: TableTask, recipe: TableRecipe, splits: Sequence[str], *, training: bool
    ) -> None:
        self.settings, self._seed = recipe.table, recipe.train.seed
        labels = task.labels if isinstance(task.labels, Mapping) else dict.fromkeys(task.labels, ())
        layout = self.settings.model_dump(include={"photos", "photo_suffixes", "columns"})
        reader = Reader(
            "rows",
            None,
            lambda source: _read_entries(source, self.settings, labels),
            lambda *_: (layout, labels),
            lambda values: _Entry(**values),
        )
        self.entries = Annotations(reader, recipe.data, splits, training=training)
        width = self.settings.photo_count
        self._entries_of = np.arange(len(self.entries))[:, None]
        if width > 1:
            runs = (list(run) for _, run in groupby(range(len(self.entries)), self.entries.place))
            self._entries_of = np.array([run for run in runs if len(run) == width])
        if not len(self):
            remedy = "Choose photos so that those of one row stay together."
            raise InputError("no row has all its photos", self.entries.place(0)[0], remedy=remedy)

    def __len__(self) -> int:
        return len(self._entries_of)

    def __getitem__(self, item: int) -> Row:
        """The label cells, with `text` and `id`."""
        first = int(self._entries_of[item, 0])
        entry = self.entries[first]
        values = {**entry.labels, "text": entry.text, "id": entry.id}
        return Row(values, *self.entries.place(first), entry.in_document)

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def photos(self, item: int) -> list[str]:
        return [str(self.entries.photo(entry)) for entry in self._entries_of[item].tolist()]

    def regions(self, item: int) -> list[Regions]:
        """What the model sees of the row's photos, under the recipe's control if it has one."""
        if self.settings.control == "shuffled_photos":
            item = self._strangers[item]
        found = [self.entries.regions(entry) for entry in self._entries_of[item].tolist()]
        return list(map(_blank, found)) if self.settings.control == "text_only" else found

    @cached_property
    def _strangers(self) -> list[int]:
        """For each row, a row about another photo."""
        names = [self.photos(item)[0] for item in range(len(self))]
        _, first_rows, photo_of = np.unique(names, return_index=True, return_inverse=True)
        steps = np.random.default_rng(self._seed).integers(1, max(2, len(first_rows)), len(self))
        return first_rows[(photo_of + steps) % len(first_rows)].tolist()


def _blank(regions: Regions) -> Regions:
    """With no regions, the whole-image slot is zero."""
    return Regions(
        image_id=regions.image_id,
        width=1,
        height=1,
        boxes=regions.boxes[:0],
        features=regions.features[:0],
    )


def _read_entries(source: Source, settings: TableSettings, labels: Columns) -> Iterator[_Entry]:
    if source.labels:
        remedy = "Put the labels in a column of the table."
        raise InputError("this task reads no second file", source.labels, remedy=remedy)
    known = ["text", "id", *labels]
    if unknown := next((name for name in settings.columns if name not in known), None):
        raise InputError(f"table.columns names {unknown}", remedy=suggest(unknown, known))

    def names(column: str) -> Sequence[str]:
        return {**_OTHER_NAMES, **labels}.get(column, ())

    # A column that the recipe names is looked for under that name alone.
    header = {column: settings.columns.get(column, column) for column in known}
    required = {name: names(name) for name in (*settings.photos, header["text"])}
    optional = {header[column]: names(header[column]) for column in ("id", *labels)}
    splits = SplitFilter(source.split, source.path)
    row = None
    for row in filter(splits.keeps, read_table(source.path, required, {**optional, "split": ()})):
        photos = [row.id(column) for column in settings.photos]
        if settings.photo_suffixes:
            photos = [photos[0].rsplit("-", 1)[0] + suffix for suffix in settings.photo_suffixes]
        cells = {column: _plain(row.values.get(header[column])) for column in labels}
        labelled = any(row.has(header[column]) for column in labels)
        text, name = row.text(header["text"]), row.id(header["id"], str(row.line))
        for photo in photos:
            yield _Entry(photo, text, row.line, name, cells, labelled, row.in_document)
    splits.finish()
    if row is None:
        raise InputError("has no rows", source.path, remedy="Write one example a line.")


def _plain(cell: Any) -> Any:
    """JSON's true and false, as a spreadsheet would hold them."""
    return str(cell) if isinstance(cell, bool) else cell
