"""What Linux and its perf really write. Each test names the source that it follows, in 6.12."""

import struct

import pytest

import perfdata
from perfdata import Record, padded
from scenario import AT, KERNEL_PID, SYNC, Scenario, assemble, calls, running
from tools import etmprof, fails, stats

TRUNCATED, OVERWRITE, COLLISION, RAW = 1, 2, 8, 0x100
ITRACE_START, KSYMBOL, BUILD_ID = 12, 17, 67
KERNEL, MODULES = 0xFFFF800080010000, 0xFFFF800001000000
BARRIER = b"\xff\xff\xff\x7f" * 4


@pytest.fixture(autouse=True)
def program():
    assemble("a", "nop; ret")


def found(scenario, *flags):
    result = stats(scenario.write(), "--symdir=symdir", *flags)
    return {binary["path"]: binary["instructions"] for binary in result["binaries"]} | result[
        "lost"
    ]


def framed(trace):
    """As the first CPU's."""
    frames = b""
    for at in range(0, len(trace), 14):
        body = bytes([2 * 0x10 + 1]) + trace[at : at + 14].ljust(14, b"\x70")
        low_bits = sum((body[i] & 1) << i // 2 for i in range(2, 15, 2))
        frames += bytes(b & ~1 if i % 2 == 0 and i else b for i, b in enumerate(body))
        frames += bytes([low_bits])
    return frames


@pytest.mark.parametrize(
    "trace, flags, lost",
    [
        (BARRIER + framed(SYNC + calls(5, 1)), TRUNCATED, "wrapped_buffer"),
        (framed(SYNC + calls(5, 1)), TRUNCATED, "truncated_buffer"),
        (SYNC + calls(5, 1), RAW | COLLISION, "buffer_switch"),
        (SYNC + calls(5, 1), RAW | TRUNCATED, "truncated_buffer"),
    ],
    ids=["tmc_update_etr_buffer", "smb_update_buffer", "trbe_report_wrap_event", "trbe_truncate"],
)
def test_each_flag_is_one_loss(trace, flags, lost):
    scenario = running("a")
    scenario.chunk(trace, flags=flags)
    assert found(scenario) == {"/a": 10, lost: 1}
    messages = etmprof("decode", "scenario.data", "--symdir=symdir", "-olist").stderr
    assert ("warning" in messages) == (lost != "buffer_switch")


def test_tracing_that_could_not_start():
    """etm_event_start() in coresight-etm-perf.c"""
    scenario = running("a")
    scenario.event(perfdata.AUX, struct.pack("<3Q", 0, 0, TRUNCATED), 1)
    assert "could not start" in fails("decode", scenario.write())


def test_a_hidden_kernel_has_no_mapping():
    """__perf_event__synthesize_kernel_mmap() in synthetic-events.c"""
    scenario = running("a")
    scenario.chunk(SYNC + calls(5, 1) + calls(3, 1, KERNEL))
    assert found(scenario) == {"/a": 10, "hidden_kernel": 3}


def test_bpf_code_is_announced_as_a_symbol():
    """perf_event_ksymbol() in events/core.c. Here it lies within the size that a module claims."""
    scenario = running("a")
    scenario.map(KERNEL_PID, KERNEL, "[kernel.kallsyms]_text", offset=KERNEL)
    scenario.map(KERNEL_PID, MODULES, "/m.ko", offset=0, size=0x20000)
    for at in (MODULES + 0x10000, KERNEL + 2**30):
        scenario.event(KSYMBOL, struct.pack("<QIHH", at, 0x200, 1, 0) + padded("bpf_prog_1"), 0)
    scenario.chunk(SYNC + calls(5, 1))
    scenario.chunk(SYNC + calls(3, 1, MODULES + 0x10000) + calls(4, 1, KERNEL + 2**30))
    assert found(scenario, "--strict") == {"/a": 10, "no_file": 7}


def test_modules_that_share_a_build_id_stay_apart():
    """perf_event__synthesize_modules_maps_cb() in synthetic-events.c"""
    scenario = Scenario()
    for number, name in enumerate(["/a.ko", "/b.ko"]):
        scenario.map(KERNEL_PID, MODULES + number * 0x10000, name, 0, build_id=b"\xcc" * 20)
    scenario.chunk(SYNC + calls(3, 1, MODULES) + calls(9, 1, MODULES + 0x10000))
    assert set(found(scenario)) == {"/a.ko", "/b.ko"}
    assert "by name alone" in etmprof("decode", "scenario.data", "-olist").stderr


@pytest.mark.parametrize("engine", ["fast", "opencsd"])
def test_a_task_in_a_pid_namespace_has_no_thread_in_its_trace(engine):
    """etm4_parse_event_config() in coresight-etm4x-core.c"""
    scenario, elsewhere = running("a"), AT + 0x100000
    scenario.map(2, elsewhere, "/a")
    for pid in (1, 2):
        scenario.event(ITRACE_START, struct.pack("<II", pid, pid), pid)
    scenario.chunk(SYNC + calls(1, 1) + (SYNC + calls(2, 0, elsewhere)) * 20)
    assert found(scenario, "--engine", engine) == {"/a": 82}


def test_two_builds_at_one_path_are_not_taken_for_the_first():
    """machine__write_buildid_table() in build-id.c has an entry for each."""
    scenario = Scenario()
    for byte in (b"\xaa", b"\xbb"):
        entry = bytes(4) + byte * 20 + bytes(4) + padded("/libc.so.6")
        scenario.data.records.append(Record(BUILD_ID, entry, 2))
    scenario.map(1, AT, "/a")
    scenario.map(2, AT, "/libc.so.6")
    scenario.chunk(SYNC + calls(5, 1) + calls(3, 2))
    assert found(scenario) == {"/a": 10, "ambiguous": 3}
    assert "--buildid-mmap" in etmprof("decode", "scenario.data", "-olist").stderr


def test_the_vdso_lies_inside_what_was_announced_as_the_loader():
    """elf_map() in binfmt_elf.c maps the whole image at first."""
    scenario, loader = running("a"), 0xFFFF90000000
    scenario.map(1, loader, "/ld.so", offset=0, size=0x42000)
    scenario.map(1, loader + 0x3D000, "[vdso]", offset=0)
    scenario.chunk(SYNC + calls(5, 1) + calls(3, 1, loader + 0x3D000))
    assert found(scenario, "--strict") == {"/a": 10, "no_file": 3}


def test_snapshots_come_long_after_their_records():
    """record__read_auxtrace_snapshot() in builtin-record.c"""
    scenario, trace = running("a"), framed(SYNC + calls(5, 1))
    scenario.data.of_type(perfdata.AUXTRACE_INFO)[0].put(24, "Q", 1)
    for turn in range(1, 13):
        scenario.event(
            perfdata.AUX, struct.pack("<3Q", turn * len(trace), len(trace), OVERWRITE), 1
        )
        if turn % 6 == 0:  # The buffer holds five turns.
            fields = struct.pack("<3Q4I", 5 * len(trace), (turn - 5) * len(trace), 0, 0, 1, 0, 0)
            scenario.data.records.append(Record(perfdata.AUXTRACE, fields, trace=trace * 5))
        scenario.data.records.append(Record(perfdata.FINISHED_ROUND))
    assert found(scenario) == {"/a": 100, "wrapped_buffer": 2}
    from_file = stats("scenario.data", "--symdir=symdir")
    scenario.write().write_bytes(scenario.as_pipe())
    assert stats("scenario.data", "--symdir=symdir") == from_file


@pytest.mark.parametrize("generation", [0, 89012345])
@pytest.mark.parametrize("major", [0, 7, 8, 20, 179, 259])
def test_a_device_and_inode_that_are_flagged_as_a_build_id(major, generation):
    """perf_event_mmap_output() in events/core.c keeps the flag from another session's event."""
    scenario = Scenario()
    fields = struct.pack(
        "<IIQQQIIQQII", 1, 1, AT, 0x1000, 0x1000, major, 2, 1234567, generation, 5, 2
    )
    scenario.event(perfdata.MMAP2, fields + padded("/a"), 1, 2 | 1 << 14)
    scenario.chunk(SYNC + calls(5, 1))
    assert found(scenario) == {"/a": 10}


@pytest.mark.parametrize("length", [8, 16, 20])
def test_a_build_id_that_no_event_asked_for(length):
    """`perf inject --mmap2-buildids` adds them."""
    scenario = Scenario()
    scenario.map(1, AT, "/a", build_id=b"\xbb" * length)
    scenario.chunk(SYNC + calls(5, 1))
    assert stats(scenario.write())["binaries"][0]["build_id"] == "bb" * length


def test_the_kernel_starts_below_stext():
    """arch/arm64/kernel/vmlinux.lds.S. A module lies just below the image."""
    code = "_text: nop; nop; ret; .org 0x1d000; _stext: nop; ret"
    assemble("vmlinux", code, "-Wl,--build-id=0x" + "aa" * 20)
    scenario, stext, module = Scenario(), KERNEL + 0x1D000, KERNEL - 0x4000
    scenario.map(KERNEL_PID, stext, "[kernel.kallsyms]_stext", offset=0, build_id=b"\xaa" * 20)
    scenario.map(KERNEL_PID, module, "/m.ko", offset=0)
    scenario.chunk(SYNC + calls(10, 1, KERNEL) + calls(7, 1, stext) + calls(1, 1, module))
    expected = {"[kernel.kallsyms]": 10 * 3 + 7 * 2, "/m.ko": 0}
    assert found(scenario) == found(scenario, "--engine=opencsd") == expected
    for command in ["decode"], ["inject", "--output=branch-list", "--binary=kallsyms", "-i"]:
        etmprof(*command, "scenario.data", "-olist")
        assert stats("list", "--symdir=symdir")["instructions"] == 44
