"""The page in a real browser, at the sizes of a desktop and a phone."""

import csv
import io
import logging
import re
import shutil
import threading
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

import ernie_vil
from ernie_vil.app import ready
from ernie_vil.app.index import Index
from ernie_vil.app.web import server
from ernie_vil.app.web.guard import Limits
from ernie_vil.app.web.library import Library
from ernie_vil.core import hub
from tests.app.browser import DESKTOP, PHONE, chromium, visit
from tests.app.support import command
from tests.app.web.support import CAPTIONS, MARKUP, NAMES, Dictation, running, serving
from tests.app.web.visitor import Visitor
from tests.core.test_hub import COMMITS, NEW
from tests.core.test_hub import server as small_hub  # noqa: F401
from tests.pix2struct.support import REFERENCE as CHARTS
from tests.towers.support import TOWERS
from tests.vision.support import noise, save_photos

expect.set_options(timeout=60_000)

LONG_NAME = "holidays/2019/the long weekend by the sea/IMG_4711.jpg"
YEARS = {f"{number:02}.jpg": 1990 + 7 * number % 29 for number in range(29)}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def network():
    return Dictation()


@pytest.fixture(scope="module")
def site(home, network, tmp_path_factory):
    """More than a page of photos, most with a date, and every tool."""
    folder = tmp_path_factory.mktemp("site")
    photos = save_photos(folder / "photos", [LONG_NAME], first_seed=99)
    for seed, (name, year) in enumerate(YEARS.items()):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{year}:06:15 12:00:00"
        Image.fromarray(noise(seed, 60 + seed)).save(photos / name, exif=exif)
    index = Index.build(folder / "index", photos, home / "finder")
    library = Library(index, [ernie_vil.load(home / "expert")], Limits(), network.reader)
    with serving(library) as client:
        yield client


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def device(request):
    return request.param


@pytest.fixture
def user(browser, site, device):
    with visit(browser, site.url, device) as page:
        expect(page.locator("#gallery button")).to_have_count(24)
        yield Visitor(page)


def test_a_visit_by_keyboard(browser, client, home):
    def next_tab(name, text=None):
        page.get_by_role("tab", selected=True).press("ArrowRight")
        expect(page.get_by_role("tab", selected=True)).to_have_text(name)
        if text:
            keys.press("Tab")
            keys.insert_text(text)
            keys.press("Enter")

    with visit(browser, client.url) as page:
        user, keys = Visitor(page), page.keyboard
        expect(user.tiles).to_have_text(sorted(NAMES))
        keys.insert_text(MARKUP)
        keys.press("Enter")
        expect(page.locator("#gallery-note")).to_contain_text(f"for “{MARKUP}”")
        hits = client.api("search", {"text": MARKUP})["photos"]
        expect(user.tiles).to_have_text([hit["name"] for hit in hits])

        page.get_by_label("Order").focus()
        for key in ("Tab", "ArrowRight", "Enter"):
            keys.press(key)
        expect(page.locator("#photo-note")).to_have_text(hits[1]["name"])
        expect(user.rows.first).to_have_text(MARKUP)
        next_tab("Captions")
        expect(user.rows).to_have_count(len(CAPTIONS))
        assert sorted(user.rows.all_text_contents()) == sorted(CAPTIONS)
        assert user.width_of("#photo") == user.width_of("#gallery img >> nth=0") == 60

        asked = {"text": "the ___ bus", "photo_id": hits[1]["id"]}
        next_tab("Ask", asked["text"])
        expect(user.rows).to_have_text([it["text"] for it in client.api("ask", asked)["answers"]])
        assert "<b>red</b>" in user.rows.all_text_contents()
        next_tab("Find", asked["text"])
        user.expect_box(client.api("ground", asked)["boxes"][0])
        next_tab("Fill in", "no blank")
        expect(page.locator("#tool-note.error")).to_contain_text("The caption has no blank.")

        user.upload(home / "outside.png")
        for tab in ("Attention", "Scene graph"):
            next_tab(tab, f"a dog on a bus {MARKUP}")
            assert user.width_of("#result img")
        assert not page.locator("img[src=x], b, body script").count()


