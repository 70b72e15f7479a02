"""Reading simpleperf's three generations of branch list."""

import struct
from pathlib import Path

import pytest

from counts import read_truth
from scenario import AT, NOT_TAKEN, SYNC, TAKEN, address, assemble, running, start, stop
from simpleperf_lists import BUILD_ID, MAGIC, PATH_LISTS, message, native_profile, old_list
from tools import FLOWS, PUBLIC, autofdo, encode, etmprof, fails, need, run, stats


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


SPIN = "1: wfe; ldr w1, [x0]; cbnz w1, 1b; ret; wfi; ret"


@pytest.mark.parametrize("kind", [0, 1], ids=["program", "kernel"])
@pytest.mark.parametrize(
    "idle, instructions", [("EE", 3 * 3 + 1 + 2), ("E", 6 * 3 + 1 + 2), ("", 6 * 3 + 1)]
)
def test_other_paths_show_whether_a_wait_made_an_atom(kind, idle, instructions):
    """The loop's atoms are three turns if it did, and six if not."""
    assemble("app", SPIN, "-Wl,--build-id=0x0123456789abcdef")

    def path(at, atoms):
        bits = sum(1 << i for i, atom in enumerate(atoms) if atom == "E")
        return 3, message((1, at), (2, message((1, bytes([bits])), (2, len(atoms)), (3, 1))))

    paths = path(0x11000, "EEEEENE"), path(0x11010, idle)
    binary = message((1, b"/app"), (2, BUILD_ID), *paths, (4, kind))
    Path("list").write_bytes(message((1, MAGIC), (2, binary)))
    assert stats("list", "--symdir=symdir")["instructions"] == instructions
    assert ("WFE" in etmprof("merge", "list", "--symdir=symdir", "-osum").stderr) == (not idle)


def test_inject_leaves_out_the_atoms_of_waits():
    assemble("spin", SPIN, "-Wl,--build-id")
    scenario = running("spin")
    three_turns = TAKEN * 5 + NOT_TAKEN + TAKEN
    scenario.chunk(SYNC + start(AT, 1) + (three_turns + address(AT)) * 100 + stop(AT))
    trcidr2 = [struct.pack("<Q", 0x40001088 | wfxmode << 31) for wfxmode in (0, 1)]
    Path("waits.data").write_bytes(scenario.write().read_bytes().replace(*trcidr2))
    etmprof("inject", "-i", "waits.data", "--symdir=symdir", "--output=branch-list", "-olist")
    assert stats("list", "--symdir=symdir")["instructions"] == 100 * (3 * 3 + 1)
