"""What a user does on the page, on a desktop or a phone."""

from contextlib import contextmanager

from playwright.sync_api import expect
from pytest import approx


class Visitor:
    def __init__(self, page):
        self.page = page
        self.tiles = page.locator("#gallery .name")
        self.rows = page.locator("#result li > span:not(.chip, .score)")

    def show_results(self):
        if self.page.locator("#to-results").is_visible():
            self.page.locator("#to-results").click()

    def search(self, text, wait=True):
        self.show_results()
        self.page.locator("#query").fill(text)
        self.page.locator("#query").press("Enter")
        if wait:
            expect(self.page.locator("#gallery-note")).to_contain_text(f"for “{text}”")

    def choose(self, name, wait=True):
        self.show_results()
        self.page.get_by_title(name, exact=True).click()
        if wait:
            expect(self.page.locator("#photo")).to_have_attribute("alt", name)

    def upload(self, path):
        self.page.locator("#file").set_input_files(path)
        expect(self.page.locator("#photo")).to_have_attribute("alt", path.name)

    def drop(self, path):
        """As from a file manager, which a script's own events cannot imitate."""
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 99, "y": 400, "data": data})

    def open(self, tab):
        self.page.get_by_role("tab", name=tab).click()

    def ask(self, tab, text, wait=True):
        self.open(tab)
        self.page.locator("#text").fill(text)
        self.page.locator("#text").press("Enter")
        if wait:
            expect(self.page.locator("#result > *")).to_have_count(1)

    def width_of(self, selector):
        """An image's own width, once it has loaded."""
        return self.page.locator(selector).evaluate("it => it.decode().then(() => it.naturalWidth)")

    def expect_box(self, found):
        self.page.locator("#boxes rect").wait_for(state="attached")
        x1, y1, x2, y2 = found["box"]
        drawn = self.page.locator("#boxes rect")
        sides = [float(drawn.get_attribute(name)) for name in ("x", "y", "width", "height")]
        assert sides == approx([x1, y1, x2 - x1, y2 - y1], abs=0.01)

    @contextmanager
    def holding(self, path):
        """Requests for `path` wait until the block ends."""
        held = []
        self.page.route(f"**/{path}", lambda route: held.append(route))
        yield
        while not held:
            self.page.wait_for_timeout(10)
        held[0].continue_()
        self.page.unroute(f"**/{path}")