def test_an_open_page_follows_an_updated_index(browser, device, home, tmp_path):
    photos = save_photos(tmp_path / "photos", ["a.png", "b.png", "c.png"])
    index = Index.build(tmp_path / "index", photos, home / "finder")
    expert = ernie_vil.load(home / "expert")
    with ExitStack() as first, ExitStack() as visiting:
        client = first.enter_context(serving(Library(index, [expert], Limits())))
        page = visiting.enter_context(visit(browser, client.url, device))
        user = Visitor(page)
        user.choose("a.png")
        user.ask("Find", "a bus")
        first.close()
        (photos / "a.png").unlink()
        Image.fromarray(noise(7, width=77)).save(photos / "b.png")
        with serving(Library(Index.build(index.folder), [expert], Limits()), port=client.port):
            user.choose("b.png")
            expect(user.tiles).to_have_count(2)
            assert user.width_of("#photo") == 77
            user.expect_box(vars(expert.ground("a bus", photos / "b.png")[0]))
            page.goto(f"{client.url}?photo=a.png")
            expect(page.locator("#empty.error")).to_contain_text("a.png cannot be shown")


def test_a_box_is_drawn_on_its_own_photo_and_stays_the_best(user, site):
    page = user.page
    user.choose("00.jpg")
    user.ask("Find", "a bus")
    with user.holding("api/photos/01.jpg"):
        user.choose("01.jpg", wait=False)
        boxes = site.api("ground", {"text": "a bus", "photo": "01.jpg"})["boxes"]
        user.expect_box(boxes[0])
        expect(page.locator("#photo")).to_have_count(0)
        expect(page.locator("#boxes")).to_be_hidden()
    expect(page.locator("#boxes")).to_be_visible()
    assert user.width_of("#photo") == 61 and boxes[0]["box"] != boxes[1]["box"]

    user.rows.nth(1).hover()
    user.expect_box(boxes[1])
    page.locator("#text").hover()
    user.expect_box(boxes[0])
    user.rows.nth(1).click()
    page.locator("#text").hover()
    user.expect_box(boxes[1])


def test_nothing_is_reset_or_dropped_in_silence(user, site):
    page = user.page
    user.choose("00.jpg")
    user.ask("Fill in", "a ___ bus")
    page.get_by_label("Model").select_option("finder")
    user.ask("Ask", "what is " + "red and " * 30 + "where is the zebra?")
    expect(page.locator("#tool-note.error")).to_contain_text("The model did not read from")
    user.open("Fill in")
    expect(page.get_by_label("Model")).to_have_value("finder")
    asked = {"text": "a ___ bus", "photo": "00.jpg", "model": "finder"}
    expect(user.rows).to_have_text([it["words"] for it in site.api("cloze", asked)["fillings"]])

    things = "dog, cat, man, bus, car, boy, girl, ball, tree, horse, table, woman, bird, boat"
    with page.expect_response("**/draw/attention") as drawn:
        user.ask("Attention", things)
    svg = ElementTree.fromstring(
        site.send("/api/draw/attention", drawn.value.request.post_data).body
    )
    words = things.split(", ")
    assert [text for text in svg.itertext() if text in words] == words


def test_show_more_keeps_what_was_seen(user):
    user.search("a red bus")
    seen = user.tiles.all_text_contents()
    user.page.get_by_text("Show more").click()
    expect(user.tiles).to_have_count(30)
    everything = user.tiles.all_text_contents()
    assert everything[:24] == seen and len(set(everything)) == 30
    user.page.reload()
    expect(user.tiles).to_have_text(everything)


