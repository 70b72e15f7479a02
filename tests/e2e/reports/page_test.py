"""The page of `report --html`, clicked and typed at in Chromium."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from call_shapes import trace_call_shapes
from consumers import PROFILING, PROGRAM, trace
from counts import read_truth
from many_functions import many_functions
from pages import NAMES, SUBJECT, card, frame, open_function, open_report
from tools import CLANG, capture, encode, etmprof, run

pytest_plugins = ["browser_fixtures"]

ODD = "</script><img src=x onerror=alert(1)>&amp;'\"@CODE@#?=%"
# Step<N> runs N times, so that many functions are ranked in a known order.
STEPS = 150
SOURCE = (
    'template <int N> [[gnu::noinline]] void Step() { asm volatile(""); }\n'
    "template <int N> void Steps() { for (int i = 0; i < N; ++i) Step<N>(); Steps<N - 1>(); }\n"
    "template <> void Steps<0>() {}\n"
    + PROGRAM.replace("sink = 8;", f"sink = 8;  // {ODD}").replace(
        "  if (argc > 5)", f"  Steps<{STEPS}>();\n  if (argc > 5)"
    )
)
SOURCE_ROWS, INSTRUCTIONS = ".pane:first-child .row", ".pane[aria-label=Disassembly] .row"


def line_of(text):
    return next(str(n) for n, line in enumerate(SOURCE.splitlines(), 1) if text in line)


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A folder with the program, its recording and its page. Offsets are addresses."""
    folder = tmp_path_factory.mktemp("traced")
    with chdir(folder):
        trace(*CLANG, *PROFILING, "-fno-unroll-loops", "-Wl,-z,separate-code", source=SOURCE)
        etmprof("report", "app.data", "--symdir", "symdir", "--html", "page.html")
    return folder


@pytest.fixture
def page(browser, traced):
    browser.open(traced / "page.html")
    return browser


def test_the_title_names_the_recording_and_the_file_stands_alone(page, traced):
    assert page.driver.title == "app.data · etmprof" and page.text("h1") == "etmprof app.data"
    assert "1 recording" in page.texts(".figures div") and not page.texts(".warnings")
    assert page.script("return performance.getEntriesByType('resource').length") == 0
    page.click(".map a span", "Check(int)")
    assert page.driver.title.startswith("Check(int) · app.data")


def test_a_view_has_an_address_that_reloads_and_can_be_copied(page):
    open_function(page, "Check(int)")
    page.click(f"{SOURCE_ROWS} span", line_of("    Rare();"))
    seen, selected = page.text(), page.rows(".selected")
    assert page.text(SUBJECT) == "Check(int)" and selected[0][-1].strip() == "Rare();"
    page.go("refresh")
    assert (page.text(), page.rows(".selected")) == (seen, selected)
    page.open(page.driver.current_url)
    assert (page.text(), page.rows(".selected")) == (seen, selected)

    page.open(page.driver.current_url.replace("Check", "Gone"))
    assert "did not run" in page.text()


def test_back_gives_the_list_as_it_was_and_forward_the_same_function(page):
    page.press("/", "step<")
    page.click("th button", "Calls")
    page.click("button.more")
    link = page.find(NAMES, "void Step<7>()")
    page.script("arguments[0].scrollIntoView({block: 'center'})", link)
    names, scrolled = page.texts(NAMES), page.script("return scrollY")
    assert names == [f"void Step<{n}>()" for n in range(STEPS, 0, -1)] and scrolled > 0
    page.click(NAMES, "void Step<7>()")
    for way in ("back", "refresh"):
        page.go(way)
        assert (page.texts(NAMES), page.script("return scrollY")) == (names, scrolled)
        assert page.find("input").get_property("value") == "step<"
        assert page.focused() == "void Step<7>()"
    page.go("forward")
    assert page.text(SUBJECT) == "void Step<7>()"


def test_a_cold_function_has_its_code(page):
    open_function(page, "void Step<1>()")
    assert [(row[0], row[-1].split()[0]) for row in page.rows(INSTRUCTIONS)] == [("1", "ret")]
    assert "1 call" in page.texts(".figures div")


def test_code_that_is_left_out_names_the_flag_that_adds_it(browser, traced):
    inputs = [traced / "app.data", "--symdir", traced / "symdir", "--top", 3]
    open_report(browser, *inputs)
    assert re.search(r"has the code of 3 of the \d+ functions.*--top N", browser.text())
    open_function(browser, "Rare()")
    assert not browser.texts(".pane")
    open_report(browser, *inputs, *browser.text(f"{card('Code')} code").split())
    open_function(browser, "Rare()")
    assert {row[0] for row in browser.rows(INSTRUCTIONS)} == {"10"}


