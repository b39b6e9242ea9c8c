import re

from tests.support import ROOT


def test_the_reference_pages_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    from write_reference import PAGES

    for name, page in PAGES.items():
        written = (ROOT / "docs" / name).read_text(encoding="utf-8")
        assert written.split() == page().split(), "run python tools/write_reference.py"


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "data/README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(
            r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text("utf-8")
        ):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
                slugs = [
                    re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
                ]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
