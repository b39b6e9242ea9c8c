import io
import struct
import tarfile
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from ernie_vil.core.errors import InputError
from ernie_vil.formats.photos import decode_photo, find_photos, read_photo

GREY = np.add.outer(np.arange(32) * 2, np.arange(48) * 4).astype(np.uint8)
COLOUR = np.stack([GREY, 255 - GREY, GREY // 2], axis=-1)


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def assert_shows(content, expected):
    pixels = decode_photo(content, "photo").pixels
    assert (pixels.dtype, pixels.shape) == (np.uint8, (*expected.shape[:2], 3))
    assert np.abs(pixels - np.atleast_3d(expected).astype(int)).mean() < 4


@pytest.mark.parametrize(
    "form", ["RGB JPEG", "CMYK JPEG", "CMYK TIFF", "RGB WEBP", "RGBA PNG", "RGB GIF", "RGB BMP"]
)
def test_colour_forms(form):
    mode, kind = form.split()
    assert_shows(saved(Image.fromarray(COLOUR).convert(mode), kind), COLOUR)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (GREY, "JPEG"),
        *((GREY.astype(np.uint16) * 257, kind) for kind in ("PNG", "TIFF", "PPM")),
        ((GREY / 255).astype(np.float32), "TIFF"),
    ],
)
def test_grey_forms(values, kind):
    assert_shows(saved(Image.fromarray(values), kind), GREY)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_shows_white(mode):
    image = Image.new("RGBA", (8, 8), (0, 0, 0, 0))
    image.paste((0, 0, 0, 255), (0, 0, 4, 8))
    assert_shows(saved(image.convert(mode), "PNG"), np.repeat([[0] * 4 + [255] * 4], 8, axis=0))


@pytest.mark.parametrize(
    ("inks", "panel", "ground"),
    [
        (["white"], "steelblue", 0),
        (["#ddd"], "black", 0),
        (["black"], "white", 255),
        (["black", "white"], "steelblue", 128),
        ([], "white", 0),
    ],
)
def test_lettering_on_a_transparent_chart_stays_visible(inks, panel, ground):
    image = Image.new("RGBA", (640, 480), (255, 255, 255, 0))
    pen = ImageDraw.Draw(image)
    pen.rectangle((80, 40, 600, 380), panel)
    for number, ink in enumerate(inks):
        pen.text((100, 400 + 30 * number), "North   South   East   West", ink, font_size=16)
    assert decode_photo(saved(image, "PNG"), "chart").pixels[0, 0].tolist() == [ground] * 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(Image.fromarray(COLOUR), kind, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert upright.size == ((32, 48) if orientation > 4 else (48, 32))
    assert_shows(content, np.asarray(upright))
    small = decode_photo(content, "photo", shrink_to=16)
    assert (small.width, small.height) == upright.size
    assert min(small.pixels.shape[:2]) == (16 if kind == "JPEG" else 32)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_the_pixel_limit_is_applied_to_the_header(side):
    content = saved(Image.new("RGB", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    content = content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    with pytest.raises(InputError, match=r"big\.png: has more than the limit of 250,000,000"):
        decode_photo(content, "big.png")


def test_a_lower_pixel_limit():
    with pytest.raises(InputError, match="limit of 1,000 pixels"):
        decode_photo(saved(Image.fromarray(GREY), "PNG"), "upload", max_pixels=1000)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]), st.floats(0, 0.7))
def test_a_file_cut_short_is_refused(kind, share):
    content = saved(Image.fromarray(COLOUR), kind)
    with pytest.raises(InputError, match=r"^cut: "):
        decode_photo(content[: int(share * len(content))], "cut")


def test_the_content_decides_the_format(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(Image.fromarray(COLOUR), "PNG"))
    np.testing.assert_array_equal(read_photo(tmp_path / "a.jpg").pixels, COLOUR)
    with pytest.raises(InputError, match="not a photo in a known format"):
        decode_photo(saved(Image.fromarray(COLOUR), "EPS"), "a.jpg")


def test_finding_photos_in_folders_links_and_shards(tmp_path):
    folder = tmp_path / "photos"
    wanted = ["00000/1.jpg", "A.JPG", "phone.HEIC", "été/猫.webp"]
    for name in [*wanted, "00000/1.txt", "._A.JPG", ".cache/b.jpg", "../elsewhere/c.png"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "été/up").symlink_to(folder)
    with tarfile.open(folder / "00001.tar", "w") as shard:
        shard.add(folder / "00000/1.txt", "2.txt")
        shard.add(folder / "A.JPG", "./2.jpg")
    found = {photo.id: photo.read().decode() for photo in find_photos(folder)}
    others = {"00001.tar/2.jpg": "A.JPG", "linked/c.png": "../elsewhere/c.png"}
    assert found == {name: name for name in wanted} | others
    assert list(found) == sorted(found)
    assert [photo.id for photo in find_photos(folder / "00001.tar")] == ["00001.tar/2.jpg"]


def test_nothing_to_find(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        find_photos(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no photos"):
        find_photos(tmp_path)
    (tmp_path / "0.tar").write_text("not a shard")
    with pytest.raises(InputError, match=r"0\.tar: damaged"):
        find_photos(tmp_path)