def test_the_flag_for_left_out_code_can_be_pasted_into_a_shell(browser, traced):
    shutil.copytree(traced / "symdir", "symdir")
    name = "drop$LT$it's$GT$"
    run("llvm-objcopy-22", f"--redefine-sym=_Z4Rarev={name}", "symdir/target/app")
    open_report(browser, traced / "app.data", "--symdir", "symdir", "--top", 3)
    open_function(browser, name)
    words = run("sh", "-c", "printf '%s\\n' " + browser.text(f"{card('Code')} code")).stdout
    assert words.split() == ["--annotate", name]


def trace_many_functions(count, length):
    Path("app.s").write_text(many_functions(count, length))
    run(*CLANG, "app.s", "-nostdlib++", "-o", "app")
    encode("app", capture("app"))


def test_a_long_function_gets_its_rows_as_they_are_reached(browser):
    trace_many_functions(1, 20_000)
    open_report(browser, "app.data", "--symdir", "symdir")
    open_function(browser, "f0")
    assert len(browser.texts(INSTRUCTIONS)) < 5000
    pane, start = browser.find(".pane"), int(browser.rows(INSTRUCTIONS)[0][3], 16)
    browser.script("arguments[0].scrollTop = arguments[0].scrollHeight / 2", pane)
    browser.settle()
    middle = f"{start + 4 * 10_005:x}"
    assert browser.is_in_sight(browser.find(f"{INSTRUCTIONS} span", middle))
    browser.click(f"{INSTRUCTIONS} span", middle)
    browser.press(Keys.END, Keys.UP, Keys.UP, Keys.ENTER)
    assert browser.text(SUBJECT) == "leaf"
    browser.click(f"{card('Callers')} a", "f0")
    assert int(browser.rows(".selected")[0][3], 16) == start + 4 * 19_997
    assert browser.is_in_sight(browser.find(".selected"))


def test_the_address_and_links_survive_a_key_that_is_held_down(browser):
    trace_many_functions(1, 300)
    open_report(browser, "app.data", "--symdir", "symdir")
    open_function(browser, "f0")
    tab_to(browser, "CountTaken")
    browser.hold("ArrowDown", 250)
    address = browser.rows(INSTRUCTIONS)[251][3]
    assert browser.rows(".selected")[0][3] == address
    assert browser.driver.current_url.endswith(f"at={address}")
    browser.click("td a", "leaf")
    assert browser.text(SUBJECT) == "leaf"


def test_back_from_a_call_in_a_long_function_returns_to_its_pane(browser):
    trace_many_functions(4000, 4)
    open_report(browser, "app.data", "--symdir", "symdir")
    open_function(browser, "main")
    browser.script("arguments[0].scrollTop = 1e6", browser.find(".pane"))
    browser.settle()
    browser.click(".pane a", "f3999")
    browser.go("back")
    assert browser.is_in_sight(browser.find(".pane a", "f3999"))
    assert browser.focused().startswith("CountTaken")


def test_source_is_beside_disassembly_with_the_ways_of_each_branch(page, traced):
    ran = read_truth(traced / "app.truth")["/target/app"]
    open_function(page, "Check(int)")
    left, right = (page.find(f".pane:nth-child({n})").rect for n in (1, 2))
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    branches = 0
    for count, taken, not_taken, address, text in page.rows(INSTRUCTIONS):
        runs = ran.instructions[int(address, 16)]
        jumps = sum(n for (at, _), n in ran.branches.items() if at == int(address, 16))
        is_branch = bool(runs and re.match(r"b\.|[ct]bn?z", text))
        ways = (f"{jumps:,}", f"{runs - jumps:,}") if is_branch else ("", "")
        assert (count, taken, not_taken) == (f"{runs:,}", *ways)
        branches += is_branch
    assert branches >= 3
    lines = {row[3]: row for row in page.rows(SOURCE_ROWS)}
    assert sorted(lines[line_of("i % 100 != 0")][1:3]) == ["10", "990"]

    page.click(f"{INSTRUCTIONS} a.function", "Rare()")
    assert page.text(SUBJECT) == "Rare()"


