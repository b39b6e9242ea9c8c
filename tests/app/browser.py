"""Real Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-gpu", "--disable-quic"]
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 750}, "is_mobile": True, "has_touch": True}


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on PATH; Debian's package is `chromium`")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def visit(browser, url, device=DESKTOP):
    """Fails on a script error, a dialog, a breach of the policy, or a request to elsewhere."""
    faults, own = [], (url, f"blob:{url}", "data:")
    with browser.new_page(**device) as page:
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda it: "Content Security" in it.text and faults.append(it.text))
        page.on("request", lambda it: it.url.startswith(own) or faults.append(it.url))
        page.goto(url)
        yield page
    assert not faults


@contextmanager
def chromium_page(url):
    with chromium() as browser, visit(browser, url) as page:
        yield page
