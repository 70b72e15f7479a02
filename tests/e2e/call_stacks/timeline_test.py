"""`--format timeline`, against the generator's truth and in the viewers."""

import json
import os
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from browser import chromium
from devtools import PerformancePanel
from slow_requests import SLOW, TIMED, record_requests, true_calls
from stack_runs import PARTS, VDSO, capture_calls, folded, record
from tools import CLANG, build, capture, encode, etmprof, fails, run


def timeline(*arguments, recording="run.data"):
    """The calls, the whole file, and what the command said."""
    result = etmprof(
        "profile", recording, "--symdir=symdir", "--format=timeline", *arguments, "-o", "out.json"
    )
    content = json.loads(Path("out.json").read_text())
    return [event for event in content["traceEvents"] if event["ph"] == "X"], content, result.stderr


def own_lengths(calls):
    """By stack. Each call must lie within its caller."""
    running, lengths = defaultdict(list), Counter()
    for call in calls:
        stack, end = running[call["pid"], call["tid"]], call["ts"] + call["dur"]
        while stack and stack[-1][1] <= call["ts"] and (stack[-1][1] < end or not call["dur"]):
            stack.pop()
        assert not stack or end <= stack[-1][1]
        callers = tuple(name for name, _ in stack)
        lengths[callers] -= call["dur"]
        lengths[(*callers, call["name"])] += call["dur"]
        stack.append((call["name"], end))
    return +lengths


def test_calls_have_the_names_and_the_instructions_of_folded_stacks():
    recording, truth = record(*VDSO, capture_calls(*PARTS))
    calls, content, said = timeline(recording=recording)
    assert content["otherData"]["axis"] == "instructions" and "own instructions" in said
    stacks, lengths = truth.folded(), truth.with_same_aliases(own_lengths(calls))
    assert lengths.total() == stacks.total()
    # An inlined function is a frame of a stack, and no call.
    names = {name for stack in lengths for name in stack}
    assert names <= {name for stack in folded(truth, recording) for name in stack}
    for name in "main", "qsort", "__cxa_throw":
        inclusive = [
            sum(n for stack, n in each.items() if name in stack) for each in (lengths, stacks)
        ]
        assert inclusive[0] == inclusive[1] > 0


@pytest.mark.parametrize(
    "machine, axis, scale", [(TIMED, "nanoseconds", 1000), (["--time=16"], "cycles", 1)]
)
def test_the_axis_is_the_best_that_the_trace_has(server, machine, axis, scale):
    record_requests(server, *machine, "--cpus=1")
    calls, content, _ = timeline()
    assert content["otherData"]["axis"] == axis and own_lengths(calls)
    lengths = [call["dur"] * scale for call in calls if call["name"] == "handle"]
    assert lengths == pytest.approx([getattr(call, axis) for call in true_calls("handle")], abs=200)
    threads = {call.thread for name in ("handle", "shared") for call in true_calls(name)}
    named = {event["tid"] for event in content["traceEvents"] if event["name"] == "thread_name"}
    assert len(threads) == 3 and named == threads == {call["tid"] for call in calls}


def test_one_call_is_chosen_by_its_cost_or_its_number(server):
    record_requests(server, *TIMED, "--cpus=3")
    calls, _, said = timeline("--call=handle")
    assert Counter(call["name"] for call in calls) == {
        "handle": 1,
        "parse": 1,
        "insert": 1,
        "rehash": 1,
        "copy_entry": 400,
    }
    assert f"call {SLOW} of handle" in said
    record_requests(server, *TIMED, "--cpus=1", "--interrupt=2000")
    for number in 1, 17, 58, 80:
        (call, *_), true = timeline(f"--call=shared:{number}")[0], true_calls("shared")[number - 1]
        assert call["tid"] == true.thread and call["dur"] == pytest.approx(
            true.nanoseconds / 1000, abs=0.1
        )
    for call, error in ("shared:81", "80 times"), ("shared:0", "80 times"), ("handl", "whole name"):
        assert error in fails(
            "profile", "run.data", "--symdir=symdir", "--format=timeline", "--call", call
        )


def test_a_namesake_is_chosen_by_its_place():
    step = """extern "C" {{ void {0}() {{}} static void step() {{ {1} }} }}
    void Run_{0}() {{ {2} }}"""
    # The one with the longest call is not the one with the most instructions.
    Path("other.cc").write_text(step.format("brief", "brief();", "step();" * 20))
    lambda_ = "void Step(int) { [] { for (volatile int i = 0; i < 99;) i = i + 1; }(); }"
    main = "void Run_brief(); int main() { Run_brief(), Run_lengthy(), Step(0); }"
    source = step.format("lengthy", "lengthy();" * 5, "step();") + lambda_ + main
    build("app", source, *CLANG, "-O0", "-static", "other.cc")
    encode("run", capture("app"))
    # Clang puts a static function after its first caller.
    symbols = re.findall(r"Run_(\w+)v\n0*(\w+) t \S*step", run("llvm-nm-22", "-n", "app").stdout)
    place = {name: f"step@app+0x{address}" for name, address in symbols}
    for call in "step", "step:1":
        calls, _, said = timeline(f"--call={call}")
        assert calls[1]["name"] == "lengthy"
        assert re.findall(r"'(step@.*?)'", said) == [place["lengthy"], place["brief"]]
    calls, _, said = timeline(f"--call={place['brief']}:20")
    assert calls[1]["name"] == "brief" and "have that name" not in said
    assert "have that name" not in timeline("--call=Step")[2]

    asked = "report", "run.data", "--symdir=symdir", "--json"
    for flag in "latency", "callers":
        (found,) = json.loads(etmprof(*asked, f"--{flag}={place['brief']}").stdout)[flag]
        assert found["calls"] == 20


