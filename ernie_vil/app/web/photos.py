"""The photos that a server can show: those of its index, and recent uploads."""

import hashlib
import threading
from datetime import datetime
from urllib.parse import quote, unquote_to_bytes

import cachetools

from ernie_vil.app.index import Index
from ernie_vil.app.pictures.boxes import shrunk
from ernie_vil.app.pictures.canvas import jpeg
from ernie_vil.app.web.guard import Limits, Refusal
from ernie_vil.app.web.messages import PhotoDetails, Upload, WithPhoto
from ernie_vil.core.errors import InputError
from ernie_vil.data.shard import decode, encode
from ernie_vil.formats.photos import Photo, date_taken, decode_photo

_UPLOAD_MEMORY = 256 << 20
_PREVIEW_MEMORY = 64 << 20


class Photos:
    """An id is the digest of an upload, or spells a name in the index. It is never a path."""

    def __init__(self, index: Index | None, limits: Limits) -> None:
        self._index, self._limits = index, limits
        room = max(_UPLOAD_MEMORY, 8 * limits.upload_bytes)
        self._uploads = cachetools.LRUCache[str, bytes](room, lambda it: max(len(it), 1 << 16))
        self._lock = threading.Lock()
        previews = cachetools.LRUCache[object, bytes](_PREVIEW_MEMORY, len)
        self.preview = cachetools.cached(previews, lock=self._lock)(self._preview)

    @property
    def index(self) -> Index:
        if self._index is None:
            raise Refusal(404, "this server has no index", "Start it as `ernie-vil serve PHOTOS`.")
        return self._index

    def upload(self, content: bytes) -> Upload:
        photo = decode_photo(content, "upload", shrink_to=1, max_pixels=self._limits.upload_pixels)
        photo_id = hashlib.sha256(content).hexdigest()
        with self._lock:
            self._uploads[photo_id] = content
        return Upload(id=photo_id, width=photo.width, height=photo.height)

    def id_in(self, request: WithPhoto) -> str:
        if request.photo is None:
            return request.photo_id or ""
        if (row := int(self.index.features.find([request.photo])[0])) < 0:
            raise Refusal(404, f"the index holds no photo {request.photo}", "Check the name.")
        return id_of(self.index.features.image_id(row))

    def indexed_name(self, photo_id: str) -> str | None:
        """The name that an id spells, if the index has a photo of exactly that name."""
        if self._index is None:
            return None
        name = decode(unquote_to_bytes(photo_id.replace("~", "%")))
        try:
            row = int(self.index.features.find([name])[0])
        except InputError:  # it is like several names, and so none of them
            return None
        return name if row >= 0 and self.index.features.image_id(row) == name else None

    def described(self, name: str) -> PhotoDetails:
        return PhotoDetails(id=id_of(name), name=printable(name), taken=self.taken(name))

    def details(self, photo_id: str) -> PhotoDetails:
        if (name := self.indexed_name(photo_id)) is not None:
            return self.described(name)
        self.content(photo_id)  # refuses an id that is no upload either
        return PhotoDetails(id=photo_id, name="upload", taken=None)

    def has_pixels(self, photo_id: str) -> bool:
        return self.indexed_name(photo_id) is None or self.index.photo_folder is not None

    def pixels(self, photo_id: str, side: int) -> Photo:
        return decode_photo(self.content(photo_id), "photo", shrink_to=side)

    def content(self, photo_id: str) -> bytes:
        with self._lock:
            if (content := self._uploads.get(photo_id)) is not None:
                return content
        if (name := self.indexed_name(photo_id)) is None:
            remedy = "If it was an upload, repeat it. Otherwise it has left the index."
            raise Refusal(404, "there is no photo with that id", remedy)
        try:
            return self.index.photo_file(name).read()
        except InputError as error:
            raise Refusal(404, error.problem, error.remedy) from None

    def taken(self, name: str) -> datetime | None:
        try:
            return date_taken(self.index.photo_file(name))
        except InputError:  # the index has no file of it
            return None

    def _preview(self, photo_id: str, side: int) -> bytes:
        """Never the file itself, whose EXIF may say where it was taken."""
        return jpeg(shrunk(self.pixels(photo_id, side), side))


def id_of(name: str) -> str:
    """The name in percent-encoding, with ~ for % so that no URL decoder changes it."""
    return quote(encode(name), safe="").replace("~", "%7E").replace("%", "~")


def printable(name: str) -> str:
    """File names need not be UTF-8."""
    return name.encode(errors="replace").decode()
