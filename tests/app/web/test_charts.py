import pytest
from playwright.sync_api import expect

from ernie_vil.app.web.guard import Limits
from ernie_vil.app.web.library import Library
from ernie_vil.pix2struct.reader import Generated, Pix2Struct
from tests.app.browser import chromium_page
from tests.app.web.support import MARKUP, serving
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
        "title": None,
        "rows": [["k", "v"], ["blue", "3"]],
        "csv": "k,v\nblue,3\n",
    }
    assert not charts_only.api("chart/table", {**chart, "max_tokens": 5})["complete"]
    assert charts_only.send("/api/chart/table", {**chart, "max_tokens": 10**6}).status == 422
    with serving(Library(None, [], Limits())) as plain:
        reply = plain.send("/api/chart/table", chart)
    assert (reply.status, reply.json["remedy"]) == (404, "Start it with --charts.")


def test_a_chart_on_the_page(charts_only, reader, bars, monkeypatch):  # noqa: F811
    with chromium_page(charts_only.url) as page:
        cells = page.locator("#result th, #result td")
        expect(page.get_by_role("tab")).to_have_text(["Chart table", "Scene graph"], timeout=60_000)
        page.locator("#file").set_input_files(bars / "red.png")
        expect(cells).to_have_text(["k", "v", "red", "1"], timeout=60_000)
        with page.expect_download() as download:
            page.get_by_text("Download CSV").click()
        assert download.value.suggested_filename == "red.csv"
        assert download.value.path().read_text() == "k,v\nred,1\n"

        written = Generated(f"TITLE | {MARKUP}\nk | v\n{MARKUP}", False, 512, 0)
        monkeypatch.setattr(reader, "table", lambda *_, **__: written)
        page.locator("#file").set_input_files(bars / "green.png")
        expect(cells).to_have_text(["k", "v", MARKUP, ""], timeout=60_000)
        expect(page.locator("#result caption")).to_have_text(MARKUP)
        expect(page.locator("#tool-note.error")).to_contain_text("cut short")
