"""Code that is not simply where its file says: several segments, copies, and bare trace."""

import re
from pathlib import Path

import pytest

from consumers import trace
from counts import read_truth
from scenario import AT, SYNC, TAKEN, address, assemble, calls, running, start, stop
from tools import CLANG, autofdo, etmprof, fails, instructions, run, stats

HUGE = 2 << 20
TWO_SEGMENTS = """volatile int sink;
[[gnu::noinline, gnu::section(".far")]] void Far(int i);
[[gnu::noinline]] void Near(int i) { sink = i; }
void Far(int i) {
  if (i % 3) Near(i);
  sink = 0;
}
int main() {
  for (int i = 0; i < 30000; ++i) Far(i);
}"""


@pytest.mark.parametrize("engine", ["fast", "opencsd"])
def test_direct_branches_between_segments_that_lie_closer_in_the_file(engine):
    flags = ["-O1", "-Wl,--section-start=.far=0x5000000"]
    recording, truth = trace(*CLANG, *flags, source=TWO_SEGMENTS)
    assert "\nsegment " in truth.read_text()
    expected = read_truth(truth)["/target/app"]
    assert autofdo(recording, "--symdir=symdir", "--engine", engine)["/target/app"] == expected
    etmprof("decode", recording, "--engine", engine, "-o", "paths")
    assert autofdo("paths", "--symdir=symdir")["/target/app"] == expected


def counted(scenario):
    assemble("a", "nop; ret")
    assemble("lib", "nop; nop; ret")
    result = stats(scenario.write(), "--symdir", "symdir")
    return {binary["path"]: binary["instructions"] for binary in result["binaries"]} | result[
        "lost"
    ]


@pytest.mark.parametrize(
    "name", ["//anon", "/anon_hugepage (deleted)", "/mnt/huge/libhugetlbfs.tmp.Ab12Cd (deleted)"]
)
@pytest.mark.parametrize("is_writable_first", [False, True])
def test_a_program_that_copies_its_code_in_place(name, is_writable_first):
    scenario = running("a")
    scenario.chunk(SYNC + calls(3, 1))
    if is_writable_first:
        scenario.map(1, AT, name, prot=3)
    scenario.map(1, AT, name)
    scenario.chunk(SYNC + calls(4, 1))
    scenario.fork(1, 2, 2)
    scenario.chunk(SYNC + calls(5, 2), 2)
    assert counted(scenario) == {"/a": 24}


@pytest.mark.parametrize(
    "size, expected", [(HUGE, {"/lib": 12}), (0x1000, {"no_file": 4}), (64 * HUGE, {"no_file": 4})]
)
def test_only_huge_pages_in_a_librarys_place_are_its_copy(size, expected):
    scenario, at = running("a"), 64 * HUGE
    scenario.map(1, at, "/lib")
    scenario.map(1, at, "//anon", size=size)
    scenario.chunk(SYNC + calls(1, 1))
    scenario.chunk(SYNC + calls(4, 1, at))
    assert counted(scenario) == {"/a": 2} | expected


@pytest.mark.parametrize("rest", ["before", "after"])
def test_a_copy_made_before_the_recording_began(rest):
    scenario, at = running("a"), 64 * HUGE
    if rest == "before":
        scenario.map(1, at - 0x1000, "/lib", offset=0)
    scenario.map(1, at, "//anon", size=HUGE)
    if rest == "after":
        scenario.map(1, at + HUGE, "/lib", offset=0x1000 + HUGE)
    scenario.chunk(SYNC + calls(4, 1, at))
    assert counted(scenario) == {"/lib": 12}


def test_huge_pages_just_below_a_whole_library_are_not_part_of_it():
    scenario, at = running("a"), 64 * HUGE
    scenario.map(1, at, "//anon", size=HUGE)
    scenario.map(1, at + HUGE, "/lib", offset=0)
    scenario.chunk(SYNC + calls(1, 1) + calls(4, 1, at))
    assert counted(scenario) == {"/a": 2, "no_file": 4}


def movable(name, source):
    """Gives the ELF address of its code."""
    Path("code.s").write_text(f".globl f\nf: {source}\n")
    run(*CLANG, "-shared", "-nostdlib", "code.s", "-o", name)
    return int(re.search(r"(\w+) T f", run("llvm-nm-22", name).stdout)[1], 16)


@pytest.fixture
def bare():
    """A program calls a library. Gives the flags that do not place them."""
    program = 0xAAAADD370000 + movable("app@2", "blr x1; svc 0")
    library = 0xFFFF80000000 + movable("lib.so", "nop; nop; ret")
    there_and_back = TAKEN + address(library) + TAKEN + address(program + 4)
    Path("trace").write_bytes(SYNC + start(program) + there_and_back + stop(program + 8))
    return ["trace", "--protocol=ete"]


def test_bare_trace_of_a_program_and_a_library_that_were_moved(bare):
    found = instructions(*bare, "--elf=app@2@0xAAAADD370000", "--elf=lib.so@ffff80000000")
    assert {Path(path).name: count for path, count in found.items()} == {"app@2": 2, "lib.so": 3}


@pytest.mark.parametrize(
    "files, cause",
    [
        (["app@2"], "--elf FILE@ADDRESS"),
        (["app@2", "lib.so"], "code at the same addresses"),
        (["lib.so@"], "no address"),
        (["lib.so@0x12g"], "no address"),
        (["lib.so@ffffffffffffff00"], "end of memory"),
        (["absent@1000"], "not an ELF file"),
    ],
)
def test_bare_trace_that_cannot_be_placed(bare, files, cause):
    assert cause in fails("decode", *bare, *(f"--elf={file}" for file in files))


LOOPS = """.thumb
    wls lr, r0, 2f
1:  nop
    le lr, 1b
2:  wlstp.8 lr, r1, 4f
3:  nop
    letp lr, 3b
4:  dls lr, r2
    clrm {r0, apsr}
    bxaut r12, lr, sp
"""


def test_the_branches_of_armv8_1_m():
    assemble("app", LOOPS, "-mcpu=cortex-m85", target="thumbv8.1m.main-none-eabihf")
    thumb_at_11000 = b"\x04\x83\x00\x10\x01\x00\x00"
    atoms = bytes(0xF7 if atom == "E" else 0xF6 for atom in "N" "EEN" "E" "E")
    Path("trace").write_bytes(SYNC + thumb_at_11000 + atoms)
    dump = etmprof("dump", "trace", "--elf=symdir/app").stdout
    assert re.findall(r"range (\S+) (\d+)", dump) == [
        ("1000-1000:", "1"),
        ("1004-1006:", "3"),
        ("100a-100a:", "1"),
        ("1014-101c:", "1"),
    ]
