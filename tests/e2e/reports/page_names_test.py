"""C++ in the page of `report --html`: long names, inlined frames, and windows of any width."""

import re
from contextlib import chdir
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from consumers import trace
from counts import read_truth
from pages import NAMES, SUBJECT, column, frame, open_function, sticking_out
from tools import CLANG, capture, encode, etmprof, run

pytest_plugins = ["browser_fixtures"]

SPACE = "a_library_with_a_long_name::and_its_version_3_11_2::detail"
# With an argument, Second() is the busier of the two.
SOURCE = f"""volatile int sink;
#define SPIN(turns) for (int i = 0; i < (turns); ++i) sink = i
namespace {SPACE} {{
struct serializer {{ [[gnu::noinline]] static void dump() {{ SPIN(1000); }} }};
template <class T> struct lexer {{ [[gnu::noinline]] static void get() {{ SPIN(4000); }} }};
}}
template <bool, class> struct when {{}};
template <int N, class T> [[gnu::noinline]] when<(N < 2), T> below() {{ SPIN(60); return {{}}; }}
template <int N, class T> [[gnu::noinline]] void above(when<(N > 2), T>) {{ SPIN(40); }}
using namespace {SPACE};
[[gnu::always_inline]] inline void Put(int x) {{
  sink = x;  // {"A comment that is much wider than any pane. " * 6}The end.
}}
extern "C" [[gnu::noinline]] void a_first_name() {{ Put(1); }}
extern "C" [[gnu::alias("a_first_name")]] void other_name();
[[gnu::noinline]] void app_start() {{ SPIN(100); }}
[[gnu::noinline]] void Tiny() {{ Put(2); }}
[[gnu::noinline]] void First(int n) {{ SPIN(n); Tiny(); sink = 0; }}
[[gnu::noinline]] void Second(int n) {{ SPIN(n); sink = 1; }}
int main(int count, char**) {{
  serializer::dump(), lexer<serializer>::get(), lexer<int>::get();
  First(count == 1 ? 900 : 300), Second(count == 1 ? 300 : 900);
  other_name(), other_name(), app_start();
  below<1, serializer>(), above<3, serializer>({{}});
}}"""
APP = ["--symdir=symdir", "--binary=/app$", "--stacks"]


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A folder with a page, and each symbol's true instructions. Offsets are addresses."""
    folder = tmp_path_factory.mktemp("traced")
    with chdir(folder):
        truth = trace(*CLANG, "-O1", "-g", "-nostdlib++", "-Wl,-z,separate-code", source=SOURCE)[1]
        ran = read_truth(truth)["/target/app"].instructions
        symbols = re.findall(r"(\w+) (\w+) [TW] (\w+)", run("llvm-nm-22", "-S", "app").stdout)
        etmprof("report", "app.data", *APP, "--html=page.html")
    true = {
        name: sum(ran[int(start, 16) + at] for at in range(int(size, 16)))
        for start, size, name in symbols
    }
    return folder, true | {"all": ran.total()}


def open_view(browser, traced, view, width=1100):
    browser.open((traced[0] / "page.html").as_uri() + f"#/{view}", width=width)


def test_a_search_is_of_names_and_not_of_their_template_arguments(browser, traced):
    true = traced[1]
    symbols = {"serializer": "4dump", "lexer::get": "3get", "app": "app_", "below": "5below"}
    for text, symbol in symbols.items():
        open_view(browser, traced, "flame")
        browser.press("/", text)
        share = sum(n for name, n in true.items() if symbol in name) / true["all"]
        assert browser.text("h2 small") == f"{100 * share:.1f}% matches"


def test_a_narrow_frame_keeps_its_function_and_has_its_whole_name_as_a_tooltip(browser, traced):
    open_view(browser, traced, "flame")
    link = browser.find(f".flame a[title^='{SPACE}::serializer::dump()']")
    own = browser.find(".flame .own", "dump")
    assert link.rect["width"] < 150 and browser.is_in_sight(own)
    assert own.get_property("scrollWidth") == own.get_property("clientWidth")


def test_different_functions_have_different_rows(browser, traced):
    open_view(browser, traced, "functions?q=lexer")
    rows = [f"{SPACE}::lexer<>::get() [{argument}]" for argument in ("int", "serializer")]
    assert sorted(browser.texts(NAMES)) == rows


def test_a_function_is_found_by_its_alias(browser, traced):
    open_view(browser, traced, "function?name=other_name")
    assert browser.text(SUBJECT) == "a_first_name" and "also other_name" in browser.text(".subject")
    browser.press("/", "other_name")
    assert browser.texts(NAMES) == ["a_first_name"]


def test_the_page_has_one_number_of_functions(browser, traced):
    open_view(browser, traced, "overview")
    (figure,) = [text for text in browser.texts(".figures div") if "functions" in text]
    browser.click("nav a", "Functions")
    count = sum(bool(size) for size in column(browser, "Size"))
    assert figure == f"{count} functions ran"
    assert browser.text("h2 small").startswith(f"{count} functions + 1 inlined")


def test_a_frame_is_the_same_after_back_and_in_another_recording(browser, traced):
    open_view(browser, traced, "flame")
    browser.click(frame("First(int)"))
    address = browser.driver.current_url.split("#")[1]
    browser.go("back")
    assert browser.texts(".details a") == ["First(int)"]
    browser.press(Keys.RIGHT)
    browser.go("refresh")
    assert browser.texts(".details a") == ["Second(int)"]

    with chdir(traced[0]):
        encode("swapped", capture("app", "swap"))
        etmprof("report", "swapped.data", *APP, "--html=swapped.html")
        browser.open(Path("swapped.html").absolute().as_uri() + "#" + address)
    assert browser.texts(".details a") == ["First(int)"]


def test_a_function_too_small_to_draw_is_shown_in_the_flame_graph(browser, traced):
    open_view(browser, traced, "flame?q=Tiny")
    assert not browser.texts(".match")
    browser.click("h2 a", "Show the largest")
    assert browser.texts(".match") == ["Tiny()"]
    open_view(browser, traced, "function?name=_Z4Tinyv")
    browser.click(".subject a", "Show in the flame graph")
    assert browser.is_in_sight(browser.find(frame("Tiny()")))
    assert browser.texts(".details a") == ["Tiny()"]


@pytest.mark.parametrize("width", [390, 1280])
def test_an_inlined_function_has_its_source_and_long_lines_wrap(browser, traced, width):
    open_view(browser, traced, "overview", width)
    open_function(browser, "Put(int)")
    (row,) = [row for row in browser.rows(".row") if "sink = x" in row[-1]]
    assert row[0] == "3" and row[-1].endswith("The end.") and sticking_out(browser) == []


@pytest.mark.parametrize("width", [390, 900])
def test_every_column_sorts_with_blanks_last_and_names_have_room(browser, traced, width):
    open_view(browser, traced, "functions", width)
    assert sticking_out(browser) == [] and browser.find("td.name").rect["width"] > width * 0.7
    for title in ("Calls", "Calls", "Covered", "Covered"):
        browser.click("th button", title)
        cells = column(browser, title)
        assert "" in cells and cells == sorted(cells, key=lambda cell: not cell)


def test_on_a_phone_a_frame_links_to_its_function(browser, traced):
    open_view(browser, traced, "flame", 390)
    browser.click(".flame a[title*='serializer::dump']")
    assert browser.is_in_sight(browser.find(".details .own", "dump"))
    browser.click(".details a")
    assert browser.text(SUBJECT).endswith("serializer::dump()")
