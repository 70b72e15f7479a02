"""`etmprof inject`, against simpleperf and its results."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from counts import read_autofdo, read_truth
from tools import FLOWS, PUBLIC, SHARED, autofdo, encode, etmprof, fails, need, run

DATA = SHARED / "data/simpleperf"


def result(path="perf_inject.data"):
    return read_autofdo(Path(path).read_text())


def test_the_defaults(trace_loop):
    recording, truth = trace_loop()
    recording.rename("perf.data")
    etmprof("inject", "--symdir", "symdir")
    assert result() == read_truth(truth)


def test_the_ways_to_name_inputs(trace_loop):
    recording, truth = trace_loop()
    shutil.copy(recording, "a b.data")
    Path("list").write_bytes(b"loop.data\tloop.data\r\n\r\na b.data\r\n")
    flags = ["--symdir", "symdir", "--binary", "loop$", "-j", 2, "--log", "error", "-o", "out"]
    etmprof("inject", "-i", "loop.data,@list", "-i", "a b.data", *flags)
    assert result("out") == {"/target/loop": read_truth(*[truth] * 5)["/target/loop"]}


def records(text):
    """Ranges, and branches by their source: simpleperf has no indirect targets."""
    sums = Counter()
    for kind, first, second, count in re.findall(r"^([FB]) (\w+) (\w+) (\d+)", text, re.M):
        sums[first, second if kind == "F" else None] += int(count)
    return sums, re.findall("^//.*", text, re.M)


@pytest.mark.parametrize(
    "recording, expected", [("etm", "inject"), ("for_small_binary", "inject_small")]
)
def test_bolt_text_has_simpleperfs_counts(recording, expected):
    given = [
        "-i",
        need(DATA / f"perf_{recording}.data", PUBLIC / "etm"),
        "--symdir",
        PUBLIC / "etm",
    ]
    etmprof("inject", *given, "--output", "bolt")
    ours = Path("perf_inject.data").read_text()
    assert records(ours) == records((DATA / f"expected/perf_{expected}_bolt.data").read_text())
    # The return at 1088 goes to the instruction after the only call of its function.
    assert recording != "etm" or "B 1088 10a4 1 0" in ours


def test_bolt_takes_the_text_without_its_comments(trace_loop):
    trace_loop("-Wl,--emit-relocs")
    flags = ["--symdir", "symdir", "--binary", "loop$", "--output", "bolt"]
    text = etmprof("inject", "-i", "loop.data", *flags, "-o", "-").stdout
    Path("records").write_text(re.sub("//.*\n", "", text))
    run("perf2bolt-22", "loop", "--pa", "-p", "records", "-o", "fdata")
    assert re.search(r"^1 main \w+ 1 _Z4Stepi 0 0 100$", Path("fdata").read_text(), re.M)


@pytest.fixture
def workload():
    # simpleperf's lists drop what ran just before an exception.
    recording, truth = encode("run", "--interrupt", 10**9, FLOWS[0])
    return recording, read_truth(truth)["/target/workload"].instructions


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_a_branch_list_is_read_back(workload, flags):
    recording, expected = workload
    as_list = ["--output", "branch-list", *flags]
    etmprof("inject", "-i", recording, "--symdir", "symdir", *as_list, "-o", "one")
    assert autofdo("one", "--symdir", "symdir")["/target/workload"].instructions == expected
    etmprof("inject", "-i", "one,one", *as_list, "-o", "two")  # This needs no binary.
    doubled = autofdo("two", "--symdir", "symdir")["/target/workload"].instructions
    assert doubled == expected + expected
    assert "binary /target/workload" in etmprof("inject", "--dump", "two").stdout


def test_simpleperf_reads_the_branch_list(workload):
    recording, expected = workload
    etmprof(
        "inject", "-i", recording, "--symdir", "symdir", "--output", "branch-list", "-o", "list"
    )
    run(need(PUBLIC / "simpleperf"), "inject", "-i", "list", "--symdir", "symdir")
    theirs = result()["/target/workload"].instructions
    # Its 2024 builds measure addresses from another base.
    shift = min(theirs) - min(expected)
    assert theirs == {offset + shift: count for offset, count in expected.items()}


def test_a_kernels_list_is_simpleperfs():
    etmprof("inject", "-i", need(DATA / "perf_kernel.data"), "--output=branch-list", "-o", "list")

    def paths(name):
        # simpleperf drops what ran below _stext.
        return re.findall(r"^(?:binary|  path) (?!f{8}).*", etmprof("dump", name).stdout, re.M)

    assert paths("list") == paths(DATA / "perf_kernel.v1z.branch_list")


def test_what_simpleperfs_list_cannot_hold_is_refused(trace_loop):
    recording, _ = trace_loop()
    as_list = ["--output", "branch-list", "--binary", "loop$"]
    assert "--symdir" in fails("inject", "-i", recording, "--strict", *as_list)
    stacked, _ = encode("stacked", "--return-stack", 4, "loop.flow")
    assert "return stack" in fails("inject", "-i", stacked, "--symdir", "symdir", *as_list)
    etmprof("decode", recording, "--symdir", "symdir", "-o", "resolved")
    assert "etmprof merge" in fails("inject", "-i", "resolved", "--symdir", "symdir", *as_list)


def test_dump_etm_prints_the_trace_and_still_writes(trace_loop):
    recording, truth = trace_loop()
    flags = ["--symdir", "symdir", "--dump-etm", "raw,packet,element"]
    text = etmprof("inject", "-i", recording, *flags).stdout
    assert "00 00 00 80" in text and "I_ASYNC" in text and " E /target/loop" in text
    assert result() == read_truth(truth)


def test_a_list_made_without_the_binaries_gives_the_same_counts_later(trace_loop):
    recording, truth = trace_loop("-no-pie")
    as_list = ["--output", "branch-list", "--binary", "loop$", "-z"]
    assert "file offsets" in etmprof("inject", "-i", recording, *as_list, "-o", "late").stderr
    etmprof("inject", "-i", recording, "--symdir=symdir", *as_list, "-o", "early")
    assert "--symdir" in fails("inject", "-i", f"{recording},early", *as_list)
    late = autofdo("late", "--symdir=symdir")
    assert late == autofdo("early", "--symdir=symdir")
    assert late["/target/loop"].instructions == read_truth(truth)["/target/loop"].instructions


def test_builds_that_are_taken_for_one_file_are_summed(trace_loop):
    for build in "abc":
        recording, truth = trace_loop(f"-Wl,--build-id=0x{build * 40}")
        etmprof("inject", "-i", recording, "--output=branch-list", "--symdir=symdir", "-o", build)
    flags = ["--binary=loop$", "--symdir=symdir", "--allow-mismatched-build-id", "-j", 20]
    etmprof("inject", "-i", "a,b,c", *flags, "-o", "sum")
    text, once = Path("sum").read_text(), read_truth(truth)["/target/loop"].instructions
    assert re.findall(r"build_id: 0x(\w+)", text) == ["c" * 40]
    assert read_autofdo(text)["/target/loop"].instructions == once + once + once
    etmprof("inject", "-i", "a", *flags, "--output=branch-list", "-o", "list")
    assert "a" * 40 in etmprof("dump", "list").stdout


@pytest.mark.parametrize(
    "flag", ["--per-app", "--only-profileable-app", "--add-version-code", "--output=profgen"]
)
def test_a_flag_whose_meaning_is_not_known_is_refused_by_name(flag):
    error = etmprof("inject", flag, status=2).stderr
    assert flag.split("=")[-1] in error and "simpleperf does not say" in error


def test_androids_recipe_for_a_program_word_for_word():
    """As simpleperf's manual has it, on a phone's recording, against the real simpleperf."""
    shutil.copy(need(DATA / "perf_etm.data"), "perf.data")
    binaries = ["--symdir", need(PUBLIC / "etm")]
    etmprof("inject", *"-i perf.data --output branch-list -o branch_list.data".split())
    etmprof("inject", *"-i branch_list.data -o ours.data".split(), *binaries)
    run(need(PUBLIC / "simpleperf"), "inject", "-i", "branch_list.data", *binaries)
    (ours,), (theirs,) = result("ours.data").values(), result().values()
    assert ours.instructions == theirs.instructions != Counter()
