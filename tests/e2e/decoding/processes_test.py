"""The right code for each address. Binary `a` runs two instructions a call, and `b` three."""

import re
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest

import perfdata
from scenario import (
    AT,
    SYNC,
    TAKEN,
    Scenario,
    address,
    assemble,
    calls,
    running,
    start,
    timestamp,
)
from tools import ETMPROF, etmprof, fails, instructions, stats

ELSEWHERE = 0x7F0000000000


@pytest.fixture(autouse=True)
def binaries():
    assemble("a", "nop; ret", "-Wl,--build-id")
    assemble("b", "nop; nop; ret", "-Wl,--build-id")


@pytest.fixture(params=["fast", "opencsd"])
def found(request):
    def instructions_and_losses(scenario, *flags):
        result = stats(scenario.write(), "--symdir", "symdir", "--engine", request.param, *flags)
        return {b["path"]: b["instructions"] for b in result["binaries"]} | result["lost"]

    return instructions_and_losses


def test_two_processes_at_one_address_switched_inside_a_buffer(found):
    scenario = running("a", "b")
    scenario.chunk(SYNC + calls(10, 1) + calls(100, 2) + calls(1, 1))
    assert found(scenario) == {"/a": 22, "/b": 300}


def test_a_thread_shares_mappings_and_a_fork_copies_them(found):
    scenario = running("a")
    scenario.fork(1, 1, 11)
    scenario.fork(1, 2, 2)
    scenario.map(1, ELSEWHERE, "/b")
    scenario.chunk(
        SYNC + calls(1, 11) + calls(10, 2) + calls(100, 11, ELSEWHERE) + calls(5, 2, ELSEWHERE)
    )
    assert found(scenario) == {"/a": 22, "/b": 300, "unmapped": 5}


def exec_b(scenario):
    scenario.name(1, "b")
    scenario.map(1, AT, "/b")


def load_b_in_its_place(scenario):
    scenario.map(1, AT, "/b")


def reuse_the_id(scenario):
    scenario.exit(1, 1)
    scenario.name(9, "b")
    scenario.map(9, AT, "/b")
    scenario.fork(9, 9, 1)


CHANGES = pytest.mark.parametrize("change", [exec_b, load_b_in_its_place, reuse_the_id])


@CHANGES
def test_a_change_between_buffers(found, change):
    scenario = running("a")
    scenario.chunk(SYNC + calls(10, 1))
    change(scenario)
    scenario.chunk(SYNC)
    scenario.chunk(SYNC + calls(100, 1))
    assert found(scenario) == {"/a": 20, "/b": 300}


@CHANGES
def test_a_change_inside_a_buffer_is_ambiguous(found, change):
    scenario = running("a")
    scenario.name(2, "a")
    scenario.map(2, AT, "/a")
    change(scenario)
    scenario.chunk(SYNC + calls(10, 1) + calls(100, 1) + calls(1, 2))
    assert found(scenario) == {"/a": 2, "ambiguous": 110}


@CHANGES
def test_timestamps_place_trace_around_a_change(found, change):
    scenario = running("a")
    before = calls(10, 1) + timestamp(scenario.time + 50)
    change(scenario)
    after = timestamp(scenario.time + 20) + calls(100, 1) + timestamp(scenario.time + 50)
    scenario.chunk(SYNC + before + after)
    assert found(scenario) == {"/a": 20, "/b": 300}


def test_an_exec_to_other_addresses_needs_no_timestamps(found):
    scenario = running("a")
    scenario.name(1, "b")
    scenario.map(1, ELSEWHERE, "/b")
    scenario.chunk(SYNC + calls(10, 1) + calls(100, 1, ELSEWHERE))
    assert found(scenario) == {"/a": 20, "/b": 300}


def test_data_mapped_over_part_of_the_code(found):
    scenario = running()
    scenario.map(1, AT - 0x1000, "/a", offset=0, size=0x3000)
    scenario.map(1, AT - 0x1000, "/data", prot=3)
    scenario.chunk(SYNC)
    scenario.chunk(SYNC + calls(10, 1) + calls(3, 1, AT - 0x1000))
    assert found(scenario) == {"/a": 20, "unmapped": 3}


def test_without_context_ids_the_schedule_names_the_thread(found):
    scenario = running("a", "b", cpus=2)
    for cpu, pid in enumerate((2, 1)):
        scenario.event(perfdata.ITRACE_START, struct.pack("<II", pid, pid), pid, cpu=cpu)
    scenario.chunk(SYNC + calls(100, 0), cpu=0)
    scenario.chunk(SYNC + calls(10, 0), cpu=1)
    assert found(scenario) == {"/a": 20, "/b": 300}


@pytest.mark.parametrize("name", ["//anon", "/memfd:jit-cache (deleted)", "[anon:dalvik-jit]"])
def test_code_with_no_file(found, name):
    scenario = running("a")
    scenario.map(1, ELSEWHERE, name)
    round_trip = TAKEN + address(ELSEWHERE) + TAKEN * 3 + address(AT)
    scenario.chunk(SYNC + start(AT, 1) + round_trip * 10)
    assert found(scenario) == {"/a": 20, "no_file": 10}


