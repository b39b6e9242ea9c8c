"""Finding photos in folders and tar shards, and decoding them as a viewer would show them."""

import io
import os
import tarfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import require_file
from ernie_vil.formats.transparency import flatten

MAX_PIXELS = 250_000_000  # the largest phone cameras make 200 million
MAX_BYTES = 1 << 30
# Pillow checks the header against this before it decodes anything, but by default only warns.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("error", category=Image.DecompressionBombWarning)

# Not all that Pillow knows: it opens some formats, such as EPS, by running another program.
_FORMATS = {"JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "AVIF"}
# HEIC cannot be decoded. It is found all the same, so that it is reported and not passed over.
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"}
    | {".ppm", ".pgm", ".jp2", ".avif", ".heic", ".heif"}
)
_TURNS = {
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


def find_photos(source: Path) -> list[PhotoFile]:
    """Every photo in a folder and below it, in a tar shard or in one file, sorted by id."""
    if not source.exists():
        raise InputError("no such folder", source, remedy="Give a folder of photos.")
    files = _walk(str(source)) if source.is_dir() else [(source.name, str(source))]
    photos: dict[str, PhotoFile] = {}
    for name, path in files:
        if is_shard(name):
            photos.update((photo.id, photo) for photo in _tar_members(name, path))
        elif _is_photo(name):
            photos[name] = PhotoFile(name, path)
    if not photos:
        remedy = "Give a folder of JPEG, PNG, WebP, TIFF, BMP or GIF files, or of .tar shards."
        raise InputError("holds no photos", source, remedy=remedy)
    return [photos[name] for name in sorted(photos)]


def photos_and_shards(folder: Path) -> list[str]:
    """Paths of the files that `find_photos` would read, sorted. No shard is opened."""
    files = sorted(_walk(str(folder)))
    return [path for name, path in files if is_shard(name) or _is_photo(name)]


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
    try:
        with _open(io.BytesIO(content)) as image:
            if image.width * image.height > max_pixels:
                raise too_large
            return upright(image, shrink_to)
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
        _open(path).close()
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_many_pixels(str(path), MAX_PIXELS) from None
    except Exception:
        return


def _open(file: Path | io.BytesIO) -> Image.Image:
    Image.init()
    return Image.open(file, formats=[name for name in Image.ID if name in _FORMATS])


def _too_many_pixels(name: str, limit: int) -> InputError:
    problem = f"has more than the limit of {limit:,} pixels"
    return InputError(problem, name, remedy="Save a smaller copy.")


def upright(image: Image.Image, shrink_to: int | None) -> Photo:
    width, height = image.size
    if shrink_to:
        image.draft(None, (shrink_to, shrink_to))
    shrunk = image.size != (width, height)
    image.load()
    # Not ImageOps.exif_transpose, which rewrites the other tags and fails on cameras' odd ones.
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    if not shrunk:
        width, height = image.size
    elif orientation in (5, 6, 7, 8):
        width, height = height, width
    return Photo(np.asarray(_as_rgb(image)), width, height)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255, to nearly all white
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = max(float(values.max()), 1 if image.mode == "F" else 65535)
        image = Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = flatten(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _walk(top: str) -> Iterator[tuple[str, str]]:
    """(id, path) of each visible file. Links are followed, except those that lead back up."""
    waiting = [(top, "", frozenset[str]())]
    while waiting:
        folder, prefix, above = waiting.pop()
        if (real := os.path.realpath(folder)) in above:
            continue
        with os.scandir(folder) as entries:
            for entry in entries:
                if _is_hidden(entry.name):
                    continue
                if entry.is_dir():
                    waiting.append((entry.path, f"{prefix}{entry.name}/", above | {real}))
                else:
                    yield prefix + entry.name, entry.path


def _tar_members(name: str, path: str) -> Iterator[PhotoFile]:
    try:
        with tarfile.open(path, "r:") as archive:
            for member in archive:
                inner = PurePosixPath(member.name.lstrip("/"))
                if member.isfile() and _is_photo(inner.name) and not _is_hidden(inner.name):
                    yield PhotoFile(f"{name}/{inner}", path, (member.offset_data, member.size))
    except tarfile.TarError as error:
        remedy = "Download the shard again, or move it out of the folder."
        raise InputError(f"damaged or compressed tar file ({error})", path, remedy=remedy) from None


def _is_photo(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in SUFFIXES


def _is_hidden(name: str) -> bool:
    """Thumbnails and resource forks that macOS, desktops and Synology drives leave about."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")
