"""The page's views of latency, coverage and samples."""

from pathlib import Path

import spe
from pages import card, open_report
from perfdata import AUXTRACE
from slow_requests import SLOW, TIMED, record_requests, true_calls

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


def test_a_file_opens_to_its_functions_that_never_ran(browser, trace_loop):
    Path("other.cc").write_text("int Unused() { return 1; }\n")
    open_page(browser, trace_loop("-g", "other.cc")[0], "--coverage")
    browser.click("nav a", "Files")
    assert "Unused()" not in browser.text()
    browser.click("td summary")
    assert "Unused() line 1" in browser.text()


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
