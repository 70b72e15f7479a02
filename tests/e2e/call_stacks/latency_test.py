"""`report --latency`, against what the generator knows each call to have cost."""

import json
import math
import re
from pathlib import Path

import pytest

from perfdata import TIME_CONV, PerfData
from slow_requests import SLOW, TIMED, record_requests, true_calls
from stack_runs import PARTS, VDSO, capture_calls, record
from tools import CLANG, PUBLIC, ROOT, SHARED, build, capture, encode, etmprof, need, run

UNITS = "instructions", "cycles", "nanoseconds"


def latencies(name, *arguments, recording="run.data"):
    result = etmprof(
        "report", recording, "--symdir=symdir", "--latency", name, "--json", *arguments
    )
    return json.loads(result.stdout)["latency"]


def text(name):
    return etmprof("report", "run.data", "--symdir=symdir", "--latency", name).stdout


def assert_spread(found, calls, unit):
    costs = sorted(getattr(call, unit) for call in calls)
    ranks = {
        "min": 1,
        "median": math.ceil(len(costs) / 2),
        "p99": math.ceil(0.99 * len(costs)),
        "max": len(costs),
    }
    slack = 0 if unit == "instructions" else 2 * found[unit]["resolution"]
    for key, rank in ranks.items():
        share = 0.01 if key in ("median", "p99") else 0
        assert abs(found[unit][key] - costs[rank - 1]) <= slack + share * costs[rank - 1], (
            unit,
            key,
        )


@pytest.mark.parametrize("engine", ["fast", "opencsd"])
@pytest.mark.parametrize("machine", ["--cpus 1", "--ete --raw --return-stack 8"])
def test_the_slow_request_is_found_and_explained(server, engine, machine):
    record_requests(server, *TIMED, *machine.split())
    (found,), calls = latencies("handle", "--engine", engine), true_calls("handle")
    assert (found["name"], found["calls"], found["cut_calls"], found["unit"]) == (
        "handle",
        200,
        0,
        "nanoseconds",
    )
    for unit in UNITS:
        assert_spread(found, calls, unit)
    assert found["cycles"]["resolution"] < 100 and found["nanoseconds"]["resolution"] < 200
    assert found["slowest"][0]["number"] == SLOW
    assert [call["instructions"] for call in found["slowest"]] == [
        calls[call["number"] - 1].instructions for call in found["slowest"]
    ]
    causes = [
        (cause["name"], cause["calls_in_slowest"], cause["calls_in_median"])
        for cause in found["excess"]
    ]
    assert causes == [("handle", 1, 1), ("insert", 1, 1), ("rehash", 1, 0), ("copy_entry", 400, 0)]


def test_the_text_shows_no_time_finer_than_the_trace_knows(server):
    record_requests(server, "--dialect=perf", "--time=100", "--timestamps=400")
    shown = text("copy_entry")
    *costs, resolution = re.search(r"^nanoseconds +(.*)", shown, re.M)[1].split()
    assert int(resolution.replace(",", "")) > 10 * true_calls("copy_entry")[0].nanoseconds
    assert costs[:2] == [f"<{resolution}"] * 2 and "by instructions" in shown
    assert re.search(rf"Why call {SLOW} took .*\n(.*\n)*.* 400 / 0 +copy_entry", text("handle"))


def test_time_in_the_kernel_is_told_apart(server):
    record_requests(server, *TIMED, "--cpus=1")
    (found,), calls = latencies("handle_slowly"), true_calls("handle_slowly")
    slowest = found["slowest"][0]
    assert slowest["number"] == 3 and calls[2].asleep > 10 * calls[2].cycles
    assert slowest["interrupted"]["nanoseconds"] == pytest.approx(calls[2].asleep, abs=100)
    assert slowest["cycles"] == pytest.approx(calls[2].cycles, abs=200)
    assert [cause["name"] for cause in found["excess"]][-2:] == ["wait_a_while", "[interrupted]"]


@pytest.mark.parametrize(
    "name, count", [("nest", 7), ("thrower", 9), ("catcher", 9), ("shared", 80)]
)
def test_recursion_exceptions_and_threads_that_move(server, name, count):
    record_requests(server, *TIMED, "--interrupt=300", "--cpus=3", "--chunk-bytes=65536")
    (found,), calls = latencies(name), true_calls(name)
    assert found["calls"] == len(calls) == count
    assert_spread(found, calls, "instructions")
    for call in found["slowest"]:
        # Calls on two CPUs may begin between the same two timestamps.
        near = calls[max(0, call["number"] - 3) : call["number"] + 2]
        assert (call["thread"], call["instructions"]) in [true[:2] for true in near]


def test_a_tail_call_ends_its_caller(server):
    record_requests(server, *TIMED)
    (caller,), (callee,) = latencies("forwards"), latencies("landing")
    assert (caller["calls"], caller["tail_calls"], callee["calls"]) == (9, 9, 9)
    assert (
        caller["instructions"]["max"] + callee["instructions"]["max"]
        == true_calls("forwards")[0].instructions
    )


