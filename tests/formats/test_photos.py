import io
import os
import struct
import tarfile
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw, ImageOps

from ernie_vil.core.errors import InputError
from ernie_vil.formats.photos import decode_photo, find_photos, list_photos, read_photo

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
    with pytest.raises(InputError, match=r"no photo could be listed: 0\.tar: damaged"):
        find_photos(tmp_path)


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8))
JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}]


@pytest.mark.parametrize("options", JPEG_KINDS)
@pytest.mark.parametrize("trailer", [b"", b"\0\0\1\n\xff\xc0\0\0SEFT", b"\xff\xd8\xff\xe0 preview"])
def test_a_whole_jpeg_needs_no_end_marker(options, trailer):
    content = saved(NOISE, "JPEG", **options)
    found = decode_photo(content[:-2] + trailer, "panorama")
    np.testing.assert_array_equal(found.pixels, decode_photo(content, "plain").pixels)


@pytest.mark.parametrize("options", JPEG_KINDS)
def test_a_jpeg_cut_inside_its_last_scan_is_never_filled_in(options):
    content = saved(NOISE, "JPEG", **options)
    start = content.rindex(b"\xff\xda") + 16
    at_restarts = [at for at in range(start, len(content)) if content[at : at + 2] == b"\xff\xd3"]
    for end in [*range(start, len(content) - 16, 41), *at_restarts]:
        with pytest.raises(InputError, match="damaged photo"):
            decode_photo(content[:end], "cut")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_that_cannot_be_parsed_is_passed_over(kind):
    exif = b"Exif\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x01\0\0"
    assert_shows(saved(Image.fromarray(COLOUR), kind, exif=exif, dpi=(72, 72)), COLOUR)


def test_a_pngs_metadata_may_be_large_or_damaged_but_not_its_pixels():
    assert_shows(saved(Image.fromarray(COLOUR), "PNG", icc_profile=bytes(3 << 20)), COLOUR)
    content = saved(Image.fromarray(COLOUR), "PNG", dpi=(300, 300))
    assert_shows(content.replace(b"pHYs\0", b"pHYs\1"), COLOUR)
    with pytest.raises(InputError):
        decode_photo(content.replace(b"IDATx", b"IDATy"), "a.png")


@pytest.mark.parametrize("orientation", [1, 6])
def test_heic_is_read_upright(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content, options = io.BytesIO(), {"quality": -1, "chroma": 444, "exif": exif.tobytes()}
    pillow_heif.encode("RGB", COLOUR.shape[1::-1], COLOUR.tobytes(), content, **options)
    assert_shows(content.getvalue(), np.rot90(COLOUR, -1) if orientation == 6 else COLOUR)


def test_a_profile_is_applied_if_it_changes_what_the_photo_shows():
    plain = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = plain.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    for profile, expected in ((swapped, COLOUR[..., ::-1]), (plain, COLOUR), (b"odd", COLOUR)):
        assert_shows(saved(Image.fromarray(COLOUR), "PNG", icc_profile=profile), expected)


def make_files(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(NOISE, "TIFF"))


def test_recycle_bins_and_snapshots_are_not_the_users_photos(tmp_path):
    bins = ["#recycle", "#snapshot/May", "$RECYCLE.BIN/S-1", "a/@Recycle", "@Recently-Snapshot"]
    make_files(tmp_path, [f"{folder}/1.jpg" for folder in [*bins, "#1 trip", "recycle"]])
    assert [photo.id for photo in find_photos(tmp_path)] == ["#1 trip/1.jpg", "recycle/1.jpg"]
    assert len(find_photos(tmp_path / "#snapshot")) == 1


def test_raw_and_jpeg_xl_are_counted_unless_a_jpeg_stands_beside_them(tmp_path):
    make_files(tmp_path, ["1.NEF", "1.jpg", "2.dng", "3.jxl"])
    plain, raw, newer = find_photos(tmp_path)
    assert plain.id == "1.jpg"
    for photo, kind in ((raw, "RAW"), (newer, "JPEG XL")):
        with pytest.raises(InputError, match=f"{photo.id}: {kind} files are not read"):
            photo.read()


def test_what_cannot_be_listed_is_named_and_its_photos_are_not_gone(tmp_path, monkeypatch, caplog):
    make_files(tmp_path, ["1.jpg", "locked/2.jpg"])
    (tmp_path / "disk").symlink_to(tmp_path / "unmounted")
    with tarfile.open(tmp_path / "0.tar", "w") as shard:
        shard.add(tmp_path / "1.jpg", "3.jpg")
    os.truncate(tmp_path / "0.tar", 5000)
    scandir = os.scandir

    def refuse_locked(folder):  # permissions do not stop root
        if folder.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse_locked)
    listing = list_photos(tmp_path)
    assert [photo.id for photo in listing.photos] == ["1.jpg"]
    assert all(f"{name}: " in caplog.text for name in ("locked", "disk", "0.tar"))
    assert all(map(listing.may_hide, ["locked/2.jpg", "disk/a/b.jpg", "0.tar/3.jpg"]))
    assert not listing.may_hide("locked.jpg")
