"""A split's questions, referring expressions or labelled texts, each with its photo's regions.

A file is parsed once and then mapped from the cache, so that processes and workers share it.
Regions are read when they are asked for, from feature files or from the original's own rows.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.array_cache import (
    Arrays,
    Ragged,
    cached_arrays,
    content_digest,
    key_of,
    strings,
)
from ernie_vil.data.features import FeatureIdentity, FeatureSource, open_features
from ernie_vil.data.identity import common_identity
from ernie_vil.data.sources import DataSettings, Source, choose_photos, report_cuts, report_photos
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.data.training_record import PHOTOS, Digests, as_digests, digest_of
from ernie_vil.formats.inline_rows import InlineRegions, Layout, is_inline
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.row_file import locate

_CHUNK = 10_000


class _Record(Protocol):
    """A dataclass that also has a `line`, and says whether it `is_labelled`."""

    @property
    def image(self) -> str: ...
    @property
    def text(self) -> str: ...


Row = TypeVar("Row", bound=_Record)


@dataclass(frozen=True)
class Reader(Generic[Row]):
    """How one task's files become rows."""

    noun: str
    layout: Layout | None
    """The columns of the original's rows, if it has this task."""
    read: Callable[[Source], Iterable[Row]]
    depends_on: Callable[[Source, bool], object]
    """(source, whether it holds the original's rows) to all else that decides what is read."""
    restore: Callable[[dict[str, Any]], Row]
    """A row from its fields as JSON values."""


class Annotations(Generic[Row]):
    """The rows of some splits, by index."""

    def __init__(
        self, reader: Reader[Row], data: DataSettings, splits: Sequence[str], *, training: bool
    ) -> None:
        self.reader: Reader[Row] = reader
        self.data: DataSettings = data
        opened = cache(open_features)
        sources = data.own_rows(splits, reader.read, training=training)
        self._parts: list[_Part] = [_Part(s, reader, data, training, opened) for s in sources]
        self._starts = np.cumsum([0, *(len(part.used) for part in self._parts)]).tolist()
        self.features_path = self._parts[0].features_path
        self.identity = common_identity([(p.features_path, p.identity) for p in self._parts])
        self.key = key_of([part.key for part in self._parts])

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, item: int) -> Row:
        part, row = self._locate(item)
        return self.reader.restore(json.loads(part.records.text(row)))

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def regions(self, item: int) -> Regions:
        """Neighbouring rows about one photo get the same object."""
        part, row = self._locate(item)
        return part.regions(int(part.positions[row]))

    def photo(self, item: int) -> str | None:
        """The photo as the file names it. The original's rows name none."""
        part, row = self._locate(item)
        return None if part.inline else part.names.text(part.arrays["photos"][row])

    def photos(self) -> list[str]:
        """For resampling: each row's photo, where a row that names none stands alone."""
        return [self.photo(item) or f"row {item}" for item in range(len(self))]

    def place(self, item: int) -> tuple[Path, int]:
        part, row = self._locate(item)
        return part.place(row)

    def is_labelled(self, *, required: bool = False) -> bool:
        """Whether the rows have labels. Labels on only some of them are an error."""
        labelled = np.concatenate([part.arrays["labelled"][part.used] for part in self._parts])
        if not labelled.all() and (required or labelled.any()):
            problem = f"{(~labelled).sum():,} of {len(self):,} {self.reader.noun} have no label"
            remedy = "Label or remove them. A separate file of labels is the source's `labels`."
            raise InputError(f"{problem}, as this one", *self.place(int(labelled.argmin())), remedy)
        return bool(labelled.all())

    def digests(self) -> Digests:
        def build() -> Iterator[Arrays]:
            return (part.digests(self.reader.noun) for part in self._parts)

        return cached_arrays("example_digests", key_of(self.key, self.reader.noun), build)

    def lengths(self, tokenizer: Tokenizer) -> np.ndarray:
        """Each text's tokens, with [CLS] and [SEP] and before any cut."""

        def count() -> Iterator[Arrays]:
            for texts in chunked((row.text for row in self), _CHUNK):
                yield {"lengths": np.array([2 + len(x.ids) for x in tokenizer.split(texts)])}

        return cached_arrays("lengths", key_of(self.key, tokenizer.digest), count)["lengths"]

    def report_cuts(self, tokenizer: Tokenizer) -> None:
        limit = self.data.max_length
        cut = int((self.lengths(tokenizer) > tokenizer.limit(limit)).sum())
        report_cuts(self.place(0)[0], self.reader.noun, cut, len(self), tokenizer, limit)

    def summary(self, tokenizer: Tokenizer) -> dict[str, Any]:
        lengths = self.lengths(tokenizer)
        return {
            self.reader.noun: len(self),
            "labelled": self.is_labelled(),
            "photos": len(set(map(self.photo, range(len(self)))) - {None}) or None,
            "photos_without_features": sum(part.missing for part in self._parts),
            "photos_excluded": sum(part.excluded for part in self._parts),
            "mean_tokens": round(float(lengths.mean()), 1),
            "most_tokens": int(lengths.max()),
            f"{self.reader.noun}_cut": int((lengths > tokenizer.limit(self.data.max_length)).sum()),
            "features": self.identity.model_dump(exclude={"class_names"}),
        }

    def _locate(self, item: int) -> tuple["_Part", int]:
        number, index = locate(self._starts, item)
        return self._parts[number], int(self._parts[number].used[index])