def test_callers_and_callees_are_links_that_cross_binaries(page):
    open_function(page, "Measure(Shape*, int)")
    assert page.rows(f"{card('Callees')} tbody tr") == [
        ["Square::Area(int) app", "900", "90.0%"],
        ["Circle::Area(int) app", "100", "10.0%"],
    ]
    page.click(f"{card('Callers')} a", "main")
    assert page.rows(".selected")[0][3] == line_of("= Measure(")
    page.click(f"{card('Callees')} button.more")
    (printf,) = [row for row in page.rows(f"{card('Callees')} tr") if "printf" in row[0]]
    name, binary = printf[0].split()
    page.click(f"{card('Callees')} a", name)
    (caller,) = page.rows(f"{card('Callers')} tbody tr")
    assert binary == "libc.so.6" and caller[:2] == ["main app", "1"]
    page.go("back")
    assert page.focused() == name


def test_the_hottest_indirect_call_links_to_its_line_and_targets(page):
    page.click("nav a", "Indirect calls")
    first, line = "tbody tr:first-child", line_of("shape->Area(x)")
    assert page.rows(first)[0][:2] == [f"Measure(Shape*, int) appapp.cc:{line}", "1,000"]
    assert page.texts(f"{first} .target") == [
        "90.0%Square::Area(int) app",
        "10.0%Circle::Area(int) app",
    ]
    page.click(f"{first} a", f"app.cc:{line}")
    source, instruction = page.rows(".selected")
    assert source[3] == line and instruction[-1].startswith("blr")
    assert page.is_in_sight(page.find(".selected"))
    name = page.find(f"{card('Code')} small")
    assert name.text.startswith("Measure(Shape*, int), in ") and page.is_in_sight(name)
    page.go("back")
    page.click(f"{first} a", "Circle::Area(int)")
    assert "100 calls" in page.texts(".figures div")


def indirect_branches(binary, counts):
    """Each ends a path. Their encodings share the top seven bits."""
    code = Path(binary).read_bytes()
    return sum(n for offset, n in counts.instructions.items() if code[offset + 3] >> 1 == 0x6B)


def test_a_binary_that_is_not_found_has_its_share_of_the_trace(browser, traced):
    shutil.copytree(traced / "symdir", "symdir")
    ran = read_truth(traced / "app.truth")
    paths = {path: indirect_branches(f"symdir{path}", counts) for path, counts in ran.items()}
    Path("symdir/target/app").unlink()
    open_report(browser, traced / "app.data", "--symdir", "symdir")
    path, _, state, share = browser.rows(f"{card('Binaries')} tbody tr")[0]
    assert (path, state) == ("/target/app", "Not found")
    expected = 100 * paths[path] / sum(paths.values())
    assert float(share.removesuffix("% of the trace")) == pytest.approx(expected, abs=1)
    assert re.search(r"app, with [\d.]+% of the trace, was not found", browser.text(".warnings"))


def test_binaries_that_are_not_found_are_listed_largest_first(browser, traced):
    open_report(browser, traced / "app.data", "--hermetic")
    rows = browser.rows(f"{card('Binaries')} tbody tr")
    shares = [float(re.search(r"[\d.]+", row[-1])[0]) for row in rows]
    assert len(shares) > 2 and shares == sorted(shares, reverse=True)
    assert "--symdir" in browser.texts(".warnings code")
    assert not re.search("functions ran|instructions", browser.text(".figures"))


def test_warnings_are_seen_at_once(browser, traced):
    encode("lossy", "--overflow", 2000, traced / "app.flow")
    Path("broken.data").write_text("no recording")
    open_report(browser, "lossy.data", "broken.data", "--symdir", "symdir")
    assert browser.text("h1") == "etmprof lossy.data and 1 more"
    warnings = browser.texts(".warnings li")
    for word in ("overflow: trace lost ", "skipped broken.data"):
        text = next(text for text in warnings if word in text)
        assert browser.is_in_sight(browser.find(".warnings li", text))
    browser.click("nav a", "Functions")
    assert browser.is_in_sight(browser.find("summary", f"{len(warnings)} warnings"))


def test_missing_source_is_named_with_the_flag_that_finds_it(browser, traced):
    inputs = [traced / "app.data", "--symdir", traced / "symdir"]
    shutil.move(traced / "app.cc", "app.cc")
    try:
        open_report(browser, *inputs)
        open_function(browser, "Rare()")
        assert re.search(f"{traced}/app.cc was not found.*--source-dir", browser.text())
        assert len(browser.texts(".pane")) == 1
        open_report(browser, *inputs, "--source-dir", ".")
        open_function(browser, "Rare()")
        assert "sink = 7" in browser.rows(SOURCE_ROWS)[0][-1]
    finally:
        shutil.move("app.cc", traced / "app.cc")


