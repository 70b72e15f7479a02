"""The page of `diff --html`, clicked and typed at in Chromium."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from pages import NAMES, card, column, open_function, sticking_out
from switch import SWITCH, run_of
from tools import etmprof, run

pytest_plugins = ["browser_fixtures"]

FLAGS = ["-O1", "-fno-unroll-loops", "-Wl,-z,separate-code"]  # Offsets are addresses.
OLD, NEW = card("Old"), card("New")
# The argument decides which of the loops in Twins() is the busier.
SOURCE = SWITCH.replace(
    "int main(int, char** argv) {",
    """[[gnu::noinline]] void Twins(int a, int b) {
  do sink = a; while (--a); do sink = b; while (--b);
}
[[gnu::noinline]] void Long() {
"""
    + "".join(f"  sink = {n};\n" for n in range(100, 200))
    + """}
[[gnu::noinline]] void OnlyOld() { sink = 1; }
int main(int, char** argv) {
  Twins(atoi(argv[1]), 10 - atoi(argv[1]));
  if (atoi(argv[1]) == 9) OnlyOld();
  for (int i = 0; i < 40; ++i) sink = rand();
  Long();""",
)


def open_diff(browser, *arguments, **size):
    etmprof("diff", *arguments, "--html=page.html")
    browser.open(Path("page.html"), **size)


@pytest.fixture(scope="module")
def one_build(tmp_path_factory):
    """A folder with two runs and their page, and the true count of each instruction."""
    folder = tmp_path_factory.mktemp("one_build")
    with chdir(folder):
        sides = [run_of(name, n, *FLAGS, source=SOURCE) for name, n in [("old", 9), ("new", 2)]]
        etmprof("diff", "old.data", "new.data", "--symdir=.", "--binary=/app$", "--html=page.html")
    return folder, sides


@pytest.fixture
def page(browser, one_build):
    browser.open(one_build[0] / "page.html")
    return browser


def line(browser, side, text):
    """Its count, taken, not taken, number, change and text."""
    return next(row for row in browser.rows(f"{side} .row") if text in row[-1])


def points(before, after, sides):
    change = 100 * (after / sides[1].total() - before / sides[0].total())
    return f"{change:+.2f}".replace("-", "−")


@pytest.mark.parametrize("new_source", [SWITCH, "\n" + SWITCH + "int other;"], ids=["one", "two"])
def test_what_moved_within_and_across_builds(browser, new_source):
    sides = [run_of("old", 9, *FLAGS)]
    Path("before").mkdir()
    shutil.copy("app.cc", "before")
    sides.append(run_of("new", 2, *FLAGS, source=new_source))
    open_diff(
        browser, "old.data", "new.data", "--symdir=.", "--binary=/app$", "--source-dir=before"
    )
    assert browser.text("h1") == "etmprof old.data → new.data"
    shares = []
    for name, ran in zip(("old", "new"), sides):
        symbol = re.search(r"(\w+) (\w+) T _Z4Leftv", run("llvm-nm-22", "-S", f"{name}.elf").stdout)
        start, size = int(symbol[1], 16), int(symbol[2], 16)
        shares.append(100 * sum(ran[at] for at in range(start, start + size)) / ran.total())
    rows = {row[0]: row[1:] for row in browser.rows("tbody tr")[:2]}
    moved, shown = f"{shares[0] - shares[1]:.2f}", [f"{share:.2f}%" for share in shares]
    assert rows["Left()"] == ["app", "900", "200", *shown, moved, "−" + moved]
    assert rows["Right()"][-1].startswith("+")

    browser.click("nav a", "Branches")
    assert [row[1:] for row in browser.rows("tbody tr")] == [["1,000", "90.0%", "20.0%"]]
    browser.click("tbody a", "Choose(int, int)")
    assert ("builds differ" in browser.text()) == (new_source != SWITCH)
    assert sorted(browser.rows(f"{card('Callees')} tbody tr")) == [
        ["Left()", "900", "200"],
        ["Right()", "100", "800"],
    ]
    for code in ("Disassembly", "Source"):
        browser.click("main nav a", code)
        ways = [sorted(row[1:3]) for row in browser.rows(".selected")]
        assert ways == [["100", "900"], ["200", "800"]]

    # That line is one instruction, the call.
    assert [line(browser, side, "Right();")[4] for side in (OLD, NEW)] == [
        points(100, 800, sides)
    ] * 2
    browser.click(f"{NEW} .row .code", "    Right();")
    assert [row[0] for row in browser.rows(".selected")] == ["100", "800"]


def test_recordings_of_one_name_are_told_apart(browser, one_build):
    for folder in ("monday", "friday"):
        Path(folder).mkdir()
        shutil.copy(one_build[0] / "old.data", f"{folder}/app.data")
    open_diff(browser, "monday/app.data", "friday/app.data", "--symdir", one_build[0] / "symdir")
    assert browser.text("h1") == "etmprof monday/app.data → friday/app.data"
    assert set(column(browser, "Change")) == {"0.00"} and "0.00%" not in column(browser, "New")


def test_a_call_through_the_plt_counts_once_and_one_build_does_not_differ(browser, one_build):
    recording = one_build[0] / "old.data"
    open_diff(browser, recording, recording, "--symdir", one_build[0] / "symdir")
    browser.press("/", "rand")
    rows = {row[0]: row[1:4] for row in browser.rows(".list tbody tr")}
    assert (rows["rand"], rows["rand@plt"]) == (["libc.so.6", "40", "40"], ["app", "40", "40"])
    browser.click(NAMES, "rand")
    assert browser.rows(f"{card('Callers')} tbody tr") == [["main", "40", "40"]]
    assert "rand" not in browser.texts(f"{card('Callees')} a")
    assert "builds differ" not in browser.text()


def test_a_jump_to_a_cold_part_is_no_call(browser):
    source = """
    extern "C" void Hot();
    asm(".type Hot,%function; Hot: b Hot.cold; .size Hot,4;"
        ".type Hot.cold,%function; Hot.cold: ret; .size Hot.cold,4");
    int main() { Hot(), Hot(), Hot(); }"""
    run_of("old", 0, *FLAGS, source=source)
    open_diff(browser, "old.data", "old.data", "--symdir=symdir", "--binary=/app$")
    browser.press("/", "Hot")
    assert column(browser, "Old calls") == ["3"]
    browser.click(NAMES, "Hot")
    assert browser.texts("td a") == ["main"]


def test_the_list_sorts_by_growth_with_blanks_last(page):
    page.click("th button", "Change")
    assert (page.texts(NAMES)[0], page.texts(NAMES)[-1]) == ("Right()", "Left()")
    for _ in ("down", "up"):
        page.click("th button", "New calls")
        calls = column(page, "New calls")
        assert "" in calls and calls == sorted(calls, key=lambda cell: not cell)


def test_both_sides_of_a_line_show_the_same_branch(page):
    open_function(page, "Twins(int, int)")
    # The first loop turns 9 and 2 times, and the second once and 8 times.
    assert [line(page, side, "do sink")[1:3] for side in (OLD, NEW)] == [["8", "1"], ["1", "1"]]


def test_the_panes_scroll_together_and_keep_the_chosen_line(page):
    open_function(page, "Long()")
    old, new = (page.find(f"{side} .pane") for side in (OLD, NEW))
    page.script("arguments[0].scrollTop = 1000", old)
    page.settle(), page.settle()
    assert new.get_property("scrollTop") == pytest.approx(1000, abs=20)
    page.click(f"{OLD} .code", "  sink = 160;")
    page.click("main nav a", "Disassembly")
    assert page.focused() == "Disassembly" and page.is_in_sight(page.find(".titles"))
    old_row, new_row = page.rows(".selected")
    number = next(n for n, text in enumerate(SOURCE.splitlines(), 1) if "sink = 160;" in text)
    assert old_row == new_row and old_row[-1].endswith(f"; line {number}")


def test_a_missing_or_trimmed_function_is_not_said_not_to_have_run(browser, page, one_build):
    open_function(page, "OnlyOld()")
    assert page.text(f"{NEW} .note") == "It did not run."

    folder = one_build[0]
    etmprof("decode", folder / "old.data", "--symdir", folder, "--binary=/app$", "-o", "whole")
    etmprof("merge", "whole", "--trim", 0.5, "-o", "trimmed")
    open_diff(browser, "whole", "trimmed", "--symdir", folder)
    assert re.search(r"New: trimmed: .* lost \([\d.]+% of all\)", browser.text(".warnings"))
    open_function(browser, "OnlyOld()")
    assert "or it was trimmed" in browser.text(NEW)
    etmprof("merge", "whole", "--trim", 0.99, "-o", "slightly")
    open_diff(browser, "whole", "slightly", "--symdir", folder)
    assert "New: trimmed" in browser.text(card("Notes"))

    run_of("other", 9, *FLAGS)
    Path("elsewhere").mkdir()
    shutil.copy(folder / "old.elf", "elsewhere"), shutil.copy(
        "symdir/target/libc.so.6", "elsewhere"
    )
    open_diff(browser, folder / "old.data", "other.data", "--symdir=elsewhere", "--hermetic")
    open_function(browser, "Left()")
    assert "The new side's app was not found" in browser.text(NEW)
    assert "did not run" not in browser.text()


def test_it_can_be_read_on_a_phone(browser, one_build):
    browser.open(one_build[0] / "page.html", width=390)
    assert sticking_out(browser) == [] and browser.find(NAMES).rect["height"] < 25
    browser.click(NAMES, "Left()")
    assert sticking_out(browser) == [] and browser.find(".row .code").rect["width"] > 150