class _Part:
    """One source. Each has its own features, since the photo ids of two data sets may clash."""

    def __init__(
        self,
        source: Source,
        reader: Reader[Any],
        data: DataSettings,
        training: bool,
        opened: Callable[[tuple[Path, ...]], FeatureSource],
    ) -> None:
        self.source, self.missing, self.excluded = source, 0, 0
        exclude = data.exclusion_lists() if training else []
        layout, path = reader.layout, source.path
        self.inline = InlineRegions(path, layout) if layout and is_inline(path) else None
        is_rows = self.inline is not None
        if is_rows and (exclude or source.images or source.first_images or source.photo_range):
            problem = "the original's rows do not name their photos, so none can be left out"
            remedy = "Remove data.exclude, `images`, `first_images` and `photo_range`."
            raise InputError(problem, source.path, remedy=remedy)
        content = content_digest(source.path) if self.inline is None else self.inline.fingerprint
        self.key = key_of(content, source.split, reader.depends_on(source, is_rows))
        self.arrays = cached_arrays(reader.noun, self.key, lambda: _store(reader, source))
        self.records, self.names = Ragged(self.arrays, "records"), Ragged(self.arrays, "names")
        self.regions: Callable[[int], Regions]
        if self.inline is not None:
            self.features_path, self.regions = source.path, self._read_row
            self.identity = FeatureIdentity(feature_size=self.inline.read(0).features.shape[1])
            self.positions = np.arange(len(self.records))
        else:
            paths = tuple(data.feature_paths([source]))
            self.features = features = opened(paths)
            self.features_path, self.identity = paths[0], features.identity
            self.regions = lru_cache(1)(features.read)
            self.positions = self._choose(features, exclude, data.max_missing if training else None)
            self.key = key_of(self.key, features.fingerprint, self.positions.tolist())
        self.used = np.flatnonzero(self.positions >= 0)

    def place(self, row: int) -> tuple[Path, int]:
        if self.inline is not None:
            return self.inline.place(row)
        return self.source.path, int(self.arrays["lines"][row])

    def digests(self, kind: str) -> Arrays:
        records = (json.loads(self.records.text(row)) for row in self.used.tolist())
        if self.inline is not None:  # they name no photo, and their features are slow to read
            rows = (json.dumps({**record, "line": None}) for record in records)
            return {kind: as_digests(map(digest_of, rows))}
        photos = self.features.photo_digests(self.positions[self.used])
        texts = (" ".join(record["text"].lower().split()) for record in records)
        return {PHOTOS: photos, kind: as_digests(map(digest_of, photos.tolist(), texts))}

    def _choose(
        self, features: FeatureSource, exclude: Sequence[Path], max_missing: float | None
    ) -> np.ndarray:
        """Each row's position among the features, or -1."""
        names, photo_of = self.names.texts(), self.arrays["photos"]
        photos = choose_photos(names, self.source, features, exclude)
        self.missing, self.excluded = len(photos.missing), len(photos.excluded)
        missing, used = [names[i] for i in photos.missing], int((photos.positions >= 0).sum())
        line = self.place(int(np.argmax(photo_of == photos.missing[0])))[1] if missing else None
        excluded = self.excluded if exclude else None
        report_photos(self.source, missing, line, excluded, used, max_missing)
        return photos.positions[photo_of]

    def _read_row(self, row: int) -> Regions:
        assert self.inline is not None
        regions = self.inline.read(row)
        if (size := regions.features.shape[1]) != self.identity.feature_size:
            problem = f"features have {size} values, the first row's {self.identity.feature_size}"
            raise InputError(problem, *self.place(row), "Correct or remove the row.")
        return regions


def _store(reader: Reader[Any], source: Source) -> Iterator[Arrays]:
    photos: dict[str, int] = {}
    rows = progress_bar(reader.read(source), f"Reading {reader.noun}")
    for chunk in chunked(rows, _CHUNK):
        records = ({field.name: getattr(row, field.name) for field in fields(row)} for row in chunk)
        yield {
            **strings("records", (json.dumps(r, default=np.ndarray.tolist) for r in records)),
            "photos": np.array([photos.setdefault(r.image, len(photos)) for r in chunk], np.int32),
            "lines": np.array([row.line for row in chunk], np.int32),
            "labelled": np.array([row.is_labelled for row in chunk]),
        }
    yield strings("names", photos)