@pytest.mark.parametrize("gaps", ["--overflow=900", "--strobe=900", "--chunk-bytes=4096 --lose=3"])
def test_calls_that_a_gap_cuts_are_counted_apart(server, gaps):
    record_requests(server, *TIMED, "--cpus=1", *gaps.split())
    (found,), true = latencies("parse"), {call.instructions for call in true_calls("parse")}
    assert found["calls"] > 20 and found["cut_calls"] > 10
    costs = [call["instructions"] for call in found["slowest"]] + [
        found["instructions"][key] for key in ("min", "median", "max")
    ]
    assert set(costs) <= true


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_each_function_is_entered_as_often_as_in_the_true_stacks(compiler):
    recording, truth = record(*VDSO, capture_calls(*PARTS, compiler=compiler))
    functions = json.loads(
        etmprof("report", recording, "--symdir=symdir", "--binary=/app$", "--json").stdout
    )["functions"]
    entered = {each["name"]: each["calls"] for each in latencies("(", recording=recording)}
    checked = [
        f["name"]
        for f in functions
        if f["name"] in entered and f["symbol"] and "." not in f["symbol"]
    ]
    assert len(checked) > 10
    assert {name: entered[name] for name in checked} == {
        name: truth.entries("app", name).total() for name in checked
    }


def test_static_namesakes_stubs_and_untraced_libraries_are_told_apart():
    step = "[[gnu::noinline]] static void step() { for (volatile int i = 0; i < %d; i += 1) {} }\n"
    Path("part.cc").write_text('extern "C" {' + step % 500 + "void work() { step(); }}")
    run(*CLANG, "-w", "-O0", "-shared", "-fPIC", "part.cc", "-o", "libpart.so")
    Path("other.cc").write_text('extern "C" {' + step % 50 + "void other() { step(); }}")
    main = "void work(), other(); void request() { work(); } }"
    main += "int main() { step(); step(); other(); request(); }"
    build(
        "app",
        'extern "C" {' + step % 5 + main,
        *CLANG,
        "-w",
        "other.cc",
        "-L.",
        "-lpart",
        "-Wl,--as-needed,-rpath,.",
    )
    encode("run", capture("app"))
    assert [each["calls"] for each in latencies("step")] == [1, 1, 2]
    assert [Path(each["binary_path"]).name for each in latencies("work")] == ["libpart.so"]
    assert latencies("request")[0]["calls_with_unseen_code"] == 0
    encode("run", "--only=/target/app", "app.flow")
    assert latencies("request")[0]["calls_with_unseen_code"] == 1


def test_only_trustworthy_units_are_given(server):
    record_requests(server, "--timestamps=3")
    assert [unit in latencies("handle")[0] for unit in UNITS] == [True, False, False]
    assert "no unit that can be trusted" in text("handle")
    data = PerfData.read(record_requests(server, *TIMED))
    data.of_type(TIME_CONV)[0].put(8, "Q", 20)  # A clock that the timestamps are not from.
    data.write(Path("run.data"))
    assert [unit in latencies("handle")[0] for unit in UNITS] == [True, True, False]


def test_several_recordings_are_numbered_in_turn(server):
    record_requests(server).rename("first.data")
    record_requests(server, "--seed=2")
    (found,) = latencies("handle", "first.data")
    assert found["calls"] == 400 and [call["number"] for call in found["slowest"][:2]] == [
        SLOW,
        200 + SLOW,
    ]


def test_a_part_of_a_name_and_inputs_that_will_not_do(server):
    record_requests(server)
    assert {each["name"] for each in latencies("handl")} >= {"handle", "handle_slowly"}
    etmprof("decode", "run.data", "--symdir=symdir", "--stacks", "-o", "list")
    for recording, name, advice in ("list", "handle", "Give the recordings"), (
        "run.data",
        "nothing",
        "inlined",
    ):
        assert (
            advice
            in etmprof("report", recording, "--symdir=symdir", "--latency", name, status=1).stderr
        )


def kept_marks(recording):
    rows = [
        line.split()
        for line in run(ROOT / "tests/support/time_marks", recording).stdout.splitlines()
    ]
    return [[int(value) for kind, value in rows if kind == wanted] for wanted in ("cycles", "time")]


def listed_marks(listing):
    """A repeated timestamp says nothing new, and neither does a 0."""
    cycles = [int(count, 16) for count in re.findall(r"I_CCNT_F\d.*Count=0x(\w+)", listing)]
    times = [
        int(value, 16) for value in re.findall(r"I_TIMESTAMP .*Updated val = 0x(\w+)", listing)
    ]
    return cycles, sorted(set(times) - {0})


SNAPSHOTS = [SHARED / "data/snapshots" / name for name in ("src_addr", "ts_marker")]
SNAPSHOTS += [PUBLIC / name for name in ("texit-poe2", "maxspec0_commopt1", "ts_bit64_set")]


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.name)
def test_public_cycle_counts_and_timestamps_are_opencsds(snapshot):
    cycles, times = kept_marks(need(snapshot))
    listed = listed_marks(run("trc_pkt_lister", "-ss_dir", snapshot, "-logstdout").stdout)
    assert len(cycles + times) > 5 and (cycles, sorted(set(times))) == listed


@pytest.mark.parametrize("name", ["sort_single_thread", "sort_multi_thread"])
def test_a_neoverses_timestamps_are_opencsds_and_have_no_unit(name):
    recording = need(PUBLIC / name) / "perf.data"
    Path("symdir").mkdir()
    listed = listed_marks(etmprof("dump", "--packets", recording).stdout)[1]
    assert len(listed) > 1000 and sorted(set(kept_marks(recording)[1])) == listed
    found, *_ = latencies(
        "sort", "--symdir", recording.with_suffix(".data.tar.bz2"), recording=recording
    )
    assert found["calls"] and "nanoseconds" not in found
