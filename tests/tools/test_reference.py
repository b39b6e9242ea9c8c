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
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def anchors(page):
    """As GitHub makes them: a repeated title gets a number."""
    slugs = []
    for title in re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M):
        slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        yield f"{slug}-{slugs.count(slug)}" if slug in slugs else slug
        slugs.append(slug)
