"""What a server holds: an index, models by name, photos and a reader of charts."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cachetools

from ernie_vil.app.api import Model, load
from ernie_vil.app.index import Index
from ernie_vil.app.pictures.attention import why_no_attention
from ernie_vil.app.web.charts import Charts
from ernie_vil.app.web.folders import index_in_cache, is_index
from ernie_vil.app.web.guard import Limits, Refusal
from ernie_vil.app.web.photos import Photos, printable
from ernie_vil.core import hub
from ernie_vil.core.errors import InputError, suggest
from ernie_vil.core.model_folder import find_model
from ernie_vil.formats.regions import Regions
from ernie_vil.model.building import require_features
from ernie_vil.pix2struct.reader import Pix2Struct
from ernie_vil.vision.extractor import METHODS

logger = logging.getLogger(__name__)

JOBS = {
    "match": ("match", "pretrained, or fine-tuned for retrieval"),
    "ask": ("vqa", "fine-tuned on VQA"),
    "ground": ("refcoco", "fine-tuned on referring expressions"),
    "cloze": ("words", "pretrained"),
    "attention": (None, "trained, and not an export"),
}
"""The head that each job needs, and what kind of model can do it."""
READY = "ready"
_DESCRIBED = 256
_LOADING = "Loading the model. The first time ever, it is downloaded, which can take minutes."


class Library:
    """Only the networks' lane may load a model or describe a photo."""

    def __init__(
        self,
        index: Index | None,
        models: Sequence[Model],
        limits: Limits,
        charts: Pix2Struct | None = None,
        *,
        awaits_ready: bool = False,
    ) -> None:
        """With `awaits_ready`, the first request for a model loads the ready model."""
        self._awaits_ready = awaits_ready
        self.has_index, self.limits = index is not None, limits
        self.photos = Photos(index, limits)
        self.charts = Charts(charts, self.photos) if charts else None
        self.models: dict[str, Model] = {}
        for model in dict.fromkeys([*models, *([index.model] if index else [])]):
            self.models[_free_name(model.folder, self.models)] = model
        self.activity: str | None = None
        """Why requests take longer than usual just now."""
        self._warm: set[object] = set()
        self._described = cachetools.cached(cachetools.LRUCache(_DESCRIBED))(self._describe)
        self._detected = cachetools.cached(cachetools.LRUCache(_DESCRIBED))(self._detect)

    @classmethod
    def open(
        cls,
        source: Path | None,
        models: Sequence[Path],
        limits: Limits,
        charts: Pix2Struct | None = None,
    ) -> "Library":
        """`source` is an index, or photos to index with the first model that can search.

        Where no model is given that will do, the ready model stands in.
        """
        opened = None
        if source and is_index(source):
            logger.info(f"Opening {source} and its model.")
            opened = Index(source)
        loaded = {find_model(opened.model.folder).resolve(): opened.model} if opened else {}
        places = [find_model(path).resolve() for path in models]
        for path, place in zip(models, places, strict=True):
            if place not in loaded:
                logger.info(f"Loading {path}.")
                loaded[place] = load(path)
        given = [loaded[place] for place in places]
        if source and opened is None:
            searching = (it for it in given if {"match", "contrast"} & set(it.heads))
            opened = index_in_cache(source, next(searching, None))
        return cls(opened, given, limits, charts, awaits_ready=not (opened or given))

    @property
    def index(self) -> Index:
        return self.photos.index

    @property
    def takes_uploads(self) -> bool:
        extractors = map(_extractor_of, self.models.values())
        can_describe = self._awaits_ready or any(x.get("method") in METHODS for x in extractors)
        return can_describe or bool(self.charts)

    def able(self, job: str) -> list[str]:
        """The first is the default. For matching that is the index's model, which searches."""
        if self._awaits_ready:
            return [READY]
        able = [name for name, model in self.models.items() if _can(model, job)]
        if job == "match" and self.has_index:
            able.sort(key=lambda name: self.models[name] is not self.index.model)
        return able

    def model(self, job: str, name: str | None) -> tuple[str, Model]:
        if self._awaits_ready:
            with self.first_use(READY):
                self.models = {READY: load()}
            self._awaits_ready = False
        able = self.able(job)
        if not able:
            remedy = f"Start it with a --model that is {JOBS[job][1]}."
            raise Refusal(404, f"this server has no model for {job}", remedy)
        if name is not None and name not in able:
            raise Refusal(404, f"this server has no model {name} for {job}", suggest(name, able))
        return name or able[0], self.models[name or able[0]]

    def regions(self, photo_id: str, model: Model) -> Regions:
        """Stored features if the model can read them, and else those of its own extractor."""
        if (name := self.photos.indexed_name(photo_id)) is not None:
            try:
                require_features(model.network, self.index.features.identity, self.index.folder)
            except InputError:
                if self.index.photo_folder is None:
                    raise
            else:
                return self.index.regions(name)
        # Models with the same features share one extractor, and its results.
        alike = (it for it in self.models.values() if _extractor_of(it) == _extractor_of(model))
        return self._described(photo_id, next(alike))

    def objects(self, photo_id: str, model: Model) -> Regions:
        """The boxes to choose among. On towers, stored regions are only cells of a grid."""
        if model.network.config.towers and self.photos.has_pixels(photo_id):
            return self._detected(photo_id, model)
        return self.regions(photo_id, model)

    def _detect(self, photo_id: str, model: Model) -> Regions:
        content = self.photos.content(photo_id)
        with self.first_use((model, "detector")):
            return model.objects(content)

    def _describe(self, photo_id: str, model: Model) -> Regions:
        content = self.photos.content(photo_id)
        with self.first_use(model):
            return model.regions(content)

    @contextmanager
    def first_use(self, part: object) -> Iterator[None]:
        """Networks load, and may be downloaded, when they are first needed."""
        self.activity = None if part in self._warm else _LOADING
        try:
            yield
            self._warm.add(part)
        except InputError as error:
            if not hub.is_name(name := str(error.path)):
                raise
            # A reply leaves out an error's path, and the user never typed this name.
            reason = error.problem.removeprefix("not a folder, and ")
            problem = f"cannot download {name.partition('@')[0]}: {reason}"
            raise Refusal(503, problem, error.remedy) from None
        finally:
            self.activity = None


def _can(model: Model, job: str) -> bool:
    head = JOBS[job][0]
    return head in model.heads if head else not why_no_attention(model)


def _extractor_of(model: Model) -> dict[str, object]:
    return (model.network.features and model.network.features.extractor) or {}


def _free_name(folder: Path, taken: dict[str, Model]) -> str:
    """The run's name, which says more than `best` or `step_500`."""
    parts = Path(printable(str(folder.absolute()))).parts
    name = "/".join(parts[-2:] if re.fullmatch(r"best|last|step_\d+", parts[-1]) else parts[-1:])
    choices = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return next(choice for choice in choices if choice not in taken)
