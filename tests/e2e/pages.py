"""The parts of a report's page, and the ways to reach them."""

from pathlib import Path

from browser import Browser
from tools import etmprof

NAMES, SUBJECT = ".list a.function", ".subject h2"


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
