"""What a server holds: an index, models by name, and recent uploads."""

import hashlib
import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import cachetools

from ernie_vil.app.api import Model, load
from ernie_vil.app.index import Index
from ernie_vil.app.pictures.attention import why_no_attention
from ernie_vil.app.pictures.boxes import shrunk
from ernie_vil.app.pictures.canvas import jpeg
from ernie_vil.app.web.guard import Limits, Refusal
from ernie_vil.app.web.messages import PhotoName, Upload, WithPhoto
from ernie_vil.core.errors import InputError, suggest
from ernie_vil.core.model_folder import find_model
from ernie_vil.formats.photos import Photo, decode_photo
from ernie_vil.formats.regions import Regions
from ernie_vil.model.building import require_features
from ernie_vil.pix2struct.reader import Generated, Pix2Struct
from ernie_vil.vision.extractor import METHOD

JOBS: dict[str, tuple[Callable[[Model], bool], str]] = {
    "ask": (lambda model: "vqa" in model.heads, "fine-tuned on VQA"),
    "ground": (lambda model: "refcoco" in model.heads, "fine-tuned on referring expressions"),
    "cloze": (lambda model: "words" in model.heads, "pretrained"),
    "attention": (lambda model: not why_no_attention(model), "trained, and not an export"),
}
"""Whether a model can do each job, and what kind can."""
_UPLOAD_MEMORY = 256 << 20
_PREVIEW_MEMORY = 64 << 20
_DESCRIBED = 256


