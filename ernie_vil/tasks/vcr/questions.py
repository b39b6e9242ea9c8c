"""A split's questions, checked once and then mapped from the cache, each with its regions."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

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
from ernie_vil.data.features import FeatureSource, open_features
from ernie_vil.data.identity import common_identity
from ernie_vil.data.sources import choose_photos, report_photos
from ernie_vil.data.training_record import PHOTOS, Digests, as_digests, digest_of
from ernie_vil.formats.regions import Regions
from ernie_vil.formats.vcr import VcrQuestion, read_vcr
from ernie_vil.tasks.vcr.recipe import VcrRecipe

_FIELDS = [field.name for field in fields(VcrQuestion)]
_CHUNK = 2000


@dataclass(frozen=True)
class Example:
    question: VcrQuestion
    detected: Regions
    ground_truth: Regions | None = None


class Questions(Sequence[Example]):
    def __init__(self, recipe: VcrRecipe, splits: Sequence[str], *, training: bool) -> None:
        data, self.sources = recipe.data, recipe.data.sources(*splits)
        self._files = [_File(source.path) for source in self.sources]
        annotated = [data.root / path for path in recipe.vcr.ground_truth_features]
        paths = [data.feature_paths(self.sources), *filter(None, [annotated])]
        self._stores = [open_features(store) for store in paths]
        self.features_path = paths[0][0]
        self.identity = common_identity(
            [(path[0], store.identity) for path, store in zip(paths, self._stores, strict=True)]
        )
        self.photos_missing = self.photos_excluded = self.rows_left_out = 0
        exclude = data.exclusion_lists() if training else []
        limit = data.max_missing if training else None
        self._rows = np.concatenate([self._use(i, exclude, limit) for i in range(len(self._files))])
        """For each question: its file, its row, and its photo's position in each store."""

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, item: int) -> Example:  # type: ignore[override]
        positions = zip(self._stores, self._rows[item, 2:].tolist(), strict=True)
        return Example(self.question(item), *(store.read(at) for store, at in positions))

    def question(self, item: int) -> VcrQuestion:
        """Without reading its features."""
        file, row = self._rows[item, :2]
        return self._files[file].question(row)

    def all_questions(self) -> list[VcrQuestion]:
        return [self.question(item) for item in range(len(self))]

    def photo_count(self) -> int:
        return len(np.unique(self._rows[:, 2]))

    def key(self) -> str:
        """A digest of the content. The first call reads an LMDB in full."""
        stores = [store.fingerprint for store in self._stores]
        return key_of([file.key for file in self._files], stores, self._rows.tolist())

    def digests(self) -> Digests:
        def build() -> Iterator[Arrays]:
            photos = self._stores[0].photo_digests(self._rows[:, 2])
            questions = map(self.question, range(len(self)))
            texts = (repr((q.question, q.answer_choices)) for q in questions)
            yield {PHOTOS: photos, "vcr": as_digests(map(digest_of, photos.tolist(), texts))}

        return cached_arrays("example_digests", self.key(), build)

    def require_labels(self) -> None:
        for number, file in enumerate(self._files):
            rows = self._rows[self._rows[:, 0] == number, 1]
            if len(rows := rows[~file.arrays["labelled"][rows]]):
                problem = f"{len(rows):,} questions lack answer_label or rationale_label"
                remedy = "Only a result file can be made for such a split: evaluate it with --out."
                raise InputError(problem, file.path, file.question(rows[0]).line, remedy)

    def _use(self, number: int, exclude: Sequence[Path], limit: float | None) -> np.ndarray:
        file, source = self._files[number], self.sources[number]
        names = [file.photo_names(store) for store in self._stores]
        photos = choose_photos(names[0], source, self._stores[0], exclude)
        others = [store.find(own) for store, own in zip(self._stores[1:], names[1:], strict=True)]
        positions = np.column_stack([photos.positions, *others])
        used = positions.min(1) >= 0
        missing = {int(i): names[0][i] for i in photos.missing} | {
            int(i): f"{names[-1][i]} (in vcr.ground_truth_features)"
            for i in np.flatnonzero((photos.positions >= 0) & ~used)
        }
        photo_of = file.arrays["photos"]
        line = (
            file.question(int(np.argmax(photo_of == next(iter(missing))))).line if missing else None
        )
        excluded = len(photos.excluded) if exclude else None
        report_photos(source, [*missing.values()], line, excluded, used.sum(), limit)
        rows = np.flatnonzero(used[photo_of])
        self.photos_missing += len(missing)
        self.photos_excluded += len(photos.excluded)
        self.rows_left_out += len(photo_of) - len(rows)
        return np.column_stack([np.full(len(rows), number), rows, positions[photo_of[rows]]])


class _File:
    def __init__(self, path: Path) -> None:
        self.path, self.key = path, key_of(content_digest(path), _FIELDS)
        self.arrays = cached_arrays("vcr", self.key, self._read)
        self._questions = Ragged(self.arrays, "questions")

    def question(self, row: int) -> VcrQuestion:
        values = json.loads(self._questions.text(row))
        return VcrQuestion(**dict(zip(_FIELDS, map(_frozen, values), strict=True)))

    def photo_names(self, store: FeatureSource) -> list[str]:
        """ViLBERT's stores name a photo by a number, and `ernie-vil extract` by its file."""

        def fit(names: list[str]) -> tuple[int, bool]:
            found = store.find(names)
            first = int(np.argmax(found >= 0))
            return (found >= 0).sum(), found[first] >= 0 and store.image_id(found[first]) == names[
                first
            ]

        return max((Ragged(self.arrays, kind).texts() for kind in ("files", "keys")), key=fit)

    def _read(self) -> Iterator[Arrays]:
        photos: dict[tuple[str, str], int] = {}
        rows = progress_bar(read_vcr(self.path), "Reading questions")
        for chunk in chunked(rows, _CHUNK):
            names = [(q.img_fn or q.img_id, q.lmdb_key) for q in chunk]
            texts = (
                json.dumps([getattr(q, name) for name in _FIELDS], separators=(",", ":"))
                for q in chunk
            )
            yield {
                **strings("questions", texts),
                "photos": np.array([photos.setdefault(name, len(photos)) for name in names]),
                "labelled": np.array([q.is_labelled for q in chunk]),
            }
        yield strings("files", (file for file, _ in photos))
        yield strings("keys", (key for _, key in photos))


def _frozen(value: Any) -> Any:
    if type(value) is not list:
        return value
    return tuple([part if type(part) is str else _frozen(part) for part in value])
