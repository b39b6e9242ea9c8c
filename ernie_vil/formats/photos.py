"""Finding photos in folders and tar shards, and decoding them as a viewer would show them."""

import functools
import io
import logging
import os
import tarfile
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import require_file
from ernie_vil.formats.colour_profiles import in_srgb
from ernie_vil.formats.photo_repair import bare_picture
from ernie_vil.formats.transparency import flatten

logger = logging.getLogger(__name__)

MAX_PIXELS = 250_000_000  # the largest phone cameras make 200 million
MAX_BYTES = 1 << 30
# Pillow checks the header against this before it decodes anything, but by default only warns.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("error", category=Image.DecompressionBombWarning)
# About odd metadata, and without the file's name.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

# Not all that Pillow knows: it opens some formats, such as EPS, by running another program.
_FORMATS = {"JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "AVIF", "HEIF"}
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"}
    | {".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".j2k", ".avif", ".heic", ".heif", ".hif"}
)
_RAW = "3fr arw cr2 cr3 crw dcr dng erf gpr iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl"
# These are found too, so that they are counted as left out. Pillow would read a RAW's thumbnail.
_UNREAD_FORMATS = {
    **{f".{suffix}": "RAW" for suffix in (*_RAW.split(), "sr2", "srf", "srw", "x3f")},
    ".jxl": "JPEG XL",
    ".jxr": "JPEG XR",
    ".psd": "Photoshop",
    ".xcf": "GIMP",
    ".exr": "OpenEXR",
    ".tga": "Targa",
    ".pcx": "PCX",
}
# Deleted photos, snapshots and thumbnails, as Windows, macOS and network drives keep them.
_SYSTEM_FOLDERS = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "__macosx", "network trash folder"}
    | {"#recycle", "#snapshot", "@eadir", "@sharebin", "@sharesnap", "~snapshot"}
    | {"@recycle", "@recently-snapshot", "@__thumb"}
)
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Photo(NamedTuple):
    pixels: np.ndarray
    """uint8 [rows, columns, 3]: upright RGB, perhaps smaller than `width` x `height`."""
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class PhotoFile:
    id: str
    """The path from the searched folder, as in `trip/1.jpg` or `00000.tar/000000001.jpg`."""
    path: str
    member: tuple[int, int] | None = None
    """Offset and length, when `path` is a tar shard."""

    def read(self) -> bytes:
        if kind := _UNREAD_FORMATS.get(_suffix(self.id)):
            raise InputError(f"{kind} files are not read", self.id, remedy="Export it as JPEG.")
        try:
            offset, length = self.member or (0, os.path.getsize(self.path))
            if length > MAX_BYTES:
                problem = f"larger than the limit of {MAX_BYTES:,} bytes"
                raise InputError(problem, self.id, remedy="Save a smaller copy.")
            with open(self.path, "rb") as file:
                file.seek(offset)
                return file.read(length)
        except OSError as error:
            remedy = "Check the file and its permissions."
            raise InputError(f"cannot be read ({error.strerror})", self.id, remedy=remedy) from None


class Listing(NamedTuple):
    photos: list[PhotoFile]
    """Sorted by id."""
    unreadable: dict[str, str]
    """Why each folder or shard could not be listed, by its path from the searched folder."""

    def may_hide(self, photo_id: str) -> bool:
        """Whether a photo that was not found may still be there, and so must not be forgotten."""
        return any(str(folder) in self.unreadable for folder in PurePosixPath(photo_id).parents)


