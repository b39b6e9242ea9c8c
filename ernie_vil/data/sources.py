"""Where a recipe's data lies, and which of its photos a split uses."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt

from ernie_vil.core.errors import InputError, list_some, suggest
from ernie_vil.core.files import cache_folder, write_text
from ernie_vil.core.settings import OneOrMore, Settings, Share
from ernie_vil.data.array_cache import (
    Arrays,
    Ragged,
    cached_arrays,
    content_digest,
    key_of,
    strings,
)
from ernie_vil.data.features import FeatureSource
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import encode
from ernie_vil.data.tokenizer import USUAL_POSITIONS, Tokenizer
from ernie_vil.formats.id_lists import read_ids
from ernie_vil.formats.inline_rows import is_inline

logger = logging.getLogger(__name__)

_NO_SUCH_LABEL = "(none)"


class Source(Settings):
    """One annotation file. In a recipe, a bare path stands for a source with only `path`."""

    path: Path
    """Captions, questions or referring expressions."""
    labels: Path | None = None
    """The second file of a set that has one: VQA's annotations, or RefCOCO's instances.json."""
    split: str | None = None
    """The rows to take from a file that labels them. By default, those with this split's name."""
    images: Path | None = None
    """Use only the photos that this file lists."""
    first_images: PositiveInt | None = None
    """Use only the first N photos."""
    photo_range: tuple[Share, Share] | None = None
    """Use this part of a fixed shuffle of the photos: [0, 0.9] and [0.9, 1] share none."""
    features: OneOrMore[Path] = ()
    """Region features for this source, in place of `data.features`."""
    graphs: Path | None = None
    """For pretraining: scene graphs, as `ernie-vil parse` writes them, to use over the parser's."""

    def under(self, root: Path) -> "Source":
        paths: dict[str, Any] = {
            name: root / path
            for name in ("path", "labels", "images", "graphs")
            if (path := getattr(self, name))
        }
        return self.model_copy(update={**paths, "features": tuple(root / f for f in self.features)})


_SourceOrPath = Annotated[
    Source, BeforeValidator(lambda s: {"path": s} if isinstance(s, str | Path) else s)
]


class DataSettings(Settings):
    root: Path = Path()
    """The folder that the other paths of this group are relative to."""
    features: OneOrMore[Path] = ()
    """Feature stores, TSV files or LMDBs."""
    splits: dict[str, OneOrMore[_SourceOrPath]] = Field(default_factory=dict)
    """Each split's name, with one source or a list of them."""
    train: OneOrMore[str] = ("train",)
    """The splits to train on."""
    validation: str | None = None
    """The split that picks the best checkpoint."""
    exclude: OneOrMore[Path] = ()
    """Lists of photos that must stay out of training, such as a benchmark's test photos."""
    allow_trained_on: bool = False
    """Score examples that the model was trained on. The figures are then marked `trained_on`."""
    max_missing: Share = 0.01
    """The share of a training source's photos that may lack features. They are skipped."""
    max_length: Annotated[int, Field(ge=3)] = USUAL_POSITIONS
    """The most tokens of a text, with [CLS] and [SEP]. The network may allow fewer."""
    max_regions: Annotated[int, Field(ge=2)] = 101
    """The most regions of a photo, counting the whole photo as one."""

    def sources(self, *splits: str) -> list[Source]:
        for name in splits:
            if not self.splits.get(name):
                remedy = suggest(name, self.splits) if self.splits else f"Set data.splits.{name}."
                raise InputError(f"the recipe has no split named {name}", remedy=remedy)
        return [source.under(self.root) for name in splits for source in self.splits[name]]

    def feature_paths(self, sources: Sequence[Source]) -> list[Path]:
        shared = [self.root / path for path in self.features]
        return list(dict.fromkeys(path for source in sources for path in source.features or shared))

    def exclusion_lists(self) -> list[Path]:
        return [self.root / path for path in self.exclude]

    def files(self, *splits: str) -> list[Path]:
        """Every file that these splits name."""
        sources = self.sources(*splits)
        named = [path for s in sources for path in (s.path, s.labels, s.images, s.graphs) if path]
        return list(dict.fromkeys([*named, *self.feature_paths(sources)]))

    def own_rows(
        self, splits: Sequence[str], read: Callable[[Source], Iterable[object]], *, training: bool
    ) -> list[Source]:
        """`sources`, where a file that labels its rows gives each split only its own."""
        return [
            _with_label(source, [name, "train"] if training else [name], read)
            for name in splits
            for source in self.sources(name)
        ]


