import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ernie_vil.app.web.photos import id_of
from ernie_vil.data.shard import decode


@given(st.binary(min_size=1), st.binary(min_size=1))
def test_ids_are_safe_in_a_url_and_differ_as_names_do(one, other):
    assert re.fullmatch(r"[\w.~-]+", id_of(decode(one)), re.ASCII)
    assert (id_of(decode(one)) == id_of(decode(other))) == (one == other)


def test_an_id_means_one_whole_name(client):
    assert id_of("a/b") != id_of("a~2Fb") != id_of("a%2Fb")
    assert client.api("photos/trip~2Fb.JPG/details")["name"] == "trip/b.JPG"
    assert client.send("/api/photos/b.JPG").status == 404


@pytest.mark.parametrize("size", [(5000, 3), (3, 5000), (5000, 9), (60_000, 1)])
def test_a_sliver_has_a_preview(client, size):
    file = io.BytesIO()
    Image.new("RGB", size, "red").save(file, "PNG")
    photo_id = client.api("uploads", file.getvalue())["id"]
    for side in (16, 320, 1024, 2048):
        preview = Image.open(io.BytesIO(client.send(f"/api/photos/{photo_id}?side={side}").body))
        assert max(preview.size) == side and preview.getpixel((0, 0))[0] > 240
    assert client.send("/api/draw/attention", {"text": "a dog", "photo_id": photo_id}).status == 200