TAGGED = """[[gnu::abi_tag("v2")]] int render(int) { return 0; } void prerender(int) {}
template <class T> [[gnu::abi_tag("v2")]] T twice(T x) { return 2 * x; }
struct [[gnu::abi_tag("v2")]] Page { static void draw() {} static void draw_all() {} };
int main() {
  for (int i = 0; i < %d; ++i) render(0), prerender(twice(i)), Page::draw(), Page::draw_all();
}"""


def record_tagged(path, calls):
    Path(path).parent.mkdir(exist_ok=True)
    build(path, TAGGED % calls, *CLANG, "-O0", "-static")
    etmprof("record", "--qemu", "--keep-raw", f"{calls}.data", "-o/dev/null", path)
    shutil.copytree(Path(path).parent, f"build{calls}")
    return f"{calls}.data", f"--symdir=build{calls}"


def test_a_name_needs_no_signature_and_no_abi_tag():
    inputs = record_tagged("x/app", 3)
    for name in "render", "render(int)", "twice<int>", "Page::draw", "Page[abi:v2]::draw":
        report = json.loads(etmprof("report", *inputs, "--json", f"--latency={name}").stdout)
        assert [each["calls"] for each in report["latency"]] == [3]


@pytest.mark.parametrize("second", ["y/app", "x/app"], ids=["two folders", "two builds"])
def test_twins_at_one_address_can_each_be_chosen(second):
    inputs = *record_tagged("x/app", 3), *record_tagged(second, 5)

    def latency(name):
        report = json.loads(etmprof("report", *inputs, "--json", f"--latency={name}").stdout)
        return {f"render@{each['place']}": each["calls"] for each in report["latency"]}

    both = latency("render")
    said = etmprof("profile", *inputs, "--format=timeline", "--call=render", "-o-").stderr
    assert sorted(both.values()) == [3, 5] and set(re.findall(r"'(render@.*?)'", said)) == set(both)
    if second == "y/app":
        assert {Path(place).parent.name: calls for place, calls in both.items()} == {"x": 3, "y": 5}
    for place, calls in both.items():
        assert latency(place.replace("+0x", "+0x0")) == {place: calls}


def test_gaps_are_marked_and_cut_the_calls_around_them(server):
    record_requests(server, *TIMED)
    true = {call.instructions for call in true_calls("parse")}
    record_requests(server, "--overflow=2000")
    calls, content, _ = timeline()
    gaps = {(event["tid"], event["ts"]) for event in content["traceEvents"] if event["ph"] == "i"}
    assert len(gaps) > 20 and own_lengths(calls)
    whole = [call for call in calls if call["name"] == "parse" and "args" not in call]
    assert 50 < len(whole) < 209 and {call["dur"] for call in whole} <= true


def test_past_the_limit_the_shortest_calls_are_folded():
    program = """volatile int sink;
    extern "C" [[gnu::noinline]] void small(int i) { sink = i; }
    extern "C" [[gnu::noinline]] void large() { for (int i = 0; i < 1000; ++i) small(i); sink = 0; }
    int main() { for (int i = 0; i < 450; ++i) large(); }"""
    build("app", program, *CLANG, "-O1", "-static")
    calls, content, said = timeline(recording=encode("run", capture("app"))[0])
    assert len(calls) == 200_000 and own_lengths(calls) and "folded into their callers" in said
    assert sum(call["name"] == "large" for call in calls) == 450
    assert 250_450 < content["otherData"]["folded_calls"] < 252_000


def test_devtools_and_speedscope_open_it(server, tmp_path):
    record_requests(server, *TIMED)
    timeline("--call=handle")
    with chromium(tmp_path / "home") as browser:
        panel = PerformancePanel(browser, Path("out.json"))
        true = {name: true_calls(name)[SLOW - 1] for name in ("handle", "parse", "insert")}
        true |= {name: true_calls(name)[0] for name in ("rehash", "copy_entry")}
        # Its own time is what the calls that the panel nests in it leave.
        for name, events, callees in [
            ("handle", 1, [true["parse"], true["insert"]]),
            ("rehash", 1, true_calls("copy_entry")),
            ("parse", 1, []),
            ("copy_entry", 400, []),
        ]:
            total = true[name].nanoseconds / 1000
            own = total - sum(call.nanoseconds for call in callees) / 1000
            found = panel.search(name)
            assert found.events == events
            # It shows whole microseconds, and the ends of 400 calls are interpolated.
            assert (found.total, found.own) == pytest.approx((total, own), abs=1.5)

        viewer = Path(
            os.environ.get("ETMPROF_SPEEDSCOPE", "/nonexistent"), "dist/release/index.html"
        )
        if not viewer.exists():
            pytest.skip("speedscope comes from npm, and ./dev could not fetch it")
        browser.open(viewer)
        browser.find("input[type=file]").send_keys(str(Path("out.json").absolute()))
        browser.await_text("recording 1")
        browser.press("3")  # Its table of functions.
        browser.await_text("copy_entry")
        rows = {row[-1]: row[0] for row in browser.rows("table tr")}
        assert {"handle", "parse", "insert", "rehash", "copy_entry"} <= set(rows)
        microseconds = true_calls("handle")[SLOW - 1].nanoseconds / 1000
        assert float(rows["handle"].split("µs")[0]) == pytest.approx(microseconds, abs=0.2)
