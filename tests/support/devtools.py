"""The Performance panel of the DevTools that Chromium bundles."""

import re
from pathlib import Path
from typing import Any, Callable, NamedTuple

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

from browser import Browser

# Nearly all of DevTools is in shadow trees.
FIND = """const [selector, text] = arguments;
const within = (root) => [...root.querySelectorAll('*')].flatMap(
  (node) => [node, ...(node.shadowRoot ? within(node.shadowRoot) : [])]);
return within(document).find((node) => node.matches(selector) &&
  (node.type === 'file' || node.checkVisibility()) && new RegExp(text).test(node.textContent))"""


class Found(NamedTuple):
    """How many events a search finds, and the microseconds of the one that it selects."""

    events: int
    total: float
    own: float


class PerformancePanel:
    def __init__(self, browser: Browser, trace: Path) -> None:
        self.browser = browser
        browser.driver.set_window_size(1200, 800)
        browser.driver.get("devtools://devtools/bundled/devtools_app.html?panel=timeline")
        self.shown("input[type=file]").send_keys(str(trace.absolute()))
        self.shown("canvas.flame-chart-canvas")
        self.shown(".resources-divider-label")

    def until(self, attempt: Callable[[], WebElement | None], wanted: str) -> WebElement:
        found: WebElement = WebDriverWait(self.browser.driver, 60, poll_frequency=0.1).until(
            lambda _: attempt(), f"the panel does not show {wanted}"
        )
        return found

    def find(self, selector: str, pattern: str) -> WebElement | None:
        found: WebElement | None = self.browser.script(FIND, selector, pattern)
        return found

    def shown(self, selector: str, pattern: str = "") -> WebElement:
        return self.until(lambda: self.find(selector, pattern), f"{selector} {pattern}")

    def search(self, name: str) -> Found:
        def select() -> WebElement | None:
            keys: Any = ActionChains(self.browser.driver)  # type: ignore[no-untyped-call]
            keys.key_down(Keys.CONTROL).send_keys("f").key_up(Keys.CONTROL).perform()
            self.browser.paste(name)
            self.browser.press(Keys.ENTER)
            return self.find(".timeline-details-chip-title", f"^{name}$")

        # A search finds nothing while the panel is still loading.
        self.until(select, name)
        matches = self.shown(".search-results-matches", " of ").text
        duration = self.shown(".timeline-details-view-row", "^Duration").text
        times = [
            float(number) * (1000 if unit == "m" else 1)
            for number, unit in re.findall(r"([\d.]+)\s(.)s", duration)
        ]
        return Found(int(matches.split()[-1]), times[0], times[-1])
