import select
import shutil
import socket

import numpy as np
import pytest
from PIL import Image

from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.generators.screenshots import MASK_COLOUR, Screenshots, largest_subtree
from ernie_vil.pix2struct.generators.writing import Draw

needs_chromium = pytest.mark.skipif(
    not (shutil.which("chromium") or shutil.which("chromium-browser")),
    reason="Chromium is not on PATH; Debian's package is `chromium`",
)
PAGE = """<link rel=stylesheet href=look.css><link rel=preconnect href={outside}>
<meta http-equiv=refresh content="0; url={outside}/moved"><style>@import "{outside}/a.css";</style>
<div><div><h1>Café prices</h1></div></div>
<ul><li>Tea &lt; 3<li><img src="our logo.png" alt="A cup"></ul>
<p class=styled-away>by a style sheet<p hidden>hidden<p style="opacity: 0">clear
<p style="visibility: hidden">invisible<p style="color: transparent">no ink
<div style="height: 0; overflow: hidden">clipped</div>
<div style="position: relative">covered<p style="position: absolute; inset: 0; margin: 0"></div>
<p style="position: fixed; top: 900px">below the view</p>
<img src="{outside}/a.png" alt=remote><img src=link.png alt=linked><img src="..%2Fprivate.png">
<iframe src="{outside}/frame" height=5></iframe><script>document.write("scripted")</script>"""


def first(generator):
    [example] = generator.examples("train", [Draw(0, "train", 0)])
    return example


@needs_chromium
def test_the_target_is_what_shows_and_nothing_is_fetched_from_outside(tmp_path):
    (site := tmp_path / "site").mkdir()
    for path in (site / "our logo.png", tmp_path / "private.png"):
        Image.new("RGB", (20, 20), "blue").save(path)
    (site / "link.png").symlink_to(tmp_path / "private.png")
    (site / "look.css").write_text(".styled-away { display: none }")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        outside = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (site / "menu #1.HTML").write_text(PAGE.format(outside=outside), "utf-8")
        image, target, *_ = first(Screenshots(site, size=(400, 700), hold_out=False))
        assert not select.select([listener], [], [], 0)[0]
    assert target == "<<Café prices> <<Tea &lt; 3> <img_src=our logo img_alt=A cup>>>"
    counts = {colour: count for count, colour in image.getcolors(1 << 20)}
    assert 300 < counts[0, 0, 255] <= 400  # the logo, and not the image outside the folder
    assert counts[MASK_COLOUR] > 200
    rows = np.nonzero((np.asarray(image) == (255, 0, 0)).all(axis=2))[0]
    assert rows.min() < 30 and 100 < rows.max() < 140


@needs_chromium
def test_pages_without_text(tmp_path, monkeypatch):
    monkeypatch.setattr("ernie_vil.pix2struct.generators.screenshots._TRIES", 0)
    (tmp_path / "app.html").write_text("<script>document.write('Hello')</script>")
    with pytest.raises(InputError, match=r"app.html\nScripts do not run"):
        first(Screenshots(tmp_path, size=(64, 64), hold_out=False))


def test_a_copy_of_a_page_is_not_held_out(tmp_path):
    for name in ("a.html", "a (1).html"):
        (tmp_path / name).write_text("Hello")
    with pytest.raises(InputError, match="found 1 usable"):
        Screenshots(tmp_path)


def test_a_missing_browser(tmp_path):
    (tmp_path / "a.html").write_text("Hello")
    with pytest.raises(InputError, match="Chromium did not start"):
        first(Screenshots(tmp_path, hold_out=False, chromium=str(tmp_path / "none")))


def test_the_largest_subtree_that_fits():
    def text(*lines):
        words = [(word, y) for y, line in enumerate(lines) for word in line.split()]
        return {"words": [{"text": f"{word} ", "boxes": [[0, y, 9, y + 1]]} for word, y in words]}

    tree = [[text("a"), text("b")], text("one two", "three four", "five")]
    assert largest_subtree(tree, 99).html == "<<<a> <b>> <one two three four five>>"
    assert largest_subtree(tree, 24).html == "<one two three four>"
    assert largest_subtree(tree[0], 9).html == "<<a> <b>>"
    assert largest_subtree(tree, 2) is None