class Library:
    """A photo's id is its row in the index, or the digest of an upload. It is never a path."""

    def __init__(
        self,
        index: Index | None,
        models: Sequence[Model],
        limits: Limits,
        charts: Pix2Struct | None = None,
    ) -> None:
        self._index, self.limits, self.charts = index, limits, charts
        self.models: dict[str, Model] = {}
        for model in dict.fromkeys([*models, *([index.model] if index else [])]):
            self.models[_free_name(model.folder, self.models)] = model
        room = max(_UPLOAD_MEMORY, 8 * limits.upload_bytes)
        self._uploads = cachetools.LRUCache[str, bytes](room, lambda it: max(len(it), 1 << 16))
        self._lock = threading.Lock()
        # A photo at the pixel limit takes 0.5 GB. Uploads never wait behind a page of previews.
        self._checkers, self._decoders = threading.Semaphore(2), threading.Semaphore(2)
        previews = cachetools.LRUCache[object, bytes](_PREVIEW_MEMORY, len)
        self.preview = cachetools.cached(previews, lock=self._lock)(self._preview)
        described = cachetools.LRUCache[object, Regions](_DESCRIBED)
        self._described = cachetools.cached(described, lock=self._lock)(self._describe)
        tables = cachetools.LRUCache[object, Generated](_DESCRIBED)
        self.table = cachetools.cached(tables, lock=self._lock)(self._table)

    @classmethod
    def open(
        cls,
        index: Path | None,
        models: Sequence[Path],
        limits: Limits,
        charts: Pix2Struct | None = None,
    ) -> "Library":
        opened = None if index is None else Index(index)
        loaded = {find_model(opened.model.folder).resolve(): opened.model} if opened else {}
        places = [find_model(path).resolve() for path in models]
        for path, place in zip(models, places, strict=True):
            loaded[place] = loaded.get(place) or load(path)
        return cls(opened, [loaded[place] for place in places], limits, charts)

    @property
    def has_index(self) -> bool:
        return self._index is not None

    @property
    def index(self) -> Index:
        if self._index is None:
            raise Refusal(404, "this server has no index", "Start it as `ernie-vil serve INDEX`.")
        return self._index

    @property
    def takes_uploads(self) -> bool:
        extractors = map(_extractor_of, self.models.values())
        return bool(self.charts) or any(x.get("method") == METHOD for x in extractors)

    def able(self, job: str) -> list[str]:
        return [name for name, model in self.models.items() if JOBS[job][0](model)]

    def model(self, job: str, name: str | None) -> tuple[str, Model]:
        able = self.able(job)
        if not able:
            remedy = f"Start it with a --model that is {JOBS[job][1]}."
            raise Refusal(404, f"this server has no model for {job}", remedy)
        if name is not None and name not in able:
            raise Refusal(404, f"this server has no model {name} for {job}", suggest(name, able))
        return name or able[0], self.models[name or able[0]]

    def upload(self, content: bytes) -> Upload:
        with self._checkers:
            limit = self.limits.upload_pixels
            photo = decode_photo(content, "upload", shrink_to=1, max_pixels=limit)
        photo_id = hashlib.sha256(content).hexdigest()
        with self._lock:
            self._uploads[photo_id] = content
        return Upload(id=photo_id, width=photo.width, height=photo.height)

    def photo_id(self, request: WithPhoto) -> str:
        if request.photo is not None:
            return self.named(request.photo).id
        return request.photo_id or ""

    def named(self, name: str) -> PhotoName:
        if (row := int(self.index.features.find([name])[0])) < 0:
            raise Refusal(404, f"the index holds no photo {name}", "Check the name.")
        return self.at(row)

    def at(self, row: int) -> PhotoName:
        return PhotoName(id=str(row), name=printable(self.index.features.image_id(row)))

    def regions(self, photo_id: str, model: Model) -> Regions:
        """Stored features if the model can read them, and else those of its own extractor."""
        if (row := self._row(photo_id)) is not None:
            try:
                require_features(model.network, self.index.features.identity, self.index.folder)
            except InputError:
                if self.index.photo_folder is None:
                    raise
            else:
                return self.index.features.read(row)
        # Models with the same features share one extractor, and its results.
        alike = (it for it in self.models.values() if _extractor_of(it) == _extractor_of(model))
        return self._described(photo_id, next(alike))

    def pixels(self, photo_id: str, side: int) -> Photo:
        with self._decoders:
            return decode_photo(self._content(photo_id), "photo", shrink_to=side)

    def has_pixels(self, photo_id: str) -> bool:
        return self._row(photo_id) is None or self.index.photo_folder is not None

    def _preview(self, photo_id: str, side: int) -> bytes:
        """Never the file itself, whose EXIF may say where it was taken."""
        return jpeg(shrunk(self.pixels(photo_id, side), side))

    def _describe(self, photo_id: str, model: Model) -> Regions:
        return model.regions(self._content(photo_id))

    def _table(self, photo_id: str, max_tokens: int) -> Generated:
        if self.charts is None:
            raise Refusal(404, "this server reads no charts", "Start it with --charts.")
        return self.charts.table(self._content(photo_id), max_tokens=max_tokens)

    def _content(self, photo_id: str) -> bytes:
        if (row := self._row(photo_id)) is not None:
            try:
                return self.index.photo_file(self.index.features.image_id(row)).read()
            except InputError as error:
                raise Refusal(404, error.problem, error.remedy) from None
        with self._lock:
            content = self._uploads.get(photo_id)
        if content is None:
            raise Refusal(404, "there is no photo with that id", "If it was an upload, repeat it.")
        return content

    def _row(self, photo_id: str) -> int | None:
        is_number = re.fullmatch(r"[0-9]{1,12}", photo_id)
        return int(photo_id) if is_number and int(photo_id) < len(self._index or ()) else None


def printable(name: str) -> str:
    """File names need not be UTF-8."""
    return name.encode(errors="replace").decode()


def _extractor_of(model: Model) -> dict[str, object]:
    return (model.network.features and model.network.features.extractor) or {}


def _free_name(folder: Path, taken: dict[str, Model]) -> str:
    """The run's name, which says more than `best` or `step_500`."""
    parts = Path(printable(str(folder.absolute()))).parts
    name = "/".join(parts[-2:] if re.fullmatch(r"best|last|step_\d+", parts[-1]) else parts[-1:])
    choices = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return next(choice for choice in choices if choice not in taken)
