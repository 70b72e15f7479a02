"""simpleperf's three generations of branch list, written here from their field numbers."""

import struct
from pathlib import Path

import pytest

import perfdata
from counts import read_truth
from scenario import Scenario, assemble
from tools import FLOWS, PUBLIC, autofdo, encode, etmprof, fails, need, run

BUILD_ID = b"0123456789abcdef" + b"0" * 24
MAGIC = b"simpleperf:EtmBranchList"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def with_header(magic, compressed, *messages):
    parts = [perfdata.zstd(part) if compressed else part for part in messages]
    return (
        magic
        + struct.pack("<IB", 1, compressed)
        + b"".join(struct.pack("<I", len(p)) + p for p in parts)
    )


def loop(start, count):
    """Atoms E, E, N and E."""
    return message((1, start), (2, message((1, b"\x0b"), (2, 4), (3, count))))


def old_list(count, start=0x11000):
    return message((1, MAGIC), (2, message((1, b"/app"), (2, BUILD_ID), (3, loop(start, count)))))


def native_profile(*fields, compressed=True):
    binaries = [(2, b""), (2, message((1, b"/app"), (2, BUILD_ID), (4, b"")))]
    return with_header(b"AndroidNativeBranchProfile\0\0", compressed, message(*binaries, *fields))


def in_a_recording(branch_list, has_records=True):
    scenario = Scenario()
    scenario.data.records *= has_records
    scenario.data.features[133] = branch_list
    return scenario.write().read_bytes()


PATH_LISTS = {
    "bare": lambda: old_list(5),
    "made without the binary": lambda: old_list(5, start=0),
    "version 1": lambda: with_header(MAGIC, False, old_list(2), old_list(3)),
    "compressed": lambda: with_header(MAGIC, True, old_list(2), old_list(3)),
    "native": lambda: native_profile((1, 1), (4, message((1, 1), (2, loop(0x11000, 5))))),
    "native offsets": lambda: native_profile((4, message((1, 1), (2, loop(0x1000, 5)))), (6, 1)),
    "decode-etm": lambda: in_a_recording(with_header(MAGIC, False, old_list(5))),
    "decode-etm alone": lambda: in_a_recording(with_header(MAGIC, False, old_list(5)), False),
    "bare in zstd": lambda: perfdata.zstd(old_list(5)),
}


@pytest.fixture(autouse=True)
def app():
    assemble("app", "1: nop; b.ne 1b; ret", "-Wl,--build-id=0x0123456789abcdef")


def text(*inputs):
    result = etmprof("profile", *inputs, "--symdir", "symdir", "--format", "autofdo", "-o", "-")
    return [line for line in result.stdout.splitlines() if "-" in line]


@pytest.mark.parametrize("generation", PATH_LISTS)
def test_paths(generation):
    Path("list").write_bytes(PATH_LISTS[generation]())
    assert text("list") == ["1000-1004:15", "1008-1008:5", "1004->1000:10", "1008->0:5"]
    etmprof("merge", "list", "-o", "ours")
    assert text("ours") == text("list")
    assert "branch 1008->unknown: 5" in etmprof("dump", "ours", "--symdir", "symdir").stdout


def test_branch_stacks():
    old = message((1, 1), (2, 1), (3, 0x11004), (4, 0x11000))
    stacks = message((1, message((3, old), (3, old))), (2, message((1, b"/app"), (2, BUILD_ID))))
    Path("old").write_bytes(message((1, MAGIC), (3, stacks)))
    assert text("old") == ["1000-1004:1", "1004->1000:2"]
    assert "not found" in fails("profile", "old", "--format", "autofdo")

    new = message((1, 1), (2, 0x11004), (3, 1), (4, 0x11000))
    Path("new").write_bytes(native_profile((1, 2), (3, message((1, new), (1, new), (2, 7)))))
    assert text("new") == ["1000-1004:7", "1004->1000:14"]


def test_damage_and_what_has_no_ranges():
    for name in ("bare", "compressed", "native"):
        Path("cut").write_bytes(PATH_LISTS[name]()[:-3])
        assert "damaged" in fails("merge", "cut")
    Path("spe").write_bytes(native_profile((1, 3)))
    assert "SPE" in fails("merge", "spe")


@pytest.mark.parametrize("symdir", [["--symdir", "symdir"], []], ids=["with-binaries", "without"])
def test_a_list_that_simpleperf_made(symdir):
    need(PUBLIC / "simpleperf")
    recording, truth = encode("run", "--interrupt", 10**9, FLOWS[0])
    run(
        PUBLIC / "simpleperf",
        "inject",
        "-i",
        recording,
        *symdir,
        "--output",
        "branch-list",
        "-o",
        "list",
    )
    # It drops what ran just before an exception, and the program makes no system call itself.
    found, expected = (
        c["/target/workload"] for c in (autofdo("list", "--symdir", "symdir"), read_truth(truth))
    )
    assert found.instructions == expected.instructions


def test_a_process_filter_is_refused_since_a_list_has_no_processes():
    Path("list").write_bytes(old_list(5))
    assert "none can be excluded" in fails("decode", "list", "--exclude-perf")
