"""How soon the report's page opens in Chromium, and answers a search."""

import statistics
import sys
from pathlib import Path

from inputs import CLANG, ROOT, Inputs, made
from measure import Command, Scoreboard, run
from truth import require

sys.path += [str(ROOT / "tests/support"), str(ROOT / "tests/kernelgen")]

from browser import Browser, chromium  # noqa: E402
from kernel_run import SIMPLEPERF  # noqa: E402
from many_functions import many_functions  # noqa: E402
from run_cache import find_run  # noqa: E402

# Gives the milliseconds, by the page's own clock, from `start` until the next frame is drawn.
UNTIL_DRAWN = """new Promise((done) => requestAnimationFrame(
  () => setTimeout(() => done(performance.now() - start))))"""
TIME_OPENING = f"""addEventListener('load', () => {{
  const start = 0;
  window.opening = {UNTIL_DRAWN};
}})"""
TIME_KEYS = f"""window.keys = [];
addEventListener('keydown', ({{timeStamp: start}}) => {{
  addEventListener('input', () => keys.push({UNTIL_DRAWN}), {{once: true}});
}})"""


def visit(browser: Browser, page: Path, name: str) -> tuple[float, float]:
    """Seconds to open, and the most that any key of a search took."""
    browser.open(page)
    opening = browser.script("return opening")
    browser.press("/")
    browser.script(TIME_KEYS)
    browser.press(*name)
    require(name in browser.texts("a.function") and not browser.errors(), page)
    return opening / 1e3, max(browser.script("return Promise.all(keys)")) / 1e3


def time_page(
    work: str, report: Command, page: Path, name: str, browser: Browser, board: Scoreboard
) -> None:
    written = run([*report, "--html", page]).seconds
    visits = [visit(browser, page, name) for _ in range(5)]
    opening, key = (statistics.median(times[i] for times in visits) for i in (0, 1))
    detail = f"{page.stat().st_size / 1e6:.1f} MB, written in {written:.1f} s, "
    board.row(work, detail + f"opens in {opening:.2f} s", "2 s", opening < 2)
    board.row("The slowest key of a search in it", f"{key * 1e3:.0f} ms", "100 ms", key < 0.1)


def measure(inputs: Inputs, kernels: Path, board: Scoreboard) -> None:
    source, home = inputs.work / "functions.s", inputs.work / "browser"
    source.write_text(many_functions(50_000, 32))
    home.mkdir(exist_ok=True)
    program = made(inputs.work / "functions", lambda to: [*CLANG, source, "-o", to])
    recording = inputs.recording(program.name, inputs.flow(program))
    with chromium(home) as browser:
        browser.driver.execute_cdp_cmd(
            "Page.addScriptToEvaluateOnNewDocument", {"source": TIME_OPENING}
        )
        report: Command = [
            inputs.etmprof,
            "report",
            recording,
            "--symdir",
            inputs.symdir,
            "--stacks",
        ]
        work = "The page of a program with 50,000 functions, with stacks"
        time_page(work, report, inputs.work / "functions.html", "f49999", browser, board)

        work, boot = "The page of Linux 6.12 (simulated trace)", find_run(kernels, "6.12", "long")
        if not boot:
            return board.skip(work, "./dev test --full builds it")
        report = [
            inputs.etmprof,
            "report",
            boot.folder / SIMPLEPERF,
            "--symdir",
            boot.kernel.symdir,
        ]
        time_page(work, report, inputs.work / "kernel.html", "__schedule", browser, board)
