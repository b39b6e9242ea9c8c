import pytest

from ernie_vil.app.web.guard import Limits
from ernie_vil.app.web.library import Library
from ernie_vil.pix2struct.reader import Pix2Struct
from tests.app.web.support import serving
from tests.pix2struct.support import bar_table, bars, bars_run  # noqa: F401


@pytest.fixture(scope="module")
def reader(bars_run):  # noqa: F811
    return Pix2Struct.load(bars_run)


@pytest.fixture
def charts_only(reader):
    with serving(Library(None, [], Limits(), reader)) as client:
        yield client


def test_the_api_gives_the_table_and_says_when_it_is_cut(charts_only, bars):  # noqa: F811
    chart = {"photo_id": charts_only.api("uploads", (bars / "blue.png").read_bytes())["id"]}
    assert charts_only.api("chart/table", chart) == {
        "table": bar_table("blue"),
        "complete": True,
        "tokens": len(bar_table("blue")),
        "title": None,
        "rows": [["k", "v"], ["blue", "3"]],
        "uneven_rows": [],
        "csv": "k,v\nblue,3\n",
    }
    assert not charts_only.api("chart/table", {**chart, "max_tokens": 5})["complete"]
    assert charts_only.send("/api/chart/table", {**chart, "max_tokens": 10**6}).status == 422
    with serving(Library(None, [], Limits())) as plain:
        reply = plain.send("/api/chart/table", chart)
    assert (reply.status, reply.json["remedy"]) == (404, "Start it with --charts.")
