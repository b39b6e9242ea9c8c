"""Local pages in headless Chromium: no scripts, no network, no file outside their folder."""

import io
import json
import mimetypes
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from PIL import Image
from playwright.sync_api import Error, Page, Route, sync_playwright

from ernie_vil.core.errors import InputError

MAX_FILE_BYTES = 50 << 20
LOAD_SECONDS = 20
_HOST = "pages.invalid"
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
# Connections that a page only hints at are never routed, so no host may resolve either.
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-gpu",
]
_NO_SCRIPTS_OR_REFRESH = {"Content-Security-Policy": "sandbox allow-same-origin"}
_SCRIPT = Path(__file__).with_name("page.js").read_text(encoding="utf-8")


class Browser:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._loaded: str | None = None

    def look(self, name: str, scroll: float) -> tuple[Image.Image, Any] | None:
        """The view and its tree (see page.js), or None if the page does not load."""
        try:
            if name != self._loaded:
                self._loaded = name
                self._page.goto(f"http://{_HOST}/{quote(name, errors='surrogateescape')}")
            tree = json.loads(self._page.evaluate(_SCRIPT, scroll))
            return Image.open(io.BytesIO(self._page.screenshot())).convert("RGB"), tree
        except Error:
            self._loaded = None
            return None


@contextmanager
def open_browser(
    root: Path, size: tuple[int, int], *, program: str | None = None, sandbox: bool = True
) -> Iterator[Browser]:
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # where Chromium refuses its sandbox
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(
                executable_path=program or next(filter(None, map(shutil.which, _PROGRAMS)), None),
                args=_FLAGS,
                chromium_sandbox=sandbox and not as_root,
            )
        except Error as error:
            raise InputError(
                f"Chromium did not start: {error.message.splitlines()[0]}",
                remedy="Install it (Debian's package is chromium), or give its path with"
                " --chromium. In a container it may need --no-sandbox.",
            ) from None
        page = chromium.new_page(
            viewport={"width": size[0], "height": size[1]},
            java_script_enabled=False,
            offline=True,
            accept_downloads=False,
        )
        page.set_default_timeout(1000 * LOAD_SECONDS)
        page.context.route("**/*", lambda route: _serve(route, root.resolve()))
        yield Browser(page)
        chromium.close()


def _serve(route: Route, root: Path) -> None:
    url, content = urlsplit(route.request.url), None
    with suppress(OSError, ValueError, RuntimeError):
        path = (root / unquote(url.path, errors="surrogateescape").lstrip("/")).resolve()
        allowed = url.netloc == _HOST and path.is_relative_to(root) and path.is_file()
        if allowed and path.stat().st_size <= MAX_FILE_BYTES:
            content = path.read_bytes()
    if content is None:
        route.abort()
        return
    kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    if kind.startswith("text/"):
        with suppress(UnicodeError):  # any other encoding is for the page to declare
            content.decode()
            kind += "; charset=utf-8"
    route.fulfill(body=content, content_type=kind, headers=_NO_SCRIPTS_OR_REFRESH)
