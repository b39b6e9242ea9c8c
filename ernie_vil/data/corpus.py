"""A split's captions, tokenised and parsed once and then mapped from the cache.

Each cache is keyed by the content of all that it was made from, so none can be stale.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

import numpy as np

from ernie_vil.core.chunks import chunked
from ernie_vil.core.errors import InputError
from ernie_vil.core.progress import progress_bar
from ernie_vil.data.array_cache import (
    Arrays,
    Ragged,
    cached_arrays,
    content_digest,
    folder_digest,
    key_of,
    ragged,
    resumable,
    strings,
)
from ernie_vil.data.features import FeatureSource, open_features
from ernie_vil.data.masking import NODE_COLUMNS, locate_nodes
from ernie_vil.data.sources import DataSettings, Source, choose_photos, report_cuts, report_photos
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.data.training_record import CAPTIONS, PHOTOS, Digests
from ernie_vil.formats.captions import caption_files, is_filelist, read_captions
from ernie_vil.scene_graph.graph import SceneGraph, read_graphs

_CHUNK = 10_000


class DistinctPhotos(NamedTuple):
    positions: np.ndarray
    """Each photo's position among the features."""
    first_captions: np.ndarray
    """Each photo's first caption."""
    of_caption: np.ndarray
    """Each caption's photo."""


class Corpus:
    """Captions by index, each with its photo's position among `features`."""

    def __init__(
        self,
        data: DataSettings,
        splits: Sequence[str],
        tokenizer: Tokenizer,
        *,
        training: bool,
        graphs: bool = False,
    ) -> None:
        sources = data.own_rows(splits, lambda s: read_captions(s.path, s.split), training=training)
        self.tokenizer, self.data = tokenizer, data
        # A name is looked for only in its source's own features: two corpora may both have 1.jpg.
        paths = [tuple(data.feature_paths([source])) for source in sources]
        opened = {group: open_features(group) for group in dict.fromkeys(paths)}
        offsets = dict(zip(opened, accumulate(map(len, opened.values()), initial=0), strict=False))
        self.features = FeatureSource.join(opened.values())
        self._parts = [_Part(source, tokenizer) for source in sources]
        self._uses = [
            part.use(opened[group], data, training)
            for part, group in zip(self._parts, paths, strict=True)
        ]
        self._starts = np.cumsum([0, *(len(use["rows"]) for _, use in self._uses)])
        self.positions = np.concatenate(
            [
                use["positions"] + offsets[group]
                for (_, use), group in zip(self._uses, paths, strict=True)
            ]
        )
        self._nodes = [part.nodes() for part in self._parts] if graphs else []
        self.has_graphs = graphs
        # The parser is left out, so that a run goes on after an upgrade that brings a better one.
        given = [content_digest(source.graphs) for source in sources if graphs and source.graphs]
        self.key = key_of([key for key, _ in self._uses] + given)

    def __len__(self) -> int:
        return len(self.positions)

    def tokens(self, caption: int) -> np.ndarray:
        part, row = self._locate(caption)
        return self.tokenizer.frame(self._parts[part].tokens[row], self.data.max_length)

    def nodes(self, caption: int) -> np.ndarray:
        part, row = self._locate(caption)
        return self._nodes[part][row]

    def text(self, caption: int) -> str:
        part, row = self._locate(caption)
        return self._parts[part].texts.text(row)

    def sentence_id(self, caption: int) -> str:
        part, row = self._locate(caption)
        return self._parts[part].sentence_ids.text(row)

    def image_name(self, caption: int) -> str:
        """The photo as the caption's file names it."""
        part, row = self._locate(caption)
        return self._parts[part].names.text(self._parts[part].arrays["photos"][row])

    def place(self, caption: int) -> str:
        part, row = self._locate(caption)
        return f"{self._parts[part].source.path}:{self._parts[part].arrays['lines'][row]}"

    @cached_property
    def photos(self) -> DistinctPhotos:
        return DistinctPhotos(*np.unique(self.positions, return_index=True, return_inverse=True))

    def digests(self) -> Digests:
        """A photo's other captions give it away too, so a caption counts as its photo."""
        photos = self.features.photo_digests(self.positions)
        return {PHOTOS: photos, CAPTIONS: photos}

    @property
    def max_length(self) -> int:
        return self.tokenizer.limit(self.data.max_length)

    def report_cuts(self) -> None:
        for part, lengths in zip(self._parts, self._lengths(), strict=True):
            cut, limit = int((lengths > self.max_length).sum()), self.data.max_length
            report_cuts(part.source.path, "captions", cut, len(lengths), self.tokenizer, limit)

    def summary(self) -> dict[str, Any]:
        uses, lengths = [use for _, use in self._uses], np.concatenate(self._lengths())
        found = {
            "captions": len(self),
            "photos": len(self.photos.positions),
            "photos_without_features": sum(len(use["missing"]) for use in uses),
            "photos_excluded": sum(len(use["excluded"]) for use in uses),
            "mean_tokens": round(float(lengths.mean()), 1),
            "most_tokens": int(lengths.max()),
            "captions_cut": int((lengths > self.max_length).sum()),
        }
        if any(part.source.graphs for part in self._parts):
            found["captions_with_given_graph"] = sum(
                part.texts.text(row) in given
                for part, use in zip(self._parts, uses, strict=True)
                if (given := part.given_graphs())
                for row in use["rows"]
            )
        return found

    def _lengths(self) -> list[np.ndarray]:
        """Each source's captions in tokens, with [CLS] and [SEP] and before any cut."""
        parts = zip(self._parts, self._uses, strict=True)
        return [2 + part.tokens.lengths[use["rows"]] for part, (_, use) in parts]

    def _locate(self, caption: int) -> tuple[int, int]:
        part = int(self._starts.searchsorted(caption, "right")) - 1
        return part, self._uses[part][1]["rows"][caption - self._starts[part]]