def list_photos(source: Path) -> Listing:
    """Every photo in a folder and below it, in a tar shard or in one file."""
    if not source.exists():
        raise InputError("no such folder", source, remedy="Give a folder of photos.")
    unreadable: dict[str, str] = {}
    files = _walk(str(source), unreadable) if source.is_dir() else [(source.name, str(source))]
    photos: dict[str, PhotoFile] = {}
    for name, path in files:
        if _is_photo(name):
            photos[name] = PhotoFile(name, path)
        elif is_shard(name):
            try:
                photos |= {photo.id: photo for photo in _tar_members(name, path)}
            except tarfile.TarError as error:
                unreadable[name] = f"damaged or compressed tar file ({error})"
            except OSError as error:
                unreadable[name] = f"cannot be read ({error.strerror})"
    if not photos and unreadable:
        remedy = "Check the permissions, or download the shards again."
        raise InputError(f"no photo could be listed: {_reasons(unreadable)}", source, remedy=remedy)
    if not photos:
        remedy = "Give a folder of JPEG, HEIC, PNG, WebP or TIFF files, or of .tar shards."
        raise InputError("holds no photos", source, remedy=remedy)
    if unreadable:
        _warn_once(f"warning: {source}: passed over {_reasons(unreadable)}")
    return Listing([photos[name] for name in sorted(_without_originals(photos))], unreadable)


def find_photos(source: Path) -> list[PhotoFile]:
    """Use `list_photos` to decide which photos are gone."""
    return list_photos(source).photos


def photos_and_shards(folder: Path) -> list[str]:
    """Paths of the files that `find_photos` would read, sorted. No shard is opened."""
    files = sorted(_walk(str(folder), {}))
    return [path for name, path in files if is_shard(name) or _is_photo(name)]


def visible_files(folder: Path) -> list[Path]:
    """The user's files at any depth, in order."""
    inner = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [path for path in inner if not any(map(is_hidden, path.relative_to(folder).parts))]


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name belongs to the system, and not to the user."""
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def is_shard(name: str) -> bool:
    return name.lower().endswith(".tar")


def read_photo(path: Path, *, shrink_to: int | None = None) -> Photo:
    content = PhotoFile(str(path), str(require_file(path))).read()
    return decode_photo(content, str(path), shrink_to=shrink_to)


def decode_photo(
    content: bytes, name: str, *, shrink_to: int | None = None, max_pixels: int = MAX_PIXELS
) -> Photo:
    """Decode a file's bytes. A large JPEG is quicker if its sides may `shrink_to` that length."""
    too_large = _too_many_pixels(name, max_pixels)

    def decode(content: bytes) -> Photo:
        with _open(io.BytesIO(content)) as image:
            if image.width * image.height > max_pixels:
                raise too_large
            return upright(image, shrink_to)

    try:
        try:
            return decode(content)
        except (OSError, SyntaxError, ValueError):
            if (bare := bare_picture(content, max_pixels)) is None:
                raise
            return decode(bare)
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except UnidentifiedImageError:
        problem = "not a photo in a known format" if content else "the file is empty"
        raise InputError(problem, name, remedy="Save it as JPEG, PNG or WebP.") from None
    except Exception as error:  # each of Pillow's decoders fails with types of its own
        remedy = "Download or copy it again."
        raise InputError(f"damaged photo ({error})", name, remedy=remedy) from None


def require_pixel_limit(path: Path) -> None:
    """From the header alone. Whatever else is wrong with the file is left to `read_photo`."""
    try:
        with path.open("rb") as file:
            _open(file).close()
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_many_pixels(str(path), MAX_PIXELS) from None
    except Exception:
        return


def date_taken(photo: PhotoFile) -> datetime | None:
    """By the camera's clock, if the header says. No pixels are decoded."""
    try:
        with io.BytesIO(photo.read()) if photo.member else open(photo.path, "rb") as file:
            exif = Image.Image.getexif(_open(file))  # PNG's own method would decode
            written = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(written[:19], "%Y:%m:%d %H:%M:%S")
    except Exception:  # no file, no date, or one of Pillow's many errors for a bad header
        return None


def _open(file: BinaryIO) -> Image.Image:
    Image.init()
    if file.read(8).endswith(b"ftyp"):
        _register_heif()
    return Image.open(file, formats=[name for name in Image.ID if name in _FORMATS])