def test_names_can_be_read_in_a_narrow_window(browser, traced):
    cramped = """return [...document.querySelectorAll('td a.function')].filter((link) =>
        link.getClientRects().length !== 1 ||
        link.getBoundingClientRect().right > link.closest('td').getBoundingClientRect().right)
        .map((link) => link.textContent).filter((name) => name.length < 25)"""
    browser.open(traced / "page.html", width=640)
    name = "Measure(Shape*, int)"
    for selector, text in [
        ("nav a", "Overview"),
        ("nav a", "Functions"),
        ("nav a", "Indirect calls"),
        ("td a", name),
    ]:
        browser.click(selector, text)
        assert browser.texts("td a.function") and browser.script(cramped) == []
        assert browser.script("return document.documentElement.scrollWidth") <= 640


def test_a_long_name_of_a_binary_fits_a_narrow_window(browser, traced):
    name = "long_" * 15
    shutil.copy(traced / "app", name)
    encode("long", capture(name))
    etmprof("report", "long.data", "--symdir=symdir", "--html=page.html")
    browser.open(Path("page.html"), width=640)
    browser.click("td a", f"/target/{name}")
    assert "main" in browser.texts(NAMES) and browser.is_in_sight(browser.find("input"))
    assert browser.script("return document.documentElement.scrollWidth") <= 640


def tab_to(browser, text):
    for _ in range(30):
        if browser.focused().startswith(text):
            return
        browser.press(Keys.TAB)
    pytest.fail(f"Tab does not reach {text}")


def test_the_keyboard_alone_searches_sorts_opens_and_follows(page):
    tab_to(page, "Functions")
    page.press(Keys.ENTER, Keys.TAB, "::area")
    assert page.texts(NAMES) == ["Square::Area(int)", "Circle::Area(int)"]
    tab_to(page, "Function")
    page.press(Keys.ENTER)
    assert page.texts(NAMES) == ["Circle::Area(int)", "Square::Area(int)"]
    tab_to(page, "Circle")
    page.press(Keys.ENTER)
    tab_to(page, "Measure")
    page.press(Keys.ENTER)
    tab_to(page, "CountTakenNot takenAddress")
    call = page.rows(".selected")[1]
    page.press(Keys.DOWN)
    assert int(page.rows(".selected")[1][3], 16) == int(call[3], 16) + 4
    page.press(Keys.UP, Keys.ENTER)
    assert page.text(SUBJECT) == "Square::Area(int)"


def test_sorting_and_searching_start_at_the_top_and_spaces_do_not_matter(page):
    page.press("/", "Step<14")
    matches = page.texts(NAMES)
    assert sorted(matches) == sorted(f"void Step<{n}>()" for n in [14, *range(140, 150)])
    page.press(" ")
    assert page.texts(NAMES) == matches
    page.press(Keys.BACKSPACE * 4)
    for act in (
        lambda: page.click("th button", "Function"),
        lambda: page.press("/", Keys.END, "<"),
    ):
        page.script("scrollTo(0, 1500)")
        assert not page.is_in_sight(page.find(NAMES))
        act()
        assert page.is_in_sight(page.find(NAMES))


def test_a_search_names_a_binary_by_whole_words_and_enter_goes_to_the_first_match(page):
    page.press("/", "ap")
    assert "main" not in page.texts(NAMES)
    page.press("p main")
    assert "main" in page.texts(NAMES) and "__libc_start_main" not in page.texts(NAMES)
    page.press(Keys.ENTER, Keys.ENTER)
    assert page.text(SUBJECT) == "main"


def test_a_long_name_is_found_as_it_is_shown_and_as_it_is_whole(browser, traced):
    shutil.copytree(traced / "symdir", "symdir")
    symbol = f"_ZN3BoxI70{'Long' * 17}erE4OpenEv"
    run("llvm-objcopy-22", f"--redefine-sym=_Z4Rarev={symbol}", "symdir/target/app")
    open_report(browser, traced / "app.data", "--symdir", "symdir")
    for text in ("Box<>::Open()", "longer>::open", symbol):
        browser.click("nav a", "Overview")
        browser.press("/")
        browser.paste(text)
        assert browser.texts(NAMES) == ["Box<>::Open()"]
    browser.click(NAMES)
    assert browser.text(SUBJECT) == "Box<>::Open()" and "Longer>::Open()" in browser.text(".whole")


def test_users_text_stays_text(browser, traced):
    shutil.copytree(traced / "symdir", "symdir")
    run("llvm-objcopy-22", f"--redefine-sym=_Z5Checki={ODD}", "symdir/target/app")
    recording = shutil.copy(traced / "app.data", "<img src=x>.data")
    open_report(browser, recording, "--symdir", "symdir")
    assert browser.text("h1") == f"etmprof {recording}"
    open_function(browser, ODD)
    browser.go("refresh")
    assert browser.text(SUBJECT) == ODD and not browser.texts("img")
    assert f"  sink = 8;  // {ODD}" in [row[-1] for row in browser.rows(SOURCE_ROWS)]


