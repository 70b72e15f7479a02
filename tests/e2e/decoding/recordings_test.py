"""Simulated recordings give exactly what QEMU executed."""

import os
import pty
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import perfdata
from counts import read_truth
from perfdata import PerfData
from tools import CLANG, ETMPROF, FLOWS, GCC, autofdo, encode, etmprof, run, stats

SMALL = ["--cpus", 2, "--chunk-bytes", 600000, "--interrupt", 20000]
PERF = ["--dialect", "perf", "--timestamps", 1000]
MACHINES = {
    "simpleperf": [*SMALL, *FLOWS],
    "perf": [*SMALL, *PERF, *FLOWS],
    "trbe": [*SMALL, "--ete", "--raw", *FLOWS],
    "trbe-perf": [*SMALL, *PERF, "--ete", "--raw", *FLOWS],
    "vmid-threads": [*PERF, "--cpus", 48, "--vmid", "--threads", "--interrupt", 500, *FLOWS],
    "per-thread": ["--dialect", "per-thread", "--cpus", 1, FLOWS[0]],
    "lossy": [*SMALL, "--overflow", 5000, "--strobe", 3000, "--wrapped", *FLOWS],
    "broadcast-cycles": [*SMALL, "--broadcast", "--cycles", FLOWS[0]],
    "address-filter": [*SMALL, "--only", "/target/workload", FLOWS[0]],
}


@pytest.mark.parametrize("machine", MACHINES)
def test_exact_with_any_engine_threads_and_late_binaries(machine):
    recording, truth = encode("run", *MACHINES[machine])
    etmprof("decode", recording, "--symdir", "symdir", "--engine", "fast", "-j1", "-o", "first")
    assert autofdo("first") == read_truth(truth)

    for engine, threads in [("fast", 1), ("fast", 5), ("opencsd", 2)]:
        how = ["--engine", engine, "-j", threads]
        etmprof("decode", recording, *how, "--symdir", "symdir", "-o", "early")
        etmprof("decode", recording, *how, "-o", "paths")
        etmprof("merge", "paths", "--symdir", "symdir", "-o", "late")
        assert Path("early").read_bytes() == Path("first").read_bytes()
        assert Path("late").read_bytes() == Path("first").read_bytes()


@pytest.mark.parametrize("engine", ["fast", "opencsd"])
def test_return_stack(engine):
    recording, truth = encode("run", *SMALL, "--return-stack", 8, *FLOWS)
    assert autofdo(recording, "--symdir", "symdir", "--engine", engine) == read_truth(truth)


def test_stats_have_the_totals():
    recording, truth = encode("run", *SMALL, *FLOWS)
    found = stats(recording, "--symdir", "symdir")
    executed = {path: counts.instructions.total() for path, counts in read_truth(truth).items()}
    assert {b["path"]: b["instructions"] for b in found["binaries"]} == executed
    assert found["instructions"] == sum(executed.values())
    sizes = [aux.get(8) for aux in PerfData.read(recording).of_type(perfdata.AUX)]
    assert found["trace_bytes"] == sum(sizes)
    assert found["lost"] == {}


def test_entries_from_other_binaries_need_no_code_of_the_caller():
    recording, truth = encode("run", *SMALL, FLOWS[0])
    rows = [line.split() for line in truth.read_text().splitlines()]
    libc = next(row[1] for row in rows if row[0] == "binary" and "libc.so" in row[2])
    expected = Counter()
    for row in rows:
        if row[0] == "branch" and row[3] == libc != row[1]:
            expected[row[4]] += int(row[5])  # GNU ld made its offsets equal its addresses.
    dump = etmprof("dump", recording, "--binary", r"libc\.so").stdout
    assert {to: int(n) for to, n in re.findall(r"outside->(\w+): (\d+)", dump)} == expected != {}


@pytest.mark.parametrize("page", [4096, 16384, 65536])
@pytest.mark.parametrize("pie", [["-fPIE", "-pie"], ["-no-pie"]], ids=["pie", "fixed"])
@pytest.mark.parametrize(
    "compiler, layout",
    [(CLANG, "noseparate-code"), (GCC, "noseparate-code"), (GCC, "separate-code")],
    ids=["lld", "ld", "ld-separate-code"],
)
def test_mappings_and_segments(trace_loop, compiler, layout, pie, page):
    flags = ["-g", *pie, f"-Wl,-z,max-page-size={page},-z,{layout}"]
    recording, truth = trace_loop(*flags, compiler=compiler, machine=["--page-size", page])
    assert autofdo(recording, "--symdir", "symdir") == read_truth(truth)
    profile = etmprof("profile", recording, "--symdir", "symdir", "--format", "llvm-text", "-o-")
    assert re.search(r"^_Z4Stepi:\d+:100$", profile.stdout, re.M)


@pytest.mark.parametrize("machine", ["simpleperf", "perf", "per-thread"])
def test_mappings_and_aux_records_may_follow_their_trace(machine):
    recording, truth = encode("run", *MACHINES[machine])
    data = PerfData.read(recording)
    data.records.sort(key=lambda record: {perfdata.AUX: 1, perfdata.MMAP2: 2}.get(record.type, 0))
    assert autofdo(data.write(recording), "--symdir", "symdir") == read_truth(truth)


def test_one_buffer_is_cut_at_its_aux_records():
    # Each stretch has lost its start, so read as one they would give other counts.
    machine = ["--cpus", 1, "--ete", "--raw", "--wrapped", "--chunk-bytes", 30000]
    recording, truth = encode("run", *machine, FLOWS[0])
    data = PerfData.read(recording)
    first, *others = data.of_type(perfdata.AUXTRACE)
    assert len(others) > 3
    first.trace += b"".join(other.trace for other in others)
    first.put(0, "Q", len(first.trace))
    data.drop(perfdata.AUXTRACE)
    data.records.append(first)
    assert autofdo(data.write(recording), "--symdir", "symdir") == read_truth(truth)


def test_linux_perf_reads_the_generators_file_alike():
    recording, _ = encode("run", *SMALL, *PERF, FLOWS[0])
    listing = run("perf", "script", "-i", recording, "--show-mmap-events", "--no-itrace").stdout
    assert set(re.findall(r"r-xp (\S+)", listing)) == set(autofdo(recording, "--symdir", "symdir"))


def test_a_long_run_shows_progress_on_a_terminal_only():
    recording, _ = encode("run", FLOWS[0])
    Path("many").write_text(f"{recording}\n" * 20_000)
    command = [ETMPROF, "decode", "@many", "--keep-duplicates", "-j1", "-o", "out"]
    screen, terminal = pty.openpty()
    piped = subprocess.Popen(command, stderr=subprocess.PIPE)
    shown = subprocess.Popen(command, stderr=terminal)
    os.close(terminal)
    seen = b""
    while seen.count(b"MB of trace decoded") < 5:
        seen += os.read(screen, 65536)
    for process in shown, piped:
        process.kill()
    assert b"decoded" not in piped.communicate()[1]