class _Part:
    """Every caption of one source, whichever of them a split uses."""

    def __init__(self, source: Source, tokenizer: Tokenizer) -> None:
        self.source, self.tokenizer = source, tokenizer
        # In a folder of photos, a caption's file name says which photo it describes.
        files = partial(caption_files, source.path)
        folder = [folder_digest(source.path, files)] if source.path.is_dir() else []
        digests = [] if folder else list(map(content_digest, files()))
        self.key = key_of(digests, folder, source.split, tokenizer.digest)
        self.arrays = cached_arrays("captions", self.key, self._tokenise)
        self.tokens, self.texts = Ragged(self.arrays, "tokens"), Ragged(self.arrays, "texts")
        self.names = Ragged(self.arrays, "names")
        self.sentence_ids = Ragged(self.arrays, "sentence_ids")

    def use(
        self, features: FeatureSource, data: DataSettings, training: bool
    ) -> tuple[str, Arrays]:
        """The rows that the split uses, and their photos' positions."""
        source, exclude = self.source, data.exclusion_lists() if training else []

        def choose() -> Iterator[Arrays]:
            photos = choose_photos(self.names.texts(), source, features, exclude)
            positions = photos.positions[self.arrays["photos"]]
            rows = np.flatnonzero(positions >= 0)
            yield {
                "rows": rows,
                "positions": positions[rows],
                "missing": photos.missing,
                "excluded": photos.excluded,
                "used": np.array([(photos.positions >= 0).sum()]),
            }

        lists = [content_digest(path) if path else None for path in (source.images, *exclude)]
        key = key_of(self.key, features.fingerprint, lists, source.first_images, source.photo_range)
        use = cached_arrays("splits", key, choose)
        missing = use["missing"]
        line = (
            self.arrays["lines"][np.argmax(self.arrays["photos"] == missing[0])]
            if len(missing) and not is_filelist(source.path)  # whose lines are its parts'
            else None
        )
        names, limit = [self.names.text(i) for i in missing], data.max_missing if training else None
        excluded = len(use["excluded"]) if exclude else None
        report_photos(source, names, line, excluded, int(use["used"][0]), limit)
        return key, use

    def nodes(self) -> Ragged:
        from ernie_vil.scene_graph.parser import parser_identity

        graphs = self.source.graphs
        key = key_of(self.key, parser_identity(), graphs and content_digest(graphs))
        return Ragged(cached_arrays("nodes", key, lambda: resumable(key, self._parse)), "nodes")

    def given_graphs(self) -> dict[str, SceneGraph]:
        """The user's graphs, by their text."""
        if not (path := self.source.graphs):
            return {}
        given = {graph.text: graph for graph in read_graphs(path)}
        if not any(self.texts.text(row) in given for row in range(len(self.texts))):
            problem = f"no graph's text is a caption of {self.source.path}"
            raise InputError(problem, path, remedy="Keep each text exactly as it is there.")
        return given

    def _tokenise(self) -> Iterator[Arrays]:
        photos: dict[str, int] = {}
        yield from resumable(self.key, partial(self._tokenise_from, photos))
        if not photos:
            raise InputError("holds no captions", self.source.path, remedy="Check the path.")
        yield strings("names", photos)

    def _tokenise_from(self, photos: dict[str, int], first_chunk: int) -> Iterator[Arrays]:
        captions = read_captions(self.source.path, self.source.split)
        progress = iter(progress_bar(captions, "Reading captions"))
        for caption in islice(progress, first_chunk * _CHUNK):
            photos.setdefault(caption.image, len(photos))
        for chunk in chunked(progress, _CHUNK):
            ids = [pieces.ids for pieces in self.tokenizer.split([c.text for c in chunk])]
            yield {
                **ragged("tokens", np.fromiter(chain.from_iterable(ids), np.int32), map(len, ids)),
                **strings("texts", (c.text for c in chunk)),
                **strings("sentence_ids", (c.sentence_id for c in chunk)),
                "photos": np.array(
                    [photos.setdefault(c.image, len(photos)) for c in chunk], np.int32
                ),
                "lines": np.array([c.line for c in chunk], np.int32),
            }

    def _parse(self, first_chunk: int) -> Iterator[Arrays]:
        left = range(len(self.texts))[first_chunk * _CHUNK :]
        graphs = progress_bar(self._graphs(left), "Parsing", len(left))
        for chunk in chunked(graphs, _CHUNK):
            pieces = self.tokenizer.split([graph.text for graph in chunk])
            rows = [locate_nodes(graph, p.spans) for graph, p in zip(chunk, pieces, strict=True)]
            nodes = np.array(list(chain.from_iterable(rows)), np.int32).reshape(-1, NODE_COLUMNS)
            # No network reads that far, so nodes beyond are cut either way.
            yield ragged("nodes", nodes.clip(max=2**15 - 1).astype(np.int16), map(len, rows))

    def _graphs(self, rows: range) -> Iterator[SceneGraph]:
        """The user's graph for a caption with the same text, and the parser's for the rest."""
        from ernie_vil.scene_graph.parser import parse_captions

        def texts() -> Iterator[str]:
            return map(self.texts.text, rows)

        given = self.given_graphs()
        parsed = parse_captions(text for text in texts() if text not in given)
        return (given.get(text) or next(parsed) for text in texts())
