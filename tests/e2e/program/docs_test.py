"""The manual's links, in the repository. package_test.py follows them in the installed copies."""

from pathlib import Path

from markdown_links import dead_links, links_of
from tools import ROOT

PAGE = """# The `--flag`'s use

```sh
# Not a heading
[not a link](nowhere.md)
```

# Twice
# Twice

| Live | Dead |
| --- | --- |
| [a](#the---flags-use) [b](page.md#twice-1) | [c](#not-a-heading) [d](page.md#twice-2) |
| [e](.) [f](https://example.com/#g) | ![h](absent.png) [i](../outside.md) |
"""


def test_dead_links_are_found():
    Path("manual").mkdir()
    Path("manual/page.md").write_text(PAGE)
    Path("outside.md").touch()
    dead = ["#not-a-heading", "page.md#twice-2", "absent.png", "../outside.md"]
    assert dead_links(Path("manual")) == [f"page.md: {link}" for link in dead]


def test_every_link_leads_somewhere():
    assert dead_links(ROOT) == []


def test_the_readme_leads_to_every_page():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert pages and pages <= set(links_of(ROOT / "README.md"))
