"""JPEG and PNG files that have every pixel, but that Pillow refuses for what lies around them."""

import io
import re
import zlib

from PIL import Image

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNKS_THAT_SHOW = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_SCAN, _PROGRESSIVE_FRAME = 0xDA, 0xC2
_BETWEEN_SCANS = (0xC4, 0xDB, 0xDD, _SCAN)
# Profiles, previews and makers' notes. EXIF has the rotation, and APP0 and APP14 the colour space.
_JPEG_EXTRAS = (*range(0xE2, 0xEE), 0xEF, 0xFE)
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_MAX_SEGMENTS = 10_000


def bare_picture(content: bytes, max_pixels: int) -> bytes | None:
    """The file with only what makes up the picture. None if some of that is missing."""
    if content.startswith(_PNG_SIGNATURE):
        return _bare_png(content)
    return _bare_jpeg(content, max_pixels) if content.startswith(_JPEG_START) else None


def _bare_png(content: bytes) -> bytes | None:
    kept, at, kind = bytearray(_PNG_SIGNATURE), len(_PNG_SIGNATURE), b""
    while kind != b"IEND" and at + 12 <= len(content):
        end = at + 12 + int.from_bytes(content[at : at + 4], "big")
        if (kind := content[at + 4 : at + 8]) in _PNG_CHUNKS_THAT_SHOW:
            chunk = content[at:end]
            if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:], "big"):
                return None
            kept += chunk
        at = end
    return bytes(kept)


def _bare_jpeg(content: bytes, max_pixels: int) -> bytes | None:
    """Phones write their own data straight after a panorama's last scan, with no end marker."""
    kept, at = [_JPEG_START], len(_JPEG_START)
    scan, progressive = None, False
    for _ in range(_MAX_SEGMENTS):
        if not (marker := _MARKER.search(content, at)):
            break
        kind = marker[0][1]
        if scan is not None and not (progressive and kind in _BETWEEN_SCANS):
            break
        progressive = progressive or kind == _PROGRESSIVE_FRAME
        at = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2], "big")
        if kind not in _JPEG_EXTRAS:
            kept.append(content[marker.start() : at])
        if kind == _SCAN:
            following = _MARKER.search(content, at)
            scan = content[at : following.start() if following else None].rstrip(b"\xff")
            kept.append(scan)
    if scan is None or not _is_whole(picture := b"".join(kept), scan, max_pixels):
        return None
    return picture + _JPEG_END


def _is_whole(picture: bytes, last_scan: bytes, max_pixels: int) -> bool:
    """libjpeg makes up what a cut file lacks. A whole one looks the same whatever follows it."""
    next_restart = bytes([0xFF, 0xD0 + len(_RESTART.findall(last_scan)) % 8])
    views = set()
    for filler in (b"\x55" * 256, b"\x92" * 256):
        ending = filler + next_restart + filler + _JPEG_END
        with Image.open(io.BytesIO(picture + ending), formats=["JPEG"]) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            views.add(zlib.crc32(image.tobytes()))
    return len(views) == 1