def test_the_page_is_bounded_in_code_and_in_contexts(browser):
    trace_many_functions(26_000, 24)
    open_report(browser, "app.data", "--symdir", "symdir", "--binary", "/app$", "--stacks")
    assert Path("page.html").stat().st_size < 20e6 and "to bound its size" in browser.text()
    browser.press("/")
    assert browser.script("return document.querySelectorAll('*').length") < 5000
    browser.press("f2599")
    assert browser.texts(NAMES) == ["f2599", *(f"f2599{digit}" for digit in range(10))]
    browser.click(NAMES, "f25999")
    assert "--annotate f25999" in browser.text()
    browser.click(f"{card('Callees')} a", "leaf")
    assert "26,000 calls" in browser.texts(".figures div")
    browser.click("nav a", "Flame graph")
    assert re.search(r"the 50,000 largest of 52,0\d\d contexts.*--format folded", browser.text())


@pytest.fixture(scope="module")
def stacked(tmp_path_factory):
    """A page with stacks, and the true inclusive counts."""
    with chdir(tmp_path_factory.mktemp("stacked")):
        true = trace_call_shapes()
        etmprof(
            "report",
            "app.data",
            "--symdir=symdir",
            "--binary=/app$",
            "--stacks",
            "--html=page.html",
        )
        return Path("page.html").absolute(), true


def test_the_flame_graph_zooms_and_searches_with_addresses(browser, stacked):
    page, true = stacked

    def share(name):
        return pytest.approx(
            browser.find(frame(name)).rect["width"] / browser.find(".flame").rect["width"],
            abs=0.003,
        )

    browser.open(page)
    browser.click("nav a", "Flame graph")
    browser.click(frame("main"))
    assert share("Often") == true["Often"] / true["main"] and len(browser.texts(frame("Deep"))) == 6
    browser.click(frame("Seldom"))
    browser.press("/", "deep ")
    for _ in range(2):
        assert share("Deep") == true["Deep"] / true["Seldom"] and not browser.texts(frame("Often"))
        assert browser.texts(".match") == browser.texts(frame("Deep"))
        assert f"{100 * true['Deep'] / true['Seldom']:.1f}% of this zoom matches" in browser.text()
        browser.open(browser.driver.current_url)
    browser.click(frame("main"))
    browser.go("back")
    assert share("Seldom") == 1


def test_the_keyboard_walks_the_flame_graph_to_a_function(browser, stacked):
    page, true = stacked
    larger, smaller = sorted(["Often", "Seldom"], key=true.get, reverse=True)
    browser.open(page.as_uri() + "#/flame")
    for _ in range(10):
        if browser.focused() != larger:
            browser.press(Keys.DOWN)
    browser.press(Keys.RIGHT, Keys.ENTER)
    assert browser.text(".details").startswith(smaller) and not browser.texts(frame(larger))
    assert f"{true[smaller]:,} instructions" in browser.text(".details")
    browser.press(Keys.UP, "o")
    assert browser.text(SUBJECT) == "main"
    assert [row[:3] for row in browser.rows(f"{card('Callees')} tbody tr")] == [
        [f"{name} app", "1", f"{true[name]:,}"] for name in (larger, smaller)
    ]
    browser.click("td a", "Often")
    browser.click("td a", "Inlined")
    assert "always inlined" in browser.text()
    browser.click(".subject a")
    assert browser.texts(".match") == ["Inlined"]


def test_an_inlined_function_is_marked_and_leads_to_its_code_in_its_caller(browser, stacked):
    browser.open(stacked[0])
    open_function(browser, "Often")
    assert browser.rows(f"{card('Callees')} tbody tr")[0][0] == "Inlined app, inlined"
    browser.click("td a", "Inlined")
    browser.click(f"{card('Callers')} a", "Often")
    assert "&at=" in browser.driver.current_url
    assert re.match(r"bl.*Leaf.*Inlined", browser.rows(".selected")[1][-1])


def test_without_stacks_the_flame_graph_names_the_flag(page):
    page.click("nav a", "Flame graph")
    assert "report --stacks" in page.text()


def test_the_flag_for_stacks_is_offered_only_where_it_was_not_given(browser, traced, stacked):
    for page, is_offered in (traced / "page.html", True), (stacked[0], False):
        browser.open(page)
        open_function(browser, "(no symbol)")
        assert ("--stacks" in browser.text(card("Callers"))) == is_offered