def test_a_chart_is_read_only_when_asked_and_dropped_when_left(user, network, device):
    page, before = user.page, network.charts
    user.choose("02.jpg" if device is PHONE else "03.jpg")
    user.open("Chart table")
    user.ask("Scene graph", "a dog")
    assert network.charts == before

    network.may_write.clear()
    network.is_writing.clear()
    user.open("Chart table")
    page.get_by_role("button", name="Read the table").click()
    expect(page.locator("#working")).to_contain_text("Reading the chart")
    assert network.is_writing.wait(60)
    user.ask("Ask", "what is it?")
    network.may_write.set()
    user.open("Chart table")
    page.get_by_role("button", name="Read the table").click()
    expect(page.locator("#result th")).to_have_text(["k", "v"])
    assert network.charts == before + 2


def test_a_table_with_a_title_series_accents_and_negative_cells(user, network, tmp_path):
    table = [
        ["Région", "Été, 2023", "Hiver", MARKUP],
        ["Île-de-France", "-1.5", "-12%", "-1,200"],
        ["São Paulo", "3", "−4", "=1+1"],
    ]
    network.text = f"TITLE | Écart {MARKUP} \n " + " \n ".join(map(" | ".join, table))
    page, chart = user.page, tmp_path / "écart.png"
    Image.new("RGB", (5000, 3), (page.viewport_size["width"] % 256, 0, 0)).save(chart)
    user.upload(chart)
    assert user.width_of("#photo") == 1024
    user.open("Chart table")
    page.get_by_role("button", name="Read the table").click()
    expect(page.locator("#result :is(th, td)")).to_have_text([it for row in table for it in row])
    network.text = "k | v"
    expect(page.locator("#result caption")).to_have_text(f"Écart {MARKUP}")
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    content = download.value.path().read_bytes()
    assert download.value.suggested_filename == "écart.csv" and content.startswith(b"\xef\xbb\xbf")
    table[2][3] = "'=1+1"
    assert list(csv.reader(io.StringIO(content.decode("utf-8-sig")))) == table


def test_reload_back_and_a_shared_link(user, browser, site, device):
    page, everything = user.page, user.tiles.all_text_contents()
    user.search("a red bus")
    found = user.tiles.all_text_contents()
    user.choose(found[1])
    user.ask("Ask", "what is it?")
    answers = user.rows.all_text_contents()
    with visit(browser, site.url, device) as other:
        other.goto(page.url)
        expect(Visitor(other).rows).to_have_text(answers)
        expect(Visitor(other).tiles).to_have_text(found)
        expect(other.locator("#photo")).to_have_attribute("alt", found[1])
        expect(other.locator("#query")).to_have_value("a red bus")
        expect(other.locator("#text")).to_have_value("what is it?")

    for _ in range(2):
        page.go_back()
    expect(page.get_by_role("tab", selected=True)).to_have_text("Match")
    page.go_back()
    expect(page.locator("#photo")).to_have_count(0)
    page.locator("#query").fill("")
    expect(user.tiles).to_have_text(everything)
    page.go_back()
    expect(user.tiles).to_have_text(found)


def test_photos_are_sorted_by_date_taken(user):
    oldest_first = sorted(YEARS, key=YEARS.get)
    user.page.get_by_label("Order").select_option("Oldest first")
    expect(user.tiles).to_have_text(oldest_first[:24])
    expect(user.page.locator("#gallery button").first).to_contain_text("1990")
    user.search("a red bus")
    user.page.get_by_label("Order").select_option("Newest first")
    user.page.get_by_text("Show more").click()
    expect(user.tiles).to_have_text([*oldest_first[::-1], LONG_NAME])


