"""A browser for the tests that name this as a plugin, and the parts of a page that they share."""

from pathlib import Path
from typing import Iterator

import pytest

from browser import Browser, chromium
from tools import etmprof

NAMES, SUBJECT = ".list a.function", ".subject h2"


@pytest.fixture(scope="module")
def one_browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def browser(one_browser: Browser) -> Iterator[Browser]:
    yield one_browser
    assert one_browser.errors() == []


def card(title: str) -> str:
    return f"section[aria-label='{title}']"


def frame(name: str) -> str:
    return f".flame a[aria-label='{name}']"


def open_report(browser: Browser, *arguments: object) -> None:
    etmprof("report", *arguments, "--html", "page.html")
    browser.open(Path("page.html"))


def open_function(browser: Browser, name: str) -> None:
    browser.press("/")
    browser.paste(name)
    browser.click(NAMES, name)


def column(browser: Browser, title: str) -> list[str]:
    """Of the list of functions."""
    index = browser.texts(".list th").index(title)
    return [row[index] for row in browser.rows(".list tbody tr")]


def sticking_out(browser: Browser) -> list[str]:
    """What is wider than the window, or than the pane or cell that it is in."""
    script = """return [...document.querySelectorAll('html, .pane, td:not(.text), th')]
        .filter((node) => node.scrollWidth > node.clientWidth + 1)
        .map((node) => node.tagName + ' ' + node.textContent.slice(0, 40))"""
    return list(browser.script(script))
