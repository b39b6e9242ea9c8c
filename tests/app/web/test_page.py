from playwright.sync_api import expect

from tests.app.browser import chromium_page
from tests.app.web.support import CAPTIONS, MARKUP, NAMES

expect.set_options(timeout=60_000)


def test_a_visit_by_keyboard(client, home):
    def names(selector):
        return page.locator(selector).all_text_contents()

    def next_tab(name, text):
        page.get_by_role("tab", selected=True).press("ArrowRight")
        expect(page.get_by_role("tab", selected=True)).to_have_text(name)
        keys.press("Tab")
        keys.insert_text(text)
        keys.press("Enter")

    def is_drawn(selector):
        image = page.locator(selector)
        expect(image).to_have_js_property("complete", True)
        return image.evaluate("image => image.naturalWidth") > 0

    with chromium_page(client.url) as page:
        keys, rows = page.keyboard, page.locator("#result li span:first-child")
        expect(page.locator("#gallery .name")).to_have_text(sorted(NAMES))
        keys.insert_text(MARKUP)
        keys.press("Enter")
        expect(page.locator("#gallery-note")).to_contain_text(f"for “{MARKUP}”")
        hits = client.api("search", {"text": MARKUP})["photos"]
        assert names("#gallery .name") == [hit["name"] for hit in hits]

        for key in ("Tab", "Tab", "ArrowRight", "Enter"):
            keys.press(key)
        expect(page.locator("#photo-note")).to_have_text(hits[1]["name"])
        expect(rows).to_have_count(len(CAPTIONS))
        assert sorted(rows.all_text_contents()) == sorted(CAPTIONS)
        assert is_drawn("#photo") and is_drawn("#gallery img >> nth=0")

        asked = {"text": "the ___ bus", "photo_id": hits[1]["id"]}
        next_tab("Ask", asked["text"])
        expect(rows).to_have_text([it["text"] for it in client.api("ask", asked)["answers"]])
        assert "<b>red</b>" in rows.all_text_contents()

        next_tab("Find", asked["text"])
        x1, y1, _, _ = client.api("ground", asked)["boxes"][0]["box"]
        box = page.locator("#boxes rect")
        assert (float(box.get_attribute("x")), float(box.get_attribute("y"))) == (x1, y1)

        next_tab("Fill in", "no blank")
        expect(page.locator("#tool-note.error")).to_contain_text("The caption has no blank.")
        page.locator("#text").fill(asked["text"])
        page.get_by_label("Model").select_option("finder")
        fillings = client.api("cloze", {**asked, "model": "finder"})["fillings"]
        expect(rows).to_have_text([it["words"] for it in fillings])

        page.locator("#file").set_input_files(home / "captions.jsonl")
        expect(page.locator("#photo-note.error")).to_contain_text("Not a photo")
        page.locator("#file").set_input_files(home / "outside.png")
        expect(page.locator("#photo-note")).to_have_text("outside.png")
        for tab in ("Attention", "Scene graph"):
            next_tab(tab, f"a dog on a bus {MARKUP}")
            assert is_drawn("#result img")
        assert not names("img[src=x], b, body script")
