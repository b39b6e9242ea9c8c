import io
import struct
import zlib
from urllib.parse import quote

import pytest
from PIL import Image, ImageFile

from ernie_vil.app.web.guard import Limits

PARSE = "/api/parse", {"texts": ["a dog"]}


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:9", 200),
        ("Photos.Example", 200),
        ("other.example", 400),
        ("localhost.other.example", 400),
        ("other.example@localhost", 400),
        ("[", 400),
        ("", 400),
    ],
)
def test_the_host_header_is_checked(client, host, status):
    assert {client.send(path, host=host).status for path in ("/", "/api/photos/a.jpg")} == {status}


def test_other_sites_may_only_link_to_the_page(client):
    for foreign in (
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec_fetch_site": "cross-site"},
        {"sec_fetch_site": "same-site"},
    ):
        assert client.send(*PARSE, **foreign).status == 403
        assert client.send("/api/uploads", b"x", **foreign).status == 403
        assert client.send("/api/photos/a.jpg", **foreign).status == 403
        assert client.send("/", **foreign).status == 200
    assert client.send(*PARSE, origin=client.url.rstrip("/")).status == 200
    assert client.send(*PARSE, content_type="text/plain").status == 415
    assert client.send("/api/uploads", b"x", content_type="multipart/form-data").status == 415


def test_no_file_outside_the_index_is_served(client, home):
    for name in (
        "../outside.png",
        str(home / "outside.png"),
        "unindexed.png",
        "0",
        "..~2Foutside.png",
    ):
        for written in (name, quote(name, safe="")):
            assert client.send(f"/api/photos/{written}").status == 404
        for field in ("photo", "photo_id"):
            assert client.send("/api/captions", {field: name}).status == 404
    for path in ("/static/../routes.py", "/static/%2e%2e/routes.py", "/docs", "/redoc"):
        assert client.send(path).status == 404


def test_every_response_has_the_policy(client):
    for reply in (client.send("/"), client.send("/nothing"), client.send("/", host="other")):
        policy = reply.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert reply.headers["x-content-type-options"] == "nosniff"


def test_a_large_body_is_refused_before_it_is_sent(client):
    for path, limit in (("/api/uploads", Limits.upload_bytes), ("/api/parse", Limits.json_bytes)):
        reply = client.send(path, b"", content_length=str(limit + 1))
        assert reply.status == 413 and f"limit of {limit:,} bytes" in reply.json["error"]


def test_a_body_that_hides_its_length_is_cut_off(client):
    text = b'{"texts": []}'.ljust(Limits.json_bytes)
    assert client.send("/api/parse", iter([text])).status == 200
    assert client.send("/api/parse", iter([text, b" "])).status == 413


@pytest.mark.parametrize(("depth", "status"), [(8, 422), (9, 413), (400_000, 413)])
def test_nesting_is_limited(client, depth, status):
    assert client.send("/api/parse", b"[" * depth + b"]" * depth).status == status
    assert client.send("/api/parse", {"texts": ["[" * 50]}).status == 200


@pytest.mark.parametrize("side", [8001, 60_000])
def test_too_many_pixels_are_refused_from_the_header(client, monkeypatch, side):
    file = io.BytesIO()
    Image.new("RGB", (1, 1)).save(file, "PNG")
    png = bytearray(file.getvalue())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    monkeypatch.setattr(ImageFile.ImageFile, "load", None)  # decoding would give another message
    reply = client.send("/api/uploads", bytes(png))
    assert (reply.status, reply.json["error"]) == (
        422, "has more than the limit of 64,000,000 pixels",
    )  # fmt: skip