def test_the_vdso_is_found_in_perfs_cache(found):
    assemble("vdso", "nop; ret", "-Wl,--build-id=0x" + "ab" * 20)
    cached = Path("home/.debug/.build-id/ab", "ab" * 19)
    cached.mkdir(parents=True)
    Path("symdir/vdso").rename(cached / "vdso")
    scenario = running()
    scenario.map(1, AT, "[vdso]")
    entry = perfdata.Record(0, bytes(4) + b"\xab" * 20 + bytes(4) + perfdata.padded("[vdso]"))
    scenario.data.features[perfdata.BUILD_IDS] = entry.pack()
    scenario.chunk(SYNC + calls(10, 1))
    assert found(scenario) == {"[vdso]": 20}


def test_excluding_processes(found):
    scenario = running("a", "b")
    scenario.name(2, "com.example.app", is_exec=False)
    scenario.chunk(SYNC + calls(10, 1) + calls(100, 2))
    names = ["--exclude-process-name", "^zygote", "--exclude-process-name", "example"]
    assert found(scenario, *names) == {"/a": 20}
    assert "--exclude-process-name" in fails("decode", scenario.write(), "--exclude-perf")
    scenario.data.features[perfdata.META_INFO] = b"clockid\0boottime\0recording_process\0001\0"
    assert found(scenario, "--exclude-perf") == {"/b": 300}


@pytest.mark.parametrize("named", [False, True], ids=["by-offset", "by-member"])
def test_libraries_mapped_from_an_apk(named):
    Path("apps").mkdir()
    with zipfile.ZipFile("apps/base.apk", "w") as apk:
        apk.writestr("classes.dex", "dex" * 999, zipfile.ZIP_DEFLATED)
        for name in "ab":
            apk.write(f"symdir/{name}", f"lib/{name}.so")
    scenario = running()
    for name, at in (("a", AT), ("b", ELSEWHERE)):
        inside = Path("apps/base.apk").read_bytes().index(Path("symdir", name).read_bytes())
        path = "/data/app/base.apk" + f"!/lib/{name}.so" * named
        scenario.map(1, at, path, offset=0x1000 + (0 if named else inside))
    scenario.chunk(SYNC + start(AT, 1) + (TAKEN + address(ELSEWHERE) + TAKEN + address(AT)) * 10)

    early = etmprof("dump", scenario.write(), "--symdir", "apps").stdout
    for expected in ["base.apk!/lib/a.so", "range 1000-1008: 10", "branch outside->1000: 10"]:
        assert expected in early
    etmprof("decode", scenario.write(), "-o", "paths")
    assert etmprof("dump", "paths", "--symdir", "apps").stdout == early


def test_a_binary_deleted_while_it_ran_keeps_its_name(found):
    scenario = Scenario()
    scenario.map(1, AT, "/a (deleted)")
    scenario.chunk(SYNC + calls(10, 1))
    assert found(scenario) == {"/a": 20}


def peak_memory_for(processes, change):
    """Of a pipe in which each process runs once, and no more than 100 are alive at a time."""
    scenario = running("a")
    for first in range(0, processes, 100):
        pids = [10 + number % 30000 for number in range(first, first + 100)]
        for pid in pids:
            change(scenario, pid)
        scenario.chunk(SYNC + calls(1, 1))
    command = [ETMPROF, "decode", "-", "--symdir", "symdir", "-j1", "-o", "list"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(scenario.as_pipe())
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    assert instructions("list") == {"/a": 2 * processes // 100}
    return int(peak)


def come_and_go(scenario, pid):
    scenario.fork(1, pid, pid)
    scenario.map(pid, ELSEWHERE, "/b")
    scenario.exit(pid, pid)


def map_again(scenario, pid):
    scenario.map(1, ELSEWHERE, "/a" if pid % 2 else "/b")


@pytest.mark.parametrize("change", [come_and_go, map_again])
def test_a_pipes_history_is_kept_in_bounded_memory(change):
    assert peak_memory_for(200_000, change) < 1.3 * peak_memory_for(50_000, change)


def test_predicted_returns_count_once_when_opencsd_takes_over():
    """ETE's start of a transaction is for OpenCSD alone."""
    assemble("c", "0: bl 1f; cbnz x0, 0b; ret; 1: ret")
    scenario = running("c")
    scenario.data.of_type(perfdata.AUXTRACE_INFO)[0].put(56, "Q", 0x1840)  # The return stack.
    turn, transaction = TAKEN * 3, b"\x0a\x0b"
    scenario.chunk(SYNC + start(AT, 1) + turn * 20 + transaction + turn * 20 + address(AT))
    for engine in "auto", "opencsd":
        flags = ["--symdir", "symdir", "--engine", engine]
        assert instructions(scenario.write(), *flags) == {"/c": 40 * 3}
