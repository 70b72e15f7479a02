"""The page's views of latency, coverage and samples."""

import re
from pathlib import Path

import spe
from pages import SUBJECT, card, open_report, sticking_out
from perfdata import AUXTRACE
from slow_requests import SLOW, TIMED, record_requests, true_calls
from tools import CLANG, GCC, build, capture, encode

pytest_plugins = ["browser_fixtures"]


def open_page(browser, recording, *flags):
    open_report(browser, recording, "--symdir=symdir", "--top=3", *flags)


def test_a_distribution_leads_to_the_slowest_calls_flame_graph(browser, server):
    open_page(browser, record_requests(server, *TIMED), "--latency=handle")
    browser.click("nav a", "Latency")
    calls = {row[0]: row[1] for row in browser.rows("tbody tr")}
    assert (calls["handle"], calls["parse"], calls["copy_entry"]) == ("200", "209", "400")
    browser.click("td a", "handle")
    bars = browser.script(
        "return [...document.querySelectorAll('.histogram i')].map((i) => i.title)"
    )
    assert bars[-1].startswith("1 call ") and sum(int(bar.split()[0]) for bar in bars) == 200
    assert f"Why call {SLOW} was slow" in browser.text()
    assert f"{true_calls('handle')[SLOW - 1].instructions:,}" in browser.text()

    browser.click("h2 a", "Flame graph of the slowest call")
    assert browser.texts(".flame a")[:3] == ["all", "handle", "insert"]
    browser.click(".flame a", "copy_entry")
    browser.go("refresh")
    assert "nanoseconds" in browser.text(".details") and "400 calls" in browser.text(".details")


def test_the_latency_tab_names_its_flag_and_then_tells_namesakes_apart(browser):
    step = "static void step() {}\n"
    Path("other.cc").write_text(step + "void other() { step(), step(), step(); }")
    main = "void other(); int main() { step(), step(), other(); }"
    build("app", step + main, *CLANG, "-O0", "-static", "other.cc")
    recording, _ = encode("run", capture("app"))
    open_page(browser, recording, "--stacks")
    browser.click("nav a", "Latency")
    assert "--latency NAME" in browser.text()
    open_page(browser, recording, "--latency=step")
    for row, calls in (1, 3), (2, 2):
        browser.click("nav a", "Latency")
        browser.click(f"tbody tr:nth-child({row}) a", "step()")
        assert browser.texts(".figures div") == [f"{calls} completed calls"]


def test_the_latency_of_a_copy_with_a_long_name_can_be_read_and_leads_to_its_code(browser):
    name = "a_function_with_a_long_name_" * 2
    source = f"""volatile int sink;
    [[gnu::noinline]] static void {name}(int n, int unused) {{ while (n--) sink = n; }}
    int main() {{ for (int i = 0; i < 9; ++i) {name}(i == 7 ? 50000 : i, 0); }}"""
    build("app", source, *GCC, "-O2", "-static")
    open_page(browser, encode("run", capture("app"))[0], f"--latency={name}")
    for width in 390, 900:
        browser.open(Path("page.html").absolute().as_uri() + "#/latency", width)
        assert sticking_out(browser) == [] and browser.find("td.name").rect["width"] > width * 0.7
    browser.click("td a")
    browser.click(card("Why call 8 was slow") + " a")
    assert re.fullmatch(rf"{name}\(.*\) \(\.\w+\.0.*\)", browser.text(SUBJECT))


def test_a_file_opens_to_its_functions_that_never_ran(browser, trace_loop):
    Path("other.cc").write_text(
        "int Unused() { return 1; }\nstruct Box { virtual ~Box(); };\nBox::~Box() {}\n"
    )
    open_page(browser, trace_loop("-g", "other.cc")[0], "--coverage")
    browser.click("nav a", "Files")
    assert "Unused()" not in browser.text()
    browser.click("td summary")
    assert "Unused() line 1" in browser.text()
    # The destructor has two symbols.
    assert "2 functions never ran" in browser.text() and browser.rows("tbody tr")[0][1] == "0 of 2"


def test_a_traced_binary_keeps_its_coverage_beside_a_sampled_one(browser, trace_loop):
    truth = spe.Run(trace_loop("-g")[1], Path("symdir"))
    samples = truth.recording(truth.sample(500)).write(Path("samples"))
    build("app", "int main() {}", *CLANG, "-O0", "-static")
    open_page(browser, encode("run", capture("app"))[0], samples)
    covered = {Path(row[0]).name: row[2] for row in browser.rows(card("Binaries") + " tbody tr")}
    assert covered["app"].endswith("%") and covered["loop"] == ""
    for binary, is_known in ("app", True), ("loop", False):
        browser.click("nav a", "Overview")
        browser.click(card("Binaries") + " a", f"/target/{binary}")
        assert "Covered" in browser.text("thead")
        browser.click("tbody a")
        assert ("of which ran" in browser.text(".figures")) == is_known


def test_samples_are_called_estimates_and_lead_to_a_mispredicted_branch(browser, trace_loop):
    truth = spe.Run(trace_loop("-g")[1], Path("symdir"))
    own = truth.number_of("loop")
    (source, target, _), _ = next(
        row for row in truth.outcomes.most_common() if row[0].source[0] == own
    )
    data = truth.recording(truth.sample(500))
    wrong = spe.record(
        truth.runtime(source), truth.runtime(target), spe.RETIRED | spe.MISPREDICTED, 77
    )
    buffer = data.of_type(AUXTRACE)[0]
    buffer.trace = wrong + buffer.trace[len(wrong) :]
    open_page(browser, data.write(Path("samples")))
    assert "too few" in browser.text("header")
    assert "Covered" not in browser.texts("th") and " ran" not in browser.text(".figures")
    browser.click(card("Most mispredicted branches") + " a")
    assert f"{source[1]:x}" in browser.texts(".selected")[-1]
    browser.click("nav a", "Functions")
    assert "Calls" in browser.text("thead") and "Covered" not in browser.text("thead")
