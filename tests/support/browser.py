"""Debian's Chromium, used as a person would: by clicking, typing and reading."""

import itertools
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import urlsplit

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, ChromeOptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-smooth-scrolling"
).split()


class Browser:
    def __init__(self, driver: WebDriver) -> None:
        self.driver, self.loads = driver, itertools.count()

    def script(self, text: str, *arguments: object) -> Any:
        return self.driver.execute_script(text, *arguments)  # type: ignore[no-untyped-call]

    def settle(self) -> None:
        """Waits until what was done has been drawn."""
        self.script("return new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, page: Path | str, width: int = 1100, height: int = 700) -> None:
        """Loads a file or an address afresh."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        address = urlsplit(page if isinstance(page, str) else page.absolute().as_uri())
        # With a new query, the browser does not merely move within the page that it has.
        self.driver.get(address._replace(query=str(next(self.loads))).geturl())
        self.settle()

    def go(self, where: str) -> None:
        """`back`, `forward` or `refresh`."""
        getattr(self.driver, where)()
        self.settle()

    def find(self, selector: str, text: str = "") -> WebElement:
        """The first that has exactly this text, if any is given."""
        found: WebElement | None = self.script(
            """return [...document.querySelectorAll(arguments[0])].find(
                 (node) => !arguments[1] || node.textContent === arguments[1])""",
            selector,
            text,
        )
        assert found, f"no {selector} has '{text}' among {self.texts(selector)[:20]}"
        return found

    def click(self, selector: str, text: str = "") -> None:
        self.find(selector, text).click()
        self.settle()

    def press(self, *keys: str) -> None:
        for key in keys:
            ActionChains(self.driver).send_keys(key).perform()  # type: ignore[no-untyped-call]
            self.settle()

    def hold(self, key: str, repeats: int) -> None:
        """Holds down a key, named as the DOM names it, and lets it go."""
        for kind, is_repeat in [
            ("keyDown", False),
            *[("keyDown", True)] * repeats,
            ("keyUp", False),
        ]:
            event = {"key": key, "type": kind, "autoRepeat": is_repeat}
            self.driver.execute_cdp_cmd("Input.dispatchKeyEvent", event)
        self.settle()

    def paste(self, text: str) -> None:
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((n) => n.textContent)"
        return list(self.script(script, selector))

    def text(self, selector: str = "main") -> str:
        """Only what is displayed."""
        return str(self.script("return arguments[0].innerText", self.find(selector)))

    def rows(self, selector: str) -> list[list[str]]:
        script = """return [...document.querySelectorAll(arguments[0])].map(
                      (row) => [...row.children].map((cell) => cell.textContent))"""
        return list(self.script(script, selector))

    def await_text(self, text: str) -> None:
        WebDriverWait(self.driver, 30).until(lambda _: text in self.text("body"))

    def focused(self) -> str:
        return str(self.script("return document.activeElement.textContent"))

    def is_in_sight(self, node: WebElement) -> bool:
        """Whether it is in the window, with nothing over it."""
        script = """const {x, y, width, height} = arguments[0].getClientRects()[0];
            return arguments[0].contains(
                document.elementFromPoint(x + Math.min(20, width / 2), y + height / 2))"""
        return bool(self.script(script, node))

    def errors(self) -> list[str]:
        """Those that the console has shown since the last call."""
        log = self.driver.get_log("browser")  # type: ignore[no-untyped-call]
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]


def start(options: ChromeOptions, home: Path, tries: int = 3) -> WebDriver:
    # Chromium's sockets need a short path.
    environment = os.environ | {"HOME": str(home), "TMPDIR": "/tmp"}
    service = Service("chromedriver", env=environment, log_path=str(home / "chromedriver.log"))
    try:
        return WebDriver(options=options, service=service)
    except WebDriverException:
        if tries == 1:
            raise
        # The port that Selenium picks can be taken by the time that the driver binds it.
        return start(options, home, tries - 1)


@contextmanager
def chromium(home: Path) -> Iterator[Browser]:
    options = ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)  # type: ignore[no-untyped-call]
    with start(options, home) as driver:
        yield Browser(driver)