def _with_label(
    source: Source, labels: Sequence[str], read: Callable[[Source], Iterable[object]]
) -> Source:
    if source.split or source.images or source.photo_range:  # the recipe has chosen
        return source
    if not source.path.is_file() or is_inline(source.path):
        return source

    def probe() -> Iterator[Arrays]:
        # A file without labels gives its first row whatever is asked for.
        for label in _NO_SUCH_LABEL, *labels:
            with suppress(InputError):
                for _ in read(source.model_copy(update={"split": label})):
                    yield strings("label", [label])
                    return
        raise LookupError  # other labels, or a fault that reading will report

    try:
        found = cached_arrays("labels", key_of(content_digest(source.path), labels), probe)
    except LookupError:
        return source
    label = Ragged(found, "label").text(0)
    return source if label == _NO_SUCH_LABEL else source.model_copy(update={"split": label})


@dataclass(frozen=True)
class Photos:
    """What became of the distinct photos that a source names."""

    positions: np.ndarray
    """Each one's position among the features, or -1 if it is not used."""
    missing: np.ndarray
    """Indices of those that the split wants and the features lack."""
    excluded: np.ndarray
    """Indices of those that an exclusion list removed."""


def choose_photos(
    names: Sequence[str], source: Source, features: FeatureSource, exclude: Sequence[Path]
) -> Photos:
    wanted = np.arange(len(names))
    if source.images:
        wanted = _listed(names, source.images, source.path)
    if source.photo_range:
        order = sorted(wanted.tolist(), key=lambda i: hashlib.sha256(encode(names[i])).digest())
        start, end = (round(share * len(order)) for share in source.photo_range)
        wanted = np.sort(np.array(order[start:end], np.int64))
    wanted = wanted[: source.first_images]
    found = features.find([names[i] for i in wanted.tolist()])
    unwanted = features.find([name for path in exclude for name in read_ids(path)])
    excluded = np.isin(found, unwanted[unwanted >= 0])
    positions = np.full(len(names), -1)
    positions[wanted[~excluded]] = found[~excluded]
    return Photos(positions, wanted[found < 0], wanted[excluded])


def report_cuts(
    path: Path, noun: str, cut: int, count: int, tokenizer: Tokenizer, max_length: int
) -> None:
    limit = tokenizer.limit(max_length)
    why = "the network reads no more" if limit == tokenizer.positions else "see data.max_length"
    if cut:
        logger.warning(f"{path}: {cut:,} of {count:,} {noun} are cut at {limit} tokens; {why}.")


def report_photos(
    source: Source,
    missing: Sequence[str],
    first_line: int | None,
    excluded: int | None,
    used: int,
    max_missing: float | None,
) -> None:
    """Say what was left out, or refuse.

    `excluded` is None without exclusion lists. `max_missing` is None in evaluation, where no photo
    may be missing.
    """
    if excluded is not None:  # 0 too, which may mean that the lists name photos in another way
        logger.info(f"{source.path}: left out {excluded:,} photos that data.exclude lists.")
    total = used + (excluded or 0) + len(missing)
    if missing:
        listing = cache_folder("missing") / f"{key_of(missing)}.txt"
        write_text(listing, "".join(f"{name}\n" for name in missing))
        problem = f"{len(missing):,} of {total:,} photos have no features: {list_some(missing)}"
        if len(missing) > (max_missing or 0) * total:
            otherwise = (
                "list the photos to evaluate on with the source's `images`"
                if max_missing is None
                else "raise data.max_missing to skip them"
            )
            remedy = f"Extract or import their features, or {otherwise}. All are in {listing}."
            raise InputError(problem, source.path, first_line, remedy)
        logger.warning(f"{source.path}: {problem}. They are skipped, and listed in {listing}.")
    if not used:
        remedy = "Check the source's `split`, `images` and `photo_range`, and data.exclude."
        raise InputError("no examples are left", source.path, remedy=remedy)


def _listed(names: Sequence[str], listing: Path, annotations: Path) -> np.ndarray:
    """Indices of the names that a list of photos holds, in the list's order."""
    ids = read_ids(listing)
    found = NameIndex(lambda: map(encode, names)).find(ids, names.__getitem__)
    if absent := [ids[i] for i in np.flatnonzero(found < 0)]:
        logger.warning(
            f"{listing}: {len(absent):,} photos are not in {annotations}: {list_some(absent)}"
        )
    return np.array(list(dict.fromkeys(found[found >= 0])), np.int64)