def test_waiting_and_errors_are_in_view(user, home, tmp_path):
    page, alert = user.page, user.page.get_by_role("alert")
    with user.holding("api/search"):
        user.search("a dog", wait=False)
        expect(page.locator("#working")).to_contain_text("Searching")
        expect(page.locator("#working")).to_be_in_viewport(ratio=1)
    expect(page.locator("#working")).to_be_hidden()

    page.get_by_text("Show more").scroll_into_view_if_needed()
    user.drop(home / "captions.jsonl")
    expect(alert).to_contain_text("captions.jsonl was not uploaded. Not a photo")
    expect(alert).to_be_in_viewport(ratio=1)
    user.drop(save_photos(tmp_path / "holiday", ["a.png"]))
    expect(alert).to_contain_text("holiday is a folder")
    user.drop(tmp_path / "holiday/a.png")
    expect(page.locator("#photo-note")).to_have_text("a.png")
    expect(alert).to_be_hidden()
    user.ask("Fill in", "no blank", wait=False)
    expect(page.locator("#tool-note.error")).to_be_in_viewport(ratio=1)


def test_the_photo_and_its_tools_are_in_view_and_open_large(user):
    page, window = user.page, user.page.viewport_size
    page.get_by_text("Show more").click()
    name = page.locator(".name", has_text=LONG_NAME)
    name.scroll_into_view_if_needed()
    frame, text = name.bounding_box(), name.locator("bdi").bounding_box()
    assert text["x"] < frame["x"] and text["x"] + text["width"] <= frame["x"] + frame["width"]

    user.choose(LONG_NAME)
    user.ask("Find", "a bus")
    for part in ("#photo", "#tabs", "#text", "#result li >> nth=0"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.locator("#photo").click()
    assert page.locator("#large img").bounding_box() == {"x": 0, "y": 0, **window}
    expect(page.locator("#large rect")).to_be_visible()
    page.keyboard.press("Escape")

    user.ask(
        "Scene graph",
        "A brown dog sits on a wooden bench near an old man. The man wears a red hat and holds "
        "a small book. Two white birds fly over a calm lake behind the tall trees.",
    )
    graph, width = page.locator("#result img"), user.width_of("#result img")
    assert graph.bounding_box()["width"] == width <= page.locator("#result").bounding_box()["width"]
    graph.click()
    page.get_by_text("Zoom in").click()
    assert page.locator("#large img").bounding_box()["width"] >= max(width, window["width"] / 2)
    page.get_by_role("dialog").get_by_text("Close").click()
    assert page.evaluate("document.documentElement.scrollWidth") == window["width"]
    user.show_results()
    expect(name).to_be_in_viewport()


def test_serving_a_plain_folder(browser, device, tmp_path, monkeypatch, caplog):
    def look(app, listener):
        with running(app, listener) as client, visit(browser, client.url, device) as page:
            user = Visitor(page)
            user.search("a dog")
            shown.append(sorted(user.tiles.all_text_contents()))

    photos, shown = save_photos(tmp_path / "photos", ["a.png", "old/b.png", "old/c.png"]), []
    (photos / "broken.jpg").write_text("no photo")
    files = set(photos.rglob("*"))
    monkeypatch.setenv("ERNIE_VIL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(ready, "FOLDER", Path(TOWERS))
    monkeypatch.setattr(server, "serve_until_stopped", look)
    monkeypatch.setattr(logging.getLogger("ernie_vil"), "propagate", True)
    caplog.set_level(logging.INFO, "ernie_vil")
    command("serve", photos, "--port=0")
    assert set(photos.rglob("*")) == files
    assert re.search(r"(?s)Indexing .*cache.*broken.jpg.*3 were new", caplog.text)
    shutil.rmtree(photos / "old")
    command("serve", photos, "--port=0")
    assert shown == [["a.png", "old/b.png", "old/c.png"], ["a.png"]]
    assert "0 were new" in caplog.text


def test_cutting_similar_photos_and_the_parts_found(browser, device, tmp_path, monkeypatch):
    model, query = ernie_vil.load(TOWERS), "a red bus near a man"
    photos = save_photos(tmp_path / "photos", NAMES)
    # Random towers are calibrated to nothing: make a photo pass if it is among the better three.
    bar = np.sort(model.score(query, [photos / name for name in NAMES]))[1:3].mean()
    monkeypatch.setattr(model, "probabilities_of", lambda scores, _: (scores >= bar) * 1.0)
    index = Index.build(tmp_path / "index", photos, model)
    best = [hit.photo for hit in index.search(query)]
    with (
        serving(Library(index, [], Limits())) as client,
        visit(browser, client.url, device) as page,
    ):
        user = Visitor(page)
        user.search(query)
        page.get_by_label("Which matches to show").select_option("50% or more")
        expect(user.tiles).to_have_text(best[:3])
        chips = page.locator("#gallery button").first.locator(".chip")
        expect(chips).to_have_text(["bus", "man", "red", "near"])

        texts = ["bus", "man", "red bus", "bus near man"]
        bus, man, red, near = model.score(texts, index.regions(best[0]))
        found = [bus >= bar, man >= bar, red >= bus >= bar, near >= max(bus, man)]
        found[3] &= found[0] & found[1]
        assert chips.evaluate_all("all => all.map(it => it.tagName != 'S')") == found
        user.choose(best[0])
        expect(user.rows).to_have_text([query, *texts])
        verdicts = page.locator("#result .score").all_text_contents()[1:]
        assert [it != "not found" for it in verdicts] == found

        page.get_by_text("Similar photos").click()
        expect(user.tiles).to_have_text([hit.photo for hit in index.search_similar(best[0])])
        expect(user.tiles.first).to_be_in_viewport()


def test_a_first_upload_fetches_the_ready_model(
    browser,
    device,
    small_hub,  # noqa: F811
    home,
    monkeypatch,
):
    files = {file.name: file.read_bytes() for file in Path(TOWERS).iterdir() if file.is_file()}
    monkeypatch.setitem(COMMITS, NEW, files)
    monkeypatch.setattr(ready, "FOLDER", Path("some/model"))
    library, may_fetch, fetch = Library.open(None, [], Limits()), threading.Event(), hub.fetch
    monkeypatch.setattr(hub, "fetch", lambda *given: may_fetch.wait(60) and fetch(*given))
    with serving(library) as client, visit(browser, client.url, device) as page:
        user = Visitor(page)
        expect(page.get_by_text("ernie-vil serve PHOTOS")).to_be_in_viewport()
        user.upload(home / "outside.png")
        assert not small_hub.requests

        small_hub.refs["main"] = "gone"
        user.ask("Match", "a dog", wait=False)
        expect(page.locator("#working")).to_contain_text("it is downloaded")
        may_fetch.set()
        expect(page.locator("#tool-note.error")).to_contain_text("Cannot download some/model")
        small_hub.refs["main"] = NEW
        user.ask("Match", "a dog")
        chance = ernie_vil.load(TOWERS).probability("a dog", home / "outside.png")
        expect(page.locator("#result .score").first).to_have_text(f"{chance:.0%}")
    assert any(path.endswith("model.safetensors") for path in small_hub.requests)


@pytest.mark.download
def test_a_real_chart_that_reaches_the_token_limit(browser):
    reader = ernie_vil.Pix2Struct.load(fast=True)
    with serving(Library(None, [], Limits(), reader)) as client, visit(browser, client.url) as page:

        def with_a_low_limit(route):
            route.continue_(post_data={"max_tokens": 20, **route.request.post_data_json})

        page.route("**/chart/table", with_a_low_limit)
        Visitor(page).upload(CHARTS / "harvest.png")
        page.get_by_role("button", name="Read the table").click()
        expect(page.locator("#tool-note.error")).to_contain_text("cut short", timeout=300_000)
        expect(page.get_by_text("Download CSV")).to_have_attribute("download", "harvest.cut.csv")
        expect(page.locator("#result")).not_to_contain_text("Oats")
        page.get_by_text("Read with a higher limit").click()
        expect(page.locator("#result tr").last).to_contain_text("Oats", timeout=300_000)
        expect(page.get_by_text("Download CSV")).to_have_attribute("download", "harvest.csv")