@functools.cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _too_many_pixels(name: str, limit: int) -> InputError:
    problem = f"has more than the limit of {limit:,} pixels"
    return InputError(problem, name, remedy="Save a smaller copy.")


def open_photo(image: Any, shrink_to: int | None = None) -> Any:
    """The `Photo` of a path, a file's bytes or a PIL image. Anything else is returned as it is."""
    if isinstance(image, str | os.PathLike):
        return read_photo(Path(image), shrink_to=shrink_to)
    if isinstance(image, bytes):
        return decode_photo(image, "the photo", shrink_to=shrink_to)
    return upright(image, None) if isinstance(image, Image.Image) else image


def upright(image: Image.Image, shrink_to: int | None) -> Photo:
    width, height = image.size
    if shrink_to:
        image.draft(None, (shrink_to, shrink_to))
    shrunk = image.size != (width, height)
    image.load()
    orientation = _orientation(image)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    if not shrunk:
        width, height = image.size
    elif orientation in (5, 6, 7, 8):
        width, height = height, width
    return Photo(np.asarray(_as_rgb(image)), width, height)


def _orientation(image: Image.Image) -> object:
    """Not ImageOps.exif_transpose, which rewrites the other tags and fails on cameras' odd ones."""
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # viewers too show such a photo as it is stored
        return 1


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255, to nearly all white
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = max(float(values.max()), 1 if image.mode == "F" else 65535)
        image = Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
    image = in_srgb(image)
    if image.has_transparency_data:
        image = flatten(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _walk(top: str, unreadable: dict[str, str]) -> Iterator[tuple[str, str]]:
    """(id, path) of each visible file. Links are followed, except those that lead back up."""
    waiting = [(top, "", frozenset[str]())]
    while waiting:
        folder, prefix, above = waiting.pop()
        if (real := os.path.realpath(folder)) in above:
            continue
        try:
            with os.scandir(folder) as listed:
                entries = [entry for entry in listed if not is_hidden(entry.name)]
        except OSError as error:
            if not prefix:
                raise
            unreadable[prefix[:-1]] = f"cannot be read ({error.strerror})"
            continue
        for entry in entries:
            name = prefix + entry.name
            if _is_file(entry):
                yield name, entry.path
            elif entry.is_symlink() or entry.is_dir():  # listing it reports a link to nowhere
                waiting.append((entry.path, f"{name}/", above | {real}))


def _is_file(entry: os.DirEntry[str]) -> bool:
    """A photo's link to a disk that is away counts, so that reading it says what is wrong."""
    if not entry.is_symlink():
        return entry.is_file()
    return os.path.isfile(entry) or (_is_photo(entry.name) and not os.path.exists(entry))


def _tar_members(name: str, path: str) -> Iterator[PhotoFile]:
    with tarfile.open(path, "r:") as archive:
        for member in archive:
            inner = PurePosixPath(member.name.lstrip("/"))
            hidden = is_hidden(inner.name) or _SYSTEM_FOLDERS & {*map(str.lower, inner.parts)}
            if member.isfile() and _is_photo(inner.name) and not hidden:
                yield PhotoFile(f"{name}/{inner}", path, (member.offset_data, member.size))


def _without_originals(names: Collection[str]) -> Collection[str]:
    """A camera's RAW file beside its JPEG is the same photo, which is then not left out."""
    unread = {name for name in names if _suffix(name) in _UNREAD_FORMATS}
    if not unread:
        return names
    stems = {name.rpartition(".")[0] for name in names if name not in unread}
    return [name for name in names if name not in unread or name.rpartition(".")[0] not in stems]


def _is_photo(name: str) -> bool:
    return (suffix := _suffix(name)) in SUFFIXES or suffix in _UNREAD_FORMATS


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _reasons(unreadable: dict[str, str]) -> str:
    return list_some(f"{name}: {why}" for name, why in sorted(unreadable.items()))


@functools.lru_cache(maxsize=16)  # a command may list its folder several times
def _warn_once(message: str) -> None:
    logger.warning(message)
